#include "memory/planner/alternatives.h"

#include "base/format.h"
#include "experiment/heads.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

struct RemedyKind {
    const char* name;
    const char* title;
    /// Takes this remedy's setting from another plan.
    void (*take)(MemoryPlan& plan, const MemoryPlan& from);
};

constexpr const char* shardingRemedy = "sharded_optimizer";
constexpr const char* streamingRemedy = "streaming";
constexpr std::array remedyKinds{
    RemedyKind{"packing", "No padding",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.kernels.padded = from.kernels.padded; }},
    RemedyKind{
        "lean_attention", "Memory-efficient attention",
        [](MemoryPlan& plan, const MemoryPlan& from) { plan.kernels.squareAttention = from.kernels.squareAttention; }},
    RemedyKind{"lean_kernels", "Memory-efficient kernels",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.kernels = from.kernels; }},
    RemedyKind{"micro_batches", "Gradient accumulation",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.microBatchFrames = from.microBatchFrames; }},
    RemedyKind{"recompute", "Gradient checkpointing",
               [](MemoryPlan& plan, const MemoryPlan& from) {
                   plan.recomputedLayers = from.recomputedLayers;
                   plan.recomputeAboveFrames = from.recomputeAboveFrames;
               }},
    RemedyKind{"cnn_slices", "Chunked feature encoder",
               [](MemoryPlan& plan, const MemoryPlan& from) {
                   plan.sliceFrames = from.sliceFrames;
                   plan.recomputeAboveFrames = std::min(plan.recomputeAboveFrames, from.recomputeAboveFrames);
               }},
    RemedyKind{shardingRemedy, "Sharded optimizer (ZeRO)",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.optimizerSharded = from.optimizerSharded; }},
    RemedyKind{"optimizer_on_host", "Offload optimizer to CPU",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.optimizerOnHost = from.optimizerOnHost; }},
    RemedyKind{streamingRemedy, "Layer streaming",
               [](MemoryPlan& plan, const MemoryPlan& from) { plan.streamedBlocks = from.streamedBlocks; }}};

/// Finds the smallest budget of a workload after a change.
class OptionFinder {
public:
    OptionFinder(const Workload& workload, const Planner& planner)
        : workload_(workload), planner_(planner), device_(planner.peaks().device()),
          trained_(planner.schedule().extent(true).longest.samples),
          evaluated_(planner.schedule().extent(false).longest.samples) {}

    Options all() {
        DeviceChoice halved = device_;
        if (device_.precision == "fp32") {
            halved.precision = device_.halfPrecision;
            offer({"precision", "Train in " + halved.precision, "train.precision", halved.precision,
                   budgetOf(workload_.model, halved, noLimit)});
        }
        const ModelPlan frozen = freezeMore();
        const std::int64_t most = limitLength();
        return {options_, budgetOf(frozen, halved, most)};
    }

private:
    [[nodiscard]] std::int64_t budgetOf(const ModelPlan& model, const DeviceChoice& device, std::int64_t most) const {
        const PeakModel peaks(model, device, cachedPrefixOf(workload_.experiment, model, workload_.length));
        return withMargin(lowestPeak(peaks, std::min(trained_, most), std::min(evaluated_, most)));
    }

    void offer(Option option) {
        option.savesBytes = planner_.smallestBudget() - option.smallestBudget;
        if (option.savesBytes > planner_.smallestBudget() / 100) {
            options_.push_back(std::move(option));
        }
    }

    ModelPlan freezeMore() {
        ModelPlan model = workload_.model;
        Selection& selection = model.selection;
        const Block first = selection.firstLearningBlock();
        const Block top = selection.topBlock() - (selection.trains(headBlock) ? 0 : 1);
        // The lower half first, then half of what is left, and so on.
        for (Block last = first - 1; last < top && first != headBlock;) {
            last += (top - last + 1) / 2;
            for (Block block = frontEndBlock; block <= last; ++block) {
                selection.frozen.insert(block);
            }
            if (selection.firstLearningBlock() == headBlock) { // Other choices follow from that.
                Experiment frozen = workload_.experiment;
                frozen.model.freeze = freezeWords(selection, model.spec);
                model = planModel(frozen, model.spec, model.head().labels, labelsByHead(model));
                model.role = workload_.model.role;
            }
            const std::int64_t budget = budgetOf(model, device_, noLimit);
            if (budget <= device_.budgetBytes || last == top) {
                offer({"fewer_trained_layers", "Freeze up to " + selection.blocks.titleOf(last), "model.freeze",
                       freezeWords(selection, model.spec), budget});
                break;
            }
        }
        return model;
    }

