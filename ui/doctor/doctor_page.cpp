#include "ui/doctor/doctor_page.h"

#include "base/files.h"
#include "base/text.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/doctor/doctor.h"
#include "ui/common/widgets.h"
#include "ui/doctor/diagnosis_view.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QFileDialog>
#include <QFontDatabase>
#include <QLabel>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSplitter>

namespace headroom {
namespace {

/// Laying out more would stall the window.
constexpr qsizetype mostShownLetters = 200'000;

/// Hands a file, or a paste that is too long to show, to the page.
class LogEditor : public QPlainTextEdit {
public:
    explicit LogEditor(DoctorPage& page) : page_(page) {}

protected:
    [[nodiscard]] bool canInsertFromMimeData(const QMimeData* mime) const override {
        return mime->hasUrls() || mime->hasText();
    }

    void insertFromMimeData(const QMimeData* mime) override {
        if (!mime->urls().isEmpty() && mime->urls().first().isLocalFile()) {
            QTimer::singleShot(0, &page_,
                               [this, file = pathOf(mime->urls().first().toLocalFile())] { page_.open(file); });
        } else if (mime->text().size() > mostShownLetters) {
            QTimer::singleShot(0, &page_, [this, text = mime->text()] { page_.paste(text); });
        } else {
            insertPlainText(mime->text());
        }
    }

private:
    DoctorPage& page_;
};

QString textToShow(const fs::path& path) {
    std::error_code error;
    if (!fs::is_regular_file(path, error) || fs::file_size(path, error) > mostShownLetters) {
        return {};
    }
    try {
        return qt(readText(path, mostShownLetters));
    } catch (const Error&) {
        return {}; // The doctor still reads it.
    }
}

} // namespace

DoctorPage::DoctorPage()
    : editor_(new LogEditor(*this)), input_(makeLabel({}, "doctor input")),
      copy_(makeButton(tr("Copy the diagnosis"), "copy diagnosis",
                       [this] { QApplication::clipboard()->setText(qt(describeDiagnosis(result_->diagnosis))); })),
      timeline_(makeButton(tr("Show its timeline"), "show timeline",
                           [this] { emit timelineWanted(name_, result_->timeline.value()); })),
      view_(new DiagnosisView("diagnosis", {})) {
    editor_->setObjectName("doctor log");
    editor_->setAccessibleName(tr("The log"));
    editor_->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
    connect(editor_, &QPlainTextEdit::textChanged, this, [this] { // Wrapping would break up a table.
        editor_->setLineWrapMode(editor_->toPlainText().contains("-|\n|") ? QPlainTextEdit::NoWrap
                                                                          : QPlainTextEdit::WidgetWidth);
    });
    editor_->setPlaceholderText(tr("Paste the error, its traceback, memory_summary() tables and nvidia-smi's output "
                                   "here, unedited. Or drop a log, a notebook, a memory snapshot or a run."));
    const auto choose = [this] {
        if (const QString file = QFileDialog::getOpenFileName(this, tr("Open a log or a memory snapshot"));
            !file.isEmpty()) {
            open(pathOf(file));
        }
    };
    auto* tools = new QHBoxLayout;
    tools->addWidget(makeButton(tr("Paste"), "paste log", [this] { paste(QApplication::clipboard()->text()); }));
    tools->addWidget(makeButton(tr("Open…"), "open log", choose));
    tools->addWidget(makeButton(tr("Clear"), "clear log", [this] { paste({}); }));
    tools->addWidget(input_, 1);
    tools->addWidget(timeline_);
    tools->addWidget(copy_);
    auto* splitter = new QSplitter;
    splitter->setObjectName("doctor halves");
    splitter->addWidget(editor_);
    splitter->addWidget(view_);
    splitter->setChildrenCollapsible(false);
    splitter->setSizes({3600, 6400});
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(tools);
    layout->addWidget(splitter, 1);

    typing_.setSingleShot(true);
    typing_.setInterval(200);
    connect(editor_, &QPlainTextEdit::textChanged, &typing_, qOverload<>(&QTimer::start));
    connect(&typing_, &QTimer::timeout, this, [this] {
        input_->clear();
        diagnose(editor_->toPlainText());
    });
    connect(&task_, &BackgroundTask::changed, this, &DoctorPage::refresh);
    connect(&task_, &BackgroundTask::progressed, this, [this] { view_->showText(task_.activity()); });
    refresh();
}

void DoctorPage::open(const fs::path& path) {
    const QString name = qt(path.filename().string());
    setInput({}, name);
    result_.reset();
    task_.start(tr("Reading…"), [this, path, name](const Monitor& monitor) {
        const auto result = std::make_shared<const Examination>(examine(path, std::nullopt, monitor));
        return [this, name, result, text = result->timeline ? QString() : textToShow(path)] {
            setInput(text, name);
            showResult(name, result);
        };
    });
}

void DoctorPage::paste(const QString& text) {
    const bool shown = text.size() <= mostShownLetters;
    setInput(shown ? text : QString(), shown ? QString() : tr("Pasted text (too long to show)"));
    diagnose(text);
}

void DoctorPage::diagnose(const QString& text) {
    result_.reset();
    if (text.isEmpty()) {
        task_.cancel();
        refresh();
        return;
    }
    task_.start(tr("Reading…"), [this, text](const Monitor&) {
        return [this, result = std::make_shared<const Examination>(
                          Examination{diagnoseLog(readLog(text.toStdString()))})] { showResult({}, result); };
    });
}

void DoctorPage::setInput(const QString& text, const QString& name) {
    editor_->setPlainText(text);
    typing_.stop();
    input_->setText(name);
}

void DoctorPage::showResult(const QString& name, const std::shared_ptr<const Examination>& result) {
    name_ = name;
    result_ = result;
}

void DoctorPage::refresh() {
    copy_->setEnabled(result_ != nullptr);
    timeline_->setVisible(result_ && result_->timeline);
    if (result_) {
        view_->showDiagnosis(result_->diagnosis);
    } else if (task_.isBusy() || !task_.problem().isEmpty()) {
        view_->showText(task_.activity() + task_.problem());
    } else {
        view_->showText(
            tr("Out of memory in any PyTorch script? Paste its output on the left.\nNothing leaves this computer."));
    }
}

} // namespace headroom
