#include "forecast/itinerary.h"

#include "plan/excerpts.h"

#include <algorithm>
#include <array>

namespace headroom {

void Itinerary::Sequence::add(std::size_t clip, Length length) {
    if (length.samples > extent.longest.samples) {
        extent.longest = length;
        extent.longestClip = clip;
    }
    if (lengths.empty() || length.samples < extent.shortest.samples) {
        extent.shortest = length;
    }
    lengths.push_back(length);
}

void Itinerary::Sequence::closeGroup(std::int64_t keptLayers) {
    const std::size_t first = groups.empty() ? 0 : groups.back().end;
    std::int64_t frames = 0;
    for (std::size_t i = first; i < lengths.size(); ++i) {
        frames += lengths[i].frames;
    }
    extent.mostFrames = std::max(extent.mostFrames, frames);
    extent.mostClips = std::max(extent.mostClips, static_cast<std::int64_t>(lengths.size() - first));
    groups.push_back({lengths.size(), keptLayers});
}

Itinerary::Itinerary(const Workload& workload)
    : seed_(workload.experiment.train.seed), dropsLayers_(workload.model.spec.layerdrop > 0) {
    const ModelSpec& spec = workload.model.spec;
    const std::int64_t most = mostSamples(workload.experiment.data, spec);
    const auto lengthOf = [window = spec.samplesFor(1), hop = spec.hop()](std::int64_t samples) {
        samples = std::min<std::int64_t>(samples, std::numeric_limits<std::int32_t>::max());
        return Length{static_cast<std::int32_t>(samples), static_cast<std::int32_t>((samples - window) / hop + 1)};
    };
    const auto samplesOf = [&](std::size_t clip) { return workload.clips[clip].audio.samplesAt(spec.sampleRate); };

    // The clips are large, and reading them in shuffled order would miss the processor's cache every time.
    std::vector<Length> byClip(workload.clips.size());
    for (const std::size_t clip : workload.split.train) {
        byClip[clip] = lengthOf(std::min(samplesOf(clip), most));
    }
    const Selection& selection = workload.model.selection;
    const int layers = selection.learningLayers();
    StepOrder order(workload.split.train, workload.experiment.train.batch, seed_);
    const std::size_t enough = std::max<std::size_t>(workload.split.train.size(), 100'000);
    for (std::int64_t step = 1; step <= workload.length.steps && !cutShort_; ++step) {
        for (const std::size_t clip : order.clipsOf(step)) {
            training_.add(clip, byClip[clip]);
        }
        const RandomKey key = stepKey(seed_, step);
        std::int64_t kept = layers;
        for (int below = 0; dropsLayers_ && below < layers; ++below) {
            kept -= dropsLayer(spec, key, selection.topTap() - below) ? 1 : 0;
        }
        training_.closeGroup(kept);
        cutShort_ = training_.lengths.size() >= enough && step < workload.length.steps;
    }
    for (const Part part : {Part::Validation, Part::Test}) {
        for (const std::size_t clip : workload.split.of(part)) {
            for (const std::int64_t samples : windowLengths(samplesOf(clip), most)) {
                evaluation_.add(clip, lengthOf(samples));
            }
        }
        evaluation_.closeGroup(0);
    }
}

template <typename Visit>
void Itinerary::forEachPass(const Sequence& sequence, const MemoryPlan& plan, std::size_t clips, Visit visit) const {
    std::size_t next = 0;
    for (std::size_t group = 0; group < sequence.groups.size(); ++group) {
        const std::size_t end = sequence.groups[group].end;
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

PassShape Itinerary::shapeOf(const Pass& pass, bool training) const {
    PassShape shape{{}, training};
    for (std::size_t i = pass.first; i < pass.end; ++i) {
        shape.samples.push_back((training ? training_ : evaluation_).lengths[i].samples);
    }
    if (training && dropsLayers_) {
        shape.step = stepKey(seed_, static_cast<std::int64_t>(pass.group) + 1);
    }
    return shape;
}

std::vector<PassShape> Itinerary::costliest(const MemoryPlan& plan, bool training) const {
    // A pass's memory is a sum of terms in its rows, its rows in each kept layer, and its longest clip. The leader of
    // each term and of their mixes is tried, apart for the passes that recompute and those that do not.
    constexpr std::size_t measures = 6;
    std::array<std::pair<double, Pass>, 2 * measures> leaders{};
    const Sequence& sequence = training ? training_ : evaluation_;
    forEachPass(sequence, plan, sequence.lengths.size(), [&](const Pass& pass) {
        const auto rows = static_cast<double>(pass.rows);
        const auto longest = static_cast<double>(pass.longest);
        const auto kept = static_cast<double>(sequence.groups[pass.group].keptLayers);
        const std::array<double, measures> scores{
            rows * 1e3 + kept + longest / rows, rows * (kept + 1) + longest / rows, longest * 1e6 + rows + kept / 1e3,
            (rows + longest) * (kept + 4),      rows * longest * (kept + 0.5),      rows * (kept + 8) + longest};
        const std::size_t tier = pass.rows > plan.recomputeAboveFrames ? measures : 0;
        for (std::size_t measure = 0; measure < measures; ++measure) {
            if (scores[measure] > leaders[tier + measure].first) {
                leaders[tier + measure] = {scores[measure], pass};
            }
        }
    });
    std::vector<PassShape> shapes;
    std::set<std::size_t> taken;
    for (const auto& [score, pass] : leaders) {
        if (score > 0 && taken.insert(pass.first).second) {
            shapes.push_back(shapeOf(pass, training));
        }
    }
    return shapes;
}

std::vector<PassShape> Itinerary::firstPasses(const MemoryPlan& plan, bool training, std::size_t clips) const {
    std::vector<PassShape> shapes;
    forEachPass(training ? training_ : evaluation_, plan, clips,
                [&](const Pass& pass) { shapes.push_back(shapeOf(pass, training)); });
    return shapes;
}

} // namespace headroom
