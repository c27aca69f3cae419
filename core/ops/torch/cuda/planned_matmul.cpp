#include "ops/torch/cuda/planned_matmul.h"

#include "base/units.h"
#include "hardware/torch/cublas_lt.h"
#include "ops/torch/cuda/hand_written.h"

#include <ATen/ops/addmm.h>
#include <c10/core/DeviceGuard.h>

#include <bit>
#include <map>

namespace headroom {
namespace {

/// With more, the GPU hides the search. LibTorch's matmul then has the larger workspace that splitting a long sum
/// takes.
constexpr std::int64_t mostRows = 4096;

std::int64_t roundedRows(std::int64_t rows) {
    constexpr std::int64_t step = 512;
    return rows <= step ? static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(rows)))
                        : roundUp(rows, step);
}

/// Nothing unless its rows or its columns are dense and aligned.
std::optional<MatmulKernel::Matrix> matrixOf(const at::Tensor& tensor) {
    const bool isTransposed = tensor.stride(-1) != 1;
    const int dense = isTransposed ? -2 : -1;
    const int other = isTransposed ? -1 : -2;
    const bool isBatch = tensor.dim() == 3;
    const MatmulKernel::Matrix matrix{tensor.scalar_type(),
                                      isTransposed,
                                      tensor.size(dense),
                                      tensor.size(other),
                                      tensor.stride(other),
                                      isBatch ? tensor.size(0) : 1,
                                      isBatch ? tensor.stride(0) : 0};
    const std::int64_t granule = MatmulKernel::alignment / tensor.element_size();
    const bool isAligned = reinterpret_cast<std::uintptr_t>(tensor.const_data_ptr()) % MatmulKernel::alignment == 0 &&
                           matrix.lineLength % granule == 0 && matrix.lineStep % granule == 0 &&
                           matrix.batchStep % granule == 0;
    return tensor.stride(dense) == 1 && matrix.lineStep >= matrix.lineLength && tensor.numel() > 0 && isAligned
               ? std::optional(matrix)
               : std::nullopt;
}

/// The pack's rows are the lines of the left operand, and of the right one or of the result.
MatmulKernel::Shape withRoundedRows(MatmulKernel::Shape shape) {
    for (MatmulKernel::Matrix* matrix : {&shape.left, shape.left.isTransposed ? &shape.right : &shape.result}) {
        matrix->lines = roundedRows(matrix->lines);
        matrix->batchStep = matrix->batch > 1 ? matrix->lines * matrix->lineStep : 0;
    }
    return shape;
}

} // namespace

bool tryPlannedMatmul(const at::Tensor& result, const Product& product, bool adds) {
    const auto left = matrixOf(product.left);
    const auto right = matrixOf(product.right);
    const auto sums = matrixOf(result);
    const bool hasBias = product.bias.defined();
    TORCH_CHECK(!hasBias ||
                    (product.bias.scalar_type() == result.scalar_type() && product.bias.numel() == result.size(-1)),
                "a bias does not suit its matmul");
    if (!result.is_cuda() || product.left.element_size() != 2 || !left || !right || !sums || sums->isTransposed ||
        left->lines > mostRows || (left->isTransposed && right->isTransposed) ||
        (hasBias && !matrixOf(product.bias.unsqueeze(0)))) {
        return false;
    }
    const c10::DeviceGuard onGpu(result.device());
    const MatmulKernel::Shape shape{*left, *right, *sums, hasBias};
    static thread_local std::map<std::pair<c10::DeviceIndex, MatmulKernel::Shape>, MatmulKernel> plans;
    const MatmulKernel::Shape rounded = withRoundedRows(shape);
    const MatmulKernel& plan = plans.try_emplace({result.device().index(), rounded}, rounded).first->second;
    return plan.run(shape,
                    {product.left.const_data_ptr(), product.right.const_data_ptr(),
                     hasBias ? product.bias.const_data_ptr() : nullptr, result.data_ptr()},
                    adds, result.device().index());
}

at::Tensor packMatmul(const Product& product, bool inFp32) {
    const auto& [left, right, bias] = product;
    const at::ScalarType type = inFp32 ? at::kFloat : left.scalar_type();
    if (left.element_size() == 2) {
        at::DimVector sizes(left.sizes());
        sizes.back() = right.size(-1);
        if (at::Tensor result = left.new_empty(sizes, type); tryPlannedMatmul(result, product, false)) {
            return result;
        }
    }
    if (type != left.scalar_type()) {
        return matmulInFp32(left, right);
    }
    return bias.defined() ? at::addmm(bias, left, right) : (left.dim() == 3 ? left.bmm(right) : left.mm(right));
}

void addPackMatmul(const at::Tensor& sums, const at::Tensor& left, const at::Tensor& right) {
    if (at::Tensor target = sums; sums.defined() && left.scalar_type() == at::kFloat) {
        target.addmm_(left, right);
    } else if (sums.defined() && !tryPlannedMatmul(sums, {left, right}, true)) {
        at::addmm_out(target, sums, left, right, at::kFloat);
    }
}

} // namespace headroom
