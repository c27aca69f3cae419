#pragma once

// Dropout's masks. The CPU's vector code includes this file, and the GPU's kernels are compiled with its text.

namespace headroom {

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

// A row has a line in each group, as it has scores in each head.
inline MaskKey keyOfLine(MaskKey site, const int* rowKeys, long long row, unsigned group) {
    site.offset = (site.offset ^ static_cast<unsigned>(rowKeys[2 * row])) + group * columnsPerGroup * columnStep;
    site.twist ^= static_cast<unsigned>(rowKeys[2 * row + 1]);
    return site;
}

inline float maskFactor(MaskKey line, unsigned column) {
    unsigned hash = column * columnStep + line.offset;
    hash = ((hash ^ (hash >> 16U)) * firstMultiplier) ^ line.twist;
    hash = (hash ^ (hash >> 15U)) * secondMultiplier;
    return static_cast<int>(hash) >= line.threshold ? line.scale : 0.0F;
}

} // namespace headroom
