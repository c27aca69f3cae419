#pragma once

#include "hardware/device_choice.h"
// Which layer to tap.

#include "analysis/estimate.h"
#include "base/text_table.h"
#include "data/caveats.h"

namespace headroom {

constexpr std::size_t defaultProbeClips = 4000;

struct LayerProbe {
    std::string metric = headlineMetric(TaskSettings().kind);
    std::vector<Estimates> taps; ///< From tap 0.
    int bestTap = 0;             ///< The lowest of equals, which is the cheapest.
    std::size_t clips = 0;
    std::size_t folds = 0;
    std::vector<std::string> groups; ///< Those that it saw.
    std::vector<Notice> notices;
    bool holdsOutSpeakers = false;
    Caveats caveats;

    [[nodiscard]] const Estimate& scoreOf(int tap) const {
        return taps[static_cast<std::size_t>(tap)].byMetric.at(metric);
    }
};

/// What the experiment would need with one tap alone.
struct TapCost {
    bool fits = false;
    std::int64_t peakBytes = 0;
    double seconds = notANumber; ///< Of the whole run. NaN where it does not fit.
    OffDevice offDevice;
};

struct Workload;
using TimeTrial = std::function<double(const Workload&)>;

/// From tap 0. With `secondsOf`, the times are drawn between up to three of its trials.
std::vector<TapCost> tapCostsOf(const Experiment& experiment, const Monitor& monitor = {},
                                const TimeTrial& secondsOf = {});

/// Its run is a probe alone. That chooses its tap again, on the training clips, so that its validation score holds.
Experiment probeAsModel(Experiment experiment);

/// "Tap 3 scores best: ..."
std::string describeProbe(const LayerProbe& probe);
TextTable probeTable(const LayerProbe& probe, const std::vector<TapCost>& costs);

} // namespace headroom
