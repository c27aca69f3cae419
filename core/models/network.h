#pragma once

// The model's operations in order, written once. Over tensors (ops/torch/tensor_ops.h) it is the model; over sizes
// (ops/fake_ops.h) it is the forecast, in which each value lives exactly as long as it does in the model. Over nodes
// (ops/onnx/onnx_ops.h) it is the export to ONNX.

#include "base/random.h"
#include "models/memory_plan.h"
#include "models/model_plan.h"

#include <utility>

namespace headroom {

/// One place where dropout acts.
struct DropoutSite {
    double rate = 0;
    Block block = frontEndBlock;
    std::string_view name;

    [[nodiscard]] RandomKey key() const { return RandomKey(block).with(name); }
};

/// Those of a layer that follow attention.
struct LayerSites {
    DropoutSite afterOutput;
    DropoutSite afterActivation;
    DropoutSite afterContract;
};

/// A micro-batch between two blocks.
template <typename Tensor>
struct Flow {
    Tensor state;
    std::vector<Tensor> taps; ///< Those passed so far, from the lowest up.
    Tensor features;          ///< The front end's, normalised. Only a self-supervised head reads them.

    /// From values in the order of ModelPlan::prefixWidths().
    static Flow afterPrefix(const std::vector<Tensor>& values, bool lastIsTapped) {
        return {values.back(), {values.begin(), values.end() - (lastIsTapped ? 0 : 1)}};
    }

    /// What crosses from one stage of a pipeline to the next, each value once.
    [[nodiscard]] std::vector<Tensor> values(bool lastIsTapped) const {
        std::vector<Tensor> all{state, features};
        all.insert(all.end(), taps.begin(), taps.end() - (lastIsTapped && !taps.empty() ? 1 : 0));
        return all;
    }

    static Flow ofValues(const std::vector<Tensor>& values, bool lastIsTapped) {
        Flow flow{values[0], {values.begin() + 2, values.end()}, values[1]};
        flow.taps.insert(flow.taps.end(), lastIsTapped ? 1 : 0, flow.state);
        return flow;
    }
};

/// What a conformer adds to attention's scores: in each head, a query of its own times a key for the distance.
template <typename Tensor>
struct RelativeKeys {
    Tensor queries;    ///< [rows, hidden]
    Tensor byDistance; ///< [2 x longest - 1, hidden], by the key's place minus the query's. The middle is 0.
};

/// What is added to attention's scores, if anything.
template <typename Tensor>
struct PositionBias {
    // WavLM's: a number for each head and distance, times a gate for each head and frame.
    Tensor gates; ///< fp32 [rows, heads]
    TensorId table = noTensor;
    std::optional<RelativeKeys<Tensor>> relative;
};

/// Operations that also train. Only they have fused forms, gradient checkpointing, and what only a loss reads.
template <typename Ops>
concept TrainingOps = requires(const Ops& ops) {
    ops.fusion();
};

template <typename Ops>
class Network;

/// An architecture's forward pass.
template <typename Ops>
class EncoderForward {
public:
    using Tensor = typename Ops::Tensor;
    virtual ~EncoderForward() = default;

    /// The front end has no input: it reads the clips from the network's operations.
    [[nodiscard]] virtual Tensor stemBlock(const Network<Ops>& network, const Tensor& input, Block block) const = 0;
    /// What the next block makes of the front end's output before all else. It gives fp32.
    [[nodiscard]] virtual Tensor normFeatures(const Network<Ops>& network, const Tensor& input) const {
        return network.ops().toFp32(input);
    }
    /// The network does the LayerDrop and the gradient checkpointing around it.
    [[nodiscard]] virtual Tensor layer(const Network<Ops>& network, const Tensor& input, Block block) const {
        return network.transformerLayer(input, block);
    }
};

/// The encoder up to its top tap. Values are [rows of all clips, width]. Linear layers see all rows at
/// once; whatever mixes frames sees one clip, so a clip's output is what it would be alone.
template <typename Ops>
class Network {
public:
    using Tensor = typename Ops::Tensor;

    /// Without the key of a training step there is no dropout or LayerDrop.
    Network(const ModelPlan& plan, Ops ops, int recomputedLayers, std::optional<RandomKey> step)
        : plan_(plan), spec_(plan.spec), ops_(std::move(ops)), forward_(Ops::forwardOf(plan)), step_(step),
          firstLearning_(plan.selection.firstLearningBlock()),
          lastRecomputed_(plan.firstLearningLayer() + recomputedLayers - 1) {}

