#pragma once

// Who holds how much of each GPU, across all processes of the simulated machine. GPUs have the machine's numbers.

#include <cstdint>
#include <vector>

namespace simulated_gpu {

struct Holder {
    int process;
    std::int64_t bytes;
};

/// A process that has ended holds nothing.
std::vector<Holder> holdersOf(int gpu);
std::int64_t freeBytesOf(int gpu);

/// For this process. False, with nothing taken, if the GPU lacks the room.
[[nodiscard]] bool take(int gpu, std::int64_t bytes);
void giveBack(int gpu, std::int64_t bytes);

/// Marks the processes that live now.
void doomAll();
bool isDoomed();
/// A program that is not there takes all that is free but `leftBytes`, for as long as this process lives.
void steal(int gpu, std::int64_t leftBytes);

} // namespace simulated_gpu
