#include "worker/jobs.h"

#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "data/split.h"
#include "engine/engine.h"
#include "runs/exposure.h"
#include "runs/stored_model.h"
#include "tasks/scorer.h"

namespace headroom {
namespace {

class Prober {
public:
    Prober(const Job& job, std::size_t mostClips)
        : job_(job), needsFit_(job.experiment.task.answer() != Answer::Embedding),
          width_(static_cast<std::size_t>(job.model.spec.hidden)) {
        const RandomKey key = RandomKey(static_cast<std::uint64_t>(job.experiment.data.splitSeed)).with("probe");
        ids_ = job.split.train;
        ids_.insert(ids_.end(), job.split.validation.begin(), job.split.validation.end());
        ids_ = job.targets().among(ids_);
        dropCopies();
        offered_ = ids_.size();
        ids_ = inSeededOrder(ids_, job.dataset, key);
        ids_.resize(std::min(ids_.size(), mostClips));
        std::ranges::sort(ids_);
        groups_ = keysOf(bucketsBy(&Clip::group, job.dataset.clips, ids_));
        std::erase(groups_, "");
        if (ids_.size() < 2) {
            refuse("A probe needs two clips outside the test split. Hold out fewer in data.test.");
        }
        assignFolds(folds_, job.dataset, ids_, std::to_string(usualFoldCount(job.dataset, ids_)), key);
    }

    LayerProbe run(const Monitor& monitor) {
        LayerProbe probe{headlineMetric(job_.experiment.task.kind, job_.experiment.train.best),
                         {},
                         0,
                         ids_.size(),
                         needsFit_ ? folds_.foldNames.size() : 0,
                         groups_};
        probe.holdsOutSpeakers = !speakersToHoldOut(job_.dataset, ids_).empty();
        probe.caveats = withholdLeaks(monitor);
        probe.clips -= leaks_.size();
        readLayers(probe.notices, monitor);
        const int layers = job_.model.spec.layers;
        for (int tap = 0; tap <= layers; ++tap) {
            monitor.report({"Fitting a probe on each layer", tap, layers + 1});
            const ClipScores scores = scoreTap(static_cast<std::size_t>(tap));
            probe.taps.push_back(estimateScores({&scores, 1}));
            probe.taps.back().byMetric.erase("loss"); // A ridge's outputs are no probabilities.
            const double gain = probe.scoreOf(tap).mean - probe.scoreOf(probe.bestTap).mean;
            probe.bestTap = (metricInfo(probe.metric).higherIsBetter ? gain : -gain) > 1e-12 ? tap : probe.bestTap;
        }
        if (ids_.size() < offered_) {
            probe.notices.push_back(
                {fmt::format("The probe took a sample of {} of the {} clips.", ids_.size(), offered_)});
        }
        if (const std::size_t count = copies_ + leaks_.size(); count > 0) {
            probe.notices.push_back(
                {fmt::format("Not scored, as copies or overlaps of others: {}.", counted(count, "clip"))});
        }
        return probe;
    }

private:
    /// Of clips with the same audio, the first stays.
    void dropCopies() {
        std::ranges::sort(ids_);
        std::set<std::uint64_t> met;
        copies_ = std::erase_if(ids_, [&](std::size_t id) {
            const std::uint64_t content = contentOf(job_.dataset, job_.dataset.clips[id]);
            return !met.insert(content != 0 ? content : job_.dataset.clips[id].sound).second;
        });
    }

    /// Finds the clips that overlap another fold, and gives the caveats of the rest.
    Caveats withholdLeaks(const Monitor& monitor) {
        Caveats caveats;
        for (int fold = 0; fold < std::ssize(folds_.foldNames); ++fold) {
            Split own;
            std::ranges::partition_copy(ids_, std::back_inserter(own.test), std::back_inserter(own.train),
                                        [&](std::size_t id) { return folds_.folds[id] == fold; });
            std::ranges::copy(needsFit_ ? leaksAmong(job_.dataset, own.test, own.train) : ClipIds(),
                              std::inserter(leaks_, leaks_.end()));
            std::erase_if(own.test, [this](std::size_t id) { return leaks_.contains(id); });
            addNewKinds(caveats, caveatsOf(job_.dataset, own));
        }
        if (leaks_.size() == ids_.size()) {
            refuse("Every clip overlaps one in another fold of the probe. Use segments that overlap less.");
        }
        addNewKinds(caveats, Exposure(job_.experiment.model.source, monitor).caveatsFor(job_.dataset, ids_));
        return caveats;
    }

