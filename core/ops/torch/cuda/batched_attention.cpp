#include "ops/torch/cuda/batched_attention.h"

#include "ops/kernel_choice.h"

#include <ATen/ops/bmm.h>
#include <ATen/ops/constant_pad_nd.h>
#include <text/batched_attention_cu.h>

#include <cmath>

namespace headroom {
namespace {

const std::string& attentionKernelSource() {
    static const std::string source = withPrelude(text::batched_attention_cu);
    return source;
}

constexpr unsigned oneWarp = 32;
/// Padded clips reach so much further than the longest, in both directions.
constexpr std::int64_t spareDistances = 8;

/// The attention of one group of clips. Its padded tensors are [clips x heads, length, head width].
class GroupAttention {
public:
    GroupAttention(const BatchedAttention& settings, const ClipGroup& group, const at::Tensor& query)
        : own_(settings), group_(group), like_(query), headWidth_(query.size(1) / settings.heads) {}

    /// `inputs` are the queries, the keys, the values and any relative queries.
    void forward(const Tensors& inputs, const at::Tensor& output) const {
        static const RuntimeKernel softmax(attentionKernelSource(), "softmax");
        const Tensors padded = pad(inputs);
        const at::Tensor mixed = makePadded(1, like_.scalar_type());
        for (std::int64_t first = 0; first < group_.length; first += queriesPerBatch) {
            const at::Tensor scores = matmulInFp32(queriesFrom(first, padded[0]), padded[1].mT());
            const at::Tensor relative =
                isRelative() ? matmulInFp32(queriesFrom(first, padded[3]), keysInReach(first).mT()) : at::Tensor();
            const at::Tensor weights = like_.new_empty(scores.sizes());
            softmax.launch(scores.device(), scores.size(0) * scores.size(1), oneWarp,
                           argumentsOf(scores, first, relative), argumentOf(weights));
            at::Tensor rows = queriesFrom(first, mixed[0]);
            at::bmm_out(rows, weights, padded[2]);
        }
        move({output}, mixed, true);
    }

    /// The same `inputs`, and then the output's gradient. `byClip` is that of WavLM's bias, [all clips, heads,
    /// distances], and `ofKeys` that of the relative keys, with their spare rows.
    void backward(const Tensors& inputs, const Tensors& gradients, const at::Tensor& ofGates, const at::Tensor& byClip,
                  const at::Tensor& ofKeys) const {
        static const RuntimeKernel softmaxGradient(attentionKernelSource(), "softmaxGradient");
        static const RuntimeKernel sumByDistance(attentionKernelSource(), "sumByDistance");
        const Tensors padded = pad(inputs);
        // Several batches of queries are added up in fp32.
        const bool addsUp = group_.length > queriesPerBatch;
        const std::int64_t parts = std::ssize(gradients);
        const at::Tensor sums = addsUp ? makePadded(parts, at::kFloat).zero_() : makePadded(parts, like_.scalar_type());
        const auto addProduct = [&](at::Tensor sum, const at::Tensor& left, const at::Tensor& right) {
            addsUp ? sum.add_(matmulInFp32(left, right)) : at::bmm_out(sum, left, right);
        };
        for (std::int64_t first = 0; first < group_.length; first += queriesPerBatch) {
            const at::Tensor queries = queriesFrom(first, padded[0]);
            const at::Tensor incoming = queriesFrom(first, padded.back());
            const at::Tensor scores = matmulInFp32(queries, padded[1].mT());
            const at::Tensor ofWeights = matmulInFp32(incoming, padded[2].mT());
            const at::Tensor weights = like_.new_empty(scores.sizes());
            const at::Tensor ofProducts = like_.new_empty(scores.sizes());
            const at::Tensor reach = isRelative() ? keysInReach(first) : at::Tensor();
            const at::Tensor relative =
                isRelative() ? matmulInFp32(queriesFrom(first, padded[3]), reach.mT()) : at::Tensor();
            const at::Tensor ofRelative = isRelative() ? like_.new_zeros(relative.sizes()) : at::Tensor();
            softmaxGradient.launch(scores.device(), scores.size(0) * scores.size(1), oneWarp,
                                   argumentsOf(scores, first, relative), addressOf(ofWeights), argumentOf(weights),
                                   argumentOf(ofProducts), addressOf(ofGates), argumentOf(ofRelative));
            if (byClip.defined()) {
                const at::Tensor own = byClip.narrow(0, group_.first, group_.clips);
                sumByDistance.launch(own.device(), blocksFor(own.numel()), usualThreads, argumentsOf(scores, first),
                                     own.numel(), addressOf(own));
            }
            addProduct(queriesFrom(first, sums[0]), ofProducts, padded[1]);
            addProduct(sums[1], ofProducts.mT(), queries);
            addProduct(sums[2], weights.mT(), incoming);
            if (isRelative()) {
                addProduct(queriesFrom(first, sums[3]), ofRelative, reach);
            }
            if (ofKeys.defined()) {
                const at::Tensor ofReach = matmulInFp32(ofRelative.mT(), queriesFrom(first, padded[3]));
                reachOf(ofKeys, first).add_(ofReach.unflatten(0, {group_.clips, own_.heads}).sum(0));
            }
        }
        move(gradients, sums, true);
    }

private:
    [[nodiscard]] bool isRelative() const { return own_.relativeKeys.defined(); }

