#pragma once

#include "hub/stored_tensor.h"
#include "models/selection.h"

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
        Sinusoids,   ///< Whisper's table of positions.
    };
    Kind kind = Kind::Constant;
    double value = 0;
    std::vector<float> each; ///< In place of one constant.
};

enum class TensorUse {
    Weight,
    Buffer, ///< It never trains.
    Lora,
    LayerAdapter,  ///< MMS's.
    OutputAdapter, ///< It trains with the head, and is stored with the encoder.
};

struct TensorSpec {
    std::string name; ///< As in Transformers' task models.
    Shape shape;
    Block block = frontEndBlock;
    Initializer initializer;
    bool decays = true;
    bool optional = false; ///< A pretrained checkpoint may lack it.
    TensorUse use = TensorUse::Weight;

    [[nodiscard]] bool isOfHead() const { return block == headBlock && use != TensorUse::OutputAdapter; }
};

/// A linear layer, a conv or a norm.
struct Affine {
    TensorId weight = noTensor;
    TensorId bias = noTensor;
    // A linear layer's LoRA adapter:
    TensorId down = noTensor;
    TensorId up = noTensor;
};

/// It always normalises by its stored statistics, since those of a batch would mix clips.
struct BatchNorm {
    Affine affine;
    TensorId mean = noTensor;
    TensorId variance = noTensor;
};

/// The name of an adapter's matrix, "A" or "B", from that of the weight which it adapts.
std::string adapterName(const std::string& weight, const char* matrix);

/// Every weight of a model, as shapes alone.
class TensorList {
public:
    TensorId add(TensorSpec tensor);
    Affine addLinear(const std::string& name, Block block, std::int64_t inputs, std::int64_t outputs, double deviation);
    Affine addNorm(const std::string& name, Block block, std::int64_t size);
    BatchNorm addBatchNorm(const std::string& name, Block block, std::int64_t size);
    /// `shape` is [outputs, inputs of a group, taps].
    Affine addConv(const std::string& name, Block block, const Shape& shape, bool hasBias = true);
    TensorId addBias(const std::string& name, Block block, std::int64_t size, const Initializer& initializer = {});

    /// As PyTorch fills a linear layer by default.
    Affine addUniformLinear(const std::string& name, Block block, std::int64_t inputs, std::int64_t outputs);
    /// It adds nothing until it has learned.
    void addAdapter(Affine& linear, std::int64_t rank);
    /// Of the tensors from `first` on.
    void prefixNames(TensorId first, const std::string& prefix) {
        std::for_each(tensors_.begin() + first, tensors_.end(),
                      [&](TensorSpec& tensor) { tensor.name.insert(0, prefix); });
    }
    void setUse(TensorId first, TensorUse use, bool optional = false) {
        std::for_each(tensors_.begin() + first, tensors_.end(), [&](TensorSpec& tensor) {
            tensor.use = use;
            tensor.optional = optional;
        });
    }
    void setInitializer(TensorId id, Initializer initializer) {
        tensors_[static_cast<std::size_t>(id)].initializer = std::move(initializer);
    }

    [[nodiscard]] const TensorSpec& operator[](TensorId id) const { return tensors_[static_cast<std::size_t>(id)]; }
    [[nodiscard]] const std::vector<TensorSpec>& all() const { return tensors_; }
    [[nodiscard]] TensorId nextId() const { return static_cast<TensorId>(tensors_.size()); }
    [[nodiscard]] std::int64_t weightsIn(Block block) const;

private:
    std::vector<TensorSpec> tensors_;
};

} // namespace headroom
