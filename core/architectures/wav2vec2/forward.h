#pragma once

#include "architectures/wav2vec2/wav2vec2.h"

namespace headroom {

/// `StemOps` adds cnn() and positional() to `Ops`: fake_stem.cpp over sizes, torch/stem.cpp over tensors, and
/// onnx_stem.cpp over nodes.
template <typename Ops, typename StemOps>
class Wav2Vec2Forward : public EncoderForward<Ops> {
public:
    using Tensor = typename Ops::Tensor;

    [[nodiscard]] Tensor stemBlock(const Network<Ops>& network, const Tensor& input, Block block) const override {
        if (block == frontEndBlock) {
            return StemOps(network.ops()).cnn();
        }
        return block == Wav2Vec2::projectionBlock ? project(network, input)
                                                  : addPositions(network, network.ops().augment(input));
    }

    [[nodiscard]] Tensor normFeatures(const Network<Ops>& network, const Tensor& input) const override {
        return configOf(network.plan().spec).normsFeatures ? network.norm(input, stemOf(network.plan()).projectionNorm)
                                                           : network.ops().toFp32(input);
    }

private:
    static Tensor project(const Network<Ops>& network, const Tensor& features) {
        const Ops& ops = network.ops();
        const Tensor projected = ops.toFp32(ops.linear(features, stemOf(network.plan()).projection));
        const ModelSpec& spec = network.plan().spec;
        const double rate = spec.dropout.everywhere.value_or(configOf(spec).projectionDropout);
        return ops.dropout(projected, network.site(Wav2Vec2::projectionBlock, "output", rate));
    }

    static Tensor positions(const Ops& ops, const Tensor& input, const ModelPlan& plan) {
        const Wav2Vec2Config& own = configOf(plan.spec);
        const Wav2Vec2Stem& stem = stemOf(plan);
        Tensor state =
            own.positionalForm == PositionalForm::BatchNorm ? ops.batchNorm(input, stem.positionalNorm) : input;
        for (const PositionalLayout& conv : stem.positional) {
            state = StemOps(ops).positional(state, conv);
            if (own.positionalForm == PositionalForm::Stack) {
                state = ops.norm(state, {}, usualNormEpsilon);
                state = ops.activate(state, own.cnnActivation);
            }
        }
        return state;
    }

    static Tensor addPositions(const Network<Ops>& network, const Tensor& input) {
        const Ops& ops = network.ops();
        const ModelSpec& spec = network.plan().spec;
        const Tensor sum = ops.add(input, positions(ops, input, network.plan()));
        return ops.dropout(spec.preNorm ? sum : network.norm(sum, stemOf(network.plan()).norm),
                           network.site(Wav2Vec2::positionalBlock, "output", spec.dropout.hidden));
    }
};

} // namespace headroom
