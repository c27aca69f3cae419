#pragma once

// The least that an architecture is: a linear layer over windows of samples, and then the shared layers.

#include "hardware/torch/transfer.h"
#include "models/architecture.h"
#include "models/transformer.h"
#include "ops/fake_ops.h"
#include "ops/torch/encoder_kernels.h"

#include <ATen/ops/cat.h>

namespace headroom::test {

constexpr std::int64_t toyWindow = 400;

struct ToyWindows : TensorOps {
    explicit ToyWindows(const TensorOps& ops) : TensorOps(ops) {}

    [[nodiscard]] Tensor windows() const {
        std::vector<Tensor> parts;
        for (const Waveform& clip : batch_->clips) {
            parts.push_back(upload(clip, at::kFloat, model_.compute.device).unfold(0, toyWindow, toyWindow));
        }
        return at::cat(parts);
    }
};

struct FakeToyWindows : FakeOps {
    explicit FakeToyWindows(const FakeOps& ops) : FakeOps(ops) {}
    [[nodiscard]] Tensor windows() const { return make(pass_.rows, toyWindow); }
};

template <typename Ops, typename Windows>
struct ToyForward : EncoderForward<Ops> {
    using Tensor = typename Ops::Tensor;

    [[nodiscard]] Tensor stemBlock(const Network<Ops>& network, const Tensor& /*input*/,
                                   Block /*block*/) const override {
        return network.ops().linearFp32(Windows(network.ops()).windows(),
                                        std::any_cast<Affine>(network.plan().encoder.stem));
    }
};

struct ToyArchitecture final : Architecture {
    [[nodiscard]] std::vector<EncoderFamily> families() const override { return {{"toy", "Toy", "toy.", "Toy"}}; }

    [[nodiscard]] std::span<const StemBlock> stem() const override {
        static constexpr std::array blocks{StemBlock{"windows", "Windows", StemBlock::Kind::FeatureEncoder}};
        return blocks;
    }

    void readConfig(ModelSpec& spec, const ConfigReader& config) const override {
        readLayerConfig(spec, config);
        spec.frontEnd = {{toyWindow, toyWindow}, spec.hidden, static_cast<double>(toyWindow * spec.hidden)};
    }

    EncoderLayout layOut(TensorList& tensors, const ModelSpec& spec, const Selection& selection) const override {
        EncoderLayout layout{tensors.addUniformLinear("toy.windows", frontEndBlock, toyWindow, spec.hidden)};
        layOutLayers(layout, tensors, spec, selection);
        return layout;
    }

    [[nodiscard]] const EncoderForward<FakeOps>& fakeForward() const override {
        static const ToyForward<FakeOps, FakeToyWindows> forward;
        return forward;
    }
};

} // namespace headroom::test
