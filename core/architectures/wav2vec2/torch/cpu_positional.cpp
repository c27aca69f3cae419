#include "architectures/wav2vec2/torch/cpu_positional.h"

#include "ops/torch/small_matmul.h"
#include "ops/torch/vector_code.h"

namespace headroom {

/// Some frames of one clip, in one group.
struct CpuGroupedMatmuls::Chunk {
    std::int64_t offset;  ///< Of its first value in a pack.
    std::int64_t weights; ///< The same for its group in a kernel.
    std::int64_t count;
    const float* line;      ///< All that they read.
    std::int64_t clipBegin; ///< Rows of the line outside these two are zeros.
    std::int64_t clipEnd;
    float* spare; ///< [count, width]

    /// With each run of taps, and the frames for which it reaches the clip.
    template <typename Use>
    void forEachRun(std::int64_t taps, Use use) const {
        constexpr std::int64_t longestRun = 8;
        for (std::int64_t tap = 0; tap < taps; tap += longestRun) {
            const std::int64_t run = std::min(longestRun, taps - tap);
            const std::int64_t first = std::max<std::int64_t>(clipBegin - (tap + run - 1), 0);
            if (const std::int64_t end = std::min(clipEnd - tap, count); first < end) {
                use(tap, run, first, end - first);
            }
        }
    }
};

template <typename Use>
void CpuGroupedMatmuls::forEachChunk(const at::Tensor& pack, std::int64_t before, Use use) const {
    const at::Tensor dense = pack.contiguous();
    const auto* values = dense.const_data_ptr<float>();
    const std::int64_t groups = hidden_ / width_;
    const std::int64_t most = std::min(std::ranges::max(shape_.frames), shape_.chunkFrames);
    forEachTask(groups, groups, (2 * most + taps_) * width_, [&](std::int64_t group, float* line) {
        std::int64_t offset = group * width_;
        for (const std::int64_t frames : shape_.frames) {
            for (std::int64_t first = 0; first < frames; first += most) {
                const std::int64_t count = std::min(most, frames - first);
                const std::int64_t lead = before - first; // A frame's row in the line is so much later.
                const Chunk chunk{offset + first * hidden_,
                                  group * taps_ * width_ * width_,
                                  count,
                                  line,
                                  std::max<std::int64_t>(lead, 0),
                                  std::min(frames + lead, count + taps_ - 1),
                                  line + (most + taps_) * width_};
                std::fill_n(line, (count + taps_) * width_, 0.0F);
                for (std::int64_t row = chunk.clipBegin; row < chunk.clipEnd; ++row) {
                    std::copy_n(values + offset + (row - lead) * hidden_, width_, line + row * width_);
                }
                use(chunk);
            }
            offset += frames * hidden_;
        }
    });
}

at::Tensor CpuGroupedMatmuls::convolve(const at::Tensor& pack, const at::Tensor& kernel, std::int64_t before) const {
    at::Tensor output = pack.new_empty(pack.sizes());
    auto* outputs = output.data_ptr<float>();
    const auto* weights = kernel.const_data_ptr<float>();
    forEachChunk(pack, before, [&](const Chunk& chunk) {
        std::fill_n(chunk.spare, chunk.count * width_, 0.0F);
        chunk.forEachRun(taps_, [&](std::int64_t tap, std::int64_t run, std::int64_t first, std::int64_t count) {
            multiply({count, width_, run * width_, chunk.line + (first + tap) * width_, width_, 1,
                      weights + chunk.weights + tap * width_ * width_, width_, chunk.spare + first * width_, width_,
                      true});
        });
        for (std::int64_t row = 0; row < chunk.count; ++row) {
            std::copy_n(chunk.spare + row * width_, width_, outputs + chunk.offset + row * hidden_);
        }
    });
    return output;
}

at::Tensor CpuGroupedMatmuls::kernelGradient(const at::Tensor& pack, const at::Tensor& outputGradient) const {
    at::Tensor gradient = pack.new_zeros({hidden_ / width_, taps_ * width_, width_});
    auto* sums = gradient.data_ptr<float>();
    const at::Tensor dense = outputGradient.contiguous();
    const auto* incoming = dense.const_data_ptr<float>();
    forEachChunk(pack, taps_ / 2, [&](const Chunk& chunk) {
        for (std::int64_t row = 0; row < chunk.count; ++row) {
            std::copy_n(incoming + chunk.offset + row * hidden_, width_, chunk.spare + row * width_);
        }
        chunk.forEachRun(taps_, [&](std::int64_t tap, std::int64_t run, std::int64_t first, std::int64_t count) {
            multiply({run * width_, width_, count, chunk.line + (first + tap) * width_, 1, width_,
                      chunk.spare + first * width_, width_, sums + chunk.weights + tap * width_ * width_, width_,
                      true});
        });
    });
    return gradient;
}

} // namespace headroom
