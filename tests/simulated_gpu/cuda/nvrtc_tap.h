#pragma once

// NVRTC is the real one, so a kernel that it would refuse is refused here too. The simulator only listens in, to learn
// the source of the machine code that it is later asked to load.

#include <optional>
#include <string>

namespace simulated_gpu {

struct Compiled {
    std::string source;
    int capability = 0; ///< As in 86.
    std::string code;
};

/// Nothing unless NVRTC made this image in this process.
std::optional<Compiled> findCompiled(const void* image);

} // namespace simulated_gpu
