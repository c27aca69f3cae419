#pragma once

// How an ONNX model reads a clip of any length, which is how `predict` does.

#include "batches/crops.h"
#include "onnx/graph.h"

namespace headroom {

class OnnxWindows {
public:
    /// `audio` is [samples], as decoded. The windows of a model that `transcribes` overlap.
    OnnxWindows(const OnnxValue& audio, const ModelSpec& spec, const WindowRule& rule, bool transcribes);

    [[nodiscard]] const OnnxValue& count() const { return count_; }
    [[nodiscard]] OnnxValue samplesOf(const OnnxValue& window) const;
    /// The logits of the frames so far, joined with those of a window that overlaps them. It follows FrameJoin.
    [[nodiscard]] OnnxValue joined(const OnnxValue& earlier, const OnnxValue& logits, const OnnxValue& window) const;

private:
    const ModelSpec& spec_;
    std::optional<WindowOverlap> overlap_;
    OnnxValue clip_;
    OnnxValue count_;
    OnnxValue step_; ///< In frames if they overlap, and otherwise in samples.
};

} // namespace headroom
