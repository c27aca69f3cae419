#pragma once

#include "tasks/choices.h"

#include <QWidget>

class QLabel;

namespace headroom {

class RunController;
class Workbench;

/// The automatic choices with their reasons: those of the run that is shown, until the settings change, and otherwise
/// those that the next run would make.
class ChoicesView : public QWidget {
public:
    ChoicesView(const Workbench& workbench, const RunController& run);

private:
    void setChoices(const QString& heading, const Choices& choices);

    QLabel* heading_;
    QLabel* list_;
    bool showsRun_ = false;
};

} // namespace headroom