    /// Returns the most samples that it offers.
    std::int64_t limitLength() {
        const ModelSpec& spec = workload_.model.spec;
        std::optional<Option> option;
        for (const std::int64_t seconds : {600, 300, 120, 60, 30, 20, 15, 10, 5, 3, 2, 1}) {
            const std::int64_t most = seconds * spec.sampleRate;
            if (most <= std::max(trained_, evaluated_) * 4 / 5 && most >= 2 * spec.samplesFor(spec.leastFrames) &&
                !hasHeadThatGives(workload_.experiment, Answer::Text)) {
                option = {"max_clip_seconds", fmt::format("Crop and window clips to {} s", seconds),
                          "data.max_clip_seconds", seconds, budgetOf(workload_.model, device_, most)};
                if (option->smallestBudget <= device_.budgetBytes) {
                    break;
                }
            }
        }
        if (!option) {
            return noLimit;
        }
        offer(*option);
        return option->value.get<std::int64_t>() * spec.sampleRate;
    }

    const Workload& workload_;
    const Planner& planner_;
    const DeviceChoice& device_;
    std::int64_t trained_;
    std::int64_t evaluated_;
    std::vector<Option> options_;
};

} // namespace

std::vector<Remedy> remediesOf(const Planner& planner, const MemoryPlan& plan, std::int64_t batch,
                               std::int64_t plainBytes, std::int64_t planBytes) {
    const MemoryPlan lowest = planner.smallest();
    const bool plain = plan.kernels.padded;
    MemoryPlan step = plainPlan(batch);
    step.recomputeAboveFrames = plan.recomputeAboveFrames;
    std::vector<Remedy> remedies;
    std::vector<std::int64_t> levels{plainBytes};
    for (const RemedyKind& kind : remedyKinds) {
        if (const std::string_view name = kind.name;
            (name == shardingRemedy && !lowest.optimizerSharded) ||
            (name == streamingRemedy && planner.peaks().model().role.isStage())) {
            continue;
        }
        const MemoryPlan before = step;
        kind.take(step, plan);
        Remedy& remedy = remedies.emplace_back(Remedy{kind.name, kind.title, step != before});
        levels.push_back(remedy.applied ? planner.peakOf(step, true).bytes() : levels.back());
        if (!remedy.applied && !plain) {
            MemoryPlan further = plan;
            kind.take(further, lowest);
            remedy.wouldSaveBytes = std::max<std::int64_t>(planBytes - planner.peakBytesOf(further), 0);
        }
    }
    // A remedy can cost a little by itself and pay off with a later one. The two then share what they save together.
    std::int64_t after = std::min(planBytes, plainBytes);
    for (std::size_t i = remedies.size(); i-- > 0;) {
        const bool first = std::none_of(remedies.begin(), remedies.begin() + static_cast<std::ptrdiff_t>(i),
                                        [](const Remedy& earlier) { return earlier.applied; });
        if (remedies[i].applied) {
            const std::int64_t before = first ? plainBytes : std::clamp(levels[i], after, plainBytes);
            remedies[i].savesBytes = before - after;
            after = before;
        }
    }
    return remedies;
}

Options optionsOf(const Workload& workload, const Planner& planner) {
    return OptionFinder(workload, planner).all();
}

TransformersFit transformersFitOf(const Workload& workload, const Planner& planner) {
    const DeviceChoice& own = planner.peaks().device();
    DeviceChoice gpu = own.isCpu() ? choiceOfGpu({}, "cuda:0", {}) : own;
    gpu.precision = gpu.halfPrecision;
    ModelPlan model = workload.model;
    model.spec.frontEnd.framing.paddedFrames = model.spec.frontEnd.mostFrames; // Its Whisper takes no other length.
    const PeakModel peaks(model, gpu, std::nullopt);
    const BatchSchedule::Extent& extent = planner.schedule().extent(true);
    const std::int64_t whole = extent.mostClips;
    const auto peakAt = [&](std::int64_t batch, int checkpointed) {
        const MemoryPlan plan{.recomputedLayers = checkpointed, .kernels = {true, true, false, true}};
        const PassShape shape{std::vector<std::int64_t>(static_cast<std::size_t>(batch), extent.longest.samples)};
        return std::max(peaks.ofPass(shape, plan, batch < whole).bytes(), peaks.ofUpdate(plan).bytes());
    };
    const int layers = workload.model.selection.learningLayers();
    TransformersFit fit{peakAt(whole, layers), peakAt(whole, 0), peakAt(1, layers)};
    // Such a script leaves the allocator as it comes, and about a tenth of a GPU is lost between its blocks.
    const auto overflows = [&](std::int64_t batch) { return peakAt(batch, layers) * 11 / 10 > own.budgetBytes; };
    fit.largestBatch = overflows(whole) ? firstWhere(1, whole, 0, overflows) - 1 : whole;
    for (fit.batch = fit.largestBatch; fit.batch > 0 && whole % fit.batch != 0;) {
        --fit.batch;
    }
    if (fit.batch > 0) {
        fit.accumulation = whole / fit.batch;
        fit.fittedPeakBytes = peakAt(fit.batch, layers);
    }
    return fit;
}

} // namespace headroom
