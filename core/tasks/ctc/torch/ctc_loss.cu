// The CTC loss of each clip and its gradient, in fp64. A block takes a clip, and its threads share the states: a blank
// before, between and after the tokens.

inline double logSum(double first, double second, double third) {
    const double most = fmax(fmax(first, second), third);
    return most == minusInfinity() ? most : most + log(exp(first - most) + exp(second - most) + exp(third - most));
}

/// `table` has five numbers for each clip: its first row, its frames, its first cell of the lattice, and the place in
/// the table and the number of its tokens. A lattice has two rows more than frames. `gradient` holds zeros.
extern "C" __global__ void ctcLoss(const float* logProbabilities, int width, const long long* table, int blank,
                                   double* lattices, double* losses, float* gradient) {
    const long long* own = table + 5 * static_cast<long long>(blockIdx.x);
    const float* outputs = logProbabilities + own[0] * width;
    const long long frames = own[1];
    double* lattice = lattices + own[2];
    const long long* tokens = table + own[3];
    const int states = 2 * static_cast<int>(own[4]) + 1;
    const double never = minusInfinity();
    const auto labelOf = [=](int state) { return state % 2 == 0 ? blank : tokens[state / 2]; };
    // Whether a path may come from two states back, over the blank between two tokens.
    const auto skipsTo = [=](int state) {
        return state >= 2 && state < states && labelOf(state) != labelOf(state - 2);
    };

    for (long long frame = 0; frame < frames; ++frame) {
        double* now = lattice + frame * states;
        for (int state = threadIdx.x; state < states; state += blockDim.x) {
            const double before = frame == 0 ? (state < 2 ? 0 : never)
                                             : logSum(now[state - states], state > 0 ? now[state - states - 1] : never,
                                                      skipsTo(state) ? now[state - states - 2] : never);
            now[state] = before + outputs[frame * width + labelOf(state)];
        }
        __syncthreads();
    }
    const double* end = lattice + frames * states;
    const double total = logSum(end[-1], states > 1 ? end[-2] : never, never);
    if (threadIdx.x == 0) {
        losses[blockIdx.x] = -total;
    }
    __syncthreads();

    // Backward, each cell becomes the share of all paths that goes through it.
    for (long long frame = frames - 1; frame >= 0; --frame) {
        double* now = lattice + (frames + frame % 2) * states;
        const double* next = lattice + (frames + 1 - frame % 2) * states;
        for (int state = threadIdx.x; state < states; state += blockDim.x) {
            const double after = frame == frames - 1 ? (state >= states - 2 ? 0 : never)
                                                     : logSum(next[state], state + 1 < states ? next[state + 1] : never,
                                                              skipsTo(state + 2) ? next[state + 2] : never);
            now[state] = after + outputs[frame * width + labelOf(state)];
            lattice[frame * states + state] = exp(lattice[frame * states + state] + after - total);
        }
        __syncthreads();
    }
    for (long long frame = threadIdx.x; frame < frames; frame += blockDim.x) {
        float* slopes = gradient + (own[0] + frame) * width;
        double ofBlank = 0;
        for (int state = 0; state < states; ++state) {
            if (state % 2 == 0) {
                ofBlank += lattice[frame * states + state];
            } else {
                slopes[tokens[state / 2]] -= static_cast<float>(lattice[frame * states + state]);
            }
        }
        slopes[blank] -= static_cast<float>(ofBlank);
    }
}
