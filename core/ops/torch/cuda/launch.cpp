#include "ops/torch/cuda/launch.h"

#include <text/arguments_h.h>
#include <text/mask_hash_h.h>
#include <text/prelude_cu.h>

namespace headroom {

std::string withPrelude(const char* source) {
    return c10::str("#define HEADROOM_KERNEL_SOURCE\n", text::mask_hash_h, text::arguments_h, text::prelude_cu, source);
}

Values argumentOf(const at::Tensor& tensor) {
    if (!tensor.defined()) {
        return {};
    }
    const at::ScalarType type = tensor.scalar_type();
    const bool isDense = tensor.is_contiguous();
    TORCH_CHECK(tensor.is_cuda() && (isDense || (tensor.dim() == 2 && tensor.stride(1) == 1)) &&
                    (type == at::kFloat || type == at::kBFloat16 || type == at::kHalf),
                "a kernel needs dense rows in a GPU's memory");
    return {tensor.data_ptr(), isDense ? tensor.size(-1) : tensor.stride(0),
            type == at::kFloat ? ValueType::Fp32 : (type == at::kBFloat16 ? ValueType::Bf16 : ValueType::Fp16)};
}

} // namespace headroom
