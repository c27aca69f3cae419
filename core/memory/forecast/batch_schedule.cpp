#include "memory/forecast/batch_schedule.h"

#include "batches/crops.h"
#include "batches/sampler.h"
#include "tasks/task.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace headroom {

void BatchSchedule::Sequence::add(std::size_t clip, Length length) {
    if (length.samples > extent.longest.samples) {
        extent.longest = length;
        extent.longestClip = clip;
    }
    if (lengths.empty() || length.samples < extent.shortest.samples) {
        extent.shortest = length;
    }
    lengths.push_back(length);
}

void BatchSchedule::Sequence::closeGroup() {
    const std::size_t first = groupEnds.empty() ? 0 : groupEnds.back();
    std::int64_t frames = 0;
    for (std::size_t i = first; i < lengths.size(); ++i) {
        frames += lengths[i].frames;
    }
    extent.mostFrames = std::max(extent.mostFrames, frames);
    extent.mostClips = std::max(extent.mostClips, static_cast<std::int64_t>(lengths.size() - first));
    groupEnds.push_back(lengths.size());
}

BatchSchedule::BatchSchedule(const Workload& workload)
    : model_(workload.model), framing_(model_.spec.framing()),
      mostSamples_(mostSamples(workload.experiment.data, model_.spec)), seed_(workload.experiment.train.seed) {
    followTraining(workload);
    followEvaluation(workload);
}

std::int64_t BatchSchedule::audioBytes(std::int64_t streamedFrames) const {
    // A step that has a first pass holds all its audio for the second.
    const std::int64_t held = std::max(streamedFrames, spansBatch(model_) ? training_.extent.mostFrames : 0);
    return audioBytes_ + (held > 0 ? 4 * framing_.hop * (held + 3 * training_.extent.mostClips) : 0);
}

BatchSchedule::Length BatchSchedule::lengthOf(std::int64_t samples) const {
    samples = std::min<std::int64_t>({samples, mostSamples_, std::numeric_limits<std::int32_t>::max()});
    return {static_cast<std::int32_t>(samples), static_cast<std::int32_t>(framing_.framesFor(samples))};
}

std::int64_t BatchSchedule::samplesOf(const Clip& clip) {
    // One is in use, with a copy if it is cut, while the next is read at its own rate and resampled.
    const std::int64_t samples = clip.audio.samplesAt(model_.spec.sampleRate);
    audioBytes_ =
        std::max(audioBytes_, 4 * (clip.audio.frames + 3 * samples + static_cast<std::int64_t>(usualSamplesAhead)));
    return samples;
}

