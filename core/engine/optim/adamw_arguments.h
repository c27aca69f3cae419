#pragma once

// What the kernels of fused_adamw.cu take. The host includes this file, and they are compiled with its text.

namespace headroom {

constexpr double firstBeta = 0.9;
constexpr double secondBeta = 0.999;
constexpr double adamEpsilon = 1e-8;

struct AdamPart {
    float* weight;
    const float* gradient;
    float* moments; ///< The first, and then the second.
    long long count;
    float decay;            ///< Times the learning rate.
    float stepSize;         ///< The learning rate over the first moment's bias correction.
    float secondCorrection; ///< The root of the second's.
    int endBlock;           ///< The blocks are dealt out to the parts in order.
};

struct AdamArguments {
    static constexpr int most = 80; // A kernel's arguments may take 4 KiB.
    static constexpr int valuesPerBlock = 16384;
    AdamPart parts[most];
};

} // namespace headroom
