#include "worker/jobs.h"

#include "base/format.h"
#include "base/text.h"
#include "runs/exposure.h"
#include "runs/stored_model.h"
#include "tasks/scorer.h"
#include "worker/linear_probe.h"

namespace headroom {
namespace {

class Prober {
public:
    Prober(const Job& job, std::size_t mostClips)
        : job_(job), needsFit_(job.experiment.task.answer() != Answer::Embedding), ids_(job.split.train) {
        ids_.insert(ids_.end(), job.split.validation.begin(), job.split.validation.end());
        ids_ = job.targets().among(ids_);
        dropCopies();
        offered_ = ids_.size();
        ids_ = probeSample(job, ids_, mostClips);
        if (ids_.size() < 2) {
            refuse("A probe needs two clips outside the test split. Hold out fewer in data.test.");
        }
        folds_ = probeFolds(job, ids_, std::to_string(usualFoldCount(job.dataset, ids_)));
    }

    LayerProbe run(PooledClips& pooled, const Monitor& monitor) {
        LayerProbe probe{.metric = headlineMetric(job_.experiment.task.kind, job_.experiment.train.best),
                         .folds = needsFit_ ? folds_.size() : 0,
                         .groups = keysOf(bucketsBy(&Clip::group, job_.dataset.clips, ids_)),
                         .holdsOutSpeakers = !speakersToHoldOut(job_.dataset, ids_).empty(),
                         .caveats = caveatsOfFolds(job_, folds_, ids_, monitor)};
        std::erase(probe.groups, "");
        std::size_t leaks = 0;
        for (const Split& fold : folds_) {
            leaks += needsFit_ ? fold.leaks.size() : 0;
        }
        if (leaks == ids_.size()) {
            refuse("Every clip overlaps one in another fold of the probe. Use segments that overlap less.");
        }
        probe.clips = ids_.size() - leaks;
        scoreLayers(probe, pooled, monitor);
        if (ids_.size() < offered_) {
            probe.notices.push_back(
                {fmt::format("The probe took a sample of {} of the {} clips.", ids_.size(), offered_)});
        }
        if (const std::size_t count = copies_ + leaks; count > 0) {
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

    void scoreLayers(LayerProbe& probe, PooledClips& pooled, const Monitor& monitor) const {
        const ModelSpec& spec = job_.model.spec;
        std::set<PooledView> views;
        for (int tap = 0; tap <= spec.layers; ++tap) {
            views.insert({{tap}});
        }
        const DeviceChoice device = engine::chooseDevice(job_.experiment, spec);
        const PooledClips::Vectors& vectors = pooled.read(job_, ids_, views, device, monitor);
        probe.notices = pooled.warnings();
        if (spec.hasRandomWeights) {
            probe.notices.push_back(
                {"The model has random weights, so its layers say little about where a trained one would do best.",
                 true});
        }
        device.warnOfFallbacks(probe.notices);
        const LinearProbe linear(job_, job_.tasks.front(), vectors);
        for (int tap = 0; tap <= spec.layers; ++tap) {
            monitor.report({"Fitting a probe on each layer", tap, spec.layers + 1});
            const ProbeDesign design{{{tap}}, job_.experiment.train.probePenalty};
            const ProbeOutputs outputs =
                needsFit_ ? linear.heldOut(design, folds_, monitor) : embeddingsOf(vectors, design.view);
            const ClipScores scores = parseClipScores(linear.tableOf(outputs, 1), "the probe's scores");
            probe.taps.push_back(estimateScores({&scores, 1}));
            probe.taps.back().byMetric.erase("loss"); // A ridge's outputs are no probabilities.
            const double gain = probe.scoreOf(tap).mean - probe.scoreOf(probe.bestTap).mean;
            probe.bestTap = (metricInfo(probe.metric).higherIsBetter ? gain : -gain) > 1e-12 ? tap : probe.bestTap;
        }
    }

    [[nodiscard]] ProbeOutputs embeddingsOf(const PooledClips::Vectors& vectors, const PooledView& view) const {
        const auto meanOf = [&](std::size_t id) { return vectors.of(job_.dataset.clips[id], view); };
        std::vector<float> centre(meanOf(ids_.front()).size());
        for (const std::size_t id : ids_) {
            std::ranges::transform(centre, meanOf(id), centre.begin(), [this](float sum, float value) {
                return sum + value / static_cast<float>(ids_.size());
            });
        }
        ProbeOutputs embeddings;
        for (const std::size_t id : ids_) {
            std::ranges::transform(meanOf(id), centre, std::back_inserter(embeddings[id]), std::minus());
        }
        return embeddings;
    }

    const Job& job_;
    bool needsFit_; ///< Otherwise the frames are scored as they are.
    ClipIds ids_;
    std::size_t offered_ = 0;
    std::size_t copies_ = 0;
    std::vector<Split> folds_;
};

} // namespace

LayerProbe probeLayers(const Experiment& experiment, const Monitor& monitor, std::size_t mostClips,
                       PooledClips* shared) {
    if (const Answer answer = experiment.task.answer(); answer == Answer::Text || answer == Answer::None) {
        refuse(
            R"(A probe needs a class, tags, numbers or a speaker for each clip, and task.kind is "{}". To probe these clips by a )"
            R"(column, set task.kind = "classify" and data.label.)",
            experiment.task.kind);
    }
    const Job job = describeJob(experiment, monitor);
    PooledClips own;
    return Prober(job, mostClips).run(shared != nullptr ? *shared : own, monitor);
}

} // namespace headroom
