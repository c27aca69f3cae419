#pragma once

// As much of CUDA C++ as the host's compiler needs to take a kernel's source. What is missing here fails to compile,
// by its name.

#include "kernel_threads.h"

#include <math.h>

#include <bit>
#include <type_traits>
#include <utility>

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __shared__ static // Blocks run one at a time.

static const simulated_gpu::Index& threadIdx = simulated_gpu::threadPlace.thread;
static const simulated_gpu::Index& blockIdx = simulated_gpu::threadPlace.block;
static const simulated_gpu::Index& blockDim = simulated_gpu::threadPlace.blockSize;
static const simulated_gpu::Index& gridDim = simulated_gpu::threadPlace.gridSize;
constexpr int warpSize = 32;

inline void __syncthreads() {
    simulated_gpu::awaitBlock();
}

inline void __syncwarp(unsigned /*mask*/ = ~0U) {
    simulated_gpu::awaitWarp();
}

template <typename Value>
Value __shfl_sync(unsigned /*mask*/, Value value, int lane) {
    using Bits = std::conditional_t<sizeof(Value) == 8, unsigned long long, unsigned>;
    return std::bit_cast<Value>(
        static_cast<Bits>(simulated_gpu::exchangeInWarp(std::bit_cast<Bits>(value), lane % warpSize)));
}

template <typename Value>
Value __shfl_xor_sync(unsigned mask, Value value, int laneMask) {
    return __shfl_sync(mask, value, simulated_gpu::threadPlace.lane ^ laneMask);
}

template <typename Value>
Value __shfl_down_sync(unsigned mask, Value value, unsigned distance) {
    const unsigned lane = simulated_gpu::threadPlace.lane;
    return __shfl_sync(mask, value, lane + distance < warpSize ? lane + distance : lane);
}

template <typename Value>
Value atomicAdd(Value* sum, std::type_identity_t<Value> value) {
    return std::exchange(*sum, *sum + value);
}

inline float __uint_as_float(unsigned bits) {
    return std::bit_cast<float>(bits);
}

inline unsigned __float_as_uint(float value) {
    return std::bit_cast<unsigned>(value);
}

inline float rsqrtf(float value) {
    return 1 / sqrtf(value);
}

// An `asm` statement of one PTX instruction becomes a call of the function with its name.

inline void ptx_cvt_f32_f16(float& wide, unsigned short half) {
    wide = std::bit_cast<_Float16>(half);
}

inline void ptx_cvt_rn_f16_f32(unsigned short& half, float wide) {
    half = std::bit_cast<unsigned short>(static_cast<_Float16>(wide));
}

namespace simulated_gpu {

template <typename Value>
bool isSound(const void* argument) {
    if constexpr (std::is_pointer_v<Value>) {
        return checkArgument(*static_cast<const Value*>(argument));
    }
    return true;
}

template <typename... Parameters>
bool checkArguments(void (*)(Parameters...), void** arguments) {
    return (isSound<Parameters>(*arguments++) && ...);
}

template <typename... Parameters>
void callKernel(void (*kernel)(Parameters...), void** arguments) {
    [&]<std::size_t... places>(std::index_sequence<places...>) {
        kernel(*static_cast<Parameters*>(arguments[places])...);
    }
    (std::index_sequence_for<Parameters...>());
}

} // namespace simulated_gpu

#define SIMULATED_ENTRIES(kernel)                                                                                      \
    extern "C" bool simulatedCheck_##kernel(void** arguments) {                                                        \
        return simulated_gpu::checkArguments(kernel, arguments);                                                       \
    }                                                                                                                  \
    extern "C" void simulatedThread_##kernel(void** arguments) {                                                       \
        simulated_gpu::callKernel(kernel, arguments);                                                                  \
    }