    /// [heads, length + queries, head width]: the rows of a table with spare ones that these queries read.
    [[nodiscard]] at::Tensor reachOf(const at::Tensor& table, std::int64_t first) const {
        const std::int64_t queries = std::min(queriesPerBatch, group_.length - first);
        return table.narrow(0, table.size(0) / 2 - (first + queries - 1), group_.length + queries)
            .unflatten(1, {own_.heads, headWidth_})
            .transpose(0, 1);
    }

    /// The same of the relative keys, for each clip.
    [[nodiscard]] at::Tensor keysInReach(std::int64_t first) const {
        const at::Tensor reach =
            reachOf(at::constant_pad_nd(own_.relativeKeys, {0, 0, spareDistances, spareDistances}), first);
        return like_.new_empty({group_.clips, own_.heads, reach.size(1), headWidth_}).copy_(reach).flatten(0, 1);
    }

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

    [[nodiscard]] ScoreArguments argumentsOf(const at::Tensor& scores, std::int64_t firstQuery,
                                             const at::Tensor& relative = {}) const {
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
                .mask = own_.mask.argument(),
                .relative = addressOf(relative)};
    }

    const BatchedAttention& own_;
    ClipGroup group_;
    const at::Tensor& like_;
    std::int64_t headWidth_;
};

Tensors attentionGradients(const Tensors& inputs, const BatchedAttention& own) {
    const at::Tensor& query = inputs.front();
    Tensors gradients(inputs.size() - 1);
    std::ranges::generate(gradients, [&] { return query.new_empty(query.sizes()); });
    const at::Tensor& keys = own.relativeKeys;
    const at::Tensor ofKeys =
        trains(keys) ? keys.new_zeros({keys.size(0) + 2 * spareDistances, keys.size(1)}, at::kFloat) : at::Tensor();
    const at::Tensor ofGates = trains(own.gates) ? own.gates.new_empty(own.gates.sizes()) : at::Tensor();
    const at::Tensor byClip =
        trains(own.byDistance) ? own.byDistance.new_zeros({std::ssize(own.frames), own.heads, own.byDistance.size(1)})
                               : at::Tensor();
    for (const ClipGroup& group : groupsForPadding(own.frames)) {
        GroupAttention(own, group, query).backward(inputs, gradients, ofGates, byClip, ofKeys);
    }
    if (keys.defined()) {
        gradients.push_back(ofKeys.defined() ? ofKeys.narrow(0, spareDistances, keys.size(0)) : at::Tensor());
        return gradients;
    }
    gradients.insert(gradients.end(), {ofGates, byClip.defined() ? byClip.sum(0) : at::Tensor()});
    return gradients;
}

} // namespace

at::Tensor batchedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                            const BatchedAttention& settings) {
    HandWritten pass(
        {query, key, value, settings.gates, settings.byDistance, settings.relativeQueries, settings.relativeKeys}, {});
    Tensors inputs{query, key, value};
    inputs.insert(inputs.end(), settings.relativeQueries.defined() ? 1 : 0, settings.relativeQueries);
    const at::Tensor output = query.new_empty(query.sizes());
    for (const ClipGroup& group : groupsForPadding(settings.frames)) {
        GroupAttention(settings, group, query).forward(inputs, output);
    }
    return pass
        .finish({output},
                [inputs, settings](const Tensors& incoming) mutable {
                    inputs.push_back(incoming.front().contiguous());
                    return attentionGradients(inputs, settings);
                })
        .front();
}

} // namespace headroom
