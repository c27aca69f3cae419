#include "engine/device/fast_path_checks.h"

#include "engine/device/cuda.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/attention.h"
#include "ops/torch/encoder_kernels.h"

#include <ATen/ops/randn.h>

namespace headroom {
namespace {

using Results = FastPathTrial::Results;

const std::vector<RandomKey> trialKeys{RandomKey(1), RandomKey(2), RandomKey(3)};

Dropout dropoutOf(const FastPathTrial& trial, double rate) {
    return {rate, RandomKey(0), makeRowKeys(trialKeys, trial.frames).to(trial.device)};
}

Results tryCopies(FastPathTrial& trial) {
    Results results;
    for (const std::int64_t count : {10, 300000}) {
        const at::Tensor onHost = at::randn({count}, trial.generator);
        const at::Tensor onDevice = upload(onHost.clone(), trial.device);
        results.push_back(Download(onDevice.mul(2)).values());
    }
    return results;
}

Results tryDropout(FastPathTrial& trial) {
    const Dropout site = dropoutOf(trial, 0.3);
    Results results{site.masked(trial.noise({3, trial.rows, 37}, at::kFloat).detach())};
    for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
        const at::Tensor input = trial.noise({trial.rows, 300}, type);
        std::ranges::copy(trial.withGradients(site(input), {input}), std::back_inserter(results));
    }
    return results;
}

Results tryAttentionIn(FastPathTrial& trial, at::ScalarType type) {
    const AttentionShape shape{trial.frames, 2, trialKeys,
                               fastPaths().packedAttention ? clipStarts(trial.frames, trial.device) : at::Tensor()};
    const at::Tensor input = trial.noise({3, trial.rows, 128}, type);
    Results results =
        trial.withGradients(packedAttention(input[0], input[1], input[2], shape, dropoutOf(trial, 0)), {input});
    // The two draw other masks. But the output is linear in the values, so their gradient gives its square again,
    // if the backward pass has the forward one's mask.
    const at::Tensor values = trial.noise({trial.rows, 128}, type);
    const at::Tensor dropped =
        packedAttention(input[0].detach(), input[1].detach(), values, shape, dropoutOf(trial, 0.5));
    // A checkpointed layer needs that mask too, and it must drop something.
    const auto equalsAt = [&](double rate) {
        return packedAttention(input[0], input[1], values, shape, dropoutOf(trial, rate)).equal(dropped);
    };
    TORCH_CHECK(equalsAt(0.5) && !equalsAt(0), "its dropout does not follow its seed");
    dropped.backward(dropped.detach());
    results.push_back(values.grad().mul(values).sum(at::kFloat).div(dropped.square().sum(at::kFloat)));
    return results;
}

Results tryAttention(FastPathTrial& trial) {
    Results results = tryAttentionIn(trial, at::kBFloat16);
    std::ranges::copy(tryAttentionIn(trial, at::kHalf), std::back_inserter(results));
    return results;
}

/// Empty if there is none.
std::string faultOf(const FastPathCheck& check, DeviceChoice device) {
    device.tf32 = false;
    const auto resultsWith = [&](bool fast) {
        device.fastPaths = {};
        device.fastPaths.*check.flag = fast;
        FastPathTrial trial{activate(device).device};
        return check.work(trial);
    };
    try {
        const Results plain = resultsWith(false);
        const Results fast = resultsWith(true);
        for (std::size_t i = 0; i < plain.size(); ++i) {
            const auto gap = fast[i].sub(plain[i]).abs().max().div(plain[i].abs().max()).item<double>();
            if (!(gap <= check.tolerance)) {
                return c10::str("it differs from the reference implementation by ", gap);
            }
        }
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

} // namespace

void checkFastPaths(DeviceChoice& device, const ModelSpec& spec) {
    std::vector<FastPathCheck> checks{
        {&FastPaths::pinnedCopies, tryCopies, 0, "Copying through pinned memory"},
        {&FastPaths::fusedDropout, tryDropout, 1e-2, "The fused dropout kernel"},
        {&FastPaths::packedAttention, tryAttention, 4e-2, "Attention over the packed batch"}};
    std::ranges::copy(kernelsOf(*spec.architecture).fastPathChecks, std::back_inserter(checks));
    for (const FastPathCheck& check : checks) {
        if (const std::string fault = device.fastPaths.*check.flag ? faultOf(check, device) : ""; !fault.empty()) {
            device.fastPaths.*check.flag = false;
            device.fallbacks.push_back(c10::str(check.title, " failed its check on ", device.name, ": ", fault,
                                                ". The slower reference implementation is used instead."));
        }
    }
}

} // namespace headroom
