// The features of Transformers' SeamlessM4TFeatureExtractor.

#include "architectures/w2v_bert/w2v_bert.h"
#include "ops/torch/encoder_kernels.h"
#include "ops/torch/spectrogram.h"

namespace headroom {
namespace {

at::Tensor kaldiFeatures(const TensorOps& ops) {
    const Tagged tagged("spectrogram");
    const std::int64_t mels = ops.plan().spec.frontEnd.mels;
    const Spectrogram spectrogram(ops, keptFilterbank(kaldiFilters, mels),
                                  [](const Waveform& clip, std::int64_t) { return clip; });
    {
        const auto meanAndDeviation = spectrogram.statistics(kaldiEpsilon).split(mels, 1);
        spectrogram.values().sub_(meanAndDeviation[0]).div_(meanAndDeviation[1]);
    }
    return spectrogram.inFrames();
}

[[maybe_unused]] const bool hasW2vBertKernels =
    registerKernels(w2vBert(), {std::make_shared<W2vBertForward<TensorOps, kaldiFeatures>>(), {spectrogramCheck()}});

} // namespace
} // namespace headroom
