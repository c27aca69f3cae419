#pragma once

// A whole model as an ONNX graph, from raw audio to the outputs of its heads.

#include "batches/crops.h"
#include "onnx/graph.h"
#include "tasks/task.h"

namespace headroom {

constexpr const char* onnxInputName = "audio";

struct OnnxOutput {
    std::string name;
    std::int64_t width = 0;
    bool byFrame = false;  ///< It is [1, frames, width], and not [1, width].
    bool isHidden = false; ///< Hidden states stand in for a head that predicts nothing, and for none.
};

/// Adds the model, and returns an output for each head.
std::vector<OnnxOutput> addOnnxModel(OnnxGraph& graph, const ModelPlan& model, const WindowRule& rule);

} // namespace headroom
