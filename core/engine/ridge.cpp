#include "engine/guarded.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/tensor.h>

namespace headroom {

LinearFit engine::solveRidge(const RidgeProblem& problem) {
    return guarded([&] {
        const auto matrixOf = [](const std::vector<float>& values, std::int64_t width) {
            return at::tensor(values).view({-1, width}).to(at::kDouble);
        };
        at::Tensor inputs = matrixOf(problem.inputs, problem.width);
        const at::Tensor weights = matrixOf(problem.weights, 1);
        const at::Tensor targets = matrixOf(problem.targets, std::ssize(problem.targets) / inputs.size(0));
        const auto meanOf = [&](const at::Tensor& rows) { return rows.mul(weights).sum(0).div(weights.sum()); };
        const at::Tensor centre = meanOf(inputs);
        const at::Tensor size = inputs.abs().mean(0);
        // An input that varies only by its rounding must not be blown up.
        const at::Tensor spread = inputs.std(0, false).maximum(size.mul(1e-4)).clamp_min(1e-8);
        const at::Tensor intercept = meanOf(targets);
        inputs = inputs.sub(centre).div(spread).mul(weights.sqrt());
        const at::Tensor wanted = targets.sub(intercept).mul(weights.sqrt());

        // The system has a row for each clip or for each input, whichever are fewer.
        const bool byClip = inputs.size(0) < problem.width;
        const at::Tensor system = byClip ? inputs.mm(inputs.t()) : inputs.t().mm(inputs);
        system.diagonal().add_(problem.penalty);
        const at::Tensor slopes =
            byClip ? inputs.t().mm(at::linalg_solve(system, wanted)) : at::linalg_solve(system, inputs.t().mm(wanted));
        const auto listOf = [](const at::Tensor& values) {
            const at::Tensor own = values.to(at::kFloat).contiguous();
            return std::vector<float>{own.const_data_ptr<float>(), own.const_data_ptr<float>() + own.numel()};
        };
        const at::Tensor unscaled = slopes.t().div(spread);
        const auto variance = inputs.mm(slopes).square().sum(0).div(weights.sum()).mean().item<double>();
        return LinearFit{listOf(unscaled), listOf(intercept.sub(unscaled.mv(centre))), listOf(intercept),
                         variance > 0 ? std::sqrt(variance) : 1, std::max(size.sum().item<double>(), 1.0)};
    });
}

} // namespace headroom
