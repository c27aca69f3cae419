// What every kernel is compiled with. CUDA's headers may not be there, so the 16-bit types are converted here.

using namespace headroom;

/// Neighbouring values of a row, which one instruction loads. So widths are multiples of four.
struct alignas(16) Four {
    float at[4];
};

struct alignas(8) FourHalves {
    unsigned short at[4];
};

inline float widened(unsigned short half, ValueType type) {
    if (type == ValueType::Bf16) {
        return __uint_as_float(static_cast<unsigned>(half) << 16);
    }
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
    return wide;
}

inline unsigned short rounded(float wide, ValueType type) {
    if (type == ValueType::Bf16) {
        const unsigned bits = __float_as_uint(wide);
        return wide != wide ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    }
    unsigned short half;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(wide));
    return half;
}

inline float load(const Values& values, long long row, long long column) {
    const long long at = row * values.step + column;
    return values.type == ValueType::Fp32 ? static_cast<const float*>(values.data)[at]
                                          : widened(static_cast<const unsigned short*>(values.data)[at], values.type);
}

inline void store(const Values& values, long long row, long long column, float value) {
    const long long at = row * values.step + column;
    if (values.type == ValueType::Fp32) {
        static_cast<float*>(values.data)[at] = value;
    } else {
        static_cast<unsigned short*>(values.data)[at] = rounded(value, values.type);
    }
}

inline Four loadFour(const Values& values, long long row, long long column) {
    const long long at = (row * values.step + column) >> 2;
    Four four = {};
    if (values.data != nullptr && values.type == ValueType::Fp32) {
        four = static_cast<const Four*>(values.data)[at];
    } else if (values.data != nullptr) {
        const FourHalves halves = static_cast<const FourHalves*>(values.data)[at];
        for (int i = 0; i < 4; ++i) {
            four.at[i] = widened(halves.at[i], values.type);
        }
    }
    return four;
}

inline void storeFour(const Values& values, long long row, long long column, const Four& four) {
    const long long at = (row * values.step + column) >> 2;
    if (values.data != nullptr && values.type == ValueType::Fp32) {
        static_cast<Four*>(values.data)[at] = four;
    } else if (values.data != nullptr) {
        FourHalves halves;
        for (int i = 0; i < 4; ++i) {
            halves.at[i] = rounded(four.at[i], values.type);
        }
        static_cast<FourHalves*>(values.data)[at] = halves;
    }
}

/// Without dropout, it gives a factor of one everywhere.
inline MaskKey keyOf(const RowMask& mask, long long row, unsigned group = 0) {
    const MaskKey keepsAll = {0, 0, -0x7FFFFFFF - 1, 1};
    return mask.rowKeys == nullptr ? keepsAll : keyOfLine(mask.site, mask.rowKeys, row, group);
}

inline long long threadNumber() {
    return static_cast<long long>(blockIdx.x) * blockDim.x + threadIdx.x;
}

inline float minusInfinity() {
    return __uint_as_float(0xFF800000U);
}

// Every thread of the warp or the block calls these, and gets the result. Sums have a fixed order, and use no atomics.

inline float warpSum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
    return value;
}

inline float warpMax(float value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value = fmaxf(value, __shfl_xor_sync(~0U, value, distance));
    }
    return value;
}

inline float blockSum(float value) {
    __shared__ float ofWarps[32];
    value = warpSum(value);
    __syncthreads(); // Until the last sum has been read.
    if (threadIdx.x % 32 == 0) {
        ofWarps[threadIdx.x / 32] = value;
    }
    __syncthreads();
    float total = 0;
    for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) {
        total += ofWarps[warp];
    }
    return total;
}
