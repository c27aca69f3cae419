// The memory of torch/spectrogram.cpp.

#include "ops/fake_ops.h"

#include <numeric>

namespace headroom {

FakeTensor FakeOps::spectrogram(std::int64_t bins, bool byStatistics) const {
    const std::int64_t mels = spec_.frontEnd.mels;
    const std::int64_t itemBytes = 2 * pass_.computeBytes;
    const std::int64_t steps = melStepsPerFrame * std::reduce(pass_.ownFrames.begin(), pass_.ownFrames.end());
    const Tensor values = make(steps, mels);
    {
        const Tensor tables = make(2 * bins, melWindow + mels, itemBytes);
        const Tensor line = make(steps + 3 * std::ssize(pass_.frames), melHop + 2);
        pass_.allocator.touch(std::min(steps, melStepsAtOnce(pass_.method, pass_.onCuda)) * itemBytes *
                              (melWindow + 2 * bins));
    }
    pass_.allocator.touch(steps * (4 * (byStatistics ? 2 * mels : 1) + 8));
    Tensor frames = make(pass_.rows, spec_.frontEnd.width);
    pass_.allocator.touch(8 * melStepsPerFrame * pass_.rows);
    return frames;
}

} // namespace headroom
