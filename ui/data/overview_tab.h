#pragma once

#include "ui/state/data_store.h"

#include <QWidget>

namespace headroom {

class BarChart;

/// Charts of the classes, the corpora and the speakers by class, the durations and the sample rates.
class OverviewTab : public QWidget {
public:
    /// `onPick` gets the search for the clips of a bar.
    explicit OverviewTab(const std::function<void(const QString&)>& onPick);

    void setView(const DataView& view);
    /// The height at which every class that has a fill of its own is in view.
    [[nodiscard]] int heightForClasses() const;

private:
    BarChart* classes_;
    BarChart* corpora_;
    BarChart* speakers_;
    BarChart* durations_;
    BarChart* rates_;
};

} // namespace headroom
