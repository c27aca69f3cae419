#include "ui/data/audit_tab.h"

#include "base/text.h"
#include "data/fixes.h"
#include "ui/common/widgets.h"

#include <QBoxLayout>
#include <QFileDialog>
#include <QLabel>
#include <QListWidget>
#include <QPushButton>
#include <QScrollArea>
#include <QStyle>

namespace headroom {

AuditTab::AuditTab(Workbench& workbench)
    : workbench_(workbench), list_(new QListWidget), why_(makeLabel({}, "finding")),
      problem_(makeProblemLabel("fix problem")), fixes_(new QVBoxLayout) {
    list_->setObjectName("findings");
    list_->setAccessibleName(tr("Findings"));
    list_->setWordWrap(true);
    list_->setSpacing(1);
    list_->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* details = new QWidget;
    auto* column = new QVBoxLayout(details);
    column->setContentsMargins({});
    column->addLayout(fixes_);
    column->addWidget(problem_);
    column->addWidget(why_);
    column->addStretch();
    auto* area = new QScrollArea;
    area->setWidget(details);
    area->setWidgetResizable(true);
    area->setFrameShape(QFrame::NoFrame);
    area->setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(0, textLines(this, 0.3), 0, 0);
    layout->addWidget(list_, 1);
    layout->addWidget(area, 1);

    const auto choose = [this] {
        explain();
        if (list_->currentRow() >= 0) {
            emit chosen(view_->findings[static_cast<std::size_t>(list_->currentRow())]);
        }
    };
    connect(list_, &QListWidget::currentRowChanged, this, choose);
    connect(list_, &QListWidget::itemClicked, this, choose);
    const auto showTask = [this] { setTextOrHide(problem_, task_.isBusy() ? task_.activity() : task_.problem()); };
    connect(&task_, &BackgroundTask::changed, this, showTask);
    connect(&task_, &BackgroundTask::progressed, this, showTask);
}

void AuditTab::setView(std::shared_ptr<const DataView> view) {
    const QSignalBlocker quiet(list_);
    const QString before = list_->currentItem() != nullptr ? list_->currentItem()->text() : QString();
    if (!view || !view_ || view->dataset.metadata != view_->dataset.metadata) {
        task_.cancel();
    }
    view_ = std::move(view);
    list_->clear();
    constexpr std::array icons{QStyle::SP_MessageBoxCritical, QStyle::SP_MessageBoxWarning,
                               QStyle::SP_MessageBoxInformation};
    for (std::size_t i = 0; view_ && i < view_->findings.size(); ++i) {
        const Finding& finding = view_->findings[i];
        auto* item = new QListWidgetItem(style()->standardIcon(icons[static_cast<std::size_t>(finding.severity)]),
                                         qt(finding.title), list_);
        item->setToolTip(qt(severityName(finding.severity)));
        if (item->text() == before) {
            list_->setCurrentItem(item);
        }
    }
    explain();
}

void AuditTab::findFiles(const QString& folder) {
    task_.start(tr("Looking for the files…"), [this, view = view_, folder](const Monitor& monitor) {
        return [this, fix = findFilesUnder(view->dataset, pathOf(folder), monitor)] {
            task_.runHere([&] { workbench_.apply(fix); });
        };
    });
}

void AuditTab::explain() {
    while (const std::unique_ptr<QLayoutItem> item{fixes_->takeAt(0)}) {
        item->widget()->hide();
        item->widget()->setObjectName({});
        item->widget()->deleteLater(); // One of them may be in the middle of its click.
    }
    if (list_->currentRow() < 0) {
        QStringList lines;
        if (view_) {
            lines
                << (view_->findings.empty() ? tr("No problems found.")
                                            : tr("Choose a finding to list its clips and see its fixes."))
                << (view_->depth == Depth::Decoded
                        ? tr("Every clip has been decoded.")
                        : tr("Not every clip has been decoded, so damage, silence, clipping and copies may not show."))
                << tr("Fixes are stored in the experiment. Your files are never changed.");
        }
        why_->setText(lines.join("\n\n"));
        return;
    }
    const Finding& finding = view_->findings[static_cast<std::size_t>(list_->currentRow())];
    QString text = qt(finding.why);
    if (finding.explain && !finding.clips.empty()) {
        const std::size_t first = finding.clips.front();
        text += "\n\n" + qt(printable(view_->dataset.clips[first].located(finding.explain(view_->dataset, first))));
    }
    why_->setText(text);
    for (std::size_t i = 0; i < finding.fixes.size(); ++i) {
        addFixButton(qt(finding.fixes[i].title), QString("fix %1").arg(i + 1),
                     [this, view = view_, fix = &finding.fixes[i]] { task_.runHere([&] { workbench_.apply(*fix); }); });
    }
    if (finding.kind == problemName(Problem::Missing)) {
        addFixButton(tr("Find the files under another folder…"), "find files", [this] {
            const QString folder = QFileDialog::getExistingDirectory(this, tr("Choose a folder above the audio"));
            if (!folder.isEmpty() && view_) {
                findFiles(folder);
            }
        });
    }
}

void AuditTab::addFixButton(const QString& title, const QString& name, const std::function<void()>& onClick) {
    const QString shown = fontMetrics().elidedText(title, Qt::ElideMiddle,
                                                   std::max(width() / 2 - textLines(this, 3), textLines(this, 18)));
    QPushButton* button = makeButton(QString(shown).replace("&", "&&"), name, onClick);
    button->setToolTip(plainToolTip(title));
    button->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    fixes_->addWidget(button);
}

} // namespace headroom
