#include "ops/onnx/onnx_waveform.h"

#include "base/format.h"

#include <cmath>

namespace headroom {

OnnxValue onnxLongEnough(const OnnxValue& samples, const AudioFormat& format) {
    const OnnxValue size = samples.size(0);
    const std::string refusal = fmt::format("The audio is too short. This model needs at least {} samples at {} Hz.",
                                            format.window.samples, format.window.sampleRate);
    return samples.slice(0, 0, samples.graph->unless(size.compare("Less", format.window.samples), refusal, size));
}

OnnxValue onnxTrimmed(const OnnxValue& samples, const AudioFormat& format, std::optional<std::int64_t> longest) {
    if (!format.trimDecibels) {
        return samples;
    }
    constexpr std::int64_t margin = 2;
    const ClipWindow& window = format.window;
    const std::int64_t hop = std::max(window.sampleRate / 100, 1);
    const OnnxValue size = samples.size(0);
    const OnnxValue energies = samples.pad(0, (size + (hop - 1)) / hop * hop - size)
                                   .to(OnnxType::Double)
                                   .reshape({-1, hop})
                                   .reduce("ReduceSumSquare", {1})
                                   .squeeze(1);
    OnnxValue floor = energies.reduce("ReduceMax", {0}) * std::pow(10, -*format.trimDecibels / 10);
    if (longest) {
        floor = floor * size.compare("LessOrEqual", *longest).to(OnnxType::Double);
    }
    const OnnxValue sounds = energies.compare("GreaterOrEqual", floor).to(OnnxType::Float);
    const auto sounding = [&](std::int64_t isLast) {
        return samples.graph
            ->node("ArgMax", OnnxType::Int64, {sounds}, {{"keepdims", 0}, {"select_last_index", isLast}})
            .front();
    };
    const OnnxValue end = ((sounding(1) + (1 + margin)) * hop).apply("Max", {window.samples}).apply("Min", {size});
    const OnnxValue first = ((sounding(0) - margin) * hop).apply("Min", {end - window.samples}).apply("Max", {0});
    return samples.slice(0, first, end);
}

/// In fp64, since a runtime may add up millions of samples one after another.
OnnxValue onnxNormalized(const OnnxValue& samples, const AudioFormat& format) {
    if (!format.normalize) {
        return samples;
    }
    const OnnxValue exact = samples.to(OnnxType::Double);
    const OnnxValue deviation = (exact.variance(0) + format.epsilon).apply("Sqrt").to(OnnxType::Float);
    return (samples - exact.mean().to(OnnxType::Float)) / deviation;
}

} // namespace headroom
