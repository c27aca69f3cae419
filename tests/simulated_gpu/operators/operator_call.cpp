#include "operators/operator_call.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/util/hash.h>

namespace simulated_gpu {
namespace {

bool has16Bits(at::ScalarType type) {
    return type == at::kHalf || type == at::kBFloat16;
}

c10::IValue forCpu(const c10::IValue& value) {
    if (value.isTensor()) {
        return widened(hostView(value.toTensor()));
    }
    if (value.isDevice()) {
        return c10::Device(c10::kCPU);
    }
    if (value.isTensorList() || value.isOptionalTensorList()) {
        const c10::List<c10::IValue> list = value.toList().copy();
        for (std::size_t i = 0; i < list.size(); ++i) {
            list.set(i, forCpu(list.get(i)));
        }
        return list;
    }
    return value;
}

c10::IValue forCpu(const c10::Argument& formal, const c10::IValue& value, const RandomState& random) {
    if (formal.name() == "generator") {
        return random.generator();
    }
    if (formal.name() == "half_to_float") {
        return false;
    }
    if (formal.name().ends_with("dtype") && value.isInt() && has16Bits(value.toScalarType())) {
        return at::kFloat;
    }
    return forCpu(value);
}

void store(const at::Tensor& onDevice, const at::Tensor& computed) {
    if (!onDevice.defined() || !computed.defined()) {
        return;
    }
    if (onDevice.numel() != computed.numel()) { // Its size depends on values, as that of nonzero() does.
        onDevice.resize_(computed.sizes());
    }
    if (onDevice.numel() > 0 && onDevice.const_data_ptr() != computed.const_data_ptr()) {
        hostView(onDevice).copy_(computed.reshape(onDevice.sizes()));
    }
}

/// False if the value holds no tensors.
bool storeTensors(const c10::IValue& onDevice, const c10::IValue& computed) {
    if (onDevice.isTensor()) {
        store(onDevice.toTensor(), computed.toTensor());
    } else if (onDevice.isTensorList()) {
        for (std::size_t i = 0; i < onDevice.toListRef().size(); ++i) {
            storeTensors(onDevice.toListRef()[i], computed.toListRef()[i]);
        }
    }
    return onDevice.isTensor() || onDevice.isTensorList();
}

} // namespace

at::Generator RandomState::generator(std::uint64_t part) const {
    return at::detail::createCPUGenerator(c10::twang_mix64(c10::twang_mix64(c10::twang_mix64(seed) ^ offset) ^ part));
}

c10::IValue OperatorCall::argument(std::string_view name) const {
    const auto index = handle.schema().argumentIndexWithName(name);
    return index ? arguments[*index] : c10::IValue();
}

at::Tensor OperatorCall::input(std::string_view name) const {
    const c10::IValue value = argument(name);
    return value.isNone() ? at::Tensor() : hostView(value.toTensor());
}

at::Tensor OperatorCall::output(std::size_t index) const {
    return hostView(results[index].toTensor());
}

at::Tensor hostView(const at::Tensor& tensor) {
    if (!tensor.defined() || !tensor.is_cuda()) {
        return tensor;
    }
    return tensor.numel() == 0 ? at::empty(tensor.sizes(), tensor.scalar_type())
                               : at::from_blob(const_cast<void*>(tensor.const_data_ptr()), tensor.sizes(),
                                               tensor.strides(), tensor.scalar_type());
}

at::Tensor widened(const at::Tensor& tensor) {
    return tensor.defined() && has16Bits(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

void computeOnCpu(const OperatorCall& call) {
    const auto& formals = call.handle.schema().arguments();
    std::vector<c10::IValue> onCpu;
    for (std::size_t i = 0; i < formals.size(); ++i) {
        onCpu.push_back(forCpu(formals[i], call.arguments[i], call.random));
    }
    std::vector<c10::IValue> stack = onCpu;
    call.handle.callBoxed(stack);
    for (std::size_t i = 0; i < formals.size(); ++i) {
        if (formals[i].alias_info() != nullptr && formals[i].alias_info()->isWrite()) {
            storeTensors(call.arguments[i], onCpu[i]);
        }
    }
    for (std::size_t i = 0; i < call.results.size(); ++i) {
        const bool isAnArgument = call.handle.schema().returns()[i].alias_info() != nullptr;
        if (!isAnArgument && !storeTensors(call.results[i], stack[i])) {
            call.results[i] = stack[i];
        }
    }
}

} // namespace simulated_gpu
