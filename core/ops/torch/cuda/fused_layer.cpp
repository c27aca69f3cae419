#include "ops/torch/cuda/fused_layer.h"

#include "ops/torch/cuda/planned_matmul.h"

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

/// As one matrix. Undefined unless the weights train.
at::Tensor heldGradientsOf(const Tensors& weights) {
    Tensors gradients;
    std::ranges::transform(weights, std::back_inserter(gradients), heldGradient);
    return gradients.front().defined() ? endToEnd(gradients).flatten(1) : at::Tensor();
}

/// A matmul with a weight, between its forward and its backward pass.
struct KeptMatmul {
    at::Tensor gradient; ///< Of the weight, if that trains.
    at::Tensor matrix;   ///< The weight in the input's type.
    at::Tensor input;

    /// In the type of the `rows` that it is about to multiply. It keeps only what a backward pass needs.
    at::Tensor matrixFor(const at::Tensor& rows, bool learns) {
        at::Tensor cast = castTogether({matrix}, rows.scalar_type()).front();
        input = gradient.defined() ? rows : at::Tensor();
        matrix = learns ? cast : at::Tensor();
        return cast;
    }

    at::Tensor forward(const at::Tensor& rows, bool learns, const at::Tensor& bias = {}) {
        return packMatmul({rows, matrixFor(rows, learns).t(), bias});
    }

    /// The same, added to fp32 `sums`.
    void addTo(const at::Tensor& sums, const at::Tensor& rows, bool learns) {
        addPackMatmul(sums, rows, matrixFor(rows, learns).t());
    }

    /// Adds to the weight's gradient, and gives up the matrix.
    at::Tensor backward(const at::Tensor& incoming) {
        addPackMatmul(gradient, incoming.t(), std::exchange(input, {}));
        return std::exchange(matrix, {});
    }
};

class LayerEndPass {
public:
    LayerEndPass(const LayerEnd& layer, at::ScalarType type, bool learns)
        : isPreNorm_(!layer.lastNorm.weight.defined()), learns_(learns), laterSums_(layer.sums),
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
        // With no dropout and no norm after it, the last matmul can add straight to the residual path.
        const bool endsInMatmul = isPreNorm_ && !last_.mask.rowKeys.defined();
        middle_.sum = fresh((isPreNorm_ && !endsInMatmul) || learns_);
        middle_.onward = fresh(endsInMatmul);
        middle_.onwardBias = last_.bias;
        const at::Tensor normed = fresh(!isPreNorm_);
        at::Tensor branch = fresh(isPreNorm_ || type_ != at::kFloat, type_);
        middle_.forward(output_.forward(mixed, learns_), residual, normed, branch);

        gelu_.input = expand_.forward(branch.defined() ? branch : normed, learns_);
        branch.reset();
        if (endsInMatmul) {
            contract_.addTo(middle_.onward, gelu_.forward(learns_), learns_);
            return std::exchange(middle_.onward, {});
        }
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
        ColumnSums own;
        ColumnSums& sums = laterSums_ ? *laterSums_ : own;
        at::Tensor ofSum = isPreNorm_ ? at::Tensor() : fresh(at::kFloat);
        at::Tensor slope = fresh(type_);
        last_.backward(isPreNorm_ ? at::Tensor() : incoming, isPreNorm_ ? incoming : at::Tensor(), ofSum, slope, sums);
        slope = packMatmul({slope, contract_.backward(slope)});
        gelu_.backward(slope, slope, sums);
        if (isPreNorm_) {
            slope = packMatmul({slope, expand_.backward(slope)});
            ofSum = fresh(at::kFloat);
            middle_.backward(slope, incoming, ofSum, slope, sums);
        } else {
            addPackMatmul(ofSum, slope, expand_.backward(slope));
            slope = fresh(type_);
            middle_.backward(ofSum, {}, ofSum, slope, sums);
        }
        own.launch();
        return {ofSum, packMatmul({slope, output_.backward(slope)})};
    }

