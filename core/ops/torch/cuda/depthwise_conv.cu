// A depthwise conv over each clip of a pack. Neighbouring threads take neighbouring channels.

/// A thread takes one value. With a `direction` of -1 it reads the other way, which gives the input's gradient.
extern "C" __global__ void depthwise(const DepthwiseArguments own, int direction, const float* kernel,
                                     const float* input, float* output) {
    const long long row = threadNumber() / own.width;
    const int channel = static_cast<int>(threadNumber() - row * own.width);
    if (row >= own.starts[own.clips]) {
        return;
    }
    int clip = 0;
    for (int end = own.clips; end - clip > 1;) {
        const int middle = (clip + end) / 2;
        (own.starts[middle] <= row ? clip : end) = middle;
    }
    float sum = 0;
    for (int tap = 0; tap < own.taps; ++tap) {
        const long long read = row + direction * (tap - own.before);
        if (read >= own.starts[clip] && read < own.starts[clip + 1]) {
            sum += kernel[channel * own.taps + tap] * input[read * own.width + channel];
        }
    }
    output[threadNumber()] = sum;
}

/// [clips, channels, taps]. A thread sums one of them over its clip's frames.
extern "C" __global__ void depthwiseKernelGradient(const DepthwiseArguments own, const float* input,
                                                   const float* incoming, float* byClip) {
    const int channel = static_cast<int>(threadNumber() % own.width);
    const int tap = static_cast<int>(threadNumber() / own.width % own.taps);
    const long long clip = threadNumber() / own.width / own.taps;
    if (clip >= own.clips) {
        return;
    }
    const int shift = tap - own.before;
    float sum = 0;
    for (long long row = own.starts[clip] + (shift < 0 ? -shift : 0);
         row < own.starts[clip + 1] - (shift > 0 ? shift : 0); ++row) {
        sum += incoming[row * own.width + channel] * input[(row + shift) * own.width + channel];
    }
    byClip[(clip * own.width + channel) * own.taps + tap] = sum;
}
