#include "ui/doctor/doctor_page.h"

#include "analysis/log_file.h"
#include "base/files.h"
#include "base/text.h"
#include "memory/doctor/diagnosis_wording.h"
#include "memory/doctor/log_follower.h"
#include "remote/bring.h"
#include "ui/common/widgets.h"
#include "ui/doctor/diagnosis_view.h"
#include "ui/server/server_browser.h"
#include "ui/state/server_choice.h"

#include <QApplication>
#include <QBoxLayout>
#include <QClipboard>
#include <QFileDialog>
#include <QFontDatabase>
#include <QLabel>
#include <QMimeData>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QScrollBar>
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

DoctorPage::DoctorPage(const ServerChoice& choice)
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
    tools->addWidget(makeBrowseButton(choice, "open log on server", [this, &choice](const std::string& path) {
        openOn(choice.server().value(), path);
    }));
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
    nextLook_.setSingleShot(true);
    nextLook_.setInterval(400);
    connect(&nextLook_, &QTimer::timeout, this, [this] { look_(); });
    connect(&task_, &BackgroundTask::changed, this, &DoctorPage::refresh);
    connect(&task_, &BackgroundTask::progressed, this, [this] { view_->showText(task_.activity()); });
    refresh();
}

void DoctorPage::open(const fs::path& path) {
    const QString name = qt(path.filename().string());
    stopFollowing();
    setInput({}, name);
    result_.reset();
    task_.start(tr("Reading…"), [this, path, name](const Monitor& monitor) -> std::function<void()> {
        if (std::error_code ignored; fs::is_regular_file(path, ignored) && isReadAsLog(path)) {
            return readMore(path, std::make_shared<LogFollower>(path), monitor);
        }
        return readWhole(path, name, monitor);
    });
}

void DoctorPage::openOn(const Server& server, const std::string& path) {
    stopFollowing();
    const QString name = qt(server.host + ": " + fs::path(path).filename().string());
    setInput({}, name);
    result_.reset();
    task_.start(tr("Reading…"), [this, server, path, name](const Monitor& monitor) {
        return readWhole(bringToCache(server, path, monitor), name, monitor);
    });
}

std::function<void()> DoctorPage::readWhole(const fs::path& path, const QString& name, const Monitor& monitor) {
    const auto result = std::make_shared<const Examination>(examine(path, std::nullopt, monitor));
    return [this, name, result, text = result->timeline ? QString() : textToShow(path)] {
        setInput(text, name);
        showResult(name, result);
    };
}

std::function<void()> DoctorPage::readMore(const fs::path& path, const std::shared_ptr<LogFollower>& follower,
                                           const Monitor& monitor) {
    using Change = LogFollower::Change;
    const Change change = follower->poll(monitor);
    const QString text = change == Change::None ? QString() : textToShow(path);
    return [this, path, follower, change, text] {
        if (typing_.isActive()) {
            return; // The edited text is about to be diagnosed in the file's place.
        }
        const QString name = qt(path.filename().string());
        if (change != Change::None) {
            showFollowedText(text);
            input_->setText(text.isEmpty() && follower->size() > mostShownLetters
                                ? tr("Following %1 (too long to show)").arg(name)
                                : tr("Following %1").arg(name));
        }
        if (change >= Change::Details) {
            showResult(name, std::make_shared<const Examination>(Examination{follower->diagnosis()}));
            refresh();
        }
        look_ = [this, path, follower] {
            following_.start(
                {}, [this, path, follower](const Monitor& watcher) { return readMore(path, follower, watcher); });
        };
        nextLook_.start();
    };
}

/// Text is added where it can be, which keeps the reader's selection and place.
void DoctorPage::showFollowedText(const QString& text) {
    QScrollBar& bar = *editor_->verticalScrollBar();
    const bool wasAtEnd = bar.value() == bar.maximum();
    if (!shownText_.isEmpty() && text.startsWith(shownText_)) {
        QTextCursor end(editor_->document());
        end.movePosition(QTextCursor::End);
        end.insertText(text.mid(shownText_.size()));
        editor_->document()->clearUndoRedoStacks();
    } else {
        editor_->setPlainText(text);
    }
    shownText_ = text;
    typing_.stop();
    if (wasAtEnd) {
        bar.setValue(bar.maximum());
    }
}

void DoctorPage::stopFollowing() {
    nextLook_.stop();
    following_.cancel();
    look_ = {};
    shownText_.clear();
}

void DoctorPage::paste(const QString& text) {
    const bool shown = text.size() <= mostShownLetters;
    setInput(shown ? text : QString(), shown ? QString() : tr("Pasted text (too long to show)"));
    diagnose(text);
}

void DoctorPage::diagnose(const QString& text) {
    stopFollowing();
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
