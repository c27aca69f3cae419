#include "model/encoder.h"

#include <ATen/ops/empty.h>

#include <numeric>

namespace headroom {
namespace {

Flow<at::Tensor> throughPrefix(const Model& model, std::span<const Waveform> clips, const PassSettings& settings,
                               const std::vector<std::int64_t>& frames, FrozenCache& cache) {
    const Block last = cache.lastBlock();
    std::vector<at::Tensor> packs;
    for (const std::int64_t width : model.plan.prefixWidths(last)) {
        packs.push_back(at::empty({std::reduce(frames.begin(), frames.end()), width}, model.compute.device));
    }
    std::int64_t first = 0;
    for (std::size_t clip = 0; clip < clips.size(); first += frames[clip++]) {
        std::vector<at::Tensor> rows;
        rows.reserve(packs.size());
        for (const at::Tensor& pack : packs) {
            rows.push_back(pack.narrow(0, first, frames[clip]));
        }
        cache.fill(clips[clip], settings.draws.has_value(), rows, [&] {
            Flow<at::Tensor> flow;
            Network(model.plan, PassOps(model, clips.subspan(clip, 1), {settings.method}), 0, std::nullopt)
                .encode(flow, cnnBlock, last);
            for (std::size_t i = 0; i < rows.size(); ++i) {
                rows[i].copy_(i + 1 < rows.size() ? flow.taps[i] : flow.state);
            }
        });
    }
    return Flow<at::Tensor>::afterPrefix(packs, model.plan.selection.isTapped(last));
}

Encoded encodeFrom(const Model& model, const PassOps& ops, const PassSettings& settings, Flow<at::Tensor> flow,
                   Block first) {
    const ModelPlan& plan = model.plan;
    const at::AutoGradMode learning(at::GradMode::is_enabled() && !settings.holdsEncoder);
    const Network network(plan, ops, settings.method.recomputedLayers,
                          settings.draws ? std::optional(settings.draws->step) : std::nullopt);
    const bool skipsLayers = settings.surveys && plan.pretrains();
    network.encode(flow, first, skipsLayers ? cnnBlock : plan.topBlock());
    if (skipsLayers && first <= projectionBlock && plan.topBlock() >= projectionBlock) {
        flow.features = network.normFeatures(std::exchange(flow.state, {}));
    }
    return {network, std::move(flow)};
}

} // namespace

Encoded encode(const Model& model, std::span<const Waveform> clips, const PassSettings& settings, FrozenCache* cache) {
    const PassOps ops(model, clips, settings);
    if (cache == nullptr) {
        return encodeFrom(model, ops, settings, {}, cnnBlock);
    }
    Flow<at::Tensor> flow = throughPrefix(model, clips, settings, ops.frames(), *cache);
    ops.leave(cache->lastBlock(), flow.state);
    return encodeFrom(model, ops, settings, std::move(flow), cache->lastBlock() + 1);
}

Encoded encode(const Model& model, Outline outline, Flow<at::Tensor> flow, const PassSettings& settings) {
    return encodeFrom(model, PassOps(model, {}, std::move(outline), settings), settings, std::move(flow),
                      model.plan.role.firstBlock());
}

Outputs runHead(Encoded encoded) {
    const Network<PassOps>& network = encoded.network;
    return {Heads(network).outputs(std::move(encoded.flow)), network.ops(),
            network.plan().head.value().task.kind == TaskKind::Ctc};
}

Outputs surveyHead(Encoded encoded) {
    const Network<PassOps>& network = encoded.network;
    if (!network.plan().pretrains()) {
        return runHead(std::move(encoded));
    }
    return {Heads(network).codeUsage(encoded.flow.features), network.ops()};
}

} // namespace headroom
