#include "ops/torch/mask_kernels.h"

#include "ops/torch/vector_code.h"

namespace headroom {
namespace {

template <typename Value>
HEADROOM_VECTOR_CLONES void maskLine(const Value* input, Value* output, unsigned count, MaskKey key) {
#pragma omp simd
    for (unsigned column = 0; column < count; ++column) {
        storeRounded(output[column], widened(input[column]) * maskFactor(key, column));
    }
}

template <typename Value>
void maskLines(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site) {
    const auto* keys = rowKeys.const_data_ptr<int>();
    const auto* from = source.const_data_ptr<Value>();
    auto* to = result.data_ptr<Value>();
    const std::int64_t rows = source.size(-2);
    const std::int64_t columns = source.size(-1);
    forEachLine(source.numel() / columns, columns, [=](std::int64_t line) {
        maskLine(from + line * columns, to + line * columns, static_cast<unsigned>(columns),
                 keyOfLine(site, keys, line % rows, static_cast<unsigned>(line / rows)));
    });
}

} // namespace

void maskOnCpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site) {
    if (source.scalar_type() == at::kFloat) {
        maskLines<float>(source, result, rowKeys, site);
    } else if (source.scalar_type() == at::kBFloat16) {
        maskLines<at::BFloat16>(source, result, rowKeys, site);
    } else {
        maskLines<at::Half>(source, result, rowKeys, site);
    }
}

} // namespace headroom
