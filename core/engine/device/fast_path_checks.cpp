#include "engine/device/fast_path_checks.h"

#include "engine/device/cuda.h"
#include "engine/optim/fused_adamw.h"
#include "hardware/torch/bus.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/attention.h"
#include "ops/torch/encoder_kernels.h"
#include "tasks/torch/task_kernels.h"

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>
#include <numeric>

namespace headroom {
namespace {

using Results = FastPathTrial::Results;

void append(Results& results, const Results& more) {
    results.insert(results.end(), more.begin(), more.end());
}

Results tryCopies(FastPathTrial& trial) {
    Results results;
    for (const std::int64_t count : {10, 300000}) {
        const at::Tensor onHost = trial.noise({count}, at::kFloat).detach().cpu();
        results.push_back(Download(upload(onHost, trial.compute.device).mul(2)).values());
        // Over more pieces than a ring has, and on each of the three streams.
        Bus bus(trial.compute.device, 256 * kibibyte, 3);
        const at::Tensor home = results.emplace_back(onHost.clone());
        bus.down(bus.prefetch(count, {{home, 0}})->arrived().mul(3), home);
        bus.sendHome(bus.up(home).add(1), home);
        bus.synchronize();
    }
    return results;
}

Results tryDropout(FastPathTrial& trial) {
    const Dropout site = trial.dropout(0.3);
    Results results{site.masked(trial.noise({3, trial.rows, 37}, at::kFloat).detach())};
    const at::Tensor input = trial.noise({trial.rows, trial.spec.hidden}, trial.compute.type);
    append(results, trial.withGradients(site(input), {input}));
    return results;
}

/// Attention on the job's heads.
class AttentionTrial {
public:
    explicit AttentionTrial(FastPathTrial& trial)
        : trial_(trial), shape_{trial.frames, trial.spec.heads, trial.keys,
                                clipStarts(trial.frames, trial.compute.device)} {}

    Results run(double rate, bool biased) {
        const at::Tensor input = noise(3);
        Results inputs{input};
        GatedBias bias;
        if (biased && trial_.spec.positionBuckets > 0) {
            bias = {trial_.noise({trial_.rows, shape_.heads}, at::kFloat),
                    trial_.noise({shape_.heads, 2 * std::ranges::max(shape_.frames) - 1}, at::kFloat)};
            append(inputs, {bias.gates, bias.byDistance});
        }
        Relative relative;
        if (biased && trial_.spec.hasRelativeKeys()) {
            relative = {
                trial_.noise({trial_.rows, trial_.spec.hidden}, trial_.compute.type),
                trial_.noise({2 * std::ranges::max(shape_.frames) - 1, trial_.spec.hidden}, trial_.compute.type)};
            append(inputs, {relative->queries, relative->byDistance});
        }
        return trial_.withGradients(attend(input, input.select(1, 2), rate, bias, relative), inputs);
    }

    /// Two kernels may draw other masks. But the output is linear in the values, so their gradient gives its square
    /// again, if the backward pass has the forward one's mask.
    at::Tensor testMasks() {
        const at::Tensor input = noise(2).detach();
        const at::Tensor values = trial_.noise({trial_.rows, trial_.spec.hidden}, trial_.compute.type);
        const at::Tensor dropped = attend(input, values, 0.5);
        // A checkpointed layer needs that mask too, and it must drop something.
        TORCH_CHECK(attend(input, values, 0.5).equal(dropped) && !attend(input, values, 0).equal(dropped),
                    "its dropout does not follow its seed");
        dropped.backward(dropped.detach());
        return values.grad().mul(values).sum(at::kFloat).div(dropped.square().sum(at::kFloat));
    }

private:
    /// Side by side, as one matmul gives them.
    at::Tensor noise(std::int64_t parts) {
        return trial_.noise({trial_.rows, parts, trial_.spec.hidden}, trial_.compute.type);
    }

    [[nodiscard]] at::Tensor attend(const at::Tensor& input, const at::Tensor& values, double rate,
                                    const GatedBias& bias = {}, const Relative& relative = {}) const {
        return packedAttention(input.select(1, 0), input.select(1, 1), values, shape_, trial_.dropout(rate), bias,
                               relative);
    }

