#pragma once

#include "cuda/kernel_threads.h"

#include <functional>
#include <mutex>
#include <string>

namespace simulated_gpu {

/// A `__global__` function, compiled from its CUDA source for the host when it is first run.
class HostKernel {
public:
    HostKernel(std::string source, std::string name) : source_(std::move(source)), name_(std::move(name)) {}

    [[nodiscard]] const std::string& name() const { return name_; }
    void run(Index grid, Index block, void** arguments);

private:
    std::string source_;
    std::string name_;
    std::once_flag loaded_;
    bool (*check_)(void**) = nullptr;
    void (*thread_)(void**) = nullptr;
};

/// Calls `body` once for each thread of each block. Only threads that meet at barriers need stacks of their own.
void runGrid(Index grid, Index block, bool hasBarriers, const std::function<void()>& body);

} // namespace simulated_gpu
