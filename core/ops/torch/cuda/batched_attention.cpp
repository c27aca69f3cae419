#include "ops/torch/cuda/batched_attention.h"

#include "ops/kernel_choice.h"

#include <ATen/ops/bmm.h>
#include <text/batched_attention_cu.h>

#include <cmath>

namespace headroom {
namespace {

const std::string& attentionKernelSource() {
    static const std::string source = withPrelude(text::batched_attention_cu);
    return source;
}

constexpr unsigned oneWarp = 32;

/// The attention of one group of clips. Its padded tensors are [clips x heads, length, head width].
class GroupAttention {
public:
    GroupAttention(const BatchedAttention& settings, const ClipGroup& group, const at::Tensor& query)
        : own_(settings), group_(group), like_(query), headWidth_(query.size(1) / settings.heads) {}

    void forward(const Tensors& inputs, const at::Tensor& output) const {
        static const RuntimeKernel softmax(attentionKernelSource(), "softmax");
        const Tensors padded = pad(inputs);
        const at::Tensor mixed = makePadded(1, like_.scalar_type());
        for (std::int64_t first = 0; first < group_.length; first += queriesPerBatch) {
            const at::Tensor scores = matmulInFp32(queriesFrom(first, padded[0]), padded[1].mT());
            const at::Tensor weights = like_.new_empty(scores.sizes());
            softmax.launch(scores.device(), scores.size(0) * scores.size(1), oneWarp, argumentsOf(scores, first),
                           argumentOf(weights));
            at::Tensor rows = queriesFrom(first, mixed[0]);
            at::bmm_out(rows, weights, padded[2]);
        }
        move({output}, mixed, true);
    }

    /// `inputs` end with the output's gradient. `byClip` is that of the bias, [all clips, heads, distances].
    void backward(const Tensors& inputs, const Tensors& gradients, const at::Tensor& ofGates,
                  const at::Tensor& byClip) const {
        static const RuntimeKernel softmaxGradient(attentionKernelSource(), "softmaxGradient");
        static const RuntimeKernel sumByDistance(attentionKernelSource(), "sumByDistance");
        const Tensors padded = pad(inputs);
        // Several batches of queries are added up in fp32.
        const bool addsUp = group_.length > queriesPerBatch;
        const at::Tensor sums = addsUp ? makePadded(3, at::kFloat).zero_() : makePadded(3, like_.scalar_type());
        const auto addProduct = [&](at::Tensor sum, const at::Tensor& left, const at::Tensor& right) {
            addsUp ? sum.add_(matmulInFp32(left, right)) : at::bmm_out(sum, left, right);
        };
        for (std::int64_t first = 0; first < group_.length; first += queriesPerBatch) {
            const at::Tensor queries = queriesFrom(first, padded[0]);
            const at::Tensor incoming = queriesFrom(first, padded[3]);
            const at::Tensor scores = matmulInFp32(queries, padded[1].mT());
            const at::Tensor ofWeights = matmulInFp32(incoming, padded[2].mT());
            const at::Tensor weights = like_.new_empty(scores.sizes());
            const at::Tensor ofProducts = like_.new_empty(scores.sizes());
            softmaxGradient.launch(scores.device(), scores.size(0) * scores.size(1), oneWarp,
                                   argumentsOf(scores, first), addressOf(ofWeights), argumentOf(weights),
                                   argumentOf(ofProducts), addressOf(ofGates));
            if (byClip.defined()) {
                const at::Tensor own = byClip.narrow(0, group_.first, group_.clips);
                sumByDistance.launch(own.device(), blocksFor(own.numel()), usualThreads, argumentsOf(scores, first),
                                     own.numel(), addressOf(own));
            }
            addProduct(queriesFrom(first, sums[0]), ofProducts, padded[1]);
            addProduct(sums[1], ofProducts.mT(), queries);
            addProduct(sums[2], weights.mT(), incoming);
        }
        move(gradients, sums, true);
    }

private:
    static at::Tensor queriesFrom(std::int64_t first, const at::Tensor& padded) {
        return padded.slice(1, first, first + queriesPerBatch);
    }

    [[nodiscard]] at::Tensor makePadded(std::int64_t parts, at::ScalarType type) const {
        return like_.new_empty({parts, group_.clips * own_.heads, group_.length, headWidth_}, type);
    }

    [[nodiscard]] Tensors pad(const Tensors& packs) const {
        const at::Tensor padded = makePadded(std::ssize(packs), like_.scalar_type());
        move(packs, padded, false);
        return padded.unbind();
    }

    void move(const Tensors& packs, const at::Tensor& padded, bool toPacks) const {
        static const RuntimeKernel kernel(attentionKernelSource(), "padHeads");
        PaddingArguments arguments{.padded = argumentOf(padded),
                                   .starts = addressOf<int>(own_.starts) + group_.first,
                                   .clips = static_cast<int>(group_.clips),
                                   .heads = static_cast<int>(own_.heads),
                                   .length = static_cast<int>(group_.length),
                                   .headWidth = static_cast<int>(headWidth_),
                                   .toPacks = toPacks};
        std::ranges::transform(packs, arguments.packs, argumentOf);
        kernel.launch(padded.device(), blocksFor(padded.numel() / 4), usualThreads, arguments, padded.numel() / 4);
    }

    [[nodiscard]] ScoreArguments argumentsOf(const at::Tensor& scores, std::int64_t firstQuery) const {
        return {.scores = addressOf(scores),
                .starts = addressOf<int>(own_.starts) + group_.first,
                .heads = static_cast<int>(own_.heads),
                .length = static_cast<int>(group_.length),
                .firstQuery = static_cast<int>(firstQuery),
                .queries = static_cast<int>(scores.size(1)),
                .scale = 1 / std::sqrt(static_cast<float>(headWidth_)),
                .gates = addressOf(own_.gates),
                .byDistance = addressOf(own_.byDistance),
                .distances = own_.byDistance.defined() ? static_cast<int>(own_.byDistance.size(1)) : 0,
                .mask = own_.mask.argument()};
    }

    const BatchedAttention& own_;
    ClipGroup group_;
    const at::Tensor& like_;
    std::int64_t headWidth_;
};

Tensors attentionGradients(const Tensors& inputs, const BatchedAttention& own) {
    const at::Tensor& query = inputs.front();
    Tensors gradients{query.new_empty(query.sizes()), query.new_empty(query.sizes()), query.new_empty(query.sizes())};
    const at::Tensor ofGates = trains(own.gates) ? own.gates.new_empty(own.gates.sizes()) : at::Tensor();
    const at::Tensor byClip =
        trains(own.byDistance) ? own.byDistance.new_zeros({std::ssize(own.frames), own.heads, own.byDistance.size(1)})
                               : at::Tensor();
    for (const ClipGroup& group : groupsForPadding(own.frames)) {
        GroupAttention(own, group, query).backward(inputs, gradients, ofGates, byClip);
    }
    gradients.insert(gradients.end(), {ofGates, byClip.defined() ? byClip.sum(0) : at::Tensor()});
    return gradients;
}

} // namespace

at::Tensor batchedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                            const BatchedAttention& settings) {
    HandWritten pass({query, key, value, settings.gates, settings.byDistance}, {});
    const at::Tensor output = query.new_empty(query.sizes());
    for (const ClipGroup& group : groupsForPadding(settings.frames)) {
        GroupAttention(settings, group, query).forward({query, key, value}, output);
    }
    return pass
        .finish({output},
                [query, key, value, settings](const Tensors& incoming) {
                    return attentionGradients({query, key, value, incoming.front().contiguous()}, settings);
                })
        .front();
}

} // namespace headroom
