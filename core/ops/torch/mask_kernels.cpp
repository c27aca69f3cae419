#include "ops/torch/mask_kernels.h"

#include "hardware/torch/runtime_kernel.h"
#include "ops/torch/vector_code.h"

#include <map>
#include <mutex>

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
                 keyOfLine(site, keys, rows, line));
    });
}

const RuntimeKernel& maskKernelOn(int gpu) {
    static std::mutex mutex;
    static std::map<int, RuntimeKernel> kernels;
    const std::scoped_lock lock(mutex);
    if (!kernels.contains(gpu)) {
        kernels.try_emplace(gpu, gpu, maskKernelSource(), "mask");
    }
    return kernels.at(gpu);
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

void maskOnGpu(const at::Tensor& source, const at::Tensor& result, const at::Tensor& rowKeys, MaskKey site) {
    constexpr unsigned threads = 256;
    const int type = source.scalar_type() == at::kFloat ? 0 : (source.scalar_type() == at::kBFloat16 ? 1 : 2);
    maskKernelOn(source.device().index())
        .launch(source.numel() / source.size(-1), threads, source.const_data_ptr(), result.data_ptr(),
                rowKeys.const_data_ptr<int>(), static_cast<long long>(source.size(-2)),
                static_cast<unsigned>(source.size(-1)), type, site);
}

std::string maskKernelSource() {
    // A block takes a line. CUDA's headers may not be there, so the 16-bit types are converted here.
    return std::string(maskHashSource) + R"cuda(
unsigned short scaledBf16(unsigned short value, float factor) {
    const float scaled = __uint_as_float(static_cast<unsigned>(value) << 16) * factor;
    const unsigned bits = __float_as_uint(scaled);
    return scaled != scaled ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

unsigned short scaledFp16(unsigned short value, float factor) {
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value));
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(value) : "f"(wide * factor));
    return value;
}

extern "C" __global__ void mask(const void* input, void* output, const int* rowKeys, long long rows,
                                unsigned columns, int type, MaskKey site) {
    const long long line = blockIdx.x;
    const MaskKey key = keyOfLine(site, rowKeys, rows, line);
    for (unsigned column = threadIdx.x; column < columns; column += blockDim.x) {
        const long long at = line * columns + column;
        const float factor = maskFactor(key, column);
        if (type == 0) {
            static_cast<float*>(output)[at] = static_cast<const float*>(input)[at] * factor;
        } else {
            const unsigned short value = static_cast<const unsigned short*>(input)[at];
            static_cast<unsigned short*>(output)[at] = type == 1 ? scaledBf16(value, factor) : scaledFp16(value, factor);
        }
    }
}
)cuda";
}

} // namespace headroom
