#pragma once

// Logs as PyTorch and nvidia-smi print them.

#include "base/format.h"

namespace headroom::test {

/// In GiB, as is every size here. Quarters are exact in two decimals.
struct GpuState {
    double requested, total, allocated, reserved, free;
};

/// From 1.4 to 2.0.
inline std::string oldMessage(const GpuState& gpu, std::string_view allowed = "") {
    return fmt::format(
        "RuntimeError: CUDA out of memory. Tried to allocate {:.2f} GiB (GPU 2; {:.2f} GiB total capacity; {:.2f} GiB "
        "already allocated; {:.2f} GiB free; {}{:.2f} GiB reserved in total by PyTorch)\n",
        gpu.requested, gpu.total, gpu.allocated, gpu.free, allowed, gpu.reserved);
}

/// From 2.2 on.
inline std::string newMessage(const GpuState& gpu, std::string_view processes = "") {
    return fmt::format(
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {:.2f} GiB. GPU 2 has a total capacity of "
        "{:.2f} GiB of which {:.2f} GiB is free. {}Of the allocated memory {:.2f} GiB is allocated by PyTorch, and "
        "{:.2f} GiB is reserved by PyTorch but unallocated. If reserved but unallocated memory is large try setting "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True to avoid fragmentation.\n",
        gpu.requested, gpu.total, gpu.free, processes, gpu.allocated, gpu.reserved - gpu.allocated);
}

/// `freed` is the lifetime count of freed allocations.
inline std::string summaryText(int mebibytes, int count, int freed, int failures = 0) {
    return fmt::format("|                  PyTorch CUDA memory summary, device ID 1                 |\n"
                       "|            CUDA OOMs: {3}            |        cudaMalloc retries: 0         |\n"
                       "| Allocated memory      | {0:6} MiB | {0:6} MiB |     90 GiB |     88 GiB |\n"
                       "|       from small pool |      2 MiB |      3 MiB |      1 GiB |      1 GiB |\n"
                       "| Requested memory      |      7 MiB |      7 MiB |     90 GiB |     88 GiB |\n"
                       "| GPU reserved memory   |   9000 MiB |   9000 MiB |   9000 MiB |      0 B   |\n"
                       "| Allocations           | {1:7}    | {4:7}    | {5:7}    | {2:7}    |\n"
                       "| Oversize allocations  |       0    |       0    |       0    |       0    |\n",
                       mebibytes, count, freed, failures, freed == 0 ? count : count + 400, count + freed);
}

inline std::string smiProcess(int gpu, int id, int mebibytes) {
    return fmt::format("|    {}   N/A  N/A     {}      C   /env/bin/python                  {}MiB |\n", gpu, id,
                       mebibytes);
}

inline std::string tracebackThrough(std::initializer_list<std::pair<const char*, const char*>> frames) {
    std::string text = "Traceback (most recent call last):\n";
    for (const auto& [file, function] : frames) {
        text += fmt::format("  File \"{}\", line 120, in {}\n", file, function);
    }
    return text;
}

} // namespace headroom::test
