#pragma once

#include "device/device.h"
#include "model/dropout.h"
#include "model/parameters.h"

namespace headroom {

/// What decides the random draws of a training pass.
struct Draws {
    RandomKey step;
    std::vector<RandomKey> clips; ///< One for each clip of the micro-batch.
};

/// The frames of a micro-batch's clips, one clip after another with no padding.
struct Encoded {
    std::vector<std::int64_t> frames; ///< Of each clip.
    std::vector<at::Tensor> taps;     ///< fp32 [frames of all clips, hidden], from the lowest tap up.
};

/// wav2vec2 up to its top tap. Linear layers see the whole pack at once; whatever mixes frames sees one clip, so a
/// clip's output is what it would be alone.
class Encoder {
public:
    Encoder(const ModelPlan& plan, const Parameters& parameters, Compute compute)
        : plan_(plan), weights_(parameters), compute_(compute) {}

    /// Without draws there is no dropout, LayerDrop or masking. The taps are the layers' raw outputs.
    [[nodiscard]] Encoded forward(const std::vector<Waveform>& clips, const std::optional<Draws>& draws) const;

    /// The norm that ends a pre-norm model. A post-norm model has none, and the input comes back as it is.
    [[nodiscard]] at::Tensor finalNorm(const at::Tensor& frames) const;

private:
    class Pass;

    const ModelPlan& plan_;
    const Parameters& weights_;
    Compute compute_;
};

} // namespace headroom
