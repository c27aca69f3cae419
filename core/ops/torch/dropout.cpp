#include "ops/torch/dropout.h"

#include "hardware/torch/compute.h"
#include "ops/torch/kept_value.h"
#include "ops/torch/mask_kernels.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>
#include <numeric>

namespace headroom {
namespace {

std::int32_t survivalThreshold(double rate) {
    return static_cast<std::int32_t>(rate * 0x1p32 - 0x1p31);
}

std::int32_t asSigned(std::uint64_t bits) {
    return std::bit_cast<std::int32_t>(static_cast<std::uint32_t>(bits));
}

/// ATen has no unsigned 32-bit arithmetic: a signed shift, with the copied sign bits cleared, stands in.
void xorWithShifted(at::Tensor& hash, int shift) {
    hash.bitwise_xor_(hash.bitwise_right_shift(shift).bitwise_and_((1 << (32 - shift)) - 1));
}

struct DropoutFunction : torch::autograd::Function<DropoutFunction> {
    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& input,
                              const Dropout& dropout) {
        context->saved_data["dropout"] = keepForBackward(dropout);
        return dropout.masked(input.contiguous());
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& gradients) {
        return {keptValue<Dropout>(context->saved_data["dropout"]).masked(gradients[0].contiguous()), at::Tensor()};
    }
};

} // namespace

at::Tensor Dropout::operator()(const at::Tensor& input) const {
    return rate == 0 ? input : DropoutFunction::apply(input, *this);
}

at::Tensor Dropout::masked(const at::Tensor& input) const {
    if (input.numel() == 0 || !(input.is_cpu() || fastPaths().fusedDropout)) {
        return maskedPortably(input);
    }
    at::Tensor result = at::empty_like(input);
    (input.is_cpu() ? maskOnCpu : maskOnGpu)(input, result, rowKeys, key());
    return result;
}

MaskKey Dropout::key() const {
    return {static_cast<unsigned>(site.bits()), static_cast<unsigned>(site.bits() >> 32U), survivalThreshold(rate),
            static_cast<float>(1 / (1 - rate))};
}

at::Tensor Dropout::maskedPortably(const at::Tensor& input) const {
    at::Tensor columns = at::arange(input.size(-1), rowKeys.options());
    if (input.dim() == 3) {
        columns = columns.add(at::arange(input.size(0), rowKeys.options()).view({-1, 1, 1}), asSigned(columnsPerGroup));
    }
    at::Tensor hash = columns.mul(asSigned(columnStep)).add(rowKeys.narrow(1, 0, 1).bitwise_xor(asSigned(site.bits())));
    xorWithShifted(hash, 16);
    hash.mul_(asSigned(firstMultiplier))
        .bitwise_xor_(rowKeys.narrow(1, 1, 1).bitwise_xor(asSigned(site.bits() >> 32U)));
    xorWithShifted(hash, 15);
    const at::Tensor survives = hash.mul_(asSigned(secondMultiplier)).ge(survivalThreshold(rate));
    return input.mul(survives).mul_(1 / (1 - rate));
}

Dropout Dropout::rows(std::int64_t first, std::int64_t count) const {
    return {rate, site, rowKeys.narrow(0, first, count)};
}

at::Tensor makeRowKeys(const std::vector<RandomKey>& clips, const std::vector<std::int64_t>& frames) {
    at::Tensor keys = at::empty({std::accumulate(frames.begin(), frames.end(), std::int64_t{0}), 2}, at::kInt);
    auto* next = keys.data_ptr<std::int32_t>();
    for (std::size_t clip = 0; clip < clips.size(); ++clip) {
        for (std::int64_t frame = 0; frame < frames[clip]; ++frame) {
            const std::uint64_t bits = clips[clip].with(frame).bits();
            *next++ = asSigned(bits);
            *next++ = asSigned(bits >> 32U);
        }
    }
    return keys;
}

} // namespace headroom
