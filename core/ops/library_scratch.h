#pragma once

// The memory that LibTorch's kernels take for themselves while they run, as version 2.11 sizes it.

#include "hardware/device_choice.h"
#include "models/model_spec.h"
#include "ops/fake_tensor.h"

namespace headroom {

struct Scratch {
    std::int64_t forward = 0;
    std::int64_t backward = 0;
};

/// Of a linear layer's matmuls in 16 bits, as seen with AVX512-BF16. A stock one is LibTorch's on every CPU.
Scratch matmulScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t inputs, std::int64_t outputs,
                      bool isStock);

/// Of a sum or mean over the rows of a matrix.
std::int64_t rowSumScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t width);
/// Of the gradients of a layer norm's weights.
std::int64_t normScratch(const DeviceChoice& device, std::int64_t rows, std::int64_t width);
/// Of one call, on `clips` of `frames` each.
Scratch fusedAttentionScratch(const DeviceChoice& device, const ModelSpec& spec, std::int64_t clips,
                              std::int64_t frames, double dropoutRate);
/// Of the memory-efficient kernel's backward pass. For a pack, `frames` are the longest clip's.
std::int64_t efficientAttentionScratch(const ModelSpec& spec, std::int64_t clips, std::int64_t frames);
/// Of flash attention's backward pass over a pack.
std::int64_t packedAttentionScratch(const ModelSpec& spec, std::int64_t clips, std::int64_t rows);
/// Only a plain script has these. The CPU's rules are those of oneDNN with AVX2, and cuDNN's is a guess.
Scratch convScratch(const DeviceChoice& device, std::int64_t clips, const FakeTensor& input, const FakeTensor& kernel,
                    const FakeTensor& output, std::int64_t groups);

} // namespace headroom
