#pragma once

// Whisper's encoder: a log-mel spectrogram, two convs, a table of positions, and pre-norm layers.

#include "models/architecture.h"
#include "ops/filterbank.h"
#include "ops/kernel_choice.h"

namespace headroom {

const Architecture& whisper();

Filterbank slaneyFilters(std::int64_t mels);

struct WhisperStem {
    Affine firstConv;
    Affine secondConv;
    TensorId positions = noTensor;
};

/// `spectrogram` gives the front end's output, over sizes, tensors or nodes.
template <typename Ops, typename Ops::Tensor (*spectrogram)(const Ops&)>
class WhisperForward : public EncoderForward<Ops> {
public:
    using Tensor = typename Ops::Tensor;

    [[nodiscard]] Tensor stemBlock(const Network<Ops>& network, const Tensor& input, Block block) const override {
        const Ops& ops = network.ops();
        if (block == frontEndBlock) {
            return spectrogram(ops);
        }
        const auto& stem = std::any_cast<const WhisperStem&>(network.plan().encoder.stem);
        Tensor state = network.conv(ops.augment(input), stem.firstConv, {3, 1, 1, melStepsPerFrame});
        state = ops.activate(state, Activation::Gelu);
        state = network.conv(state, stem.secondConv, {3, melStepsPerFrame, 1, melStepsPerFrame});
        state = ops.activate(state, Activation::Gelu);
        state = ops.addPositions(state, stem.positions);
        return ops.dropout(state, network.site(block, "output", network.plan().spec.dropout.hidden));
    }
};

} // namespace headroom
