#include "engine/optim/fused_adamw.h"

#include "engine/optim/adamw_arguments.h"
#include "hardware/torch/host_store.h"
#include "hardware/torch/transfer.h"
#include "ops/torch/cuda/launch.h"

#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/stack.h>
#include <ATen/ops/zeros.h>
#include <numeric>
#include <text/adamw_arguments_h.h>
#include <text/fused_adamw_cu.h>

#include <cmath>
#include <utility>

namespace headroom {
namespace {

const std::string& adamKernelSource() {
    static const std::string source = text::adamw_arguments_h + withPrelude(text::fused_adamw_cu);
    return source;
}

std::int64_t blocksOf(const AdamPart& part) {
    return divideUp(part.count, AdamArguments::valuesPerBlock);
}

/// Calls `launch` with as many parts at a time as a kernel takes, and their number of blocks.
template <typename Launch>
void inLaunches(const std::vector<AdamPart>& parts, Launch launch) {
    for (std::size_t first = 0; first < parts.size(); first += AdamArguments::most) {
        AdamArguments arguments{};
        std::int64_t blocks = 0;
        for (std::size_t place = 0; place < AdamArguments::most && first + place < parts.size(); ++place) {
            arguments.parts[place] = parts[first + place];
            blocks += blocksOf(parts[first + place]);
            arguments.parts[place].endBlock = static_cast<int>(blocks);
        }
        launch(arguments, blocks);
    }
}

double fusedNormOf(const std::vector<at::Tensor>& gradients) {
    static const RuntimeKernel kernel(adamKernelSource(), "sumSquares");
    std::vector<AdamPart> parts;
    for (const at::Tensor& gradient : gradients) {
        if (float* values = addressOf(gradient);
            parts.empty() || parts.back().gradient + parts.back().count != values || gradient.storage_offset() == 0) {
            parts.push_back({values, values, values});
        }
        parts.back().count += gradient.numel(); // Neighbours in a flat buffer are one part.
    }
    const std::int64_t blocks =
        std::transform_reduce(parts.begin(), parts.end(), std::int64_t{0}, std::plus(), blocksOf);
    const at::Tensor sums = gradients.front().new_empty({blocks});
    inLaunches(parts, [&, next = addressOf(sums)](const AdamArguments& arguments, std::int64_t count) mutable {
        kernel.launch(sums.device(), count, usualThreads, arguments, std::exchange(next, next + count));
    });
    return std::sqrt(Download(sums).values().sum(at::kDouble).item<double>());
}

void fusedUpdate(std::span<const TensorUpdate> tensors, double divisor) {
    static const RuntimeKernel kernel(adamKernelSource(), "adamw");
    std::vector<AdamPart> parts;
    for (const auto& [weight, moments, steps, rate, decay] : tensors) {
        const double step = ++*steps.data_ptr<float>();
        parts.push_back({addressOf(weight), addressOf(weight.grad()), addressOf(moments), weight.numel(),
                         static_cast<float>(rate * decay), static_cast<float>(rate / (1 - std::pow(firstBeta, step))),
                         static_cast<float>(std::sqrt(1 - std::pow(secondBeta, step)))});
    }
    inLaunches(parts, [&](const AdamArguments& arguments, std::int64_t blocks) {
        kernel.launch(tensors.front().weight.device(), blocks, usualThreads, arguments, static_cast<float>(divisor));
    });
}

} // namespace

double normOf(const std::vector<at::Tensor>& gradients) {
    double squares = 0;
    std::vector<at::Tensor> onGpu;
    for (const at::Tensor& gradient : gradients) {
        if (gradient.is_cuda()) {
            onGpu.push_back(gradient);
        } else { // The CPU's norm() has one thread.
            squares += gradient.flatten().dot(gradient.flatten()).item<double>();
            dropPages(gradient);
        }
    }
    if (onGpu.empty()) {
        return std::sqrt(squares);
    }
    return std::hypot(std::sqrt(squares),
                      fastPaths().fusedOptimizer
                          ? fusedNormOf(onGpu)
                          : at::stack(at::_foreach_norm(onGpu)).to(at::kDouble).norm().item<double>());
}

AdamWKernel::AdamWKernel(c10::Device device) {
    if (device.is_cpu() || !fastPaths().fusedOptimizer) {
        one_ = at::ones({}, at::TensorOptions(device));
        divisorTensor_ = one_.clone();
    }
}

at::Tensor AdamWKernel::makeCounter() const {
    return one_.defined() ? one_.new_zeros({}) : at::zeros({});
}

void AdamWKernel::setDivisor(double divisor) {
    divisor_ = divisor;
    if (divisorTensor_.defined()) {
        divisorTensor_.fill_(divisor);
    }
}

void AdamWKernel::update(std::span<const TensorUpdate> tensors) const {
    if (!one_.defined()) {
        fusedUpdate(tensors, divisor_);
        return;
    }
    for (auto first = tensors.begin(); first != tensors.end();) {
        const auto end = std::find_if(first, tensors.end(), [&](const TensorUpdate& other) {
            return other.rate != first->rate || other.decay != first->decay;
        });
        updateByLibTorch({first, end});
        first = end;
    }
}

void AdamWKernel::updateByLibTorch(std::span<const TensorUpdate> alike) const {
    const auto listOf = [&](auto part) {
        std::vector<at::Tensor> list;
        std::ranges::transform(alike, std::back_inserter(list), part);
        return list;
    };
    const std::vector<at::Tensor> steps = listOf(&TensorUpdate::steps);
    const at::NoGradGuard noGradients;
    at::_foreach_add_(steps, one_);
    at::_fused_adamw_(listOf(&TensorUpdate::weight), listOf([](const TensorUpdate& own) { return own.weight.grad(); }),
                      listOf([](const TensorUpdate& own) { return own.moments[0]; }),
                      listOf([](const TensorUpdate& own) { return own.moments[1]; }), {}, steps, alike.front().rate,
                      firstBeta, secondBeta, alike.front().decay, adamEpsilon, false, false, divisorTensor_);
}

} // namespace headroom
