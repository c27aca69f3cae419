#pragma once

// Device memory is the host's own, at addresses that are known to be a GPU's.

#include <cstddef>
#include <optional>

namespace simulated_gpu {

/// Counts the bytes against a GPU. False if it lacks the room.
[[nodiscard]] bool claimMemory(int device, std::size_t bytes);
void releaseMemory(int device, std::size_t bytes);
/// False while the process holds more than --values-up-to. Memory that is mapped meanwhile cannot be
/// touched, so it costs nothing, and host code that reads a device pointer crashes as it would on a GPU.
bool memoryHoldsValues();

void* reserveAddresses(std::size_t bytes);
void freeAddresses(void* start, std::size_t bytes);
void mapDeviceMemory(void* start, std::size_t bytes, int device);
void unmapDeviceMemory(void* start, std::size_t bytes);

void addPinnedMemory(void* start, std::size_t bytes);
void removePinnedMemory(void* start);

struct Mapping {
    std::size_t bytes;
    int device;
};

/// The one that holds this address.
std::optional<Mapping> deviceMappingAt(const void* address);
bool isPinned(const void* address);

} // namespace simulated_gpu
