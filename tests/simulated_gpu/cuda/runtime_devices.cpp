// The CUDA runtime: devices and errors.

#include "cuda/context.h"
#include "cuda/device_facts.h"
#include "cuda/operator_scope.h"
#include "cuda/settings.h"

#include <cuda_runtime_api.h>

#include <cstdio>
#include <utility>

using namespace simulated_gpu;

cudaError_t cudaDriverGetVersion(int* version) {
    *version = cudaVersion;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int* version) {
    return cudaDriverGetVersion(version);
}

cudaError_t cudaGetLastError() {
    return std::exchange(lastError(), cudaSuccess);
}

cudaError_t cudaPeekAtLastError() {
    return lastError();
}

cudaError_t cudaGetDeviceCount(int* count) {
    *count = static_cast<int>(settings().visible.size());
    return *count > 0 ? cudaSuccess : report(cudaErrorNoDevice);
}

cudaError_t cudaGetDevice(int* device) {
    attachToLibTorch();
    *device = currentDevice();
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    const cudaError_t error = createContext(device);
    currentDevice() = error == cudaSuccess ? device : currentDevice();
    return error;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
    if (!isDevice(device)) {
        return report(cudaErrorInvalidDevice);
    }
    *properties = propertiesOf(gpuOf(device));
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
    *value = attributeOf(attribute);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int size, int device) {
    std::snprintf(id, size, "%s", busIdOf(gpuOf(device)).c_str());
    return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) {
    *can = 0;
    return cudaSuccess;
}
