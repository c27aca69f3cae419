#pragma once

#include "hub/safetensors.h"
#include "plan/selection.h"

namespace headroom {

/// A place in a TensorList.
using TensorId = int;
constexpr TensorId noTensor = -1;

/// How a tensor is filled when no checkpoint supplies it.
struct Initializer {
    enum class Kind {
        Constant,
        Normal,      ///< `value` is the deviation.
        Symmetric,   ///< Uniform from -value to value.
        Unit,        ///< Uniform from 0 to 1.
        NormOfPrior, ///< The norm, per kernel position, of the tensor before it in the list.
    };
    Kind kind = Kind::Constant;
    double value = 0;
};

struct TensorSpec {
    std::string name; ///< As in Transformers' task models.
    Shape shape;
    Block block = cnnBlock;
    Initializer initializer;
    bool decays = true;
    bool optional = false; ///< A pretrained checkpoint may lack it.
};

/// A linear layer, a conv or a norm.
struct Affine {
    TensorId weight = noTensor;
    TensorId bias = noTensor;
};

/// Every weight of a model, as shapes alone.
class TensorList {
public:
    TensorId add(TensorSpec tensor);
    Affine addLinear(const std::string& name, Block block, std::int64_t inputs, std::int64_t outputs, double deviation);
    Affine addNorm(const std::string& name, Block block, std::int64_t size);
    TensorId addBias(const std::string& name, Block block, std::int64_t size, Initializer initializer = {});

    [[nodiscard]] const std::vector<TensorSpec>& all() const { return tensors_; }
    [[nodiscard]] std::int64_t weightsIn(Block block) const;

private:
    std::vector<TensorSpec> tensors_;
};

} // namespace headroom
