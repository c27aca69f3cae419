#include "ops/torch/spectrogram.h"

#include "hardware/torch/transfer.h"
#include "ops/torch/attention.h"
#include "ops/torch/cuda/clip_pooling.h"
#include "ops/torch/pooling.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/var_mean.h>

namespace headroom {
namespace {

at::Tensor tableOn(c10::Device device, const std::vector<double>& values, std::int64_t rows, at::ScalarType type) {
    // from_blob() takes no const pointer, and only reads here.
    const at::Tensor view = at::from_blob(const_cast<double*>(values.data()), {std::ssize(values)}, at::kDouble);
    return upload(view.to(type, false, true), device).view({rows, -1});
}

FastPathTrial::Results trySpectrogram(FastPathTrial& trial) {
    const at::NoGradGuard noGradients;
    return trial.throughBlock(frontEndBlock);
}

} // namespace

FastPathCheck spectrogramCheck() {
    return {&FastPaths::fusedHeads, trySpectrogram, 1e-3, "Normalising the spectrogram of the packed batch"};
}

Spectrogram::Spectrogram(const TensorOps& ops, const Filterbank& filterbank,
                         const std::function<Waveform(const Waveform&, std::int64_t)>& padded)
    : TensorOps(ops) {
    Waveform line;
    std::vector<std::int64_t> places;
    for (const Waveform& clip : batch_->clips) {
        const Waveform samples = padded(clip, frames()[steps_.size()]);
        steps_.push_back(Framing{melWindow, melHop}.framesFor(std::ssize(samples)));
        for (std::int64_t step = 0; step < steps_.back(); ++step) {
            places.push_back(std::ssize(line) / melHop + step);
        }
        line.insert(line.end(), samples.begin(), samples.end());
        line.resize(static_cast<std::size_t>(roundUp(std::ssize(line), melHop)));
    }
    // In fp32 a quiet filter beside a loud one is mostly rounding. That matters only where the model's own is as small.
    const at::ScalarType type = model_.compute.type == at::kFloat ? at::kDouble : at::kFloat;
    const c10::Device device = model_.compute.device;
    const Tensor basis = tableOn(device, filterbank.basis, melWindow, type);
    const Tensor filters = tableOn(device, filterbank.filters, basis.size(1), type);
    const Tensor all = upload(line, at::kFloat, device).unfold(0, melWindow, melHop);
    const Tensor used = upload(places, at::kLong, device);
    values_ = all.new_empty({used.size(0), filters.size(1)});
    const std::int64_t atOnce = melStepsAtOnce(batch_->settings.method, device.is_cuda());
    for (std::int64_t first = 0; first < used.size(0); first += atOnce) {
        Tensor part = all.index_select(0, used.slice(0, first, first + atOnce)).to(type);
        part = part.mm(basis);
        values_.slice(0, first, first + atOnce).copy_(part.square_().mm(filters).clamp_min_(filterbank.floor).log_());
    }
}

at::Tensor Spectrogram::peaks() const {
    if (fastPaths().fusedHeads) {
        return forEachStep(poolClips(values_, {PoolingMode::Max, clipStarts(steps_, values_.device())}).amax(1, true));
    }
    return forEachStep(
        stackEach(values_.split_with_sizes(steps_), [](const Tensor& own, std::size_t) { return own.max().view(1); }));
}

at::Tensor Spectrogram::statistics(float epsilon) const {
    if (fastPaths().fusedHeads) {
        return forEachStep(poolClips(values_, {.mode = PoolingMode::Statistics,
                                               .starts = clipStarts(steps_, values_.device()),
                                               .correction = 1,
                                               .epsilon = epsilon}));
    }
    return forEachStep(stackEach(values_.split_with_sizes(steps_), [&](const Tensor& own, std::size_t) {
        const auto [variance, mean] = at::var_mean(own, 0, true);
        return at::cat({mean, variance.add(epsilon).sqrt()});
    }));
}

at::Tensor Spectrogram::forEachStep(const Tensor& byClip) const {
    std::vector<std::int64_t> owners;
    for (std::int64_t clip = 0; const std::int64_t steps : steps_) {
        owners.insert(owners.end(), static_cast<std::size_t>(steps), clip++);
    }
    return byClip.index_select(0, upload(owners, at::kLong, byClip.device()));
}

at::Tensor Spectrogram::inFrames() const {
    std::vector<std::int64_t> kept;
    std::int64_t first = 0;
    for (std::size_t clip = 0; clip < steps_.size(); first += steps_[clip++]) {
        for (std::int64_t step = 0; step < melStepsPerFrame * batch_->rows[clip]; ++step) {
            kept.push_back(first + std::min(step, steps_[clip] - 1));
        }
    }
    return values_.index_select(0, upload(kept, at::kLong, values_.device()))
        .view({-1, melStepsPerFrame * values_.size(1)});
}

} // namespace headroom
