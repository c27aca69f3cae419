// The kernels between a layer's matmuls. A thread takes four neighbouring columns, and all arithmetic is in fp32.

inline void castFour(const CastArguments& own, long long at) {
    long long first = 0;
    for (int part = 0; part < CastArguments::most; first = own.ends[part++]) {
        if (at >= first && at < own.ends[part]) {
            storeFour(own.to[part], 0, at - first, loadFour(own.from[part], 0, at - first));
        }
    }
}

extern "C" __global__ void cast(const CastArguments own) {
    castFour(own, 4 * threadNumber());
}

extern "C" __global__ void sumColumns(const ColumnSumArguments all) {
    constexpr int columns = ColumnSumArguments::columnsPerBlock;
    constexpr int lanes = ColumnSumArguments::rowsAtOnce;
    __shared__ float sums[lanes][columns];
    int place = 0;
    int block = blockIdx.x;
    while (static_cast<int>(blockIdx.x) >= all.parts[place].endBlock) {
        block = blockIdx.x - all.parts[place++].endBlock;
    }
    const ColumnSum own = all.parts[place];
    const int lane = threadIdx.x / (columns / 4);
    const int offset = threadIdx.x % (columns / 4) * 4;
    const int column = block * columns + offset;
    Four sum = {};
    for (long long row = lane; column < own.width && row < own.rows; row += lanes) {
        const Four values = loadFour(own.from, row, column);
        storeFour(own.copy, row, column, values);
        for (int i = 0; i < 4; ++i) {
            sum.at[i] += values.at[i];
        }
    }
    for (int i = 0; i < 4; ++i) {
        sums[lane][offset + i] = sum.at[i];
    }
    __syncthreads();
    if (own.total != nullptr && threadIdx.x < columns && block * columns + static_cast<int>(threadIdx.x) < own.width) {
        float total = 0;
        for (int each = 0; each < lanes; ++each) {
            total += sums[each][threadIdx.x];
        }
        own.total[block * columns + threadIdx.x] += total;
    }
}

/// A block takes a row.
extern "C" __global__ void __launch_bounds__(1024) addNorm(const AddNormArguments own) {
    const long long row = blockIdx.x;
    if (row >= own.rows) {
        castFour(own.casts, 4 * (threadNumber() - own.rows * blockDim.x));
        return;
    }
    const int column = 4 * threadIdx.x;
    const bool isInside = column < own.width;
    Four sum = {};
    if (isInside) {
        const Four branch = loadFour(own.branch, row, column);
        const Four bias = loadFour(own.bias, 0, column);
        const MaskKey key = keyOf(own.mask, row);
        sum = loadFour(own.residual, row, column);
        for (int i = 0; i < 4; ++i) {
            sum.at[i] += (branch.at[i] + bias.at[i]) * maskFactor(key, column + i);
        }
        storeFour(own.sum, row, column, sum);
        Four onward = loadFour(own.onwardBias, 0, column);
        for (int i = 0; i < 4; ++i) {
            onward.at[i] += sum.at[i];
        }
        storeFour(own.onward, row, column, onward);
    }
    if (own.gain.data == nullptr) {
        return;
    }
    const float mean = blockSum(sum.at[0] + sum.at[1] + sum.at[2] + sum.at[3]) / own.width;
    float squares = 0;
    for (int i = 0; i < 4; ++i) {
        sum.at[i] -= mean;
        squares += sum.at[i] * sum.at[i];
    }
    const float inverse = 1 / sqrtf(blockSum(isInside ? squares : 0) / own.width + own.epsilon);
    if (threadIdx.x == 0) {
        own.moments[2 * row] = mean;
        own.moments[2 * row + 1] = inverse;
    }
    if (isInside) {
        const Four gain = loadFour(own.gain, 0, column);
        Four normed = loadFour(own.shift, 0, column);
        for (int i = 0; i < 4; ++i) {
            normed.at[i] += sum.at[i] * inverse * gain.at[i];
        }
        storeFour(own.normed, row, column, normed);
        storeFour(own.narrow, row, column, normed);
    }
}

