// The operations of TensorOps that tell a model where its frames lie. ops/fake_positions.cpp has their memory.

#include "hardware/torch/transfer.h"
#include "ops/torch/tensor_ops.h"

#include <ATen/ops/arange.h>
#include <ATen/ops/mul.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>
#include <numeric>

namespace headroom {
namespace {

/// [places, width / 2]. The rates fall from 1 to nearly 1 / `base`.
at::Tensor anglesOf(const at::Tensor& places, std::int64_t width, double base) {
    const at::Tensor rates =
        at::arange(0, width, 2, places.options().dtype(at::kFloat)).mul_(-std::log(base) / static_cast<double>(width));
    return places.unsqueeze(1).mul(rates.exp_());
}

/// A head's first half and its second are the two coordinates that turn.
struct RotationFunction : torch::autograd::Function<RotationFunction> {
    static at::Tensor turned(const at::Tensor& rows, const at::Tensor& cosines, const at::Tensor& sines, double sign) {
        const at::Tensor halves = rows.unflatten(1, {-1, 2, sines.size(1)});
        const at::Tensor result = halves.mul(cosines.unsqueeze(1).unsqueeze(1));
        result.select(2, 0).addcmul_(halves.select(2, 1), sines.unsqueeze(1), -sign);
        result.select(2, 1).addcmul_(halves.select(2, 0), sines.unsqueeze(1), sign);
        return result.flatten(1);
    }

    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& rows,
                              const at::Tensor& cosines, const at::Tensor& sines) {
        context->save_for_backward({cosines, sines});
        return turned(rows, cosines, sines, 1);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        const auto saved = context->get_saved_variables();
        return {turned(incoming[0], saved[0], saved[1], -1), {}, {}};
    }
};

} // namespace

at::Tensor TensorOps::placesInClips() const {
    std::vector<std::int64_t> places;
    for (const std::int64_t rows : batch_->rows) {
        places.resize(places.size() + static_cast<std::size_t>(rows));
        std::iota(places.end() - rows, places.end(), 0);
    }
    return upload(places, at::kLong, model_.compute.device);
}

at::Tensor TensorOps::addPositions(const Tensor& input, TensorId table) const {
    const Tagged tagged("positions");
    return model_.parameters[table].index_select(0, placesInClips()).add_(input);
}

at::Tensor TensorOps::rotate(const Tensor& input) const {
    const Tagged tagged("positions");
    const ModelSpec& spec = model_.plan.spec;
    const Tensor angles = anglesOf(placesInClips(), spec.hidden / spec.heads, spec.conformer->rotaryBase);
    const Tensor cosines = angles.cos();
    return RotationFunction::apply(input, cosines, angles.sin_());
}

/// A matmul picks the rows, since the gradient of a lookup is summed in no fixed order on a GPU.
at::Tensor TensorOps::keysByDistance(TensorId table) const {
    const Tagged tagged("positions");
    const ModelSpec& spec = model_.plan.spec;
    const std::int64_t longest = std::ranges::max(frames());
    const Tensor keys = model_.parameters[table];
    const std::int64_t middle = spec.conformer->farthestLeft;
    const Tensor rows = at::arange(middle + 1 - longest, middle + longest, keys.options()).clamp_(0, keys.size(0) - 1);
    return rows.unsqueeze(1)
        .eq(at::arange(keys.size(0), keys.options()))
        .to(at::kFloat)
        .mm(keys.repeat({1, spec.heads}));
}

at::Tensor TensorOps::sinusoidsByDistance() const {
    const Tagged tagged("positions");
    const std::int64_t longest = std::ranges::max(frames());
    const Tensor angles = anglesOf(at::arange(longest - 1, -longest, -1, at::TensorOptions(model_.compute.device)),
                                   model_.plan.spec.hidden, 1e4);
    return at::stack({angles.sin(), angles.cos()}, 2).flatten(1);
}

at::Tensor TensorOps::addToRows(const Tensor& input, TensorId vector) const {
    const Tagged tagged("positions");
    return input.add(model_.parameters.as(vector, input.scalar_type()).flatten());
}

} // namespace headroom
