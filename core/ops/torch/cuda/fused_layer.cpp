#include "ops/torch/cuda/fused_layer.h"

#include <ATen/ops/addmm.h>

#include <utility>

namespace headroom {
namespace {

/// Tensors that lie end to end, as one. Undefined if they are.
at::Tensor endToEnd(const Tensors& parts) {
    const at::Tensor& first = parts.front();
    if (parts.size() == 1 || !first.defined()) {
        return first;
    }
    for (std::int64_t place = 0; const at::Tensor& part : parts) {
        TORCH_CHECK(part.defined() && part.sizes() == first.sizes() &&
                        part.const_data_ptr<float>() == first.const_data_ptr<float>() + first.numel() * place++,
                    "the weights of a fused matmul do not lie end to end");
    }
    std::vector<std::int64_t> sizes = first.sizes().vec();
    sizes.front() *= std::ssize(parts);
    return first.as_strided(sizes, first.strides());
}

/// A matmul with a weight, between its forward and its backward pass.
struct KeptMatmul {
    at::Tensor gradient; ///< Of the weight, if that trains.
    at::Tensor matrix;   ///< The weight in the input's type.
    at::Tensor input;

    /// It keeps only what a backward pass needs.
    at::Tensor forward(const at::Tensor& rows, bool learns, const at::Tensor& bias = {}) {
        if (matrix.scalar_type() != rows.scalar_type()) {
            matrix = castTogether({matrix}, rows.scalar_type()).front();
        }
        at::Tensor output = bias.defined() ? at::addmm(bias, rows, matrix.t()) : rows.mm(matrix.t());
        input = gradient.defined() ? rows : at::Tensor();
        matrix = learns ? matrix : at::Tensor();
        return output;
    }

    /// Adds to the weight's gradient, and gives up the matrix.
    at::Tensor backward(const at::Tensor& incoming) {
        addMatmul(gradient, incoming.t(), std::exchange(input, {}));
        return std::exchange(matrix, {});
    }
};

class LayerEndPass {
public:
    LayerEndPass(const LayerEnd& layer, at::ScalarType type, bool learns)
        : isPreNorm_(!layer.lastNorm.weight.defined()), learns_(learns),
          type_(type), middle_{layer.output.bias, layer.afterOutput, layer.middleNorm, layer.epsilon},
          gelu_{{}, layer.expand.bias, layer.afterGelu}, last_{layer.contract.bias, layer.afterContract, layer.lastNorm,
                                                               layer.epsilon} {
        // Without a backward pass, one 16-bit copy at a time takes less memory.
        const Tensors weights{layer.output.weight, layer.expand.weight, layer.contract.weight};
        const Tensors matrices = learns ? castTogether(weights, type) : weights;
        for (std::size_t place = 0; KeptMatmul * matmul : {&output_, &expand_, &contract_}) {
            *matmul = {learns ? heldGradient(weights[place]) : at::Tensor(), matrices[place]};
            ++place;
        }
    }

    at::Tensor forward(const at::Tensor& residual, const at::Tensor& mixed) {
        const auto fresh = [&](bool needed, at::ScalarType type = at::kFloat) {
            return needed ? residual.new_empty(residual.sizes(), type) : at::Tensor();
        };
        middle_.sum = fresh(isPreNorm_ || learns_);
        const at::Tensor normed = fresh(!isPreNorm_);
        at::Tensor branch = fresh(isPreNorm_ || type_ != at::kFloat, type_);
        middle_.forward(output_.forward(mixed, learns_), residual, normed, branch);

        gelu_.input = expand_.forward(branch.defined() ? branch : normed, learns_);
        branch.reset();
        branch = contract_.forward(gelu_.forward(learns_), learns_);
        gelu_.input = learns_ ? gelu_.input : at::Tensor();

        at::Tensor result = fresh(true);
        last_.sum = isPreNorm_ ? result : fresh(learns_);
        last_.forward(branch, isPreNorm_ ? middle_.sum : normed, isPreNorm_ ? at::Tensor() : result);
        last_.sum = isPreNorm_ ? at::Tensor() : last_.sum;
        return result;
    }

