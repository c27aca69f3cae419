#include "worker/search_stages.h"

#include "analysis/probe.h"
#include "base/format.h"
#include "base/system.h"
#include "experiment/keys.h"
#include "runs/stored_model.h"
#include "worker/linear_probe.h"

namespace headroom {
namespace {

struct Candidate {
    ProbeDesign design;
    bool trims = false;
};

struct Trial {
    Candidate candidate;
    ProbeScale calibration;
    ProbeOutputs outputs; ///< In the line's inner folds.
};

/// A costlier candidate must beat the loss of the one that it replaces by more than chance would.
bool winsOver(double loss, double other) {
    return loss < 0.97 * other;
}

class FrozenSearch {
public:
    FrozenSearch(SearchFolder& search, const std::string& encoder)
        : search_(search), given_(search.experiment()), monitor_(search.monitor()),
          settings_(frozenSettings(given_, encoder)), job_(search.describe(settings_)),
          device_(engine::chooseDevice(job_.experiment, job_.model.spec)) {}

    double run() {
        const Stopwatch watch;
        readSample();
        const double passSeconds = watch.seconds();
        best_.resize(search_.lines().size());
        tryStage("layers", [this](const Candidate&) { return alongTaps(firstTaps(), {}); });
        if (given_.model.taps.empty()) {
            tryStage("mixes of layers", [this](const Candidate& best) {
                std::vector<std::set<int>> around = mixes();
                std::erase_if(around, [&](const auto& taps) { return !taps.contains(*best.design.view.taps.begin()); });
                return alongTaps(around, best);
            });
        }
        if (triesPooling()) {
            tryStage("pooling", [](Candidate best) {
                best.design.view.pooling = Pooling::Statistics;
                return std::vector{best};
            });
        }
        if (!given_.data.trimDecibels) {
            tryTrimming(passSeconds);
        }
        if (given_.train.probePenalty == 1) {
            tryStage("regularisation", [](const Candidate& best) {
                std::vector<Candidate> others;
                for (const double penalty : {0.03, 0.1, 0.3, 3.0, 10.0}) {
                    others.push_back({{best.design.view, penalty}, best.trims});
                }
                return others;
            });
        }
        return passSeconds;
    }

private:
    static constexpr double usualTrimDecibels = 30;

    [[nodiscard]] bool triesPooling() const {
        return given_.task.pooling == Pooling::Mean && given_.task.head != HeadForm::DenseTanh;
    }

    [[nodiscard]] std::vector<std::set<int>> firstTaps() const {
        if (!given_.model.taps.empty()) {
            return {job_.model.head().taps};
        }
        std::vector<std::set<int>> all;
        for (int tap = 0; tap <= job_.model.spec.layers; ++tap) {
            all.push_back({tap});
        }
        return all;
    }

    /// Runs of neighbours. A deep model's are wider and fewer, so that each model has about as many.
    [[nodiscard]] std::vector<std::set<int>> mixes() const {
        const int layers = job_.model.spec.layers;
        const int stride = static_cast<int>(divideUp(layers, 12));
        std::vector<std::set<int>> all;
        for (const int reach : {2 * stride, 4 * stride}) {
            for (int first = 0; given_.model.taps.empty() && first + reach <= layers; first += stride) {
                std::set<int>& taps = all.emplace_back();
                for (int tap = first; tap <= first + reach; ++tap) {
                    taps.insert(tap);
                }
            }
        }
        return all;
    }

    [[nodiscard]] std::vector<Candidate> alongTaps(const std::vector<std::set<int>>& choices, Candidate like) const {
        std::vector<Candidate> all;
        for (const std::set<int>& taps : choices) {
            like.design = {viewOfHead(job_.experiment.task, taps), given_.train.probePenalty};
            all.push_back(like);
        }
        return all;
    }

    /// The first encoder's pace decides how many clips the search can afford.
    void readSample() {
        std::set<PooledView> views;
        for (const auto& choices : {firstTaps(), mixes()}) {
            for (Candidate own : alongTaps(choices, {})) {
                own.design.view.pooling = triesPooling() ? Pooling::Statistics : own.design.view.pooling;
                views.insert(own.design.view);
            }
        }
        constexpr std::size_t leastClips = 300;
        std::size_t clips = leastClips;
        if (search_.leaders().empty() && job_.split.train.size() > clips) {
            locateSource(job_.experiment.model, ModelPart::Everything, monitor_); // A download is no part of its pace.
            const Stopwatch watch;
            pooled_.read(job_, probeSample(job_, job_.split.train, leastClips), views, device_, monitor_);
            const double byTime = leastClips * (1 + 0.4 * search_.secondsLeft() / watch.seconds());
            const auto bytes = static_cast<double>(std::ssize(views) * 2 * job_.model.spec.hidden) * sizeof(float);
            const double byMemory = static_cast<double>(availableHostBytes()) / 4 / bytes;
            clips =
                static_cast<std::size_t>(std::clamp<double>(std::min(byTime, byMemory), leastClips, defaultProbeClips));
        }
        search_.drawLines(job_, clips);
        whole_ = &pooled_.read(job_, search_.sample(), views, device_, monitor_);
    }

