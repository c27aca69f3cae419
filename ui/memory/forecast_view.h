#pragma once

#include <QWidget>

class QLabel;
class QTableWidget;

#include "jobs/requests.h"
#include "memory/planner/forecast.h"

namespace headroom {

class TextTableView;
class WaterfallChart;

/// One forecast: its verdict, the way down from a plain script, its parts, and the options that change results.
class ForecastView : public QWidget {
public:
    /// `apply` is called for an option that the user takes.
    explicit ForecastView(std::function<void(const Option&)> apply);

    /// Where a trial `isTimed` already, the estimate of time gives way to it.
    void showForecast(const Forecast& forecast, const std::optional<Profile>& measured, bool isTimed);
    /// The least, so that a scroll area neither squeezes the chart nor scrolls for nothing.
    [[nodiscard]] int heightForWidth(int width) const override;

private:
    void fillChart(const Forecast& forecast);
    void fillParts(const Forecast& forecast, const std::optional<Profile>& measured);
    void fillOptions(const Forecast& forecast);

    std::function<void(const Option&)> apply_;
    QLabel* verdict_;
    QLabel* plan_;
    QLabel* parallelPlan_;
    TextTableView* ranks_;
    QLabel* notes_;
    WaterfallChart* chart_;
    QTableWidget* parts_;
    TextTableView* plans_;
    QLabel* optionsHeading_;
    QTableWidget* options_;
    QLabel* together_;
};

} // namespace headroom
