#include "engine/model/forward.h"

#include "models/output_adapter.h"

#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/autograd.h>

#include <numeric>
#include <utility>

namespace headroom {
namespace {

/// Takes a micro-batch through the frozen prefix, or fetches what that made of its clips before.
class CachedPrefix {
public:
    CachedPrefix(const Model& model, std::span<const Waveform> clips, const PassSettings& settings, FrozenCache& cache)
        : model_(model), clips_(clips), settings_(settings), cache_(cache) {}

    Flow<at::Tensor> run(const std::vector<std::int64_t>& frames) {
        const Block last = cache_.lastBlock();
        const c10::Device device = model_.compute.device;
        for (const std::int64_t width : model_.plan.prefixWidths(last)) {
            packs_.push_back(stagingFor({std::reduce(frames.begin(), frames.end()), width}, device));
        }
        const std::vector<Miss> misses = cache_.fetch(clips_, packs_, settings_.draws.has_value());
        for (at::Tensor& pack : packs_) {
            pack = misses.size() < clips_.size() || device.is_cpu() ? upload(pack, device)
                                                                    : at::empty(pack.sizes(), device);
        }
        const std::size_t atOnce = fastPaths().joinedFrontEnd ? misses.size() : 1;
        for (std::size_t first = 0; first < misses.size(); first += atOnce) {
            makeUp(std::span(misses).subspan(first, atOnce));
        }
        return Flow<at::Tensor>::afterPrefix(packs_, model_.plan.selection.isTapped(last));
    }

private:
    using Miss = FrozenCache::Miss;

    void makeUp(std::span<const Miss> misses) {
        const Stopwatch watch;
        std::vector<Waveform> audio;
        std::ranges::transform(misses, std::back_inserter(audio), [&](const Miss& miss) { return clips_[miss.clip]; });
        Flow<at::Tensor> flow;
        Network(model_.plan, TensorOps(model_, audio, {settings_.method}), 0, std::nullopt)
            .encode(flow, frontEndBlock, cache_.lastBlock());
        std::vector<at::Tensor> made = flow.taps;
        made.resize(packs_.size());
        made.back() = flow.state;

        std::vector<FrozenCache::Entry> entries;
        std::int64_t done = 0;
        std::int64_t copied = 0;
        for (const Miss& miss : misses) {
            if (miss.isKept) {
                entries.push_back({miss.entry.key, done, miss.entry.frames});
            }
            done += miss.entry.frames;
            if (&miss == &misses.back() || (&miss + 1)->clip != miss.clip + 1) { // Neighbours share a copy.
                const std::int64_t rows = done - copied;
                for (std::size_t i = 0; i < packs_.size(); ++i) {
                    packs_[i]
                        .narrow(0, miss.entry.first + miss.entry.frames - rows, rows)
                        .copy_(made[i].narrow(0, copied, rows));
                }
                copied = done;
            }
        }
        for (FrozenCache::Entry& entry : entries) {
            entry.seconds = watch.seconds() * static_cast<double>(entry.frames) / static_cast<double>(done);
        }
        cache_.keep(std::move(entries), made);
    }

    const Model& model_;
    std::span<const Waveform> clips_;
    const PassSettings& settings_;
    FrozenCache& cache_;
    std::vector<at::Tensor> packs_;
};

bool readsOnlyFeaturesFirst(const ModelPlan& plan) {
    return plan.heads.size() == 1 && plan.pretrains();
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
    Flow<at::Tensor> flow = CachedPrefix(model, clips, settings, *cache).run(ops.frames());
    ops.leave(cache->lastBlock(), flow.state);
    return encodeFrom(model, ops, settings, std::move(flow), cache->lastBlock() + 1);
}

Encoded encode(const Model& model, BatchLengths lengths, std::vector<at::Tensor> values, Block first,
               const PassSettings& settings) {
    // Pretraining's first pass runs no tapped layer, and has no state.
    auto flow = Flow<at::Tensor>::ofValues(values, model.plan.selection.isTapped(first - 1) && values[0].defined());
    values.clear();
    return encodeFrom(model, TensorOps(model, {}, std::move(lengths), settings), settings, std::move(flow), first);
}

std::vector<at::Tensor> learningOf(std::vector<at::Tensor> values) {
    std::ranges::replace_if(
        values, [](const at::Tensor& value) { return !value.requires_grad(); }, at::Tensor());
    return values;
}

void backwardFrom(const std::vector<at::Tensor>& values, const std::vector<at::Tensor>& gradients) {
    std::vector<at::Tensor> roots;
    std::vector<at::Tensor> slopes;
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (gradients[i].defined() && values[i].is_leaf()) { // It was only passed on. Autograd would make a copy.
            values[i].mutable_grad() = values[i].grad().defined() ? values[i].grad().add_(gradients[i]) : gradients[i];
        } else if (gradients[i].defined()) {
            roots.push_back(values[i]);
            slopes.push_back(gradients[i].to(values[i].scalar_type()));
        }
    }
    if (!roots.empty()) {
        torch::autograd::backward(roots, slopes);
    }
}

std::vector<Outputs> runHeads(Encoded encoded) {
    const Network<TensorOps>& network = encoded.network;
    Flow<at::Tensor> flow = std::move(encoded.flow);
    network.endEncoder(flow);
    std::vector<Outputs> outputs;
    for (const HeadLayout& head : network.plan().heads) {
        network.mixTaps(flow, head);
        const Network<TensorOps> last = throughOutputAdapter(network.forHead(outputs.size()), head, flow.state);
        outputs.push_back(
            {kernelsOf(taskOf(head.task)).outputs(last, head, flow), last.ops(), head.joining == Joining::Frames});
    }
    return outputs;
}

std::vector<at::Tensor> runHeadsToHost(Encoded encoded) {
    std::vector<at::Tensor> all;
    for (const Outputs& outputs : runHeads(std::move(encoded))) {
        std::ranges::move(outputs.onHost().byClip(), std::back_inserter(all));
    }
    return all;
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
