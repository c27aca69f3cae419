// The weight norm of the positional conv, with the kernel as rows of its taps. A block takes every gridDim.x-th row,
// and a thread takes a tap.

/// partials[block, tap] is the block's share of the sum of left x right.
extern "C" __global__ void sumTapProducts(const float* left, const float* right, int rows, int taps, float* partials) {
    for (int tap = threadIdx.x; tap < taps; tap += blockDim.x) {
        float sum = 0;
#pragma unroll 8
        for (int row = blockIdx.x; row < rows; row += gridDim.x) {
            sum += left[row * taps + tap] * right[row * taps + tap];
        }
        partials[blockIdx.x * taps + tap] = sum;
    }
}

inline float totalOfTap(const float* partials, int taps, int tap) {
    float total = 0;
#pragma unroll 8
    for (unsigned block = 0; block < gridDim.x; ++block) {
        total += partials[block * taps + tap];
    }
    return total;
}

extern "C" __global__ void scaleTaps(const float* __restrict__ direction, const float* magnitude, const float* partials,
                                     int rows, int taps, float* norms, float* __restrict__ weights) {
    for (int tap = threadIdx.x; tap < taps; tap += blockDim.x) {
        const float norm = sqrtf(totalOfTap(partials, taps, tap));
        const float scale = magnitude[tap] / norm;
        if (blockIdx.x == 0) {
            norms[tap] = norm;
        }
#pragma unroll 8
        for (int row = blockIdx.x; row < rows; row += gridDim.x) {
            weights[row * taps + tap] = direction[row * taps + tap] * scale;
        }
    }
}

/// Adds to the two gradients, unless they are null.
extern "C" __global__ void scaleTapsGradient(const float* __restrict__ direction, const float* magnitude,
                                             const float* partials, int rows, int taps, const float* norms,
                                             const float* __restrict__ incoming, float* __restrict__ ofDirection,
                                             float* ofMagnitude) {
    for (int tap = threadIdx.x; tap < taps; tap += blockDim.x) {
        const float norm = norms[tap];
        const float along = totalOfTap(partials, taps, tap) / norm;
        const float scale = magnitude[tap] / norm;
        if (blockIdx.x == 0 && ofMagnitude != nullptr) {
            ofMagnitude[tap] += along;
        }
#pragma unroll 8
        for (int row = blockIdx.x; ofDirection != nullptr && row < rows; row += gridDim.x) {
            const int at = row * taps + tap;
            ofDirection[at] += scale * (incoming[at] - direction[at] * (along / norm));
        }
    }
}
