#include "ops/torch/recompute.h"

#include "hardware/torch/inventory.h"
#include "ops/torch/kept_value.h"

#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/custom_function.h>

namespace headroom {
namespace {

using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

/// Autograd calls a backward function only if an input needs a gradient, and cannot see the weights inside `work`.
at::Tensor anchor(bool learns) {
    return at::empty({0}).requires_grad_(learns);
}

struct RecomputedFunction : torch::autograd::Function<RecomputedFunction> {
    static at::Tensor forward(AutogradContext* context, const at::Tensor& input, const at::Tensor& /*anchor*/,
                              const TensorFunction& work) {
        context->save_for_backward({input});
        context->saved_data["work"] = keepForBackward(work);
        return work(input);
    }

    static variable_list backward(AutogradContext* context, const variable_list& incoming) {
        const at::Tensor saved = context->get_saved_variables()[0];
        const at::Tensor input = saved.detach().requires_grad_(saved.requires_grad());
        const at::AutoGradMode withGradients(true);
        const at::Tensor output = [&] {
            const Tagged tagged(TensorKind::Activations);
            return keptValue<TensorFunction>(context->saved_data["work"])(input);
        }();
        // A frozen layer above one that LayerDrop skipped has nothing to pass on.
        if (output.requires_grad()) {
            output.backward(incoming[0]);
        }
        return {input.grad(), {}, {}};
    }
};

struct Slices {
    std::int64_t rows;
    std::int64_t sliceRows;
    SliceFunction work;

    void forEach(const std::function<void(std::int64_t first, const at::Tensor& slice)>& use) const {
        for (std::int64_t first = 0; first < rows; first += sliceRows) {
            use(first, work(first, std::min(sliceRows, rows - first)));
        }
    }
};

struct SlicedFunction : torch::autograd::Function<SlicedFunction> {
    static at::Tensor forward(AutogradContext* context, const at::Tensor& /*anchor*/, const Slices& slices) {
        context->saved_data["slices"] = keepForBackward(slices);
        at::Tensor whole;
        slices.forEach([&](std::int64_t first, const at::Tensor& slice) {
            if (first == 0) {
                whole = slice.new_empty({slices.rows, slice.size(1)});
            }
            whole.narrow(0, first, slice.size(0)).copy_(slice);
        });
        return whole;
    }

    static variable_list backward(AutogradContext* context, const variable_list& incoming) {
        const at::AutoGradMode withGradients(true);
        keptValue<Slices>(context->saved_data["slices"]).forEach([&](std::int64_t first, const at::Tensor& slice) {
            slice.backward(incoming[0].narrow(0, first, slice.size(0)));
        });
        return {{}, {}};
    }
};

} // namespace

at::Tensor recomputed(const at::Tensor& input, const TensorFunction& work) {
    return RecomputedFunction::apply(input, anchor(true), work);
}

at::Tensor inSlices(std::int64_t rows, std::int64_t sliceRows, bool learns, SliceFunction work) {
    return SlicedFunction::apply(anchor(learns), Slices{rows, sliceRows, std::move(work)});
}

} // namespace headroom
