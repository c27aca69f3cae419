#pragma once

// The process's CUDA context. Every call that needs one enters here, to be numbered, logged, counted and maybe failed.

#include <driver_types.h>

#include <string_view>

namespace simulated_gpu {

enum class Call { Launch, Copy, Wait, Other };

/// Unless it gives cudaSuccess, the call must do nothing. As on a GPU, a fault shows only while work is in flight.
cudaError_t enter(Call kind, std::string_view what);
/// Ends CUDA for the process, from the next call on.
void meetIllegalAddress();

/// Keeps an error for cudaGetLastError(), and gives it back.
cudaError_t report(cudaError_t error);
cudaError_t& lastError();

/// The calling thread's, in CUDA's numbering.
int& currentDevice();
bool isDevice(int device);
/// The machine's number for it.
int gpuOf(int device);
bool hasContext(int device);
/// Takes the context's memory from the GPU, the first time.
cudaError_t createContext(int device);

} // namespace simulated_gpu
