#pragma once

// For the CPU's own kernels.

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/stable/c/shim.h>

#include <atomic>
#include <bit>

// The function is compiled for each kind of vector unit, and the loader picks one.
// The thread sanitizer instruments the code that picks a clone, which runs before the sanitizer is bound.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define HEADROOM_VECTOR_CLONES __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define HEADROOM_VECTOR_CLONES
#endif

namespace headroom {

// Casts from and to float. Those of bf16 are spelled out, since LibTorch's keep a loop from being vectorised.
template <typename Value>
[[gnu::always_inline]] inline float widened(const Value& value) {
    if constexpr (std::is_same_v<Value, at::BFloat16>) {
        return std::bit_cast<float>(std::uint32_t{value.x} << 16U);
    } else {
        return static_cast<float>(value);
    }
}

template <typename Value>
[[gnu::always_inline]] inline void storeRounded(Value& to, float value) {
    if constexpr (std::is_same_v<Value, at::BFloat16>) {
        const auto bits = std::bit_cast<std::uint32_t>(value);
        const std::uint32_t nearestEven = (bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U;
        const bool isNan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
        to.x = static_cast<std::uint16_t>(isNan ? 0x7FC0U : nearestEven);
    } else {
        to = static_cast<Value>(value);
    }
}

/// On LibTorch's threads, where the lines have elements enough. `work` must not throw. at::parallel_for() would need an
/// OpenMP runtime of this build's own.
template <typename Work>
void forEachLine(std::int64_t lines, std::int64_t elementsPerLine, Work work) {
    constexpr std::int64_t leastElements = 32768;
    const auto run = [](std::int64_t first, std::int64_t end, void* own) {
        for (std::int64_t line = first; line < end; ++line) {
            (*static_cast<const Work*>(own))(line);
        }
    };
    torch_parallel_for(0, lines, leastElements / elementsPerLine + 1, run, &work);
}

/// Up to `mostWorkers` threads take the tasks as they come free. Each has `scratchValues` floats of the allocator's.
template <typename Work>
void forEachTask(std::int64_t tasks, std::int64_t mostWorkers, std::int64_t scratchValues, Work work) {
    const std::int64_t workers = std::min<std::int64_t>(mostWorkers, at::get_num_threads());
    const at::Tensor scratch = at::empty({workers, scratchValues}, at::kFloat);
    std::atomic<std::int64_t> next = 0;
    forEachLine(workers, std::numeric_limits<std::int64_t>::max(),
                [&, all = scratch.data_ptr<float>()](std::int64_t worker) {
                    for (std::int64_t task = next++; task < tasks; task = next++) {
                        work(task, all + worker * scratchValues);
                    }
                });
}

} // namespace headroom
