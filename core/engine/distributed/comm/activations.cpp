#include "engine/distributed/comm/activations.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

namespace headroom {

void pack(Message& message, const std::vector<at::Tensor>& tensors) {
    Json shapes = Json::array();
    for (const at::Tensor& tensor : tensors) {
        shapes.push_back(tensor.defined() ? Json::array({tensor.sizes().vec(), tensor.requires_grad()}) : Json());
        std::string& bytes = message.parts.emplace_back(tensor.defined() ? sizeof(float) * tensor.numel() : 0, '\0');
        if (tensor.defined()) {
            at::from_blob(bytes.data(), tensor.sizes(), at::kFloat).copy_(tensor.detach());
        }
    }
    message.head["tensors"] = shapes;
}

std::vector<at::Tensor> viewsOf(Message& message) {
    std::vector<at::Tensor> views;
    for (const Json& shape : message.head["tensors"]) {
        views.push_back(shape.is_null()
                            ? at::Tensor()
                            : at::from_blob(message.parts[views.size()].data(), shape[0].get<Shape>(), at::kFloat));
    }
    return views;
}

std::vector<at::Tensor> unpack(Message& message, c10::Device device) {
    std::vector<at::Tensor> tensors = viewsOf(message);
    for (std::size_t i = 0; i < tensors.size(); ++i) {
        if (tensors[i].defined()) {
            tensors[i] =
                at::empty(tensors[i].sizes(), device).copy_(tensors[i]).requires_grad_(message.head["tensors"][i][1]);
        }
    }
    return tensors;
}

std::vector<at::Tensor> leavingValuesOf(const Encoded& encoded) {
    const ModelPlan& plan = encoded.network.plan();
    return encoded.flow.values(plan.selection.isTapped(plan.topBlock()));
}

Message packActivations(const BatchLengths& lengths, const std::vector<at::Tensor>& values) {
    Message activations{{{"samples", lengths.samples}, {"seeds", lengths.seeds}}};
    pack(activations, values);
    return activations;
}

BatchLengths lengthsIn(const Message& activations) {
    return {activations.head["samples"], activations.head["seeds"]};
}

Encoded encodeActivations(const Model& model, Message& activations, const PassSettings& settings,
                          std::vector<at::Tensor>& learning) {
    std::vector<at::Tensor> values = unpack(activations, model.compute.device);
    learning = learningOf(values);
    return encode(model, lengthsIn(activations), std::move(values), model.plan.role.firstBlock(), settings);
}

HostSums HostSums::of(const at::Tensor& tensor) {
    if (!tensor.defined()) {
        return {};
    }
    HostSums sums{tensor.sizes().vec(), std::vector<double>(tensor.numel())};
    sums.view().copy_(tensor.detach());
    return sums;
}

void HostSums::add(const HostSums& other) {
    if (values.empty()) {
        *this = other;
    } else if (!other.values.empty()) {
        std::ranges::transform(values, other.values, values.begin(), std::plus());
    }
}

at::Tensor HostSums::view() {
    return at::from_blob(values.data(), shape, at::kDouble);
}

} // namespace headroom