void BatchSchedule::followTraining(const Workload& workload) {
    const ClipIds& ids = workload.split.train;
    // The clips are large, and reading them in shuffled order would miss the processor's cache every time.
    std::vector<Length> byClip(workload.clips.size());
    for (const std::size_t clip : ids) {
        byClip[clip] = lengthOf(samplesOf(workload.clips[clip]));
    }
    const Augmenter augmenter(workload.experiment.augment, model_.spec);
    const auto lengthIn = [&](std::int64_t step, std::size_t clip) {
        return workload.experiment.augment.speed
                   ? lengthOf(augmenter.samplesOf(samplesOf(workload.clips[clip]), clipKey(stepKey(seed_, step), clip)))
                   : byClip[clip];
    };

    const DistributedSampler sampler(workload.experiment, model_, workload.clips);
    StepOrder order(ids, workload.experiment.train.batch, seed_);
    const std::size_t enough = std::max<std::size_t>(ids.size(), 100'000);
    training_.lengths.reserve(enough);
    std::size_t followed = 0;
    for (std::int64_t step = 1; step <= workload.length.steps && !cutShort_; ++step) {
        const ClipIds all = order.clipsOf(step);
        for (const std::size_t clip : sampler.shareOf(all)) {
            training_.add(clip, lengthIn(step, clip));
        }
        training_.closeGroup();
        followed += all.size();
        cutShort_ = followed >= enough && step < workload.length.steps;
    }
    if (training_.lengths.empty() && !ids.empty()) { // A rank that gets no clips still needs a plan.
        const std::size_t clip = std::ranges::min(ids, {}, [&](std::size_t one) { return byClip[one].samples; });
        training_.add(clip, byClip[clip]);
        training_.closeGroup();
    }
    if (!cutShort_ || (!workload.experiment.augment.speed && !model_.role.isReplica())) {
        return;
    }
    Extent& extent = training_.extent;
    for (const std::size_t clip : ids) { // A later step may give this rank any clip, at the slowest speed.
        if (const Length slowest = lengthOf(sampler.samplesOf(clip));
            slowest.samples > extent.longest.samples && slowest.samples <= model_.role.mostSamples()) {
            extent.longest = slowest;
            extent.longestClip = clip;
            extent.mostFrames = std::max<std::int64_t>(extent.mostFrames, slowest.frames);
        }
    }
}

void BatchSchedule::followEvaluation(const Workload& workload) {
    const DistributedSampler sampler(workload.experiment, model_, workload.clips);
    for (const Part part : {Part::Validation, Part::Test}) {
        for (const ClipIds& round : evaluationRounds(workload.split.of(part), model_.role)) {
            for (const std::size_t clip : sampler.shareOf(round)) {
                const Windows windows(samplesOf(workload.clips[clip]), mostSamples_);
                for (std::int64_t window = 0; window < windows.count; ++window) {
                    evaluation_.add(clip, lengthOf(windows.lengthOf(window)));
                }
            }
            evaluation_.closeGroup();
        }
    }
}

template <typename Visit>
void BatchSchedule::forEachPass(const Sequence& sequence, const MemoryPlan& plan, std::size_t clips,
                                Visit visit) const {
    std::size_t next = 0;
    for (std::size_t group = 0; group < sequence.groupEnds.size(); ++group) {
        const std::size_t end = sequence.groupEnds[group];
        while (next < end) {
            if (next >= clips) {
                return;
            }
            Pass pass{next, next, group};
            for (; next < end; ++next) {
                const std::int64_t frames = sequence.lengths[next].frames;
                if (!plan.admits(static_cast<std::int64_t>(next - pass.first), pass.rows + frames)) {
                    break;
                }
                pass.rows += frames;
                pass.longest = std::max(pass.longest, frames);
            }
            pass.end = next;
            pass.rows = plan.kernels.padded ? pass.longest * static_cast<std::int64_t>(next - pass.first) : pass.rows;
            visit(pass);
        }
    }
}

template <typename Visit>
void BatchSchedule::forEachWindow(const MemoryPlan& plan, bool training, Visit visit) const {
    const Sequence& sequence = training ? training_ : evaluation_;
    const int size = training ? model_.role.window() : 1;
    Window window;
    forEachPass(sequence, plan, sequence.lengths.size(), [&](const Pass& pass) {
        if (!window.empty() && window.front().group != pass.group) {
            window.clear();
        } else if (std::ssize(window) == size) {
            window.erase(window.begin());
        }
        window.push_back(pass);
        if (std::ssize(window) == size || pass.end == sequence.groupEnds[pass.group]) {
            visit(window);
        }
    });
}

PassShape BatchSchedule::shapeOf(const Pass& pass, bool training) const {
    PassShape shape{{}, training};
    for (std::size_t i = pass.first; i < pass.end; ++i) {
        shape.samples.push_back((training ? training_ : evaluation_).lengths[i].samples);
    }
    shape.stepNumber = static_cast<std::int64_t>(pass.group) + 1;
    if (training && model_.spec.layerdrop > 0) {
        shape.step = stepKey(seed_, shape.stepNumber);
    }
    return shape;
}

double BatchSchedule::keptLayers(std::optional<RandomKey> step) const {
    constexpr double frozenShare = 0.6;  // A frozen layer does not keep the inputs of its matmuls.
    constexpr double adaptedShare = 0.7; // With LoRA or an adapter, it keeps few of them.
    double kept = 0;
    for (Block block = model_.firstLearningLayer(); block <= model_.topBlock(); ++block) {
        if (!step || !model_.drops(block, *step)) {
            const Selection& selection = model_.selection;
            kept += selection.trainsOwnWeights(block) ? 1 : (selection.trains(block) ? adaptedShare : frozenShare);
        }
    }
    return kept;
}

const std::vector<PassShape>& BatchSchedule::costliest(const MemoryPlan& plan, bool training) const {
    const Sequence& sequence = training ? training_ : evaluation_;
    const Extent& extent = sequence.extent;
    // A limit that no pass can reach cuts as no limit does.
    const auto [known, isNew] = costliest_.try_emplace(
        {training ? 1 : 0, plan.kernels.padded ? 1 : 0, std::min(plan.microBatchFrames, extent.mostFrames),
         std::min(plan.microBatchClips, extent.mostClips), training ? plan.recomputeAboveFrames : 0});
    std::vector<PassShape>& shapes = known->second;
    if (!isNew) {
        return shapes;
    }
    // A pass's memory is a sum of terms in its rows, its rows in each kept layer, and its longest clip. The pass that
    // maximises each term and each mix of them is tried, separately with and without gradient checkpointing. In a
    // window, the passes at its ends have scratch besides.
    constexpr std::size_t measures = 8;
    std::array<std::pair<double, Window>, 2 * measures> maxima{};
    const double layers = keptLayers(std::nullopt);
    forEachWindow(plan, training, [&](const Window& window) {
        const auto rows = std::accumulate(window.begin(), window.end(), 0.0, [](double sum, const Pass& pass) {
            return sum + static_cast<double>(pass.rows);
        });
        const auto longest = static_cast<double>(std::ranges::max(window, {}, &Pass::longest).longest);
        const auto endOf = [&](const Pass& pass) {
            return window.size() > 1 ? static_cast<double>(pass.rows + pass.longest) : 0;
        };
        const auto scoresWith = [&](double kept) {
            return std::array<double, measures>{rows * 1e3 + kept + longest * 1e-6,
                                                rows * (kept + 1) + longest * 1e-6,
                                                longest * 1e6 + rows + kept * 1e-3,
                                                (rows + longest) * (kept + 4),
                                                rows * longest * (kept + 0.5),
                                                rows * (kept + 8) + longest,
                                                rows * (kept + 1) + endOf(window.front()),
                                                rows * (kept + 1) + endOf(window.back())};
        };
        const bool recomputes = training && std::ranges::max(window, {}, &Pass::rows).rows > plan.recomputeAboveFrames;
        auto* const own = maxima.data() + (recomputes ? measures : 0);
        // Few passes could be the maximum even with every layer, so LayerDrop is drawn only for those.
        auto scores = scoresWith(layers);
        if (std::equal(scores.begin(), scores.end(), own,
                       [](double score, const auto& maximum) { return score <= maximum.first; })) {
            return;
        }
        const auto step = static_cast<std::int64_t>(window.front().group) + 1;
        scores = scoresWith(training ? keptLayers(stepKey(seed_, step)) : layers);
        for (std::size_t measure = 0; measure < measures; ++measure) {
            if (scores[measure] > own[measure].first) {
                own[measure] = {scores[measure], window};
            }
        }
    });
    std::set<std::size_t> taken;
    for (const auto& [score, window] : maxima) {
        if (score > 0 && taken.insert(window.front().first).second) {
            auto& followers = shapes.emplace_back(shapeOf(window.front(), training)).followers.emplace();
            std::transform(window.begin() + 1, window.end(), std::back_inserter(followers),
                           [&](const Pass& pass) { return shapeOf(pass, training).samples; });
        }
    }
    return shapes;
}

std::int64_t BatchSchedule::mostStreamedFrames(const MemoryPlan& plan, std::int64_t limit) const {
    std::int64_t most = 0;
    Pass run;
    forEachPass(evaluation_, plan, evaluation_.lengths.size(), [&](const Pass& pass) {
        run.rows = pass.rows + (pass.group == run.group && run.rows + pass.rows <= limit ? run.rows : 0);
        run.group = pass.group;
        most = std::max(most, run.rows);
    });
    return most;
}

std::vector<PassShape> BatchSchedule::firstPasses(const MemoryPlan& plan, bool training, std::size_t clips) const {
    std::vector<PassShape> shapes;
    forEachPass(training ? training_ : evaluation_, plan, clips,
                [&](const Pass& pass) { shapes.push_back(shapeOf(pass, training)); });
    return shapes;
}

} // namespace headroom
