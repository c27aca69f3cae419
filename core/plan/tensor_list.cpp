#include "plan/tensor_list.h"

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

Affine TensorList::addNorm(const std::string& name, Block block, std::int64_t size) {
    return {add({name + ".weight", {size}, block, {Initializer::Kind::Constant, 1}, false}),
            addBias(name, block, size)};
}

TensorId TensorList::addBias(const std::string& name, Block block, std::int64_t size, Initializer initializer) {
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
