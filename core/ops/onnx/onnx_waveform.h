#pragma once

// What happens to a clip before the model sees it, as nodes. Each takes and gives [samples], as in loadWaveform().

#include "audio/audio_loader.h"
#include "onnx/graph.h"

namespace headroom {

/// A clip that is too short fails the run.
OnnxValue onnxLongEnough(const OnnxValue& samples, const AudioFormat& format);
/// One of over `longest` samples is left as it is.
OnnxValue onnxTrimmed(const OnnxValue& samples, const AudioFormat& format, std::optional<std::int64_t> longest = {});
OnnxValue onnxNormalized(const OnnxValue& samples, const AudioFormat& format);

} // namespace headroom
