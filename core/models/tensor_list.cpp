#include "models/tensor_list.h"

#include <cmath>

namespace headroom {

TensorId TensorList::add(TensorSpec tensor) {
    tensors_.push_back(std::move(tensor));
    return static_cast<TensorId>(tensors_.size()) - 1;
}

Affine TensorList::addLinear(const std::string& name, Block block, std::int64_t inputs, std::int64_t outputs,
                             double deviation) {
    return {add({name + ".weight", {outputs, inputs}, block, {Initializer::Kind::Normal, deviation}}),
            addBias(name, block, outputs)};
}

Affine TensorList::addUniformLinear(const std::string& name, Block block, std::int64_t inputs, std::int64_t outputs) {
    const Initializer fill{Initializer::Kind::Symmetric, 1 / std::sqrt(static_cast<double>(inputs))};
    return {add({name + ".weight", {outputs, inputs}, block, fill}), addBias(name, block, outputs, fill)};
}

std::string adapterName(const std::string& weight, const char* matrix) {
    return weight.substr(0, weight.rfind('.')) + ".lora_" + matrix + ".weight";
}

void TensorList::addAdapter(Affine& linear, std::int64_t rank) {
    const TensorSpec own = (*this)[linear.weight];
    const Initializer fill{Initializer::Kind::Symmetric, 1 / std::sqrt(static_cast<double>(own.shape[1]))};
    linear.down = add({adapterName(own.name, "A"), {rank, own.shape[1]}, own.block, fill, true, true, TensorUse::Lora});
    linear.up = add({adapterName(own.name, "B"), {own.shape[0], rank}, own.block, {}, true, true, TensorUse::Lora});
}

Affine TensorList::addNorm(const std::string& name, Block block, std::int64_t size) {
    return {add({name + ".weight", {size}, block, {Initializer::Kind::Constant, 1}, false}),
            addBias(name, block, size)};
}

BatchNorm TensorList::addBatchNorm(const std::string& name, Block block, std::int64_t size) {
    const BatchNorm norm{addNorm(name, block, size), add({name + ".running_mean", {size}, block}),
                         add({name + ".running_var", {size}, block, {Initializer::Kind::Constant, 1}})};
    setUse(norm.mean, TensorUse::Buffer);
    return norm;
}

Affine TensorList::addConv(const std::string& name, Block block, const Shape& shape, bool hasBias) {
    const Initializer fill{Initializer::Kind::Normal, std::sqrt(2 / static_cast<double>(shape[1] * shape[2]))};
    return {add({name + ".weight", shape, block, fill}), hasBias ? addBias(name, block, shape[0]) : noTensor};
}

TensorId TensorList::addBias(const std::string& name, Block block, std::int64_t size, const Initializer& initializer) {
    return add({name + ".bias", {size}, block, initializer, false});
}

std::int64_t TensorList::weightsIn(Block block) const {
    std::int64_t count = 0;
    for (const TensorSpec& tensor : tensors_) {
        count += tensor.block == block ? elementCount(tensor.shape) : 0;
    }
    return count;
}

} // namespace headroom
