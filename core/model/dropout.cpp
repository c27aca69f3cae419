#include "model/dropout.h"

#include "model/kept_value.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <torch/csrc/autograd/custom_function.h>

#include <bit>
#include <numeric>

namespace headroom {
namespace {

// A 32-bit mixer of the multiply-xorshift family, which both a vector unit and tensor operations can run.
constexpr std::uint32_t columnStep = 0x9E3779B9U;
constexpr std::uint32_t firstMultiplier = 0x21F0AAADU;
constexpr std::uint32_t secondMultiplier = 0x735A2D97U;

/// More than the frames of the longest clip that is read.
constexpr std::int64_t columnsPerGroup = 1 << 20;

/// An element survives when its hash, read as a signed number, is at least this.
std::int32_t survivalThreshold(double rate) {
    return static_cast<std::int32_t>(rate * 0x1p32 - 0x1p31);
}

std::int32_t asSigned(std::uint64_t bits) {
    return std::bit_cast<std::int32_t>(static_cast<std::uint32_t>(bits));
}

struct RowMask {
    std::uint32_t offset;
    std::uint32_t twist;
    std::int32_t threshold;
    float scale;
};

#if defined(__x86_64__) && !defined(__clang__)
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void maskRow(const float* input, float* output, std::uint32_t count, RowMask mask) {
#pragma omp simd
    for (std::uint32_t column = 0; column < count; ++column) {
        std::uint32_t hash = column * columnStep + mask.offset;
        hash = ((hash ^ (hash >> 16U)) * firstMultiplier) ^ mask.twist;
        hash = (hash ^ (hash >> 15U)) * secondMultiplier;
        output[column] = input[column] * (static_cast<std::int32_t>(hash) >= mask.threshold ? mask.scale : 0.0F);
    }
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
    if (!input.is_cpu()) {
        return maskedPortably(input);
    }
    const at::Tensor source = input.to(at::kFloat);
    const at::Tensor result = at::empty_like(source);
    maskOnCpu(source, result);
    return result.to(input.scalar_type());
}

void Dropout::maskOnCpu(const at::Tensor& source, const at::Tensor& result) const {
    const auto* keys = rowKeys.const_data_ptr<std::int32_t>();
    const auto* from = source.const_data_ptr<float>();
    auto* to = result.data_ptr<float>();
    const std::int64_t rowCount = source.size(-2);
    const std::int64_t columns = source.size(-1);
    RowMask mask{0, 0, survivalThreshold(rate), static_cast<float>(1 / (1 - rate))};
    for (std::int64_t line = 0; line * columns < source.numel(); ++line) {
        const std::int64_t row = line % rowCount;
        const auto firstColumn = static_cast<std::uint32_t>(line / rowCount * columnsPerGroup);
        mask.offset = static_cast<std::uint32_t>(keys[2 * row] ^ asSigned(site.bits())) + firstColumn * columnStep;
        mask.twist = static_cast<std::uint32_t>(keys[2 * row + 1] ^ asSigned(site.bits() >> 32U));
        maskRow(from + line * columns, to + line * columns, static_cast<std::uint32_t>(columns), mask);
    }
}

at::Tensor Dropout::maskedPortably(const at::Tensor& input) const {
    at::Tensor columns = at::arange(input.size(-1), rowKeys.options());
    if (input.dim() == 3) {
        columns = columns.add(at::arange(input.size(0), rowKeys.options()).view({-1, 1, 1}), columnsPerGroup);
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