    /// The same pass over other frames.
    [[nodiscard]] Network with(Ops ops) const { return Network(plan_, std::move(ops), 0, step_).forHead(headPlace_); }

    /// Takes `flow` through the blocks from `first` to `last`. The taps are the layers' raw outputs.
    void encode(Flow<Tensor>& flow, Block first, Block last) const {
        for (Block block = first; block <= last; ++block) {
            if (block == frontEndBlock + 1) {
                flow.state = normFeatures(flow.state);
                flow.features = plan_.pretrains() ? flow.state : Tensor();
            }
            flow.state = runBlock(flow.state, block);
            if (plan_.selection.isTapped(block)) {
                flow.taps.push_back(flow.state);
            }
            ops_.leave(block, flow.state);
        }
    }

    /// The norm that ends a pre-norm model. A post-norm model has none.
    [[nodiscard]] Tensor finalNorm(const Tensor& input) const {
        return spec_.preNorm ? norm(input, plan_.encoder.finalNorm) : input;
    }

    [[nodiscard]] Tensor normFeatures(const Tensor& input) const { return forward_.normFeatures(*this, input); }

    /// Before any head reads the taps.
    void endEncoder(Flow<Tensor>& flow) const {
        flow.state = Tensor();
        flow.taps.back() = finalNorm(flow.taps.back());
    }

    /// Makes the flow's state that head's input. Its top tap is read as a model cut there would give it.
    void mixTaps(Flow<Tensor>& flow, const HeadLayout& head) const {
        flow.state = Tensor();
        std::vector<Tensor> own;
        for (std::size_t place = 0; const int tap : plan_.selection.taps) {
            own.insert(own.end(), head.taps.count(tap), flow.taps[place++]);
        }
        if (!head.taps.contains(plan_.selection.topTap())) {
            own.back() = finalNorm(own.back());
        }
        flow.state = own.size() == 1 ? own.front() : ops_.mix(own, head.tapWeights);
    }

    /// For the head at that place, so that each draws its own dropout.
    [[nodiscard]] Network forHead(std::size_t place) const {
        Network own = *this;
        own.headPlace_ = static_cast<int>(place);
        return own;
    }

    [[nodiscard]] Tensor norm(const Tensor& input, const Affine& layer) const {
        return ops_.norm(input, layer, spec_.normEpsilon);
    }

    [[nodiscard]] Tensor transformerLayer(const Tensor& input, Block block) const {
        const LayerLayout& layer = plan_.encoder.layers[static_cast<std::size_t>(spec_.blocks.layerOf(block) - 1)];
        Tensor output = attendAndFeedForward(input, layer, block);
        if (spec_.adapterWidth == 0) {
            return output;
        }
        return ops_.add(output, feedForward(ops_.norm(output, layer.adapter.norm, usualNormEpsilon), layer.adapter,
                                            Activation::Relu, {}, {}));
    }

    /// With its adapter, if it has one.
    [[nodiscard]] Tensor linear(const Tensor& input, const Affine& layer) const {
        if (layer.down == noTensor) {
            return ops_.linear(input, layer);
        }
        const Tensor cast = ops_.toComputeType(input);
        const Tensor own = ops_.linear(cast, layer);
        const Tensor narrow = ops_.scale(ops_.linear(cast, {layer.down}), spec_.lora.scale);
        return ops_.add(own, ops_.linear(narrow, {layer.up}));
    }

    [[nodiscard]] Tensor conv(const Tensor& input, const Affine& layer, const ConvShape& shape) const {
        const Tensor windows = ops_.windows(ops_.toComputeType(input), shape);
        return ops_.linear(windows, layer);
    }

    /// The queries, the keys and the values.
    [[nodiscard]] std::vector<Tensor> projections(const Tensor& input, const LayerLayout& layer) const {
        if constexpr (TrainingOps<Ops>) {
            if (ops_.fusion().takesProjections(layer)) {
                return ops_.projections(input, layer, false);
            }
        }
        const Tensor cast = ops_.toComputeType(input);
        return {linear(cast, layer.query), linear(cast, layer.key), linear(cast, layer.value)};
    }

