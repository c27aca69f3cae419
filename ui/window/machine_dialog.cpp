#include "ui/window/machine_dialog.h"

#include "base/units.h"
#include "setup/torch_fetch.h"
#include "ui/common/widgets.h"
#include "ui/state/machine.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QApplication>
#include <QClipboard>
#include <QFormLayout>
#include <QLabel>
#include <QProgressBar>
#include <QPushButton>
#include <QScreen>
#include <QScrollArea>

namespace headroom {

MachineDialog::MachineDialog(Machine& machine, const Workbench& workbench, const RunController& run, QWidget* parent)
    : QDialog(parent), machine_(machine), workbench_(workbench), run_(run), verdict_(makeLabel({}, "machine verdict")),
      details_(new QScrollArea), activity_(makeLabel({}, "machine activity")),
      problem_(makeProblemLabel("machine problem")), progress_(new QProgressBar),
      fetchTorch_(makeButton(tr("Download &LibTorch…"), "fetch torch", [this] { offerTorch(); })),
      fetchModel_(makeButton(tr("Download this experiment's &model"), "fetch model",
                             [this] { machine_.fetchModel(workbench_.experiment().model); })),
      cancel_(makeButton(tr("&Stop"), "stop fetching", [this] { machine_.task().cancel(); })) {
    setObjectName("machine");
    setWindowTitle(tr("This machine"));
    details_->setWidgetResizable(true);
    details_->setAccessibleName(tr("Versions, devices and caches"));
    progress_->setAccessibleName(tr("Progress"));
    fetchModel_->setToolTip(tr("Downloads its weights now, so that training needs no network."));

    auto* working = new QHBoxLayout;
    working->addWidget(activity_, 2);
    working->addWidget(progress_, 1);
    working->addWidget(cancel_);
    auto* buttons = new QHBoxLayout;
    buttons->addWidget(fetchTorch_);
    buttons->addWidget(fetchModel_);
    buttons->addStretch();
    buttons->addWidget(makeButton(tr("&Copy as text"), "copy machine", [this] {
        if (const auto& report = machine_.report()) {
            QApplication::clipboard()->setText(qt(report->text()));
        }
    }));
    buttons->addWidget(makeButton(tr("Close"), "close machine", [this] { close(); }));
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(verdict_);
    layout->addWidget(details_, 1);
    layout->addWidget(problem_);
    layout->addLayout(working);
    layout->addLayout(buttons);
    for (QPushButton* button : findChildren<QPushButton*>()) {
        button->setAutoDefault(false);
    }
    resize(QSize(textLines(this, 56), textLines(this, 40)).boundedTo(screen()->availableSize() * 0.9));

    connect(&machine_, &Machine::examined, this, &MachineDialog::showReport);
    connect(&machine_.task(), &BackgroundTask::changed, this, &MachineDialog::showTask);
    connect(&machine_.task(), &BackgroundTask::progressed, this, &MachineDialog::showTask);
    connect(&workbench_, &Workbench::experimentChanged, this, &MachineDialog::showTask);
    showReport();
}

void MachineDialog::showEvent(QShowEvent* event) {
    QDialog::showEvent(event);
    machine_.examine();
}

void MachineDialog::showReport() {
    if (const auto& report = machine_.report()) {
        verdict_->setText(qt(report->verdict()));
        auto* content = new QWidget;
        auto* form = new QFormLayout(content);
        for (const auto& [name, value] : report->facts()) {
            form->addRow(qt(name), makeLabel(qt(value)));
        }
        form->addRow(makeHeading(tr("Caches")));
        form->addRow(makeCaches());
        details_->setWidget(content);
    }
    showTask();
}

void MachineDialog::showTask() {
    const BackgroundTask& task = machine_.task();
    const bool busy = task.isBusy();
    activity_->setText(busy ? task.activity() : machine_.outcome());
    setTextOrHide(problem_, task.problem());
    progress_->setVisible(busy);
    progress_->setMaximum(task.shareDone() ? 1000 : 0);
    progress_->setValue(qRound(1000 * task.shareDone().value_or(0)));
    cancel_->setVisible(busy);
    details_->setEnabled(!busy);
    fetchTorch_->setVisible(machine_.report() && machine_.report()->wantedBuild());
    fetchTorch_->setEnabled(!busy);
    fetchModel_->setEnabled(!busy && !workbench_.experiment().model.source.empty());
}

QWidget* MachineDialog::makeCaches() {
    auto* caches = new QWidget;
    auto* grid = new QGridLayout(caches);
    grid->setContentsMargins({});
    grid->setColumnStretch(0, 1);
    for (int row = 0; const CacheUse& cache : machine_.report()->caches) {
        grid->addWidget(makeLabel(qt(cache.content + "\n" + cache.folder.string())), row, 0);
        grid->addWidget(new QLabel(qt(formatBytes(cache.bytes))), row, 1, Qt::AlignRight);
        if (!cache.afterClearing.empty()) {
            QPushButton* clear =
                makeButton(tr("Clear…"), qt("clear " + cache.name), [this, cache] { offerClearing(cache); });
            clear->setAccessibleName(tr("Clear: %1").arg(qt(cache.content)));
            clear->setAutoDefault(false);
            clear->setEnabled(cache.bytes > 0);
            grid->addWidget(clear, row, 2);
        }
        ++row;
    }
    return caches;
}

void MachineDialog::offerTorch() {
    const std::optional<TorchBuild> build = machine_.report()->wantedBuild();
    if (build && userAgrees(this, tr("Download LibTorch"), qt(describeFetch(*build)), tr("Download"))) {
        machine_.fetchTorch(*build);
    }
}

void MachineDialog::offerClearing(const CacheUse& cache) {
    if (run_.isActive()) {
        setTextOrHide(problem_, tr("A run is in progress, and may be using this cache. Clear it when the run ends."));
    } else if (userAgrees(this, tr("Clear a cache"),
                          tr("%1: clear its %2?\n%3")
                              .arg(qt(cache.content), qt(formatBytes(cache.bytes)), qt(cache.afterClearing)),
                          tr("Clear"))) {
        machine_.clear(cache.name);
    }
}

} // namespace headroom
