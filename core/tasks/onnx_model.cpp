#include "tasks/onnx_model.h"

#include "models/output_adapter.h"
#include "ops/onnx/onnx_ops.h"
#include "tasks/onnx_windows.h"

namespace headroom {
namespace {

OnnxOutput onnxOutputOf(const ModelPlan& model, std::size_t place, std::int64_t width) {
    const bool isHidden = !model.hasHead() || model.heads[place].isSelfSupervised;
    OnnxOutput output{isHidden ? "last_hidden_state" : "logits", width,
                      isHidden || model.heads[place].joining == Joining::Frames, isHidden};
    if (place > 0) {
        const std::string& name = model.heads[place].task.name;
        const bool isTaken = name == onnxInputName || name == onnxOutputOf(model, 0, 0).name;
        output.name = isTaken ? std::string(furtherHeadsPrefix) + name : name;
    }
    return output;
}

/// For one window. As in a file of features, hidden states keep their padding only if it `isWhole`, which is 1 or 0.
std::vector<OnnxRows> onnxHeadsOf(const OnnxOps& ops, const OnnxValue& isWhole) {
    const ModelPlan& model = ops.plan();
    const Network network(model, ops, 0, std::nullopt);
    const auto hiddenOf = [&](const OnnxValue& states) {
        const OnnxValue own = ops.ownFrames();
        return OnnxRows{states.slice(0, 0, own.apply("Max", {ops.frames() * isWhole})), model.spec.hidden};
    };
    Flow<OnnxValue> flow;
    network.encode(flow, frontEndBlock, model.topBlock());
    network.endEncoder(flow);
    if (!model.hasHead()) {
        return {hiddenOf(flow.taps.back())};
    }
    std::vector<OnnxRows> outputs;
    for (const HeadLayout& head : model.heads) {
        network.mixTaps(flow, head);
        const Network<OnnxOps> last = throughOutputAdapter(network, head, flow.state);
        outputs.push_back(head.isSelfSupervised ? hiddenOf(flow.state)
                                                : taskOf(head.task).onnxOutputs(last, head, flow));
    }
    return outputs;
}

} // namespace

std::vector<OnnxOutput> addOnnxModel(OnnxGraph& graph, const ModelPlan& model, const WindowRule& rule) {
    const OnnxValue audio = graph.input(onnxInputName, OnnxType::Float, {1, "samples"});
    const bool transcribes = std::ranges::any_of(
        model.heads, [](const HeadLayout& head) { return head.joining == Joining::Frames && !head.isSelfSupervised; });
    const OnnxWindows windows(audio.squeeze(0), model.spec, rule, transcribes);
    std::vector<OnnxOutput> outputs;
    const std::vector<OnnxValue> joined = graph.joinedRows(windows.count(), [&](const OnnxValue& window) {
        const OnnxValue samples = windows.samplesOf(window);
        const OnnxOps ops(model, samples);
        std::vector<OnnxRows> rows = onnxHeadsOf(ops, windows.count().compare("Equal", 1).to(OnnxType::Int64));
        for (OnnxRows& own : rows) {
            const OnnxOutput& output = outputs.emplace_back(onnxOutputOf(model, outputs.size(), own.width));
            if (output.byFrame && !output.isHidden) {
                own.join = [&windows, window, logits = own.values](const OnnxValue& earlier) {
                    return windows.joined(earlier, logits, window);
                };
            }
        }
        rows.push_back({(transcribes ? samples.size(0) : ops.frames()).to(OnnxType::Float).reshape({1, 1}), 1});
        return rows;
    });
    // The mean of the windows' logits differs from that of their log-probabilities only by what a softmax ignores.
    const OnnxValue& lengths = joined.back();
    for (std::size_t place = 0; const OnnxOutput& output : outputs) {
        const OnnxValue& rows = joined[place++];
        if (output.byFrame) {
            graph.output(output.name, rows.unsqueeze(0),
                         {1, place == 1 ? "frames" : output.name + "_frames", output.width});
        } else {
            const OnnxValue shares = lengths / lengths.reduce("ReduceSum", {0});
            graph.output(output.name, (rows * shares).reduce("ReduceSum", {0}), {1, output.width});
        }
    }
    return outputs;
}

} // namespace headroom