    /// Without the part's norm.
    [[nodiscard]] Tensor feedForward(const Tensor& input, const FeedForwardLayout& part, Activation activation,
                                     const DropoutSite& inner, const DropoutSite& outer) const {
        Tensor wide = ops_.activate(linear(input, part.expand), activation);
        wide = ops_.dropout(wide, inner);
        return ops_.dropout(linear(wide, part.contract), outer);
    }

    [[nodiscard]] const ModelPlan& plan() const { return plan_; }
    [[nodiscard]] const Ops& ops() const { return ops_; }
    [[nodiscard]] bool isTraining() const { return step_.has_value(); }

    [[nodiscard]] DropoutSite site(Block block, std::string_view name, double rate) const {
        return {isRandom(block) ? rate : 0, block + headPlace_, name};
    }

private:
    [[nodiscard]] Tensor attendAndFeedForward(const Tensor& input, const LayerLayout& layer, Block block) const {
        const LayerSites sites{site(block, "attention output", spec_.dropout.hidden),
                               site(block, "activation", spec_.dropout.activation),
                               site(block, "feed-forward output", spec_.dropout.hidden)};
        Tensor residual = input;
        Tensor mixed = attend(input, layer, block, residual);
        if constexpr (TrainingOps<Ops>) {
            if (ops_.fusion().takesLayerEnd(layer)) {
                return ops_.layerEnd(residual, mixed, layer, sites);
            }
        }
        Tensor middle =
            ops_.add(residual, ops_.dropout(linear(std::exchange(mixed, {}), layer.output), sites.afterOutput));
        if (spec_.preNorm) {
            return ops_.add(middle, feedForward(norm(middle, layer.feedForwardNorm), layer, sites));
        }
        middle = norm(middle, layer.attentionNorm);
        return norm(ops_.add(middle, feedForward(middle, layer, sites)), layer.feedForwardNorm);
    }

    [[nodiscard]] Tensor runBlock(const Tensor& input, Block block) const {
        if (!spec_.blocks.isLayer(block)) {
            return forward_.stemBlock(*this, input, block);
        }
        if (step_ && plan_.drops(block, *step_)) {
            return input;
        }
        if constexpr (TrainingOps<Ops>) {
            if (step_ && block >= firstLearning_ && block <= lastRecomputed_) {
                return ops_.recomputed(
                    input, [*this, block](const Tensor& again) { return forward_.layer(*this, again, block); });
            }
        }
        return forward_.layer(*this, input, block);
    }

    [[nodiscard]] bool isRandom(Block block) const {
        return step_ && (block >= firstLearning_ || spec_.randomWhenFrozen);
    }

    /// Up to the output layer. A fused matmul may take the residual path through itself, to add to its gradient.
    [[nodiscard]] Tensor attend(const Tensor& raw, const LayerLayout& layer, Block block, Tensor& residual) const {
        const DropoutSite weights = site(block, "attention weights", spec_.dropout.attention);
        if constexpr (TrainingOps<Ops>) {
            if (ops_.fusion().takesFirstNorm(layer)) {
                const std::vector<Tensor> parts = ops_.normedProjections(raw, layer);
                residual = parts[3];
                return ops_.attention(parts[0], parts[1], parts[2], {}, weights);
            }
        }
        const Tensor input = spec_.preNorm ? norm(raw, layer.attentionNorm) : raw;
        const PositionBias<Tensor> bias{spec_.positionBuckets > 0 ? ops_.positionGates(input, layer) : Tensor(),
                                        plan_.encoder.positionBias};
        if constexpr (TrainingOps<Ops>) {
            if (!spec_.preNorm && ops_.fusion().takesProjections(layer) && ops_.fusion().takesLayerEnd(layer)) {
                const std::vector<Tensor> parts = ops_.projections(input, layer, true);
                residual = parts[3];
                return ops_.attention(parts[0], parts[1], parts[2], bias, weights);
            }
        }
        const std::vector<Tensor> parts = projections(input, layer);
        return ops_.attention(parts[0], parts[1], parts[2], bias, weights);
    }

    [[nodiscard]] Tensor feedForward(const Tensor& input, const LayerLayout& layer, const LayerSites& sites) const {
        return feedForward(input, layer.feedForward(), spec_.activation, sites.afterActivation, sites.afterContract);
    }

    const ModelPlan& plan_;
    const ModelSpec& spec_;
    Ops ops_;
    const EncoderForward<Ops>& forward_;
    std::optional<RandomKey> step_;
    Block firstLearning_;
    Block lastRecomputed_;
    int headPlace_ = 0;
};

} // namespace headroom
