#pragma once

// The launches of row_kernels.cu, without autograd. All but maskOnGpu() need widths that are multiples of four.

#include "ops/torch/cuda/hand_written.h"
#include "ops/torch/cuda/launch.h"

namespace headroom {

/// Dropout at one site. Without keys nothing is dropped.
struct Mask {
    at::Tensor rowKeys;
    MaskKey site{};

    [[nodiscard]] RowMask argument() const { return {addressOf<int>(rowKeys), site}; }
};

/// The fp32 tensors of a linear layer or a norm. The bias may be undefined.
struct AffineTensors {
    at::Tensor weight;
    at::Tensor bias;
};

/// Casts of contiguous tensors, gathered for one launch. The results have their values after it.
class Casts {
public:
    explicit Casts(at::ScalarType type) : type_(type) {}

    /// One that has the type, or is undefined, is given back as it is.
    at::Tensor of(const at::Tensor& source);
    /// Vectors of one size, end to end. The first is defined, and one that is not gives zeros.
    at::Tensor joined(const Tensors& parts);
    void launch();
    /// For another kernel to do them.
    [[nodiscard]] const CastArguments& arguments() const { return arguments_; }

private:
    void add(const at::Tensor& source, const at::Tensor& target);

    at::ScalarType type_;
    CastArguments arguments_{};
    Tensors sources_;
};

Tensors castTogether(Tensors tensors, at::ScalarType type);

/// Sums over rows, gathered for one launch.
class ColumnSums {
public:
    /// Adds the sum of `rows` to `total`, and copies them to `copy`. Both may be undefined.
    void add(const at::Tensor& rows, const at::Tensor& total, const at::Tensor& copy = {});
    void launch();

private:
    ColumnSumArguments arguments_{};
    Tensors sources_;
    int blocks_ = 0;
};

/// sum = residual + dropout(branch + bias), and then the sum's layer norm. Any part but the branch may be missing.
struct AddNorm {
    at::Tensor bias;
    Mask mask;
    AffineTensors norm;
    double epsilon = 0;
    at::Tensor sum; ///< Written unless it is undefined. The backward pass of a norm needs it.
    at::Tensor moments;
    at::Tensor onwardBias;
    at::Tensor onward; ///< The sum plus that bias, for a matmul to add to. Written unless it is undefined.

    /// Writes the norm's output to those of `normed` and `narrow` that are defined. The same launch does the `casts`.
    void forward(const at::Tensor& branch, const at::Tensor& residual, const at::Tensor& normed,
                 const at::Tensor& narrow = {}, const CastArguments& casts = {});
    /// `incoming` is the gradient of the norm's output, and `passed` what reaches the sum around the norm. `ofSum` may
    /// be `incoming`. It frees the sum.
    void backward(const at::Tensor& incoming, const at::Tensor& passed, const at::Tensor& ofSum,
                  const at::Tensor& ofBranch, ColumnSums& sums);
};

/// dropout(gelu(input + bias))
struct BiasedGelu {
    at::Tensor input;
    at::Tensor bias;
    Mask mask;

    /// In the input's memory, unless that is `kept` for the backward pass.
    [[nodiscard]] at::Tensor forward(bool kept) const;
    /// `ofInput` may be `incoming` or the input, which it lets go of.
    void backward(const at::Tensor& incoming, const at::Tensor& ofInput, ColumnSums& sums);
};

/// From a contiguous [groups, rows, columns] into another or into itself.
void maskOnGpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site);

const std::string& rowKernelSource();

} // namespace headroom
