#include "ops/torch/stock_kernels.h"

#include "ops/torch/mask_kernels.h"

#include <ATen/ops/dropout.h>

#include <cmath>

namespace headroom {

at::Tensor squareAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value, std::int64_t clips,
                           std::int64_t heads, const at::Tensor& padding, const Dropout& dropout, const GatedBias& bias,
                           const Relative& relative) {
    const std::int64_t width = query.size(1) / heads;
    const auto split = [&](const at::Tensor& rows) {
        return rows.view({clips, -1, heads, width}).transpose(1, 2).clone(at::MemoryFormat::Contiguous);
    };
    at::Tensor weights = split(query).mul_(1 / std::sqrt(static_cast<double>(width))).matmul(split(key).mT());
    weights = weights.to(at::kFloat);
    if (relative) {
        const at::Tensor keys =
            relative->byDistance.to(query.scalar_type()).view({-1, heads, width}).permute({1, 2, 0});
        weights.add_(
            distancesAsKeys(split(relative->queries).mul_(1 / std::sqrt(static_cast<double>(width))).matmul(keys)));
    }
    if (bias.gates.defined()) {
        const std::int64_t frames = weights.size(-1);
        weights.add_(bias.ungated(0, frames, frames).mul(bias.gates.view({clips, frames, heads, 1}).transpose(1, 2)));
    }
    if (padding.defined()) {
        weights = weights.masked_fill(padding.view({clips, 1, 1, -1}), -INFINITY);
    }
    weights = weights.softmax(-1);
    weights = storedDropout(weights, dropout).to(value.scalar_type());
    return weights.matmul(split(value)).transpose(1, 2).clone(at::MemoryFormat::Contiguous).view(query.sizes());
}

at::Tensor storedDropout(const at::Tensor& input, const Dropout& dropout) {
    if (dropout.rate == 0 || !input.is_cpu()) {
        return at::dropout(input, dropout.rate, true);
    }
    at::Tensor mask = input.new_ones(input.sizes(), at::kFloat);
    const std::int64_t rows = input.size(-2);
    for (std::int64_t clip = 0; clip < (input.dim() == 4 ? input.size(0) : 1); ++clip) {
        const at::Tensor part = input.dim() == 4 ? mask[clip] : mask;
        maskOnCpu(part, part, dropout.rows(clip * rows, rows).rowKeys, dropout.key());
    }
    mask = mask.to(input.scalar_type());
    return input.mul(mask);
}

} // namespace headroom
