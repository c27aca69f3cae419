#pragma once

// Dropout's masks, written once for the CPU's vector code and for the kernel that is compiled on a GPU.

// The code, and its text as `name`.
#define HEADROOM_ALSO_AS_TEXT(name, ...)                                                                               \
    __VA_ARGS__                                                                                                        \
    constexpr const char* name = #__VA_ARGS__;

namespace headroom {

// clang-format off
HEADROOM_ALSO_AS_TEXT(maskHashSource,

// A 32-bit mixer of the multiply-xorshift family, which both a vector unit and tensor operations can run.
constexpr unsigned columnStep = 0x9E3779B9U;
constexpr unsigned firstMultiplier = 0x21F0AAADU;
constexpr unsigned secondMultiplier = 0x735A2D97U;
// More than the frames of the longest clip that is read.
constexpr unsigned columnsPerGroup = 1U << 20U;

// Of a site, or of one line there.
struct MaskKey {
    unsigned offset;
    unsigned twist;
    int threshold; // An element survives when its hash, read as a signed number, is at least this.
    float scale;
};

// Each group of lines has `rows`.
inline MaskKey keyOfLine(MaskKey site, const int* rowKeys, long long rows, long long line) {
    const int* own = rowKeys + 2 * (line % rows);
    site.offset = (site.offset ^ static_cast<unsigned>(own[0])) +
                  static_cast<unsigned>(line / rows) * columnsPerGroup * columnStep;
    site.twist ^= static_cast<unsigned>(own[1]);
    return site;
}

inline float maskFactor(MaskKey line, unsigned column) {
    unsigned hash = column * columnStep + line.offset;
    hash = ((hash ^ (hash >> 16U)) * firstMultiplier) ^ line.twist;
    hash = (hash ^ (hash >> 15U)) * secondMultiplier;
    return static_cast<int>(hash) >= line.threshold ? line.scale : 0.0F;
}

)
// clang-format on

} // namespace headroom
