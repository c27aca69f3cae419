#pragma once

#include "runs/events.h"

#include <QWidget>

#include <functional>

class QListWidget;
class QPushButton;

namespace headroom {

class DiagnosisView;
class RunController;

/// The run's warnings, and a report of each failed allocation, of it or of a profile.
class ReportsView : public QWidget {
public:
    ReportsView(const RunController& run, std::function<void(const Advice&)> apply,
                std::function<void(int timeline, std::int64_t step)> showStep);

    [[nodiscard]] int count() const;
    void showLatest();
    /// `source` names a profile, and is empty for the run.
    void addIncident(const QString& source, int timeline, const Incident& incident);

private:
    void extend();
    void showRow(int row);

    struct Entry {
        int timeline = 0; ///< Its place on the shelf.
        std::int64_t step = 0;
        Diagnosis report;
    };

    const RunController& run_;
    QListWidget* list_;
    QPushButton* step_;
    DiagnosisView* view_;
    std::vector<Entry> entries_;
    std::size_t alarmsShown_ = 0;
    std::size_t incidentsShown_ = 0;
};

} // namespace headroom
