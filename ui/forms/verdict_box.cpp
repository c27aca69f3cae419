#include "ui/forms/verdict_box.h"

#include "base/text.h"
#include "experiment/keys.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QGridLayout>
#include <QLabel>
#include <QPushButton>

namespace headroom {

VerdictBox::VerdictBox(Workbench& workbench, const RunController& run, const QString& prefix)
    : workbench_(workbench), title_(makeFigure(prefix + "verdict", 1.1)),
      evidence_(makeLabel({}, prefix + "verdict evidence")), fix_(makeLabel({}, prefix + "verdict fix")),
      apply_(makeButton({}, prefix + "apply fix",
                        [this] { workbench_.edit([this](Experiment& changed) { applyFixTo(changed); }); })) {
    auto* sentences = new QVBoxLayout;
    sentences->setSpacing(textLines(this, 0.2));
    sentences->addWidget(evidence_);
    sentences->addWidget(fix_);
    auto* layout = new QHBoxLayout(this);
    layout->setContentsMargins(textLines(this, 1), textLines(this, 0.5), textLines(this, 0.6), textLines(this, 0.5));
    layout->setSpacing(textLines(this, 1));
    layout->addWidget(title_);
    layout->addLayout(sentences, 1);
    layout->addWidget(apply_);

    connect(&run, &RunController::updated, this, [this, &run] {
        if (tracker_.follow(run.history(), run.folder())) {
            refresh();
        }
    });
    connect(&run, &RunController::rewound, this, [this] {
        tracker_ = {};
        refresh();
    });
    connect(&workbench, &Workbench::experimentChanged, this, &VerdictBox::refresh);
    refresh();
}

void VerdictBox::applyFixTo(Experiment& experiment) const {
    for (const auto& [key, value] : tracker_.verdict().value().fix.settings) {
        setKey(experiment, key, value);
    }
}

void VerdictBox::refresh() {
    const std::optional<Verdict>& verdict = tracker_.verdict();
    setHidden(!verdict);
    if (!verdict) {
        return;
    }
    const Ink calm = verdict->kind == VerdictKind::Healthy ? Ink::Green : Ink::Grey;
    const Ink ink = verdict->isAlarm() ? Ink::Red : calm;
    setAccent(ink);
    setTextInk(title_, ink);
    title_->setText(qt(verdict->title));
    evidence_->setText(qt(verdict->evidence));
    const std::vector<std::string> assignments = assignmentsOf(verdict->fix);
    const QString settings = assignments.empty() ? QString() : " (" + qt(listed(assignments)).replace("=", " = ") + ")";
    setTextOrHide(fix_, (qt(verdict->fix.cause + " " + verdict->fix.action) + settings).trimmed());
    Experiment fixed = workbench_.experiment();
    applyFixTo(fixed);
    const bool isApplied = fixed == workbench_.experiment();
    apply_->setHidden(assignments.empty());
    apply_->setEnabled(!isApplied);
    apply_->setText(isApplied ? tr("Set for the next run") : tr("Apply the fix"));
    apply_->setToolTip(tr("Changes these settings of the open experiment. Press Start to train with them."));
}

} // namespace headroom
