// AdamW over many tensors at once. A block takes a run of one tensor's values.

/// The block's part, with its pointers and its count narrowed to the block's run.
__forceinline__ AdamPart runOfBlock(const AdamArguments& all, long long& wholeCount) {
    int place = 0;
    long long first = blockIdx.x;
    while (static_cast<int>(blockIdx.x) >= all.parts[place].endBlock) {
        first = blockIdx.x - all.parts[place++].endBlock;
    }
    first *= AdamArguments::valuesPerBlock;
    AdamPart run = all.parts[place];
    wholeCount = run.count;
    run.weight += first;
    run.gradient += first;
    run.moments += first;
    run.count = run.count - first < AdamArguments::valuesPerBlock ? run.count - first : AdamArguments::valuesPerBlock;
    return run;
}

extern "C" __global__ void sumSquares(const AdamArguments all, float* ofBlocks) {
    long long wholeCount;
    const AdamPart run = runOfBlock(all, wholeCount);
    float sum = 0;
#pragma unroll 8
    for (int at = threadIdx.x; at < static_cast<int>(run.count); at += blockDim.x) {
        sum += run.gradient[at] * run.gradient[at];
    }
    sum = blockSum(sum);
    if (threadIdx.x == 0) {
        ofBlocks[blockIdx.x] = sum;
    }
}

/// One division both unscales and clips the gradient.
extern "C" __global__ void adamw(const AdamArguments all, float divisor) {
    long long wholeCount;
    const AdamPart run = runOfBlock(all, wholeCount);
    for (int at = threadIdx.x; at < static_cast<int>(run.count); at += blockDim.x) {
        const float gradient = run.gradient[at] / divisor;
        const float weight = run.weight[at];
        const float first =
            static_cast<float>(firstBeta) * run.moments[at] + static_cast<float>(1 - firstBeta) * gradient;
        const float second = static_cast<float>(secondBeta) * run.moments[wholeCount + at] +
                             static_cast<float>(1 - secondBeta) * gradient * gradient;
        run.moments[at] = first;
        run.moments[wholeCount + at] = second;
        run.weight[at] =
            weight - run.decay * weight -
            run.stepSize * first / (sqrtf(second) / run.secondCorrection + static_cast<float>(adamEpsilon));
    }
}
