#include "architectures/wav2vec2/torch/joined_cnn.h"

#include "architectures/wav2vec2/torch/cnn.h"
#include "base/units.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/linear.h"
#include "ops/torch/recompute.h"

#include <ATen/ops/addcmul.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>
#include <ATen/ops/linear.h>

namespace headroom {
namespace {

/// Clips end to end, each filled up to whole hops. The frames that reach into a filling or the next clip are dropped,
/// so only the group norm must know whose a hop is.
class JoinedCnn {
public:
    JoinedCnn(std::span<const Waveform> clips, const ModelPlan& plan, const Parameters& weights, Compute compute,
              std::int64_t sliceFrames)
        : plan_(plan), weights_(weights), compute_(std::move(compute)), first_(configOf(plan.spec).convs.front()),
          framing_(plan.spec.framing()), perHop_(framing_.hop / first_.stride), sliceFrames_(sliceFrames) {
        Waveform audio;
        std::vector<std::int64_t> owners;
        std::vector<std::int64_t> windowsLeft; // Of its clip, from each hop on.
        for (std::int64_t owner = 0; const Waveform& clip : clips) {
            const std::int64_t windows = (std::ssize(clip) - first_.kernel) / first_.stride + 1;
            for (std::int64_t hop = 0; hop < framing_.hopsFor(std::ssize(clip)); ++hop) {
                if (hop < framing_.framesFor(std::ssize(clip))) {
                    kept_.push_back(std::ssize(owners));
                }
                owners.push_back(owner);
                windowsLeft.push_back(windows - hop * perHop_);
            }
            audio.insert(audio.end(), clip.begin(), clip.end());
            audio.resize(owners.size() * static_cast<std::size_t>(framing_.hop));
            ++owner;
        }
        audio.resize(audio.size() + static_cast<std::size_t>(first_.kernel));
        windows_ = upload(audio, at::kFloat, compute_.device)
                       .as_strided({std::ssize(owners), perHop_, first_.kernel}, {framing_.hop, first_.stride, 1});
        if (configOf(plan.spec).cnnNorm == CnnNorm::Group) {
            owners_ = upload(owners, at::kLong, compute_.device);
            std::tie(scale_, shift_) =
                FirstNorm(productsOf(std::ssize(clips), upload(windowsLeft, at::kLong, compute_.device)))
                    .scaleAndShift(weights, stemOf(plan).convs.front());
        }
    }

    [[nodiscard]] at::Tensor run() const {
        const auto slice = [this](std::int64_t first, std::int64_t frames) {
            return finishCnn(firstConv(first, frames), plan_, weights_, compute_.type);
        };
        return (sliceFrames_ == 0 ? slice(0, kept_.back() + 1) : inSlices(kept_.back() + 1, sliceFrames_, false, slice))
            .index_select(0, upload(kept_, at::kLong, compute_.device));
    }

private:
    [[nodiscard]] at::Tensor productsOf(std::int64_t clips, const at::Tensor& windowsLeft) const {
        at::Tensor sums = windows_.new_zeros({clips, first_.kernel + 1, first_.kernel + 1}, at::kDouble);
        const at::Tensor places = at::arange(perHop_, windowsLeft.options());
        const std::int64_t hops = sliceFrames_ == 0 ? windows_.size(0) : sliceFrames_;
        for (std::int64_t first = 0; first < windows_.size(0); first += hops) {
            const auto part = [&](const at::Tensor& all) { return all.slice(0, first, first + hops); };
            const at::Tensor exact = sums.new_ones({part(windows_).size(0), perHop_, first_.kernel + 1});
            exact.narrow(2, 0, first_.kernel).copy_(part(windows_));
            exact.masked_fill_(places.ge(part(windowsLeft).unsqueeze(1)).unsqueeze(2), 0);
            sums.index_add_(0, part(owners_), exact.mT().bmm(exact));
        }
        return sums;
    }

    [[nodiscard]] at::Tensor firstConv(std::int64_t first, std::int64_t frames) const {
        const Affine& conv = stemOf(plan_).convs.front().conv;
        const std::int64_t steps = (framing_.samplesFor(frames) - first_.kernel) / first_.stride + 1;
        const std::int64_t hops = divideUp(steps, perHop_);
        if (sliceFrames_ == 0) {
            return learningConv(hops).narrow(0, 0, steps);
        }
        at::Tensor output = at::linear(windows_.narrow(0, first, hops).contiguous(), weights_[conv.weight].squeeze(1),
                                       owners_.defined() ? at::Tensor() : weights_[conv.bias]);
        if (owners_.defined()) {
            const auto byHop = [&](const at::Tensor& byClip) {
                return byClip.index_select(0, owners_.narrow(0, first, hops)).unsqueeze(1);
            };
            at::addcmul_out(output, byHop(shift_), output, byHop(scale_));
        }
        return output.flatten(0, 1).narrow(0, 0, steps);
    }

    /// A group norm is folded into a kernel for each hop, so that autograd keeps only the windows.
    [[nodiscard]] at::Tensor learningConv(std::int64_t hops) const {
        const Affine& conv = stemOf(plan_).convs.front().conv;
        const at::Tensor kernel = weights_[conv.weight].squeeze(1);
        const at::Tensor windows = windows_.narrow(0, 0, hops);
        if (!owners_.defined()) {
            return leanLinear(windows.contiguous().flatten(0, 1), kernel, weights_[conv.bias]);
        }
        const at::Tensor byClip = at::cat({kernel.t().mul(scale_.unsqueeze(1)), shift_.unsqueeze(1)}, 1);
        return at::constant_pad_nd(windows, {0, 1}, 1)
            .bmm(byClip.index_select(0, owners_.narrow(0, 0, hops)))
            .flatten(0, 1);
    }

    const ModelPlan& plan_;
    const Parameters& weights_;
    Compute compute_;
    const ConvSpec& first_;
    Framing framing_;
    std::int64_t perHop_; ///< Of the first conv's windows.
    std::int64_t sliceFrames_;
    std::vector<std::int64_t> kept_;
    at::Tensor windows_; ///< [hops, windows, taps]
    at::Tensor owners_;  ///< Each hop's clip. These three are for a group norm.
    at::Tensor scale_;
    at::Tensor shift_;
};

/// As it learns, and as it runs in slices when it does not.
FastPathTrial::Results tryCnn(FastPathTrial& trial) {
    FastPathTrial::Results results = trial.throughBlock(frontEndBlock);
    const at::NoGradGuard noGradients;
    results.push_back(trial.throughBlock(frontEndBlock, {.sliceFrames = 7}).back());
    return results;
}

} // namespace

FastPathCheck joinedCnnCheck() {
    return {&FastPaths::joinedFrontEnd, tryCnn, byPrecision, "The CNN over joined clips"};
}

at::Tensor runJoinedCnn(std::span<const Waveform> clips, const ModelPlan& plan, const Parameters& weights,
                        const Compute& compute, std::int64_t sliceFrames) {
    const at::AutoGradMode withGradients(sliceFrames == 0);
    return JoinedCnn(clips, plan, weights, compute, sliceFrames).run();
}

} // namespace headroom
