#include "analysis/probe.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/planner/forecast_wording.h"
#include "runs/stored_model.h"
#include "runs/wording.h"

namespace headroom {
namespace {

/// The experiment on that tap alone. It refers to the job.
struct TappedJob {
    TappedJob(const Job& whole, int tap) : job(whole), experiment(whole.experiment) {
        experiment.model.taps = {std::to_string(tap)};
        model = planModel(experiment, job.model.spec, job.targets().labels, labelsByHead(job.model));
    }

    [[nodiscard]] Workload workload() const { return {experiment, model, job.dataset.clips, job.split, job.length}; }

    const Job& job;
    Experiment experiment;
    ModelPlan model;
};

/// A frozen layer and a trained one each add a steady time, so the times lie on two lines.
void timeTaps(std::vector<TapCost>& costs, const Job& job, const TimeTrial& secondsOf) {
    const int top = static_cast<int>(std::ranges::find(costs, false, &TapCost::fits) - costs.begin()) - 1;
    if (top < 0) {
        return;
    }
    const int lastFrozen = job.model.spec.blocks.layerOf(TappedJob(job, top).model.selection.firstLearningLayer()) - 1;
    std::size_t below = 0;
    for (const int tap : std::set{0, std::min(lastFrozen, top), top}) {
        const auto place = static_cast<std::size_t>(tap);
        costs[place].seconds = secondsOf(TappedJob(job, tap).workload());
        for (std::size_t between = below + 1; between < place; ++between) {
            costs[between].seconds =
                std::lerp(costs[below].seconds, costs[place].seconds,
                          static_cast<double>(between - below) / static_cast<double>(place - below));
        }
        below = place;
    }
}

} // namespace

std::vector<TapCost> tapCostsOf(const Experiment& experiment, const Monitor& monitor, const TimeTrial& secondsOf) {
    Job job = describeJob(experiment, monitor);
    job.experiment.heads = experiment.heads; // Those with no taps of their own follow the first head's.
    const DeviceChoice device = expectedDevice(job.experiment);
    std::vector<TapCost> costs;
    for (int tap = 0; tap <= job.model.spec.layers; ++tap) {
        monitor.report({"Forecasting each tap", tap, job.model.spec.layers + 1});
        try {
            const Forecast forecast = forecastOf(TappedJob(job, tap).workload(), device);
            costs.push_back({.fits = forecast.fits,
                             .peakBytes = forecast.peak().bytes(),
                             .offDevice = forecast.plans.front().offDevice});
        } catch (const Error&) {
            costs.emplace_back(); // The settings rule this tap out, as when only a layer above it trains.
        }
    }
    if (secondsOf) {
        timeTaps(costs, job, secondsOf);
    }
    return costs;
}

Experiment probeAsModel(Experiment experiment) {
    experiment.model.taps.clear();
    experiment.model.freeze = {"all"};
    experiment.model.lora.clear();
    experiment.model.adapters.clear();
    experiment.train.headStart = HeadStart::Probe;
    experiment.train.epochs = 0;
    return experiment;
}

std::string describeProbe(const LayerProbe& probe) {
    const std::string heldOut = probe.folds == 0 ? ""
                                                 : fmt::format(", in {} folds of {}", probe.folds,
                                                               probe.holdsOutSpeakers ? "speakers" : "clips");
    return fmt::format("Tap {} scores best: {} {}, on {} outside the test split{}. {}{}{}", probe.bestTap,
                       metricInfo(probe.metric).title, describeEstimate(probe.metric, probe.scoreOf(probe.bestTap)),
                       counted(probe.clips, "clip"), heldOut, describeResampling(probe.taps.front()),
                       probe.caveats.empty() ? "" : " ", trim(describeCaveats(probe.caveats, " ")));
}

TextTable probeTable(const LayerProbe& probe, const std::vector<TapCost>& costs) {
    TextTable table{{"Tap", metricHeading(probe.metric), "Peak", "Time"}};
    for (int tap = 0; const TapCost& cost : costs) {
        const std::string remark = tap == probe.bestTap ? "best" : "";
        table.rows.push_back(
            {{std::to_string(tap), describeEstimate(probe.metric, probe.scoreOf(tap)),
              cost.peakBytes > 0 ? describePeak(cost.peakBytes, cost.offDevice) : "",
              std::isnan(cost.seconds) ? "" : formatDuration(cost.seconds)},
             cost.fits || cost.peakBytes == 0 ? remark : remark + (remark.empty() ? "" : "; ") + "does not fit"});
        ++tap;
    }
    return table;
}

} // namespace headroom
