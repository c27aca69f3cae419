#pragma once

#include "experiment/catalog.h"

class QCPGraph;

namespace headroom {

/// A training curve: faint as measured, and bold as an exponential moving average.
struct SmoothedCurve {
    QCPGraph* raw = nullptr;
    QCPGraph* smooth = nullptr;
    double sum = 0;
    double weight = 0;

    void add(double step, double value, double smoothing);
    void clear();
};

/// A metric as a chart has it: a share in per cent, and NaN for what is absent or not finite.
double plotted(const Metrics& metrics, const std::string& metric);

} // namespace headroom
