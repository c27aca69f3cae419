#include "engine/model/forward.h"

#include <ATen/ops/empty.h>

#include <numeric>
#include <utility>

namespace headroom {
namespace {

/// Clips that the cache lacks.
struct Misses {
    std::vector<Waveform> audio;
    std::vector<Digest> keys;
    std::vector<std::vector<at::Tensor>> rows; ///< Where each one's values go.
};

void makeUp(const Misses& misses, const Model& model, const PassSettings& settings, FrozenCache& cache) {
    if (misses.audio.empty()) {
        return;
    }
    Flow<at::Tensor> flow;
    Network(model.plan, TensorOps(model, misses.audio, {settings.method}), 0, std::nullopt)
        .encode(flow, frontEndBlock, cache.lastBlock());
    std::int64_t first = 0;
    for (std::size_t clip = 0; const std::vector<at::Tensor>& rows : misses.rows) {
        const std::int64_t frames = rows.front().size(0);
        for (std::size_t i = 0; i < rows.size(); ++i) {
            rows[i].copy_((i + 1 < rows.size() ? flow.taps[i] : flow.state).narrow(0, first, frames));
        }
        if (&*std::ranges::find(misses.keys, misses.keys[clip]) == &misses.keys[clip]) { // It may be there twice.
            cache.keep(misses.keys[clip], std::ssize(misses.audio[clip]), settings.draws.has_value(), rows);
        }
        first += frames;
        ++clip;
    }
}

Flow<at::Tensor> throughPrefix(const Model& model, std::span<const Waveform> clips, const PassSettings& settings,
                               const std::vector<std::int64_t>& frames, FrozenCache& cache) {
    const Block last = cache.lastBlock();
    std::vector<at::Tensor> packs;
    for (const std::int64_t width : model.plan.prefixWidths(last)) {
        packs.push_back(at::empty({std::reduce(frames.begin(), frames.end()), width}, model.compute.device));
    }
    Misses misses;
    std::int64_t first = 0;
    for (std::size_t clip = 0; clip < clips.size(); first += frames[clip++]) {
        std::vector<at::Tensor> rows;
        rows.reserve(packs.size());
        for (const at::Tensor& pack : packs) {
            rows.push_back(pack.narrow(0, first, frames[clip]));
        }
        if (const Digest key = cache.keyOf(clips[clip]); !cache.fetch(key, rows)) {
            misses.audio.push_back(clips[clip]);
            misses.keys.push_back(key);
            misses.rows.push_back(rows);
        }
        if (!fastPaths().joinedFrontEnd || clip + 1 == clips.size()) {
            makeUp(std::exchange(misses, {}), model, settings, cache);
        }
    }
    return Flow<at::Tensor>::afterPrefix(packs, model.plan.selection.isTapped(last));
}

bool readsOnlyFeaturesFirst(const ModelPlan& plan) {
    return plan.heads.size() == 1 && plan.pretrains();
}

std::vector<Outputs> runSomeHeads(Encoded encoded, std::span<const HeadLayout> heads) {
    const Network<TensorOps>& network = encoded.network;
    Flow<at::Tensor> flow = std::move(encoded.flow);
    network.mixTaps(flow);
    std::vector<Outputs> outputs;
    for (const HeadLayout& head : heads) {
        outputs.push_back({kernelsOf(taskOf(head.task)).outputs(network, head, flow), network.ops(),
                           head.joining == Joining::Frames});
    }
    return outputs;
}

Encoded encodeFrom(const Model& model, const TensorOps& ops, const PassSettings& settings, Flow<at::Tensor> flow,
                   Block first) {
    const ModelPlan& plan = model.plan;
    const at::AutoGradMode learning(at::GradMode::is_enabled() && !settings.holdsEncoder);
    const Network network(plan, ops, settings.method.recomputedLayers,
                          settings.draws ? std::optional(settings.draws->step) : std::nullopt);
    const bool skipsLayers = settings.isFirstPass && readsOnlyFeaturesFirst(plan);
    network.encode(flow, first, skipsLayers ? frontEndBlock : plan.topBlock());
    if (skipsLayers && first <= frontEndBlock + 1 && plan.topBlock() > frontEndBlock) {
        flow.features = network.normFeatures(std::exchange(flow.state, {}));
    }
    return {network, std::move(flow)};
}

} // namespace

Encoded encode(const Model& model, std::span<const Waveform> clips, const PassSettings& settings, FrozenCache* cache) {
    const TensorOps ops(model, clips, settings);
    if (cache == nullptr) {
        return encodeFrom(model, ops, settings, {}, frontEndBlock);
    }
    Flow<at::Tensor> flow = throughPrefix(model, clips, settings, ops.frames(), *cache);
    ops.leave(cache->lastBlock(), flow.state);
    return encodeFrom(model, ops, settings, std::move(flow), cache->lastBlock() + 1);
}

Encoded encode(const Model& model, BatchLengths lengths, Flow<at::Tensor> flow, const PassSettings& settings) {
    return encodeFrom(model, TensorOps(model, {}, std::move(lengths), settings), settings, std::move(flow),
                      model.plan.role.firstBlock());
}

Outputs runHead(Encoded encoded) {
    const HeadLayout& first = encoded.network.plan().head();
    return runSomeHeads(std::move(encoded), {&first, 1}).front();
}

std::vector<Outputs> runHeads(Encoded encoded) {
    const ModelPlan& plan = encoded.network.plan();
    return runSomeHeads(std::move(encoded), plan.heads);
}

std::vector<Outputs> firstPassHeads(Encoded encoded) {
    const Network<TensorOps>& network = encoded.network;
    const ModelPlan& plan = network.plan();
    if (!readsOnlyFeaturesFirst(plan)) {
        return runHeads(std::move(encoded));
    }
    return {{kernelsOf(taskOf(plan)).outputsOfFeatures(network, plan.head(), encoded.flow.features), network.ops()}};
}

} // namespace headroom
