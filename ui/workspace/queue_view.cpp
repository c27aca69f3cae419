#include "ui/workspace/queue_view.h"

#include "base/format.h"
#include "base/text.h"
#include "remote/server_data.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QCheckBox>
#include <QHeaderView>
#include <QLabel>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

namespace headroom {

QueueView::QueueView(const Workbench& workbench, const RunController& run)
    : workbench_(workbench), run_(run), varied_(new QPlainTextEdit), folds_(new QLineEdit), seeds_(new QSpinBox),
      probes_(new QCheckBox(tr("Pick tap by probe"))), state_(makeLabel({}, "queue state")),
      problem_(makeProblemLabel("queue problem")), table_(new TextTableView("queue", tr("The queue"))),
      toggle_(makeButton({}, "toggle queue",
                         [this] {
                             edit(
                                 [stops = working_](const RunQueue& queue) {
                                     stops ? static_cast<void>(queue.stop()) : queue.workDetached();
                                 },
                                 false);
                         })),
      retry_(makeButton(tr("Retry failed"), "retry queue",
                        [this] { edit([](const RunQueue& queue) { queue.retry(); }, true); })),
      remove_(makeButton(tr("Remove"), "remove item", [this] {
          edit([number = items_.at(static_cast<std::size_t>(table_->currentRow())).number](
                   const RunQueue& queue) { queue.remove(number); },
               false);
      })) {
    auto* tools = new QHBoxLayout;
    tools->addWidget(state_, 1);
    for (QPushButton* button : {toggle_, retry_, remove_}) {
        tools->addWidget(button);
    }
    auto* right = new QVBoxLayout;
    right->addLayout(tools);
    right->addWidget(table_, 1);
    right->addWidget(problem_);
    auto* layout = new QHBoxLayout(this);
    layout->addWidget(makeForm(), 4);
    layout->addLayout(right, 5);
    connect(table_, &QTableWidget::currentCellChanged, this, &QueueView::refresh);
    connect(&editing_, &BackgroundTask::changed, this, [this] {
        refresh();
        emit edited();
    });
    vigil_.setSingleShot(true);
    vigil_.setInterval(std::chrono::seconds(3));
    connect(&vigil_, &QTimer::timeout, this, &QueueView::poll);
    refresh();
}

QWidget* QueueView::makeForm() {
    const auto name = [](QWidget* editor, const char* own, const QString& title, const QString& help) {
        editor->setObjectName(own);
        editor->setAccessibleName(title);
        editor->setToolTip(plainToolTip(help));
    };
    name(varied_, "varied keys", tr("Sweep keys"),
         tr("A sweep trains every combination. In a cross-validation, each fold selects the one with the best "
            "validation score."));
    varied_->setPlaceholderText(tr("such as") + "\nmodel.taps=4,8,12\nmodel.freeze=[cnn],[cnn,1-6]\ntrain.seed=0,1,2");
    varied_->setTabChangesFocus(true);
    name(folds_, "fold count", tr("Folds"), tr("A number, or a column such as session. Whole speakers are held out."));
    folds_->setPlaceholderText(tr("up to 5"));
    folds_->setMaximumWidth(textLines(this, 5));
    name(seeds_, "seed count", tr("Seeds"), tr("Each fold is trained this many times."));
    seeds_->setRange(1, 1000);
    name(probes_, "fold probes", tr("Pick tap by probe"),
         tr("Each fold selects the layer to tap with a linear probe on its own training speakers."));
    auto* design = new QHBoxLayout;
    design->addWidget(new QLabel(tr("Folds")));
    design->addWidget(folds_);
    design->addWidget(new QLabel(tr("Seeds")));
    design->addWidget(seeds_);
    design->addWidget(probes_, 1);
    design->addWidget(makeButton(tr("Cross-validate"), "cross-validate", [this] { addCrossValidation(); }));
    auto* form = new QWidget;
    auto* layout = new QVBoxLayout(form);
    layout->setContentsMargins({});
    layout->addWidget(makeLabel(tr("Queue the open experiment. To vary it, give a key and its values on each line:")));
    layout->addWidget(varied_, 1);
    layout->addWidget(makeButton(tr("Run grid sweep"), "sweep", [this] { addSweep(); }), 0, Qt::AlignRight);
    layout->addLayout(design);
    return form;
}

std::vector<std::string> QueueView::varied() const {
    std::vector<std::string> lines;
    for (const QString& line : varied_->toPlainText().split('\n')) {
        if (!line.trimmed().isEmpty()) {
            lines.push_back(line.trimmed().toStdString());
        }
    }
    return lines;
}

void QueueView::addSweep() {
    edit(
        [experiment = workbench_.experiment(), lines = varied(), base = workbench_.baseFolder(),
         stem = workbench_.runStem(), holder = workbench_.dataHolder(),
         obstacle = workbench_.firstRefusal()](const RunQueue& queue) {
            requireDataHere(holder);
            if (!obstacle.isEmpty()) {
                refuse("{}", obstacle.toStdString());
            }
            const std::vector<Variant> variants = variantsOf(experiment, parseVariations(lines), base);
            queue.addSweep(variants, stem + (variants.size() > 1 ? "-sweep" : ""));
        },
        true);
}

void QueueView::addCrossValidation() {
    const FoldDesign design{folds_->text().trimmed().toStdString(), seeds_->value(), probes_->isChecked(), varied(),
                            workbench_.baseFolder()};
    edit(
        [experiment = workbench_.experiment(), design, stem = workbench_.runStem() + "-cv",
         holder = workbench_.dataHolder(), obstacle = workbench_.firstRefusal()](const RunQueue& queue) {
            requireDataHere(holder);
            if (!obstacle.isEmpty()) {
                refuse("{}", obstacle.toStdString());
            }
            queue.addCrossValidation(experiment, design, stem);
        },
        true);
}

void QueueView::goOnWith(const fs::path& crossValidation) {
    edit([crossValidation](const RunQueue& queue) { queue.addUnfinished(crossValidation); }, true);
}

void QueueView::edit(const Change& change, bool thenWork) {
    // It gets no monitor: a cancelled edit would stop the worker that it has just started.
    editing_.start(
        {}, [change, works = thenWork && !run_.isOccupied(), workspace = workbench_.runsFolder()](const Monitor&) {
            const RunQueue queue(workspace);
            change(queue);
            if (works) {
                queue.workDetached();
            }
            return std::function<void()>();
        });
}

void QueueView::poll() {
    polling_.start({}, [this, workspace = workbench_.runsFolder()](const Monitor&) {
        const RunQueue queue(workspace);
        const std::vector<RunQueue::Item> items = queue.items();
        TextTable table{{"Run", "State"}};
        for (const RunQueue::Item& item : items) {
            table.rows.push_back({{printable(item.run), std::string(queue.stateOf(item))}, printable(item.error)});
        }
        return [this, workspace, items, table, working = queue.isWorking(), halt = queue.whyHalted()] {
            halt_ = qt(halt);
            const int row = table_->currentRow();
            const std::int64_t current = row < 0 ? 0 : items_.at(static_cast<std::size_t>(row)).number;
            const QSignalBlocker quiet(table_);
            items_ = items;
            const bool cameToRest = working_ && !working && workspace_ == workspace;
            working_ = working;
            workspace_ = workspace;
            table_->setTable(table);
            table_->setCurrentCell(
                static_cast<int>(std::ranges::find(items_, current, &RunQueue::Item::number) - items_.begin()), 0);
            refresh();
            if (working) {
                vigil_.start();
            } else if (cameToRest) {
                tellOfEnd();
            }
        };
    });
}

void QueueView::tellOfEnd() {
    const auto failed = std::ranges::count_if(items_, [](const RunQueue::Item& item) { return !item.error.empty(); });
    if (!halt_.isEmpty()) {
        emit ended(halt_);
    } else if (failed == std::ssize(items_)) {
        emit ended(failed == 0 ? tr("Finished") : tr("Finished; %1 failed").arg(failed));
    }
}

void QueueView::refresh() {
    const auto failed = std::ranges::find_if(items_, [](const RunQueue::Item& item) { return !item.error.empty(); });
    const bool waits = std::ranges::any_of(items_, [](const RunQueue::Item& item) { return item.error.empty(); });
    state_->setText(working_ ? tr("Running in the background, even if the window closes.")
                             : (waits ? tr("The queue is stopped.") : tr("The queue is empty.")));
    toggle_->setText(working_ ? tr("Stop the queue") : tr("Start the queue"));
    toggle_->setEnabled(!editing_.isBusy() && (working_ || waits));
    retry_->setEnabled(failed != items_.end());
    const int row = table_->currentRow();
    remove_->setEnabled(row >= 0);
    const auto shown = row >= 0 ? items_.begin() + row : failed;
    const QString why =
        shown == items_.end() || shown->error.empty() ? halt_ : qt(printable(shown->run + ": " + shown->error));
    setTextOrHide(problem_, editing_.problem().isEmpty() ? why.left(600) : editing_.problem());
}

} // namespace headroom
