#include "model/encoder.h"

#include "device/cuda.h"
#include "model/attention.h"
#include "model/convolutions.h"
#include "plan/span_mask.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/where.h>

#include <cstring>

namespace headroom {
namespace {

template <typename Element>
at::Tensor toDevice(const std::vector<Element>& values, at::ScalarType type, c10::Device device) {
    const at::Tensor tensor = at::empty({std::ssize(values)}, type);
    std::memcpy(tensor.data_ptr(), values.data(), tensor.nbytes());
    return tensor.to(device);
}

} // namespace

/// One micro-batch on its way through the encoder. Tensors are [frames of all clips, width] unless noted.
class Encoder::Pass {
public:
    Pass(const Encoder& encoder, const std::vector<Waveform>& clips, const std::optional<Draws>& draws)
        : plan_(encoder.plan_), spec_(plan_.spec), weights_(encoder.weights_), compute_(encoder.compute_),
          clips_(clips), draws_(draws) {
        for (const Waveform& clip : clips) {
            frames_.push_back(spec_.framesFor(std::ssize(clip)));
        }
        if (draws) {
            rowKeys_ = makeRowKeys(draws->clips, frames_).to(compute_.device);
            if (compute_.device.is_cuda()) {
                seedCudaCard(compute_.device.index(), draws->clips.front().bits());
            }
        }
    }

    Encoded run() {
        Encoded encoded{frames_};
        at::Tensor state = addPositions(mask(project(extract())));
        for (int layer = 0; layer <= plan_.selection.topTap(); ++layer) {
            if (layer > 0 && !isDropped(layer)) {
                state = runLayer(state, layer);
            }
            if (plan_.selection.taps.contains(layer)) {
                encoded.taps.push_back(state);
            }
        }
        return encoded;
    }

private:
    [[nodiscard]] bool isRandom(Block block) const { return draws_ && !plan_.selection.inFrozenPrefix(block); }

    [[nodiscard]] Dropout dropout(Block block, std::string_view site, double rate) const {
        return {isRandom(block) ? rate : 0, RandomKey(block).with(site), rowKeys_};
    }

    [[nodiscard]] bool isDropped(int layer) const {
        return isRandom(layerBlock(layer)) && draws_->step.with("layerdrop").with(layer).uniform() < spec_.layerdrop;
    }

    [[nodiscard]] at::Tensor linear(const at::Tensor& input, const Affine& layer) const {
        return weights_.linear(input, layer, compute_.type);
    }

    [[nodiscard]] at::Tensor norm(const at::Tensor& input, const Affine& layer) const {
        return weights_.layerNorm(input, layer, spec_.normEpsilon);
    }

    [[nodiscard]] at::Tensor extract() const {
        std::vector<at::Tensor> features;
        for (const Waveform& clip : clips_) {
            features.push_back(runCnn(toDevice(clip, at::kFloat, compute_.device), plan_, weights_, compute_.type));
        }
        return at::cat(features);
    }

    [[nodiscard]] at::Tensor project(const at::Tensor& features) const {
        const at::Tensor projected = linear(norm(features, plan_.encoder.projectionNorm), plan_.encoder.projection);
        return dropout(projectionBlock, "output", spec_.dropout.projection)(projected.to(at::kFloat));
    }

    /// SpecAugment. It is augmentation of the input, so it applies to frozen blocks too.
    [[nodiscard]] at::Tensor mask(at::Tensor state) const {
        if (draws_ && spec_.timeMask.probability > 0) {
            std::vector<std::uint8_t> masked;
            for (std::size_t clip = 0; clip < frames_.size(); ++clip) {
                const auto own = drawSpanMask(spec_.timeMask, frames_[clip], draws_->clips[clip].with("time mask"));
                masked.insert(masked.end(), own.begin(), own.end());
            }
            state = at::where(toDevice(masked, at::kBool, compute_.device).unsqueeze(1),
                              weights_[plan_.encoder.maskVector], state);
        }
        if (draws_ && spec_.featureMask.probability > 0) {
            std::vector<at::Tensor> masked;
            for (std::size_t clip = 0; clip < frames_.size(); ++clip) {
                const auto own =
                    drawSpanMask(spec_.featureMask, spec_.hidden, draws_->clips[clip].with("feature mask"));
                masked.push_back(toDevice(own, at::kBool, compute_.device).expand({frames_[clip], spec_.hidden}));
            }
            state = state.masked_fill(at::cat(masked), 0);
        }
        return state;
    }

    [[nodiscard]] at::Tensor addPositions(const at::Tensor& input) const {
        const at::Tensor sum = input.add(runPositionalConv(input, frames_, plan_, weights_, compute_.type));
        return dropout(positionalBlock, "output",
                       spec_.dropout.hidden)(spec_.preNorm ? sum : norm(sum, plan_.encoder.norm));
    }

    [[nodiscard]] at::Tensor attend(const at::Tensor& input, const LayerLayout& layer, Block block) const {
        const at::Tensor cast = input.to(compute_.type);
        const at::Tensor query = linear(cast, layer.query);
        const at::Tensor key = linear(cast, layer.key);
        const at::Tensor mixed = packedAttention(query, key, linear(cast, layer.value), {frames_, spec_.heads},
                                                 dropout(block, "attention weights", spec_.dropout.attention));
        return dropout(block, "attention output", spec_.dropout.hidden)(linear(mixed, layer.output));
    }

    [[nodiscard]] at::Tensor feedForward(const at::Tensor& input, const LayerLayout& layer, Block block) const {
        at::Tensor wide = applyActivation(linear(input, layer.expand), spec_.activation);
        wide = dropout(block, "activation", spec_.dropout.activation)(wide);
        return dropout(block, "feed-forward output", spec_.dropout.hidden)(linear(wide, layer.contract));
    }

    [[nodiscard]] at::Tensor runLayer(const at::Tensor& input, int number) const {
        const LayerLayout& layer = plan_.encoder.layers[static_cast<std::size_t>(number - 1)];
        const Block block = layerBlock(number);
        if (spec_.preNorm) {
            const at::Tensor middle = input.add(attend(norm(input, layer.attentionNorm), layer, block));
            return middle.add(feedForward(norm(middle, layer.feedForwardNorm), layer, block));
        }
        const at::Tensor middle = norm(input.add(attend(input, layer, block)), layer.attentionNorm);
        return norm(middle.add(feedForward(middle, layer, block)), layer.feedForwardNorm);
    }

    const ModelPlan& plan_;
    const ModelSpec& spec_;
    const Parameters& weights_;
    Compute compute_;
    const std::vector<Waveform>& clips_;
    const std::optional<Draws>& draws_;
    std::vector<std::int64_t> frames_;
    at::Tensor rowKeys_;
};

Encoded Encoder::forward(const std::vector<Waveform>& clips, const std::optional<Draws>& draws) const {
    return Pass(*this, clips, draws).run();
}

at::Tensor Encoder::finalNorm(const at::Tensor& frames) const {
    return plan_.spec.preNorm ? weights_.layerNorm(frames, plan_.encoder.norm, plan_.spec.normEpsilon) : frames;
}

} // namespace headroom