    void tryTrimming(double passSeconds) {
        if (passSeconds > search_.secondsLeft()) {
            search_.skip(settings_["model.source"], "trimming silence", "It needs another pass over the clips.");
            return;
        }
        std::set<PooledView> views;
        for (const Trial& own : best_) {
            views.insert(own.candidate.design.view);
        }
        job_.experiment.data.trimDecibels = usualTrimDecibels;
        trimmed_ = &pooled_.read(job_, search_.sample(), views, device_, monitor_);
        tryStage("trimming silence", [](const Candidate& best) { return std::vector<Candidate>{{best.design, true}}; });
    }

    [[nodiscard]] LinearProbe probeOf(const Candidate& candidate) const {
        return {job_, job_.tasks.front(), candidate.trims ? *trimmed_ : *whole_};
    }

    [[nodiscard]] Json settingsOf(const Candidate& candidate) const {
        Json settings = settings_;
        settings["model.taps"] = candidate.design.view.taps;
        settings["train.probe_penalty"] = candidate.design.penalty;
        if (candidate.design.view.pooling == Pooling::Statistics) {
            settings["task.pooling"] = "statistics";
            settings["task.head"] = given_.task.head == HeadForm::DenseTanh ? "dense_tanh" : "linear";
        }
        if (candidate.trims) {
            settings["data.trim_silence"] = usualTrimDecibels;
        }
        return settings;
    }

    /// With no inner folds, as with two speakers in all, there is nothing to choose by, and the middle one is taken.
    [[nodiscard]] Trial bestOf(const std::vector<Candidate>& candidates, const SearchLine& line) const {
        Trial best{candidates[candidates.size() / 2], {.loss = std::numeric_limits<float>::max()}};
        for (const Candidate& candidate : candidates) {
            const LinearProbe probe = probeOf(candidate);
            ProbeOutputs outputs = probe.heldOut(candidate.design, line.inner, monitor_);
            if (const ProbeScale own = probe.calibrate(outputs); own.loss < best.calibration.loss) {
                best = {candidate, own, std::move(outputs)};
            }
        }
        return best;
    }

    void offer(const Trial& trial, std::size_t place) {
        const bool isFirst = best_[place].candidate.design.view.taps.empty();
        if (!isFirst && !winsOver(trial.calibration.loss, best_[place].calibration.loss)) {
            return;
        }
        best_[place] = trial;
        Leader& leader = search_.leaders()[place];
        if (!leader.settings.is_null() && !winsOver(trial.calibration.loss, leader.loss)) {
            return;
        }
        const Split& outer = search_.lines()[place].outer;
        const ProbeDesign& design = trial.candidate.design;
        const LinearProbe probe = probeOf(trial.candidate);
        leader = {settingsOf(trial.candidate), trial.calibration.loss,
                  probe.tableOf(probe.predict(probe.fit(design, outer.train), design.view, outer.test),
                                trial.calibration.scale)};
    }

    void tryStage(const std::string& stage, const std::function<std::vector<Candidate>(const Candidate&)>& propose) {
        std::vector<std::optional<Trial>> trials;
        for (const SearchLine& line : search_.lines()) { // A stop in here leaves every line at the stage before.
            monitor_.report({"Trying " + stage, std::ssize(trials), std::ssize(best_)});
            const std::vector<Candidate> candidates = propose(best_[trials.size()].candidate);
            trials.push_back(candidates.empty() ? std::nullopt : std::optional(bestOf(candidates, line)));
        }
        for (std::size_t place = 0; place < trials.size(); ++place) {
            if (trials[place]) {
                offer(*trials[place], place);
            }
        }
        search_.keepModel(false, &pooled_);
        if (const std::optional<Trial>& last = trials.back()) {
            const ClipScores scores = parseClipScores(
                probeOf(last->candidate).tableOf(last->outputs, last->calibration.scale), "the search's scores");
            search_.addRow({{"encoder", settings_["model.source"]},
                            {"stage", stage},
                            {"settings", settingsOf(last->candidate)},
                            {"score", valueOf(pooledMetrics({&scores, 1}), search_.record()["metric"])},
                            {"loss", last->calibration.loss},
                            {"won", settingsOf(last->candidate) == search_.leaders().back().settings},
                            {"seconds", sinceRow_.seconds()}});
            sinceRow_.restart();
        }
    }

    SearchFolder& search_;
    const Experiment& given_;
    const Monitor& monitor_;
    Stopwatch sinceRow_;
    Json settings_;
    Job job_;
    DeviceChoice device_;
    PooledClips pooled_;
    const PooledClips::Vectors* whole_ = nullptr;
    const PooledClips::Vectors* trimmed_ = nullptr;
    std::vector<Trial> best_; ///< Of this encoder, in each line.
};

} // namespace

Json frozenSettings(const Experiment& experiment, const std::string& encoder) {
    Json settings{
        {"model.source", encoder}, {"model.freeze", {"all"}}, {"train.head_start", "probe"}, {"train.epochs", 0}};
    if (experiment.task.head == HeadForm::Projector && experiment.task.pooling != Pooling::Mean) {
        settings.update({{"task.head", "linear"}, {"task.pooling", keyNamed("task.pooling").read(experiment, {})}});
    }
    return settings;
}

double searchFrozen(SearchFolder& search, const std::string& encoder) {
    return FrozenSearch(search, encoder).run();
}

} // namespace headroom