/// A block takes every gridDim.x-th row.
extern "C" __global__ void __launch_bounds__(1024) addNormGradient(const AddNormGradientArguments own) {
    const bool isInside = 4 * static_cast<int>(threadIdx.x) < own.width;
    const int column = isInside ? 4 * threadIdx.x : 0; // The spare threads only take part in the sums.
    const Four gain = loadFour(own.gain, 0, column);
    Four ofGain = {};
    Four ofShift = {};
    Four ofBias = {};
    for (long long row = blockIdx.x; row < own.rows; row += gridDim.x) {
        Four slope = loadFour(own.passed, row, column);
        if (own.gain.data != nullptr) {
            const float inverse = own.moments[2 * row + 1];
            Four incoming = loadFour(own.incoming, row, column);
            Four unit = loadFour(own.sum, row, column);
            float total = 0;
            float along = 0;
            for (int i = 0; i < 4; ++i) {
                unit.at[i] = (unit.at[i] - own.moments[2 * row]) * inverse;
                ofGain.at[i] += incoming.at[i] * unit.at[i];
                ofShift.at[i] += incoming.at[i];
                incoming.at[i] *= gain.at[i];
                total += incoming.at[i];
                along += incoming.at[i] * unit.at[i];
            }
            total = blockSum(isInside ? total : 0) / own.width;
            along = blockSum(isInside ? along : 0) / own.width;
            for (int i = 0; i < 4; ++i) {
                slope.at[i] += (incoming.at[i] - total - unit.at[i] * along) * inverse;
            }
        }
        if (isInside) {
            storeFour(own.ofSum, row, column, slope);
            const MaskKey key = keyOf(own.mask, row);
            for (int i = 0; i < 4; ++i) {
                slope.at[i] *= maskFactor(key, column + i);
                ofBias.at[i] += slope.at[i];
            }
            storeFour(own.ofBranch, row, column, slope);
        }
    }
    if (isInside) {
        storeFour(own.partials, blockIdx.x, column, ofGain);
        storeFour(own.partials, blockIdx.x, own.width + column, ofShift);
        storeFour(own.partials, blockIdx.x, 2 * own.width + column, ofBias);
    }
}

inline float normalShareBelow(float value) {
    return 0.5F + 0.5F * erff(value * 0.70710678F);
}

/// output = dropout(gelu(input + bias)). A block takes a row.
extern "C" __global__ void gelu(Values input, Values bias, RowMask mask, int width, Values output) {
    const MaskKey key = keyOf(mask, blockIdx.x);
    for (int column = 4 * threadIdx.x; column < width; column += 4 * blockDim.x) {
        const Four shifts = loadFour(bias, 0, column);
        Four values = loadFour(input, blockIdx.x, column);
        for (int i = 0; i < 4; ++i) {
            const float value = values.at[i] + shifts.at[i];
            values.at[i] = value * normalShareBelow(value) * maskFactor(key, column + i);
        }
        storeFour(output, blockIdx.x, column, values);
    }
}

/// A thread takes every `shares`-th row, and gives that share of the bias's gradient.
extern "C" __global__ void geluGradient(Values input, Values bias, RowMask mask, long long rows, int width, int shares,
                                        Values incoming, Values ofInput, Values partials) {
    const int share = static_cast<int>(threadNumber()) / (width / 4);
    const int column = static_cast<int>(threadNumber()) % (width / 4) * 4;
    if (share >= shares) {
        return;
    }
    const Four shifts = loadFour(bias, 0, column);
    Four ofBias = {};
    for (long long row = share; row < rows; row += shares) {
        const MaskKey key = keyOf(mask, row);
        const Four values = loadFour(input, row, column);
        Four slope = loadFour(incoming, row, column);
        for (int i = 0; i < 4; ++i) {
            const float value = values.at[i] + shifts.at[i];
            const float density = 0.39894228F * expf(-0.5F * value * value);
            slope.at[i] *= (normalShareBelow(value) + value * density) * maskFactor(key, column + i);
            ofBias.at[i] += slope.at[i];
        }
        storeFour(ofInput, row, column, slope);
    }
    storeFour(partials, share, column, ofBias);
}

/// Dropout alone, at any width. A block takes a line, and each group of lines has `rows`. No kernel may be named
/// "mask": beside a warp shuffle, that crashes NVIDIA's assembler for the V100 and the T4.
extern "C" __global__ void dropout(Values input, Values output, RowMask own, long long rows, int width) {
    const MaskKey key = keyOf(own, blockIdx.x % rows, static_cast<unsigned>(blockIdx.x / rows));
    for (int column = threadIdx.x; column < width; column += blockDim.x) {
        store(output, blockIdx.x, column, load(input, blockIdx.x, column) * maskFactor(key, column));
    }
}