    /// The gradients of the residual and of what attention gave.
    Tensors backward(const at::Tensor& incoming) {
        const auto fresh = [&](at::ScalarType type) { return incoming.new_empty(incoming.sizes(), type); };
        ColumnSums sums;
        at::Tensor ofSum = isPreNorm_ ? at::Tensor() : fresh(at::kFloat);
        at::Tensor slope = fresh(type_);
        last_.backward(isPreNorm_ ? at::Tensor() : incoming, isPreNorm_ ? incoming : at::Tensor(), ofSum, slope, sums);
        slope = slope.mm(contract_.backward(slope));
        gelu_.backward(slope, slope, sums);
        if (isPreNorm_) {
            slope = slope.mm(expand_.backward(slope));
            ofSum = fresh(at::kFloat);
            middle_.backward(slope, incoming, ofSum, slope, sums);
        } else {
            addMatmul(ofSum, slope, expand_.backward(slope));
            slope = fresh(type_);
            middle_.backward(ofSum, {}, ofSum, slope, sums);
        }
        sums.launch();
        return {ofSum, slope.mm(output_.backward(slope))};
    }

private:
    bool isPreNorm_;
    bool learns_;
    at::ScalarType type_;
    KeptMatmul output_;
    AddNorm middle_;
    KeptMatmul expand_;
    BiasedGelu gelu_;
    KeptMatmul contract_;
    AddNorm last_;
};

/// The gradients of several layers' outputs side by side. It adds to those of their biases.
at::Tensor joinedGradients(const Tensors& incoming, const Tensors& biases) {
    const at::Tensor& first = incoming.front();
    const std::int64_t width = first.size(1);
    const std::int64_t parts = std::ssize(biases);
    at::Tensor joined = parts == 1 ? first.contiguous() : first.new_empty({first.size(0), parts * width});
    ColumnSums sums;
    for (std::int64_t part = 0; part < parts; ++part) {
        sums.add(parts == 1 ? joined : incoming[part].contiguous(), heldGradient(biases[part]),
                 parts == 1 ? at::Tensor() : joined.narrow(1, part * width, width));
    }
    sums.launch();
    return joined;
}

} // namespace

Tensors fusedLinears(const at::Tensor& input, const std::vector<AffineTensors>& layers, at::ScalarType type,
                     bool passesInput) {
    Tensors weights;
    Tensors biases;
    for (const AffineTensors& layer : layers) {
        weights.push_back(layer.weight);
        biases.push_back(layer.bias);
    }
    HandWritten pass({input}, {weights.front()});
    const Tensors cast = castTogether({input.contiguous(), endToEnd(weights), endToEnd(biases)}, type);
    std::ranges::transform(weights, weights.begin(), [&](const at::Tensor& weight) {
        return pass.learns() ? heldGradient(weight) : at::Tensor();
    });
    KeptMatmul matmul{endToEnd(weights), cast[1]};
    const at::Tensor whole = matmul.forward(cast[0], pass.learns() && trains(input), cast[2]);
    Tensors outputs = layers.size() == 1 ? Tensors{whole} : whole.split(layers.front().weight.size(0), 1);
    outputs.insert(outputs.end(), passesInput ? 1 : 0, input);
    return pass.finish(std::move(outputs),
                       [matmul = std::move(matmul), biases, passesInput,
                        widens = input.scalar_type() == at::kFloat](const Tensors& incoming) mutable {
                           const at::Tensor slope = joinedGradients(incoming, biases);
                           const at::Tensor matrix = matmul.backward(slope);
                           if (!matrix.defined()) {
                               return Tensors();
                           }
                           if (passesInput) {
                               addMatmul(incoming.back(), slope, matrix);
                               return Tensors{incoming.back()};
                           }
                           return Tensors{widens ? matmulInFp32(slope, matrix) : slope.mm(matrix)};
                       });
}

at::Tensor fusedNorm(const at::Tensor& input, const AffineTensors& norm, double epsilon) {
    HandWritten pass({input}, {norm.weight});
    const at::Tensor rows = input.contiguous();
    const at::Tensor normed = rows.new_empty(rows.sizes(), at::kFloat);
    AddNorm kept{.norm = norm, .epsilon = epsilon};
    kept.forward(rows, {}, normed);
    kept.sum = rows;
    return pass
        .finish({normed},
                [kept = std::move(kept), passesOn = trains(input)](const Tensors& incoming) mutable {
                    const at::Tensor ofInput = passesOn ? kept.sum.new_empty(kept.sum.sizes()) : at::Tensor();
                    ColumnSums sums;
                    kept.backward(incoming.front().contiguous(), {}, ofInput, {}, sums);
                    sums.launch();
                    return Tensors{ofInput};
                })
        .front();
}

at::Tensor fusedLayerEnd(const at::Tensor& residual, const at::Tensor& mixed, const LayerEnd& layer) {
    HandWritten pass({residual, mixed}, {layer.output.weight, layer.expand.weight});
    LayerEndPass kept(layer, mixed.scalar_type(), pass.learns());
    const at::Tensor result = kept.forward(residual.contiguous(), mixed);
    return pass
        .finish({result}, [kept = std::move(kept)](
                              const Tensors& incoming) mutable { return kept.backward(incoming.front().contiguous()); })
        .front();
}

} // namespace headroom
