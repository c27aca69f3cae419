#pragma once

#include "doctor/diagnosis.h"

#include <QWidget>

#include <functional>

class QListWidget;
class QPushButton;

namespace headroom {

class DiagnosisView;
class RunController;

/// The run's warnings, and a report of each of its failed allocations.
class ReportsView : public QWidget {
public:
    ReportsView(const RunController& run, std::function<void(const Advice&)> apply,
                std::function<void(std::int64_t)> showStep);

    [[nodiscard]] int count() const;
    void showLatest();

private:
    void extend();
    void showRow(int row);

    struct Entry {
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
