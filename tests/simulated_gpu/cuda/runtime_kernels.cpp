// The CUDA runtime: the kernels that nvcc compiled into LibTorch. They are checked and counted, and not run.

#include "cuda/context.h"
#include "cuda/device_facts.h"
#include "cuda/operator_scope.h"
#include "cuda/settings.h"

#include <cuda_runtime_api.h>

#include <mutex>
#include <unordered_map>

using namespace simulated_gpu;

namespace {

/// Between the two halves of `kernel<<<...>>>()`.
thread_local cudaLaunchConfig_t pushedLaunch;

/// Only the log needs them, and there are tens of thousands.
struct KernelNames {
    std::mutex mutex;
    std::unordered_map<const void*, const char*> byFunction;
    bool wanted = std::getenv("SIMULATED_LOG") != nullptr;
};

KernelNames& kernelNames() {
    static auto* const names = new KernelNames;
    return *names;
}

const char* nameOfKernel(const void* function) {
    const std::scoped_lock lock(kernelNames().mutex);
    const auto found = kernelNames().byFunction.find(function);
    return found == kernelNames().byFunction.end() ? "A kernel" : found->second;
}

} // namespace

// What nvcc's code calls. Its header for these is not for other compilers.
extern "C" {

void** __cudaRegisterFatBinary(void*) {
    static void* handle = nullptr;
    return &handle;
}

void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, char*, char*, const char*, int, std::size_t, int, int) {}

void __cudaRegisterFunction(void**, const char* function, char*, const char* name, int, uint3*, uint3*, dim3*, dim3*,
                            int*) {
    if (kernelNames().wanted) {
        const std::scoped_lock lock(kernelNames().mutex);
        kernelNames().byFunction[function] = name;
    }
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t sharedBytes, cudaStream_t stream) {
    pushedLaunch = {grid, block, sharedBytes, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* sharedBytes, cudaStream_t* stream) {
    *grid = pushedLaunch.gridDim;
    *block = pushedLaunch.blockDim;
    *sharedBytes = pushedLaunch.dynamicSmemBytes;
    *stream = pushedLaunch.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* function) {
    *kernel = function;
    return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void**, std::size_t sharedBytes,
                               cudaStream_t) {
    if (10 * settings().model.major + settings().model.minor < 75) { // The oldest that the CUDA 13 wheel is built for.
        return report(cudaErrorNoKernelImageForDevice);
    }
    if (!fitsDevice(grid, block, sharedBytes)) {
        return report(cudaErrorInvalidConfiguration);
    }
    return launchUnrun(nameOfKernel(function)) ? cudaSuccess : lastError();
}

} // extern "C"

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments, std::size_t sharedBytes,
                             cudaStream_t stream) {
    return __cudaLaunchKernel(function, grid, block, arguments, sharedBytes, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* launch, const void* function, void** arguments) {
    return __cudaLaunchKernel(function, launch->gridDim, launch->blockDim, arguments, launch->dynamicSmemBytes,
                              launch->stream);
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
    const bool tooMuch =
        attribute == cudaFuncAttributeMaxDynamicSharedMemorySize && value > settings().model.sharedBytesPerBlock;
    return tooMuch ? report(cudaErrorInvalidValue) : cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
    *attributes = {};
    attributes->maxThreadsPerBlock = 1024;
    attributes->numRegs = 32;
    attributes->binaryVersion = attributes->ptxVersion = 10 * settings().model.major + settings().model.minor;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int threads, std::size_t,
                                                                   unsigned) {
    *blocks = settings().model.threadsPerMultiprocessor / threads;
    return cudaSuccess;
}
