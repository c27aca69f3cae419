#include "engine/guarded.h"

#include <ATen/core/Tensor.h>
#include <ATen/ops/linalg_solve.h>
#include <ATen/ops/tensor.h>

namespace headroom {

std::vector<float> engine::solveRidge(const RidgeProblem& problem) {
    return guarded([&] {
        const auto matrixOf = [](const std::vector<float>& values, std::int64_t width) {
            return at::tensor(values).view({-1, width}).to(at::kDouble);
        };
        at::Tensor inputs = matrixOf(problem.inputs, problem.width);
        const at::Tensor weights = matrixOf(problem.weights, 1);
        const at::Tensor targets = matrixOf(problem.targets, std::ssize(problem.targets) / inputs.size(0));
        const auto meanOf = [&](const at::Tensor& rows) { return rows.mul(weights).sum(0).div(weights.sum()); };
        const at::Tensor centre = meanOf(inputs);
        const at::Tensor spread = inputs.std(0, false).clamp_min(1e-8);
        const at::Tensor intercept = meanOf(targets);
        inputs = inputs.sub(centre).div(spread).mul(weights.sqrt());
        const at::Tensor wanted = targets.sub(intercept).mul(weights.sqrt());

        // The system has a row for each clip or for each input, whichever are fewer.
        const bool byClip = inputs.size(0) < problem.width;
        const at::Tensor system = byClip ? inputs.mm(inputs.t()) : inputs.t().mm(inputs);
        system.diagonal().add_(problem.penalty);
        const at::Tensor slopes =
            byClip ? inputs.t().mm(at::linalg_solve(system, wanted)) : at::linalg_solve(system, inputs.t().mm(wanted));
        const at::Tensor outputs = matrixOf(problem.queries, problem.width)
                                       .sub(centre)
                                       .div(spread)
                                       .mm(slopes)
                                       .add(intercept)
                                       .to(at::kFloat)
                                       .contiguous();
        return std::vector<float>{outputs.const_data_ptr<float>(), outputs.const_data_ptr<float>() + outputs.numel()};
    });
}

} // namespace headroom
