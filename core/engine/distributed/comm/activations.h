#pragma once

// Tensors in messages. Packing takes nothing from the allocator on the CPU.

#include "engine/distributed/group/process_group.h"
#include "engine/model/forward.h"

namespace headroom {

/// In fp32, with whether each needs a gradient. Any may be undefined.
void pack(Message& message, const std::vector<at::Tensor>& tensors);
/// On the CPU, for as long as the message lives.
std::vector<at::Tensor> viewsOf(Message& message);
std::vector<at::Tensor> unpack(Message& message, c10::Device device);

/// A micro-batch's activations, for the next pipeline stage.
std::vector<at::Tensor> leavingValuesOf(const Encoded& encoded);
Message packActivations(const BatchLengths& lengths, const std::vector<at::Tensor>& values);
BatchLengths lengthsIn(const Message& activations);
/// Runs such activations through this stage. `learning` gets those that need a gradient, each at its index.
Encoded encodeActivations(const Model& model, Message& activations, const PassSettings& settings,
                          std::vector<at::Tensor>& learning);

/// A small CPU tensor, to be summed over ranks. Empty where a rank has none.
struct HostSums {
    Shape shape;
    std::vector<double> values;

    static HostSums of(const at::Tensor& tensor);
    static HostSums fromJson(const Json& json) { return {json[0], json[1]}; }
    [[nodiscard]] Json toJson() const { return Json::array({shape, values}); }

    void add(const HostSums& other);
    /// For as long as this lives.
    [[nodiscard]] at::Tensor view();
};

} // namespace headroom
