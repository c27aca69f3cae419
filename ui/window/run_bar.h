#pragma once

#include <QFrame>

class QAction;
class QLabel;
class QProgressBar;

namespace headroom {

class RunController;

/// Always in view: the run's state, its progress, its peak against its budget, what went wrong, and its controls.
class RunBar : public QFrame {
public:
    RunBar(const RunController& run, const QList<QAction*>& controls);

    /// Stays until the next run starts, or until it is replaced.
    void showProblem(const QString& text);

private:
    void refresh();
    [[nodiscard]] QString stateText() const;

    const RunController& run_;
    QLabel* problem_;
    QLabel* state_;
    QLabel* memory_;
    QProgressBar* progress_;
};

} // namespace headroom