    void readLayers(std::vector<Notice>& notices, const Monitor& monitor) {
        const Experiment& experiment = job_.experiment;
        const ModelFiles files = locateSource(experiment.model, ModelPart::Everything, monitor);
        const ModelSpec spec =
            withOverrides(readModelSpec(files), {.timeMask = 0, .padToWindow = experiment.model.padToWindow});
        InferenceJob pass{planEncoder(spec, selectBlocks({.taps = {"all"}}, spec))};
        useCheckpoint(pass.model, files);
        notices = pass.model.warnings();
        if (files.weights.empty()) {
            notices.push_back(
                {"The model has random weights, so its layers say little about where a trained one would do best.",
                 true});
        }
        std::ranges::transform(ids_, std::back_inserter(pass.clips),
                               [this](std::size_t id) { return job_.dataset.clips[id]; });
        pass.device = engine::chooseDevice(experiment, spec);
        pass.device.warnOfFallbacks(notices);
        pass.device.budgetBytes = std::min(pass.device.budgetBytes, pass.device.roomBytes);
        pass.mostSamples = mostSamples(experiment.data, spec);
        pass.strategy = experiment.memory.strategy;
        means_.resize(ids_.size());
        engine::poolTaps(
            pass,
            [&](std::size_t clip, std::span<const float> means) {
                if (!std::ranges::all_of(means, [](float value) { return std::isfinite(value); })) {
                    refuse(
                        R"({}: its layers' outputs for {} are not finite. Set train.precision = "fp32", or check the model.)",
                        experiment.model.source, pass.clips[clip].name());
                }
                means_[clip].assign(means.begin(), means.end());
            },
            monitor);
    }

    [[nodiscard]] std::span<const float> meanOf(std::size_t place, std::size_t tap) const {
        return std::span(means_[place]).subspan(tap * width_, width_);
    }

    [[nodiscard]] ClipScores scoreTap(std::size_t tap) const {
        const auto scorer = makeScorer(scoredClipsOf(job_), Scoring::HeldOut);
        if (!needsFit_) {
            addEmbeddings(*scorer, tap);
        }
        for (int fold = 0; needsFit_ && fold < std::ssize(folds_.foldNames); ++fold) {
            addFold(*scorer, tap, fold);
        }
        return parseClipScores(scorer->table(), "the probe's scores");
    }

    void addEmbeddings(Scorer& scorer, std::size_t tap) const {
        std::vector<float> centre(width_);
        for (std::size_t place = 0; place < ids_.size(); ++place) {
            std::ranges::transform(centre, meanOf(place, tap), centre.begin(), [this](float sum, float value) {
                return sum + value / static_cast<float>(ids_.size());
            });
        }
        for (std::size_t place = 0; place < ids_.size(); ++place) {
            std::vector<float> embedding(width_);
            std::ranges::transform(meanOf(place, tap), centre, embedding.begin(), std::minus());
            scorer.add(ids_[place], embedding);
        }
    }

    [[nodiscard]] float wantedOf(const Target& target, std::size_t output) const {
        if (job_.experiment.task.answer() == Answer::Tags) { // As a logit, it changes sign between no and yes.
            return std::ranges::count(target.tokens, static_cast<std::int64_t>(output)) > 0 ? 1 : -1;
        }
        return target.values.empty() ? static_cast<float>(output == target.label) : target.values[output];
    }

    void addFold(Scorer& scorer, std::size_t tap, int fold) const {
        const std::size_t outputs = job_.targets().labels.size();
        // Standardised inputs give each clip a squared length of their width, so this weighs signal and noise alike.
        RidgeProblem problem{.width = static_cast<std::int64_t>(width_), .penalty = static_cast<double>(width_)};
        ClipIds held;
        std::vector<std::size_t> labels;
        for (std::size_t place = 0; const std::size_t id : ids_) {
            const bool isHeld = folds_.folds[id] == fold;
            std::ranges::copy(meanOf(place++, tap), std::back_inserter(isHeld ? problem.queries : problem.inputs));
            if (isHeld) {
                held.push_back(id);
                continue;
            }
            const Target& target = job_.targets().byClip[id];
            labels.push_back(target.label);
            for (std::size_t output = 0; output < outputs; ++output) {
                problem.targets.push_back(wantedOf(target, output));
            }
        }
        if (held.empty()) {
            return;
        }
        std::map<std::size_t, float> sizes; // Each class weighs the same.
        std::ranges::for_each(labels, [&](std::size_t label) { ++sizes[label]; });
        for (const std::size_t label : labels) {
            problem.weights.push_back(static_cast<float>(labels.size()) /
                                      (static_cast<float>(sizes.size()) * sizes[label]));
        }
        const std::vector<float> answers = engine::solveRidge(problem);
        for (std::size_t row = 0; const std::size_t id : held) {
            if (const auto own = std::span(answers).subspan(outputs * row++, outputs); !leaks_.contains(id)) {
                scorer.add(id, own);
            }
        }
    }

    const Job& job_;
    bool needsFit_; ///< Otherwise the frames are scored as they are.
    std::size_t width_;
    ClipIds ids_;
    std::size_t offered_ = 0;
    std::size_t copies_ = 0;
    std::set<std::size_t> leaks_;
    std::vector<std::string> groups_;
    Split folds_;
    std::vector<std::vector<float>> means_;
};

} // namespace

LayerProbe probeLayers(const Experiment& experiment, const Monitor& monitor, std::size_t mostClips) {
    if (const Answer answer = experiment.task.answer(); answer == Answer::Text || answer == Answer::None) {
        refuse(
            R"(A probe needs a class, tags, numbers or a speaker for each clip, and task.kind is "{}". To probe these clips by a )"
            R"(column, set task.kind = "classify" and data.label.)",
            experiment.task.kind);
    }
    const Job job = describeJob(experiment, monitor);
    return Prober(job, mostClips).run(monitor);
}

} // namespace headroom
