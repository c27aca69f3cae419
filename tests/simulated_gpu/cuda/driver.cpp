// The CUDA driver: devices, contexts, memory that grows in place, and kernels that were compiled at run time.

#include "cuda/context.h"
#include "cuda/device_facts.h"
#include "cuda/host_kernel.h"
#include "cuda/memory.h"
#include "cuda/nvrtc_tap.h"
#include "cuda/operator_scope.h"
#include "cuda/settings.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <array>
#include <bit>
#include <cstdio>
#include <memory>

using namespace simulated_gpu;

struct CUctx_st {};
struct CUmod_st {
    std::string source;
};
struct CUfunc_st {
    HostKernel kernel;
};

namespace {

std::array<CUctx_st, mostGpus> primaryContexts;
thread_local std::vector<int> devicesBeforePush;

/// The driver's errors have the runtime's numbers, but are not kept for cudaGetLastError().
template <typename Act>
CUresult inContext(Call kind, std::string_view what, Act act) {
    const cudaError_t before = lastError();
    const cudaError_t error = enter(kind, what);
    lastError() = before;
    return error == cudaSuccess ? act() : static_cast<CUresult>(error);
}

CUresult notImitated() {
    return CUDA_ERROR_NOT_SUPPORTED;
}

} // namespace

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
    *function = ::dlsym(RTLD_DEFAULT, (std::string(name) + "_v2").c_str());
    *function = *function != nullptr ? *function : ::dlsym(RTLD_DEFAULT, name);
    *function = *function != nullptr ? *function : reinterpret_cast<void*>(&notImitated);
    if (result != nullptr) {
        *result = cudaDriverEntryPointSuccess;
    }
    return cudaSuccess;
}

CUresult cuInit(unsigned) {
    // NVIDIA's own libraries go on to private tables of the driver's. NVRTC works without, if told that there is no
    // GPU.
    Dl_info caller{};
    const bool isNvrtc = ::dladdr(__builtin_return_address(0), &caller) != 0 &&
                         std::string_view(caller.dli_fname).find("libnvrtc") != std::string_view::npos;
    return isNvrtc || settings().visible.empty() ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
    *version = cudaVersion;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char** text) {
    *text = error == CUDA_ERROR_OUT_OF_MEMORY     ? "out of memory"
            : error == CUDA_ERROR_ILLEGAL_ADDRESS ? "an illegal memory access was encountered"
                                                  : "the simulated GPU refuses the call";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
    *count = static_cast<int>(settings().visible.size());
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int index) {
    *device = index;
    return isDevice(index) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice) {
    std::snprintf(name, size, "%s", settings().model.name);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice) {
    *bytes = settings().model.totalBytes;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
    *value = attributeOf(attribute);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int size, CUdevice device) {
    return static_cast<CUresult>(cudaDeviceGetPCIBusId(id, size, device));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
    *flags = 0;
    *active = hasContext(device) ? 1 : 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
    *context = &primaryContexts.at(device);
    return static_cast<CUresult>(createContext(device));
}

CUresult cuCtxGetCurrent(CUcontext* context) {
    *context = hasContext(currentDevice()) ? &primaryContexts.at(currentDevice()) : nullptr;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    currentDevice() = static_cast<int>(context - primaryContexts.data());
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    devicesBeforePush.push_back(currentDevice());
    return cuCtxSetCurrent(context);
}

CUresult cuCtxPopCurrent(CUcontext* context) {
    if (devicesBeforePush.empty()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    cuCtxGetCurrent(context);
    currentDevice() = devicesBeforePush.back();
    devicesBeforePush.pop_back();
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* start, std::size_t bytes, std::size_t, CUdeviceptr, unsigned long long) {
    return inContext(Call::Other, "cuMemAddressReserve", [&] {
        *start = std::bit_cast<CUdeviceptr>(reserveAddresses(bytes));
        return CUDA_SUCCESS;
    });
}

CUresult cuMemAddressFree(CUdeviceptr start, std::size_t bytes) {
    return inContext(Call::Other, "cuMemAddressFree", [&] {
        freeAddresses(std::bit_cast<void*>(start), bytes);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t bytes, const CUmemAllocationProp* properties,
                     unsigned long long) {
    return inContext(Call::Other, "cuMemCreate " + std::to_string(bytes), [&] {
        if (!claimMemory(properties->location.id, bytes)) {
            return CUDA_ERROR_OUT_OF_MEMORY;
        }
        *handle = std::bit_cast<CUmemGenericAllocationHandle>(new Mapping{bytes, properties->location.id});
        return CUDA_SUCCESS;
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return inContext(Call::Other, "cuMemRelease", [&] {
        const std::unique_ptr<Mapping> mapping(std::bit_cast<Mapping*>(handle));
        releaseMemory(mapping->device, mapping->bytes);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemMap(CUdeviceptr start, std::size_t bytes, std::size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
    return inContext(Call::Other, "cuMemMap", [&] {
        mapDeviceMemory(std::bit_cast<void*>(start), bytes, std::bit_cast<Mapping*>(handle)->device);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemUnmap(CUdeviceptr start, std::size_t bytes) {
    return inContext(Call::Other, "cuMemUnmap", [&] {
        unmapDeviceMemory(std::bit_cast<void*>(start), bytes);
        return CUDA_SUCCESS;
    });
}

CUresult cuMemSetAccess(CUdeviceptr, std::size_t, const CUmemAccessDesc*, std::size_t) {
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
    return inContext(Call::Other, "cuModuleLoadData", [&] {
        const auto compiled = findCompiled(image);
        if (!compiled) {
            return CUDA_ERROR_INVALID_IMAGE;
        }
        // Machine code runs on its own generation of GPUs, from its own revision on.
        const GpuModel& model = settings().model;
        if (compiled->capability / 10 != model.major || compiled->capability % 10 > model.minor) {
            return CUDA_ERROR_NO_BINARY_FOR_GPU;
        }
        *module = new CUmod_st{compiled->source};
        return CUDA_SUCCESS;
    });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    *function = new CUfunc_st{HostKernel(module->source, name)};
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX,
                        unsigned blockY, unsigned blockZ, unsigned sharedBytes, CUstream, void** arguments, void**) {
    if (!fitsDevice({gridX, gridY, gridZ}, {blockX, blockY, blockZ}, sharedBytes)) {
        return CUDA_ERROR_INVALID_VALUE;
    }
    return inContext(Call::Launch, function->kernel.name(), [&] {
        if (OperatorScope::isOpen()) { // LibTorch compiles a few of its own kernels at run time.
            OperatorScope::noteSkipped(function->kernel.name());
        } else if (hasValues()) {
            function->kernel.run({gridX, gridY, gridZ}, {blockX, blockY, blockZ}, arguments);
        }
        return CUDA_SUCCESS;
    });
}
