#pragma once

// What a kernel that runs on the host shares with the simulator, which gives its threads their turns.

namespace simulated_gpu {

struct Index {
    unsigned x = 1;
    unsigned y = 1;
    unsigned z = 1;
};

/// Of the thread whose turn it is.
struct ThreadPlace {
    Index thread;
    Index block;
    Index blockSize;
    Index gridSize;
    unsigned lane = 0;
};

extern ThreadPlace threadPlace;

void awaitBlock();
void awaitWarp();
/// Offers a value to the warp, and gives that of one lane.
unsigned long long exchangeInWarp(unsigned long long value, unsigned lane);
/// Whether a GPU could follow the pointer. If not, that is an illegal address.
bool checkArgument(const void* pointer);

} // namespace simulated_gpu
