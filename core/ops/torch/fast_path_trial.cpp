#include "ops/torch/fast_path_trial.h"

#include "ops/torch/tensor_ops.h"

#include <ATen/ops/randn.h>
#include <numeric>

#include <cmath>
#include <utility>

namespace headroom {
namespace {

/// Every mask but attention's is the same in both forms. Weights are as large as trained ones, so that all parts count.
ModelPlan trialPlanOf(ModelSpec spec) {
    spec.dropout.hidden = spec.dropout.activation = 0.1;
    spec.dropout.attention = spec.layerdrop = spec.timeMask.probability = spec.featureMask.probability = 0;
    spec.frontEnd.framing.paddedFrames = 0;
    spec.outputAdapter.reset();
    spec.initializerRange = 1 / std::sqrt(static_cast<double>(spec.hidden));
    ModelPlan plan = planEncoder(spec, {.taps = {std::min(spec.layers, 1)}});
    for (TensorId id = 0; id < plan.tensors.nextId(); ++id) {
        if (plan.tensors[id].shape.size() == 1) {
            plan.tensors.setInitializer(id, {Initializer::Kind::Unit});
        }
    }
    return plan;
}

} // namespace

at::Tensor FastPathTrial::noise(at::IntArrayRef shape, at::ScalarType type) {
    return at::randn(shape, generator_).to(compute.device, type).requires_grad_();
}

Dropout FastPathTrial::dropout(double rate) const {
    return {rate, RandomKey(0), makeRowKeys(keys, frames).to(compute.device)};
}

FastPathTrial::Results FastPathTrial::withGradients(const at::Tensor& output, Results inputs) {
    output.backward(noise(output.sizes(), at::kFloat).detach().to(output.scalar_type()));
    std::ranges::for_each(inputs, [](at::Tensor& input) { input = std::exchange(input.mutable_grad(), {}); });
    inputs.push_back(output);
    return inputs;
}

const Model& FastPathTrial::model() {
    if (!model_) {
        model_.emplace(plan_.emplace(trialPlanOf(spec)), compute, 0);
    }
    return *model_;
}

FastPathTrial::Results FastPathTrial::throughBlock(Block block, const PassMethod& method) {
    const Model& own = model();
    std::vector<Waveform> clips;
    for (std::int64_t count : {9, 1, 17}) { // Few frames, so that the start stays quick.
        count = std::min(count, spec.framing().framesFor(spec.mostSamples()));
        const at::Tensor clip = at::randn({spec.samplesFor(count) + count}, generator_).mul(count).add(1);
        clips.emplace_back(valuesOf(clip).begin(), valuesOf(clip).end());
    }
    const Draws draws{RandomKey(0), keys};
    const TensorOps ops(own, clips, {method, draws});
    Results inputs;
    Flow<at::Tensor> flow;
    if (block > frontEndBlock) {
        const std::int64_t width = block == frontEndBlock + 1 ? spec.frontEnd.width : spec.hidden;
        flow.state =
            inputs.emplace_back(noise({std::reduce(ops.frames().begin(), ops.frames().end()), width}, at::kFloat));
    }
    if (!at::GradMode::is_enabled()) {
        Network(own.plan, ops, 0, draws.step).encode(flow, block, block);
        return {flow.state};
    }
    own.parameters.holdGradients();
    Network(own.plan, ops, 0, draws.step).encode(flow, block, block);
    for (const TensorId id : own.parameters.trainedIds()) {
        if (own.plan.tensors[id].block == block) {
            inputs.insert(inputs.begin(), own.parameters[id]);
        } else {
            own.parameters[id].mutable_grad().reset();
        }
    }
    return withGradients(flow.state, inputs);
}

} // namespace headroom
