#include "models/model_plan.h"
#include "models/architecture.h"
#include "models/config_reader.h"
#include "models/output_adapter.h"

namespace headroom {
namespace {

/// Whether the checkpoint has a further head of that name, which makes the same outputs of the same taps.
bool isStored(const HeadLayout& head, const ModelSpec& spec) {
    return std::ranges::any_of(spec.stored.further, [&](const HeadSettings& stored) {
        return stored.name() == head.task.name && stored.task.kind == head.task.kind &&
               stored.task.head == head.task.head && stored.task.pooling == head.task.pooling &&
               spec.stored.furtherLabels.at(stored.name()) == head.labels &&
               selectBlocks({.taps = stored.taps}, spec).taps == head.taps;
    });
}

} // namespace

std::int64_t ModelPlan::weightCount(bool trained) const {
    std::int64_t count = 0;
    for (const TensorSpec& tensor : tensors.all()) {
        count += trains(tensor) == trained ? elementCount(tensor.shape) : 0;
    }
    return count;
}

bool ModelPlan::drops(Block block, RandomKey step) const {
    const int layer = spec.blocks.layerOf(block);
    return spec.layerdrop > 0 && spec.blocks.isLayer(block) && (layer > 1 || spec.positionBuckets == 0) &&
           step.with(static_cast<std::uint64_t>(layer)).uniform() < spec.layerdrop && isRandom(block);
}

bool ModelPlan::holds(TensorId id) const {
    const Block block = tensors[id].block;
    // Every layer reads WavLM's table of distances.
    return id == encoder.positionBias ? topBlock() >= block : block >= role.firstBlock() && block <= role.lastBlock();
}

std::vector<int> ModelPlan::owningRanks() const {
    std::vector<int> owningRanks;
    std::multimap<std::int64_t, std::size_t, std::greater<>> bySize;
    for (const TensorSpec& tensor : tensors.all()) {
        if (role.isReplica() && trains(tensor)) {
            bySize.emplace(elementCount(tensor.shape), owningRanks.size());
        }
        owningRanks.push_back(role.stageOf(tensor.block));
    }
    std::vector<std::int64_t> kept(role.replicaShares.size());
    for (const auto& [size, id] : bySize) {
        const auto least = std::ranges::min_element(kept);
        *least += size;
        owningRanks[id] = static_cast<int>(least - kept.begin());
    }
    return owningRanks;
}

bool ModelPlan::hasStoredHead() const {
    for (std::size_t id = 0; id < weights.stored.size(); ++id) {
        if (tensors.all()[id].isOfHead() && !weights.stored[id]) {
            return false;
        }
    }
    return hasHead();
}

bool ModelPlan::hasStoredFirstHead() const {
    return std::all_of(weights.stored.begin() + head().firstTensor, weights.stored.begin() + head().endTensor,
                       [](const auto& stored) { return stored.has_value(); });
}

bool ModelPlan::hasStoredTaps() const {
    return head().taps == selectBlocks({}, spec).taps;
}

bool ModelPlan::hasStoredFrames() const {
    const bool hadAdapter = spec.outputAdapter && spec.config->flag("add_adapter", false);
    return spec.hasOutputAdapter() == hadAdapter &&
           (spec.frontEnd.mostFrames == 0 || spec.padsToWindow() == spec.stored.padsToWindow());
}

std::vector<Notice> ModelPlan::warnings() const {
    std::vector<Notice> found;
    std::ranges::copy_if(weights.notices, std::back_inserter(found), &Notice::warning);
    return found;
}

std::optional<Block> ModelPlan::cacheablePrefix() const {
    // A self-supervised head reads what lies inside the block after the front end.
    const Block unmasked = spec.augments() ? spec.lastUnmaskedBlock : selection.topBlock();
    const Block last = std::min({selection.firstLearningBlock() - 1, role.lastBlock(),
                                 spec.randomWhenFrozen || pretrains() ? frontEndBlock : unmasked});
    return last < frontEndBlock || !role.readsAudio() ? std::nullopt : std::optional(last);
}

std::vector<std::int64_t> ModelPlan::prefixWidths(Block last) const {
    std::vector<std::int64_t> widths;
    for (const int tap : selection.taps) {
        if (spec.blocks.ofLayer(tap) < last) {
            widths.push_back(spec.hidden);
        }
    }
    widths.push_back(last == frontEndBlock ? spec.frontEnd.width : spec.hidden);
    return widths;
}

ModelPlan planEncoder(const ModelSpec& spec, const Selection& selection) {
    ModelPlan plan{spec, selection};
    plan.selection.blocks = spec.blocks;
    plan.encoder = spec.architecture->layOut(plan.tensors, spec, plan.selection);
    plan.encoder.outputAdapter = layOutOutputAdapter(plan.tensors, spec);
    useCheckpoint(plan, {});
    return plan;
}

void useCheckpoint(ModelPlan& plan, const ModelFiles& files, bool resumes) {
    const StoredHead& stored = plan.spec.stored;
    Reuse reuse{.adapters = resumes, .mergesAdapters = !resumes && stored.loraScale > 0};
    // A pretraining head is known by its tensors, whatever class the config names.
    if (plan.hasHead() && (plan.head().task.kind == stored.task.kind || plan.pretrains())) {
        const bool sameLabels = resumes || plan.head().labels == plan.spec.labels;
        reuse.headBelow = sameLabels ? plan.head().endTensor : plan.head().firstBoundToLabels;
        reuse.tapWeights = plan.head().tapWeights;
        reuse.sameTaps = plan.hasStoredTaps();
    }
    for (std::size_t place = 1; place < plan.heads.size(); ++place) {
        const HeadLayout& head = plan.heads[place];
        const bool isKept = resumes || isStored(head, plan.spec);
        for (TensorId id = head.firstTensor; isKept && id < head.endTensor; ++id) {
            reuse.furtherHeads.insert(id);
        }
    }
    plan.files = files;
    plan.weights = matchWeights(*plan.spec.architecture, plan.tensors, files.weights, reuse);
    plan.weights.notices.insert(plan.weights.notices.begin(), files.notices.begin(), files.notices.end());
    if (plan.hasHead() && plan.head().task.kind == stored.task.kind && !stored.whyNoTokens.empty()) {
        plan.weights.notices.push_back({"The model's own output layer cannot be used. " + stored.whyNoTokens, true});
    }
    if (!files.weights.empty() && files.preprocessor.is_null() && plan.spec.frontEnd.mels == 0) {
        plan.weights.notices.push_back(
            {"The model has no preprocessor_config.json, so audio is taken at 16 kHz and normalised. If the model "
             "expects otherwise, put that file beside its config.",
             true});
    }
}

double multiplicationsPerSecond(const ModelSpec& spec) {
    const double frames = spec.sampleRate / static_cast<double>(spec.framing().hop);
    const auto ofLayer = static_cast<double>(spec.hidden * (4 * spec.hidden + 2 * spec.intermediate));
    return frames * (spec.frontEnd.multiplyAdds + spec.layers * ofLayer * (spec.conformer ? 2 : 1));
}

void limitThreads(DeviceChoice& device, const Experiment& experiment, const ModelSpec& spec) {
    if (!device.isCpu() || experiment.device.threads) {
        return;
    }
    constexpr double leastPerThread = 1e8; // Multiplications for a second of audio. A base model takes 7e9.
    device.threads = static_cast<std::int64_t>(
        std::clamp(multiplicationsPerSecond(spec) / leastPerThread, 1.0, static_cast<double>(device.threads)));
}

} // namespace headroom
