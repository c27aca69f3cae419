// Pooling over the frames of each clip of a pack. A thread takes one column of one clip, and sums in fp64.

/// The softmax over a clip's scores.
struct FrameShares {
    FrameShares(const float* own, int frames) : scores(own) {
        for (int frame = 0; frame < frames; ++frame) {
            most = fmaxf(most, scores[frame]);
        }
        double sum = 0;
        for (int frame = 0; frame < frames; ++frame) {
            sum += expf(scores[frame] - most);
        }
        total = static_cast<float>(sum);
    }

    float of(int frame) const { return expf(scores[frame] - most) / total; }

    const float* scores;
    float most = minusInfinity();
    float total;
};

struct PooledColumn {
    explicit PooledColumn(const PoolingArguments& own) : step(own.width) {
        const long long clip = threadNumber() / own.width;
        const int column = static_cast<int>(threadNumber() % own.width);
        firstRow = own.starts[clip];
        frames = own.starts[clip + 1] - firstRow - own.lost;
        first = firstRow * step + column;
        place = clip * own.width * (own.mode == PoolingMode::Statistics ? 2 : 1) + column;
    }

    long long at(int frame) const { return first + frame * step; }

    long long step;
    int firstRow;
    int frames;
    long long first;
    long long place; ///< In the result.
};

extern "C" __global__ void pool(const PoolingArguments own, long long count) {
    if (threadNumber() >= count) {
        return;
    }
    const PooledColumn column(own);
    double result = 0;
    if (own.mode == PoolingMode::Max) {
        float most = minusInfinity();
        for (int frame = 0; frame < column.frames; ++frame) {
            const float value = own.input[column.at(frame)];
            most = value > most || value != value ? value : most;
        }
        result = most;
    } else if (own.mode == PoolingMode::Weighted) {
        const FrameShares shares(own.scores + column.firstRow, column.frames);
        for (int frame = 0; frame < column.frames; ++frame) {
            result += shares.of(frame) * own.input[column.at(frame)];
        }
    } else {
        for (int frame = 0; frame < column.frames; ++frame) {
            result += own.input[column.at(frame)];
        }
        result /= column.frames;
    }
    own.pooled[column.place] = static_cast<float>(result);
    if (own.mode == PoolingMode::Statistics) {
        double squares = 0;
        for (int frame = 0; frame < column.frames; ++frame) {
            const float centred = own.input[column.at(frame)] - static_cast<float>(result);
            squares += centred * centred;
        }
        own.pooled[column.place + own.width] =
            sqrtf(static_cast<float>(squares / (column.frames - own.correction)) + own.epsilon);
    }
}

extern "C" __global__ void poolGradient(const PoolingArguments own, long long count, const float* incoming,
                                        float* ofInput) {
    if (threadNumber() >= count) {
        return;
    }
    const PooledColumn column(own);
    const float pooled = own.pooled[column.place];
    float slope = incoming[column.place];
    if (own.mode == PoolingMode::Max) { // The first frame that has the maximum takes it all.
        for (int frame = 0; frame < column.frames; ++frame) {
            const bool isMost = own.input[column.at(frame)] == pooled;
            ofInput[column.at(frame)] = isMost ? slope : 0;
            slope = isMost ? 0 : slope;
        }
    } else if (own.mode == PoolingMode::Weighted) {
        const FrameShares shares(own.scores + column.firstRow, column.frames);
        for (int frame = 0; frame < column.frames; ++frame) {
            ofInput[column.at(frame)] = shares.of(frame) * slope;
        }
    } else {
        const float deviation = own.mode == PoolingMode::Statistics ? own.pooled[column.place + own.width] : 0;
        const float spread =
            deviation > 0 ? incoming[column.place + own.width] / (deviation * (column.frames - own.correction)) : 0;
        for (int frame = 0; frame < column.frames; ++frame) {
            ofInput[column.at(frame)] =
                slope / column.frames + (deviation > 0 ? spread * (own.input[column.at(frame)] - pooled) : 0);
        }
    }
    for (int frame = column.frames; frame < column.frames + own.lost && column.firstRow + frame < own.rows; ++frame) {
        ofInput[column.at(frame)] = 0;
    }
}

/// From the gradient of the input. A warp takes a row.
extern "C" __global__ void scoreGradient(const PoolingArguments own, const float* ofInput, float* ofScores) {
    long long clip = 0;
    while (own.starts[clip + 1] <= static_cast<int>(blockIdx.x)) {
        ++clip;
    }
    const long long first = static_cast<long long>(blockIdx.x) * own.width;
    float sum = 0;
    for (int column = threadIdx.x; column < own.width; column += 32) {
        sum += ofInput[first + column] * (own.input[first + column] - own.pooled[clip * own.width + column]);
    }
    sum = warpSum(sum);
    if (threadIdx.x == 0) {
        ofScores[blockIdx.x] = sum;
    }
}