private:
    bool isPreNorm_;
    bool learns_;
    std::shared_ptr<ColumnSums> laterSums_;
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

/// Linear layers on one input, as one matmul.
class JoinedLinears {
public:
    /// Its weights are ready once the `casts` are done.
    JoinedLinears(const std::vector<AffineTensors>& layers, bool learns, Casts& casts) {
        Tensors weights;
        for (const AffineTensors& layer : layers) {
            weights.push_back(layer.weight);
            biases_.push_back(layer.bias);
        }
        matmul_ = {learns ? heldGradientsOf(weights) : at::Tensor(), casts.of(endToEnd(weights).flatten(1))};
        const bool lacksABias = biases_.front().defined() && !std::ranges::all_of(biases_, &at::Tensor::defined);
        bias_ = lacksABias ? casts.joined(biases_) : casts.of(endToEnd(biases_));
    }

    Tensors forward(const at::Tensor& rows, bool passesOn) {
        const at::Tensor whole = matmul_.forward(rows, passesOn, std::exchange(bias_, {}));
        return biases_.size() == 1 ? Tensors{whole} : whole.chunk(std::ssize(biases_), 1);
    }

    /// The two factors of the input's gradient. The second is undefined unless it `passesOn`.
    std::pair<at::Tensor, at::Tensor> backward(const Tensors& incoming) {
        const at::Tensor slope = joinedGradients(incoming, biases_);
        return {slope, matmul_.backward(slope)};
    }

private:
    KeptMatmul matmul_;
    Tensors biases_;
    at::Tensor bias_;
};

} // namespace

Tensors fusedLinears(const at::Tensor& input, const std::vector<AffineTensors>& layers, at::ScalarType type,
                     bool passesInput) {
    HandWritten pass({input}, {layers.front().weight});
    Casts casts(type);
    const at::Tensor rows = casts.of(input.contiguous());
    JoinedLinears linears(layers, pass.learns(), casts);
    casts.launch();
    Tensors outputs = linears.forward(rows, pass.learns() && trains(input));
    outputs.insert(outputs.end(), passesInput ? 1 : 0, input);
    return pass.finish(std::move(outputs),
                       [linears = std::move(linears), passesInput,
                        widens = input.scalar_type() == at::kFloat](const Tensors& incoming) mutable {
                           const auto [slope, matrix] = linears.backward(incoming);
                           if (!matrix.defined()) {
                               return Tensors();
                           }
                           if (passesInput) {
                               addPackMatmul(incoming.back(), slope, matrix);
                               return Tensors{incoming.back()};
                           }
                           return Tensors{packMatmul({slope, matrix}, widens)};
                       });
}

Tensors fusedNormedLinears(const at::Tensor& input, const AffineTensors& norm, double epsilon,
                           const std::vector<AffineTensors>& layers, at::ScalarType type,
                           const std::shared_ptr<ColumnSums>& sums) {
    HandWritten pass({input}, {norm.weight});
    Casts casts(type);
    JoinedLinears linears(layers, pass.learns(), casts);
    const at::Tensor rows = input.contiguous();
    const at::Tensor normed = rows.new_empty(rows.sizes(), type);
    AddNorm kept{.norm = norm, .epsilon = epsilon};
    kept.forward(rows, {}, {}, normed, casts.arguments());
    kept.sum = rows;
    Tensors outputs = linears.forward(normed, pass.learns());
    outputs.push_back(input);
    return pass.finish(std::move(outputs),
                       [linears = std::move(linears), kept = std::move(kept), sums](const Tensors& incoming) mutable {
                           const auto [slope, matrix] = linears.backward(incoming);
                           const at::Tensor ofInput = incoming.back().contiguous();
                           kept.backward(packMatmul({slope, matrix}), ofInput, ofInput, {}, *sums);
                           sums->launch();
                           return Tensors{ofInput};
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
