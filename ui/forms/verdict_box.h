#pragma once

#include "analysis/verdict.h"
#include "ui/common/card.h"

namespace headroom {

class RunController;
class Workbench;

/// The verdict on the run that is shown, with a button that gives its fix to the experiment. It hides while there is
/// none.
class VerdictBox : public Card {
public:
    /// `prefix` starts the names of its widgets.
    VerdictBox(Workbench& workbench, const RunController& run, const QString& prefix);

private:
    void applyFixTo(Experiment& experiment) const;
    void refresh();

    Workbench& workbench_;
    VerdictTracker tracker_;
    QLabel* title_;
    QLabel* evidence_;
    QLabel* fix_;
    QPushButton* apply_;
};

} // namespace headroom
