#include "ui/training/smoothed_curve.h"

#include "tasks/scores.h"
#include "ui/charts/live_plot.h"

#include <cmath>

namespace headroom {

void SmoothedCurve::add(double step, double value, double smoothing) {
    if (!std::isfinite(value)) {
        raw->addData(step, notANumber); // Leaves a gap.
        return;
    }
    sum = sum * smoothing + value;
    weight = weight * smoothing + 1;
    raw->addData(step, value);
    smooth->addData(step, sum / weight);
}

void SmoothedCurve::clear() {
    raw->data()->clear();
    smooth->data()->clear();
    sum = weight = 0;
}

double plotted(const Metrics& metrics, const std::string& metric) {
    const double value = valueOf(metrics, metric);
    return std::isfinite(value) ? value * (metricInfo(metric).isShare ? 100 : 1) : notANumber;
}

} // namespace headroom
