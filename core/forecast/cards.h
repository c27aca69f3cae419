#pragma once

// Graphics cards, without LibTorch and without creating a CUDA context.

#include <cstdint>
#include <string>
#include <vector>

namespace headroom {

struct Card {
    std::string name;
    std::int64_t totalBytes = 0;
    int major = 8; ///< Of the compute capability: 7 is Volta and Turing, 8 is Ampere, 9 is Hopper.
    int processors = 60;
    std::int64_t otherProgramsBytes = 0;
    bool mapsMemory = true; ///< Whether the driver can grow a block of memory in place.
};

/// This machine's, in CUDA's order. None without a driver.
std::vector<Card> installedCards();

/// Common cards, from the smallest up.
const std::vector<Card>& presetCards();
/// A preset by a part of its name, as in "4090", or a recent card of a size, as in "16GiB".
Card cardNamed(const std::string& name);

} // namespace headroom
