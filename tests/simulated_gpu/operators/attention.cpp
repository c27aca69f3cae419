#include "operators/attention.h"

#include "cuda/settings.h"

#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/rand.h>

#include <cmath>

namespace simulated_gpu {
namespace {

/// One head of one sequence. Tensors are [batch, frames, heads, width], and flash attention's packs lack the batch.
struct Head {
    std::int64_t sequence;
    std::int64_t batch;
    std::int64_t first;
    std::int64_t frames; ///< -1 for all.
    std::int64_t head;

    /// [frames, width]
    [[nodiscard]] at::Tensor of(const at::Tensor& all) const {
        const at::Tensor rows = (all.dim() == 4 ? all[batch] : all).select(1, head);
        return frames < 0 ? rows : rows.narrow(0, first, frames);
    }
};

class Attention {
public:
    Attention(const OperatorCall& call, RandomState random)
        : isFlash(call.handle.operator_name().name.starts_with("aten::_flash")), query_(call.input("query")),
          key_(call.input("key")), value_(call.input("value")), bias_(call.input("bias")),
          starts_(call.input(isFlash ? "cum_seq_q" : "cu_seqlens_q")), rate_(call.argument("dropout_p").toDouble()),
          scale_(call.argument("scale").toOptional<double>().value_or(1 / std::sqrt(query_.size(-1)))),
          random_(random) {
        const bool causal =
            isFlash ? call.argument("is_causal").toBool() : call.argument("custom_mask_type").toInt() != 0;
        const at::Tensor keyStarts = call.input(isFlash ? "cum_seq_k" : "cu_seqlens_k");
        if (causal || query_.size(-2) != key_.size(-2) || (isPacked() && !starts_.equal(keyStarts))) {
            giveUp("causal attention, grouped queries and packed cross-attention are not imitated.");
        }
        if (isPacked()) {
            const auto longest = starts_.diff().max().item<std::int64_t>();
            TORCH_CHECK(longest <= call.argument(isFlash ? "max_q" : "max_seqlen_q").toInt(),
                        "A sequence is longer than attention was told, so a GPU would leave rows of it out.");
        }
    }

    [[nodiscard]] bool isPacked() const { return starts_.defined() && starts_.numel() > 0; }

    [[nodiscard]] std::vector<Head> heads() const {
        std::vector<Head> all;
        for (std::int64_t sequence = 0; sequence < (isPacked() ? starts_.numel() - 1 : query_.size(0)); ++sequence) {
            const std::int64_t first = isPacked() ? starts_[sequence].item<std::int64_t>() : 0;
            const std::int64_t frames = isPacked() ? starts_[sequence + 1].item<std::int64_t>() - first : -1;
            for (std::int64_t head = 0; head < query_.size(-2); ++head) {
                all.push_back({sequence, isPacked() ? 0 : sequence, first, frames, head});
            }
        }
        return all;
    }

    /// Returns the logarithm of each row's sum, too.
    at::Tensor forward(const Head& head, const at::Tensor& output) const {
        const at::Tensor scores = scoresOf(head);
        head.of(output).copy_(dropped(scores.softmax(1), head).mm(widened(head.of(value_))));
        return scores.logsumexp(1);
    }

    /// `gradients` are those of the query, key, value and bias.
    void backward(const Head& head, const at::Tensor& ofOutput, const std::array<at::Tensor, 4>& gradients) const {
        const at::Tensor incoming = widened(head.of(ofOutput));
        const at::Tensor weights = scoresOf(head).softmax(1);
        const at::Tensor ofWeights = dropped(incoming.mm(widened(head.of(value_)).t()), head);
        const at::Tensor ofScores = at::_softmax_backward_data(ofWeights, weights, 1, at::kFloat);
        head.of(gradients[0]).copy_(ofScores.mm(widened(head.of(key_))).mul(scale_));
        head.of(gradients[1]).copy_(ofScores.t().mm(widened(head.of(query_))).mul(scale_));
        head.of(gradients[2]).copy_(dropped(weights, head).t().mm(incoming));
        if (gradients[3].defined()) {
            gradients[3][head.batch][head.head].copy_(ofScores);
        }
    }

    const bool isFlash;

private:
    [[nodiscard]] at::Tensor scoresOf(const Head& head) const {
        const at::Tensor scores = widened(head.of(query_)).mm(widened(head.of(key_)).t()).mul_(scale_);
        return bias_.defined() ? scores.add(bias_[head.batch][head.head]) : scores;
    }

    [[nodiscard]] at::Tensor dropped(const at::Tensor& weights, const Head& head) const {
        if (rate_ == 0) {
            return weights;
        }
        const at::Generator generator = random_.generator(head.sequence * query_.size(-2) + head.head);
        return at::rand(weights.sizes(), generator).ge_(rate_).div_(1 - rate_).mul_(weights);
    }

    at::Tensor query_;
    at::Tensor key_;
    at::Tensor value_;
    at::Tensor bias_;
    at::Tensor starts_;
    double rate_;
    double scale_;
    RandomState random_;
};

std::uint64_t* wordsOf(const at::Tensor& tensor) {
    return static_cast<std::uint64_t*>(tensor.data_ptr());
}

} // namespace

void computeAttention(const OperatorCall& call) {
    RandomState random = call.random;
    const bool isFlash = call.handle.operator_name().name.starts_with("aten::_flash");
    if (call.argument("dropout_p").toDouble() > 0 && isFlash) { // Its kernel writes the state down.
        std::ranges::copy(std::array{random.seed, random.offset}, wordsOf(call.output(2)));
    } else if (call.argument("dropout_p").toDouble() > 0) { // The other's host code does.
        random = {*wordsOf(call.output(2)), *wordsOf(call.output(3))};
    }
    const Attention attention(call, random);
    const at::Tensor sums = call.output(1);
    for (const Head& head : attention.heads()) {
        const at::Tensor own = attention.forward(head, call.output(0));
        if (sums.numel() > 0) {
            const at::Tensor row =
                sums.dim() == 2 ? sums[head.head].slice(0, head.first) : sums[head.sequence][head.head];
            row.narrow(0, 0, own.numel()).copy_(own);
        }
    }
}

void computeAttentionGradients(const OperatorCall& call) {
    RandomState random;
    if (const at::Tensor state = call.input("rng_state"); call.argument("dropout_p").toDouble() > 0) {
        random = state.defined()
                     ? RandomState{wordsOf(state)[0], wordsOf(state)[1]}
                     : RandomState{*wordsOf(call.input("philox_seed")), *wordsOf(call.input("philox_offset"))};
    }
    const Attention attention(call, random);
    const std::array gradients{call.output(0), call.output(1), call.output(2),
                               attention.isFlash ? at::Tensor() : call.output(3)};
    for (const Head& head : attention.heads()) {
        attention.backward(head, hostView(call.arguments[0].toTensor()), gradients);
    }
}

} // namespace simulated_gpu
