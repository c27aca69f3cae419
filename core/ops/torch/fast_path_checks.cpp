#include "ops/torch/fast_path_checks.h"

#include "engine/device/cuda.h"
#include "engine/device/transfer.h"
#include "ops/torch/attention.h"
#include "ops/torch/tensor_ops.h"
#include "models/wav2vec2/torch/positional_conv.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/randn.h>

namespace headroom {
namespace {

using Results = std::vector<at::Tensor>;

/// Works by the forms that are active, from the same numbers each time.
class FastPathTrial {
public:
    explicit FastPathTrial(c10::Device device) : device_(device) {}

    Results copies() {
        Results results;
        for (const std::int64_t count : {10, 300000}) {
            const at::Tensor onHost = at::randn({count}, generator_);
            const at::Tensor onDevice = upload(onHost.clone(), device_);
            results.push_back(Download(onDevice.mul(2)).values());
        }
        return results;
    }

    Results dropout() {
        const Dropout site = dropoutOf(0.3);
        Results results{site.masked(noise({3, rows_, 37}, at::kFloat).detach())};
        for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
            const at::Tensor input = noise({rows_, 300}, type);
            std::ranges::copy(withGradients(site(input), {input}), std::back_inserter(results));
        }
        return results;
    }

    Results attention() {
        Results results = attentionIn(at::kBFloat16);
        std::ranges::copy(attentionIn(at::kHalf), std::back_inserter(results));
        return results;
    }

    Results attentionIn(at::ScalarType type) {
        const AttentionShape shape{frames_, 2, keys_,
                                   fastPaths().packedAttention ? clipStarts(frames_, device_) : at::Tensor()};
        const at::Tensor input = noise({3, rows_, 128}, type);
        Results results = withGradients(packedAttention(input[0], input[1], input[2], shape, dropoutOf(0)), {input});
        // The two draw other masks. But the output is linear in the values, so their gradient gives its square again,
        // if the backward pass has the forward one's mask.
        const at::Tensor values = noise({rows_, 128}, type);
        const at::Tensor dropped = packedAttention(input[0].detach(), input[1].detach(), values, shape, dropoutOf(0.5));
        // A recomputed layer needs that mask too, and it must drop something.
        const auto equalsAt = [&](double rate) {
            return packedAttention(input[0], input[1], values, shape, dropoutOf(rate)).equal(dropped);
        };
        TORCH_CHECK(equalsAt(0.5) && !equalsAt(0), "its dropout does not follow its seed");
        dropped.backward(dropped.detach());
        results.push_back(values.grad().mul(values).sum(at::kFloat).div(dropped.square().sum(at::kFloat)));
        return results;
    }

    Results positional() {
        const at::Tensor input = noise({rows_, 32}, at::kFloat);
        const at::Tensor kernel = noise({32, 8, 32}, at::kFloat);
        const auto convolve = fastPaths().joinedPositional ? joinedPositionalConv : positionalConv;
        return withGradients(convolve(input, kernel, {frames_, 100}), {input, kernel});
    }

    Results cnn() {
        std::vector<Waveform> clips;
        for (const std::int64_t frames : frames_) {
            const at::Tensor clip = at::randn({321 * frames + 100}, generator_).mul(frames).add(1);
            clips.emplace_back(valuesOf(clip).begin(), valuesOf(clip).end());
        }
        Results results;
        for (const CnnNorm norm : {CnnNorm::Group, CnnNorm::Layer}) {
            const ModelPlan plan = smallEncoder(norm);
            const Model model(plan, {device_}, 0);
            const at::NoGradGuard noGradients;
            results.push_back(TensorOps(model, clips, {{.sliceFrames = 100}}).cnn());
        }
        return results;
    }

private:
    static ModelPlan smallEncoder(CnnNorm norm) {
        ModelSpec spec = baseModelSpec();
        std::ranges::for_each(spec.convs, [](ConvSpec& conv) { conv.channels = 16; });
        spec.cnnNorm = norm;
        spec.hidden = spec.intermediate = spec.positionalGroups;
        return planEncoder(spec, selectBlocks({.taps = {"0"}}, spec));
    }

    at::Tensor noise(at::IntArrayRef shape, at::ScalarType type) {
        return at::randn(shape, generator_).to(device_, type).requires_grad_();
    }

    [[nodiscard]] Dropout dropoutOf(double rate) const {
        return {rate, RandomKey(0), makeRowKeys(keys_, frames_).to(device_)};
    }

    Results withGradients(const at::Tensor& output, Results inputs) {
        output.backward(noise(output.sizes(), output.scalar_type()).detach());
        std::ranges::for_each(inputs, [](at::Tensor& input) { input = input.grad(); });
        inputs.push_back(output);
        return inputs;
    }

    c10::Device device_;
    at::Generator generator_ = at::detail::createCPUGenerator(0);
    std::vector<std::int64_t> frames_{70, 1, 150};
    std::int64_t rows_ = 221;
    std::vector<RandomKey> keys_{RandomKey(1), RandomKey(2), RandomKey(3)};
};

struct FastPathCheck {
    bool FastPaths::*flag;
    Results (FastPathTrial::*work)();
    double tolerance;
    const char* title;
};

constexpr std::array fastPathChecks{
    FastPathCheck{&FastPaths::pinnedCopies, &FastPathTrial::copies, 0, "Copying through pinned memory"},
    FastPathCheck{&FastPaths::fusedDropout, &FastPathTrial::dropout, 1e-2, "The fused dropout kernel"},
    FastPathCheck{&FastPaths::packedAttention, &FastPathTrial::attention, 4e-2, "Attention over the packed batch"},
    FastPathCheck{&FastPaths::joinedPositional, &FastPathTrial::positional, 1e-4, "The positional conv over joined clips"},
    FastPathCheck{&FastPaths::joinedFrontEnd, &FastPathTrial::cnn, 1e-4, "The CNN over joined clips"}};

/// Empty if there is none.
std::string faultOf(const FastPathCheck& form, DeviceChoice device) {
    device.tf32 = false;
    const auto resultsWith = [&](bool quick) {
        device.fastPaths = {};
        device.fastPaths.*form.flag = quick;
        FastPathTrial trial(activate(device).device);
        return (trial.*form.work)();
    };
    try {
        const Results plain = resultsWith(false);
        const Results quick = resultsWith(true);
        for (std::size_t i = 0; i < plain.size(); ++i) {
            const auto gap = quick[i].sub(plain[i]).abs().max().div(plain[i].abs().max()).item<double>();
            if (!(gap <= form.tolerance)) {
                return c10::str("it differs from the plain form by ", gap);
            }
        }
    } catch (const c10::Error& error) {
        const std::string message = error.what_without_backtrace();
        std::string cause = message.substr(0, std::min(message.find(". "), message.find('\n')));
        try {
            waitFor(c10::Device(device.device));
        } catch (const c10::Error&) { // CUDA is then lost to the process.
            throw Error(ErrorKind::DeviceFailure,
                        c10::str(form.title, " failed its check. ", describeLostCuda().value_or(cause)));
        }
        return cause;
    }
    return {};
}

} // namespace

void checkFastPaths(DeviceChoice& device) {
    for (const FastPathCheck& form : fastPathChecks) {
        if (const std::string fault = device.fastPaths.*form.flag ? faultOf(form, device) : ""; !fault.empty()) {
            device.fastPaths.*form.flag = false;
            device.fallbacks.push_back(c10::str(form.title, " failed its check on ", device.name, ": ", fault,
                                                ". The plain form takes its place, and is slower."));
        }
    }
}

} // namespace headroom