    FastPathTrial& trial_;
    AttentionShape shape_;
};

Results tryAttention(FastPathTrial& trial) {
    return AttentionTrial(trial).run(0, false);
}

Results tryAttentionWithDropout(FastPathTrial& trial) {
    AttentionTrial attention(trial);
    Results results = attention.run(0, false);
    results.push_back(attention.testMasks());
    return results;
}

/// The reference for a bias has Headroom's own masks.
Results tryBatchedAttention(FastPathTrial& trial) {
    Results results = tryAttentionWithDropout(trial);
    if (trial.spec.biasesAttention()) {
        append(results, AttentionTrial(trial).run(0.3, true));
    }
    return results;
}

Results tryLayer(FastPathTrial& trial) {
    const Block top = trial.model().plan.topBlock();
    Results results = trial.throughBlock(std::min(frontEndBlock + 1, top)); // It has a norm and a linear layer.
    append(results, trial.throughBlock(top));
    const at::NoGradGuard noGradients;
    append(results, trial.throughBlock(top));
    return results;
}

Results tryPooling(FastPathTrial& trial) {
    BatchLengths lengths;
    std::ranges::transform(trial.frames, std::back_inserter(lengths.samples),
                           [&](std::int64_t frames) { return trial.spec.samplesFor(frames); });
    const TensorOps ops(trial.model(), {}, lengths, {});
    const std::int64_t rows = std::reduce(ops.frames().begin(), ops.frames().end());
    const at::Tensor input = trial.noise({rows, trial.spec.hidden}, at::kFloat);
    const at::Tensor scores = trial.noise({rows, 1}, at::kFloat);
    Results results = trial.withGradients(ops.weightedPool(input, scores), {input, scores});
    for (const Pooling pooling : {Pooling::Mean, Pooling::Statistics, Pooling::Max}) {
        append(results, trial.withGradients(ops.pool(input, pooling), {input}));
    }
    return results;
}

Results tryOptimizer(FastPathTrial& trial) {
    AdamWKernel kernel(trial.compute.device);
    std::vector<TensorUpdate> tensors;
    Results gradients;
    for (const std::int64_t size : {std::int64_t{1}, trial.spec.hidden, 50 * trial.spec.hidden + 3}) {
        const at::Tensor weight = trial.noise({size}, at::kFloat).detach();
        weight.mutable_grad() = gradients.emplace_back(trial.noise({size}, at::kFloat).detach());
        tensors.push_back(
            {weight, trial.noise({2, size}, at::kFloat).detach().square(), kernel.makeCounter().fill_(3), 0.5, 0.1});
    }
    Results results{at::scalar_tensor(normOf(gradients) / 100).to(trial.compute.device)};
    kernel.setDivisor(0.3);
    kernel.update(tensors);
    for (const TensorUpdate& own : tensors) {
        append(results, {own.weight, own.moments});
    }
    return results;
}

/// Each result's error, relative to its own largest value or else to a share of the largest of all. The gradient of a
/// key's bias is nothing but rounding.
double widestGap(const Results& fast, const Results& plain) {
    Results gaps;
    Results sizes;
    for (std::size_t i = 0; i < plain.size(); ++i) {
        const at::Tensor expected = plain[i].detach().to(at::kFloat);
        gaps.push_back(fast[i].detach().sub(expected).abs_().max().to(at::kFloat));
        sizes.push_back(expected.abs().max());
    }
    const at::Tensor size = at::stack(sizes);
    return at::stack(gaps).div(size.maximum(size.max().div(20))).max().item<double>();
}

/// Empty if there is none.
std::string faultOf(const FastPathCheck& check, DeviceChoice device, FastPathTrial& trial) {
    device.tf32 = false;
    const auto resultsWith = [&](bool fast) {
        device.fastPaths = {};
        device.fastPaths.*check.flag = fast;
        activate(device);
        trial.restart();
        return check.work(trial);
    };
    const double ofPrecision = trial.compute.type == at::kFloat ? 1e-3 : 5e-2;
    try {
        const Results plain = resultsWith(false);
        const double gap = widestGap(resultsWith(true), plain);
        if (!(gap <= (check.tolerance == byPrecision ? ofPrecision : check.tolerance))) {
            return c10::str("it differs from the reference implementation by ", gap);
        }
    } catch (const c10::OutOfMemoryError&) { // The job needs more than this, and the fault is not the kernel's.
        throw;
    } catch (const c10::Error& error) {
        const std::string message = error.what_without_backtrace();
        std::string cause = message.substr(0, std::min(message.find(". "), message.find('\n')));
        try {
            waitFor(c10::Device(device.device));
        } catch (const c10::Error&) { // CUDA is then lost to the process.
            throw Error(ErrorKind::DeviceFailure,
                        c10::str(check.title, " failed its check. ", describeLostCuda().value_or(cause)));
        }
        return cause;
    }
    return {};
}

/// Whether the job's training or its evaluation may take this kernel for short clips.
bool mayTake(AttentionKernel kernel, const FastPathTrial& trial, const FastPaths& fast) {
    const auto takes = [&](double rate, bool biased) {
        const at::ScalarType type = trial.compute.type;
        return AttentionCase{true,
                             type != at::kFloat,
                             type == at::kBFloat16,
                             trial.spec.heads,
                             trial.spec.hidden / trial.spec.heads,
                             rate,
                             biased,
                             true,
                             trial.frames}
                   .kernel(fast) == kernel;
    };
    const ModelSpec& spec = trial.spec;
    return std::ranges::any_of(std::array{0.0, spec.dropout.attention}, [&](double rate) {
        return takes(rate, spec.biasesAttention()) || (spec.hasOutputAdapter() && takes(rate, false));
    });
}

} // namespace

void checkFastPaths(DeviceChoice& device, const ModelSpec& spec, const std::vector<TaskSettings>& heads) {
    if (device.fastPaths == FastPaths()) {
        return;
    }
    FastPathTrial trial(spec, activate(device));
    const auto run = [&](const FastPathCheck& check) {
        if (const std::string fault = device.fastPaths.*check.flag ? faultOf(check, device, trial) : "";
            !fault.empty()) {
            device.fastPaths.*check.flag = false;
            device.fallbacks.push_back(c10::str(check.title, " failed its check on ", device.name, ": ", fault,
                                                ". The slower reference implementation is used instead."));
        }
    };
    run({&FastPaths::pinnedCopies, tryCopies, 0, "Copying through pinned memory"});
    run({&FastPaths::fusedDropout, tryDropout, 1e-2, "The fused dropout kernel"});
    // Each serves where the one before does not, or has just failed.
    if (mayTake(AttentionKernel::Flash, trial, device.fastPaths)) {
        run({&FastPaths::packedAttention, tryAttentionWithDropout, byPrecision,
             "Flash attention over the packed batch"});
    }
    if (mayTake(AttentionKernel::Efficient, trial, device.fastPaths)) {
        run({&FastPaths::efficientAttention, tryAttention, byPrecision,
             "Memory-efficient attention over the packed batch"});
    }
    if (mayTake(AttentionKernel::Batched, trial, device.fastPaths)) {
        run({&FastPaths::batchedAttention, tryBatchedAttention, byPrecision, "Attention by batched matmuls"});
    }
    run({&FastPaths::fusedLayers, tryLayer, byPrecision, "The fused layer"});
    run({&FastPaths::fusedHeads, tryPooling, 1e-4, "Pooling over the packed batch"});
    // LibTorch's kernel works out the bias corrections in fp32, which alone makes a gap of 1e-5.
    run({&FastPaths::fusedOptimizer, tryOptimizer, 1e-4, "The fused AdamW kernel"});
    std::ranges::for_each(kernelsOf(*spec.architecture).fastPathChecks, run);
    for (const TaskSettings& task : heads) {
        std::ranges::for_each(kernelsOf(taskOf(task)).fastPathChecks(), run);
    }
}

} // namespace headroom
