#include "ops/torch/attention.h"

#include "hardware/torch/compute.h"
#include "hardware/torch/transfer.h"
#include "ops/kernel_choice.h"
#include "ops/position_buckets.h"
#include "ops/torch/cpu_attention.h"
#include "ops/torch/cuda/batched_attention.h"
#include "ops/torch/kept_value.h"

#include <ATen/ops/_efficient_attention_forward.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_softmax_backward_data.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cmath>

namespace headroom {
namespace {

/// [frames, hidden] seen as [heads, frames, hidden / heads].
at::Tensor byHead(const at::Tensor& rows, std::int64_t heads) {
    return rows.unflatten(1, {heads, -1}).transpose(0, 1);
}

/// A run of rows in the pack.
struct RowSpan {
    std::int64_t first;
    std::int64_t count;
};

/// All that attention reads. The last four may be undefined.
struct AttentionInputs {
    at::Tensor query;
    at::Tensor key;
    at::Tensor value;
    GatedBias bias;
    RelativeKeys<at::Tensor> relative;

    static AttentionInputs of(const std::vector<at::Tensor>& all) {
        return {all[0], all[1], all[2], {all[3], all[4]}, {all[5], all[6]}};
    }
    [[nodiscard]] std::vector<at::Tensor> all() const {
        return {query, key, value, bias.gates, bias.byDistance, relative.queries, relative.byDistance};
    }
};

/// Attention for what the fused kernels lack. It takes a block of queries at a time, and
/// recomputes their probabilities and masks in the backward pass. The arithmetic is in fp32.
class BlockwiseAttention {
public:
    BlockwiseAttention(AttentionShape shape, Dropout dropout)
        : shape_(std::move(shape)), dropout_(std::move(dropout)) {}

    [[nodiscard]] at::Tensor forward(const AttentionInputs& inputs) const {
        at::Tensor output = at::empty_like(inputs.query);
        forEachClip([&](RowSpan clip) {
            const at::Tensor keys = load(inputs.key, clip);
            const at::Tensor values = load(inputs.value, clip);
            forEachBlock(clip, [&](RowSpan block) {
                store(output, block,
                      drop(probabilities(load(inputs.query, block), keys, inputs, clip, block), block).bmm(values));
            });
        });
        return output;
    }

    [[nodiscard]] AttentionInputs backward(const AttentionInputs& inputs, const at::Tensor& outputGradient) const {
        const auto zerosIfLearned = [](const at::Tensor& input) {
            return trains(input) ? input.new_zeros(input.sizes(), at::kFloat) : at::Tensor();
        };
        const at::Tensor& relativeQueries = inputs.relative.queries;
        AttentionInputs gradients{at::empty_like(inputs.query),
                                  at::empty_like(inputs.key),
                                  at::empty_like(inputs.value),
                                  {zerosIfLearned(inputs.bias.gates), zerosIfLearned(inputs.bias.byDistance)},
                                  {relativeQueries.defined() ? at::empty_like(relativeQueries) : at::Tensor(),
                                   zerosIfLearned(inputs.relative.byDistance)}};
        forEachClip([&](RowSpan clip) {
            const at::Tensor keys = load(inputs.key, clip);
            const at::Tensor values = load(inputs.value, clip);
            const at::Tensor keyGradient = keys.new_zeros(keys.sizes());
            const at::Tensor valueGradient = values.new_zeros(values.sizes());
            forEachBlock(clip, [&](RowSpan block) {
                const at::Tensor queries = load(inputs.query, block);
                const at::Tensor incoming = load(outputGradient, block);
                const at::Tensor weights = probabilities(queries, keys, inputs, clip, block);
                valueGradient.baddbmm_(drop(weights, block).mT(), incoming);
                const at::Tensor scoreGradient =
                    at::_softmax_backward_data(drop(incoming.bmm(values.mT()), block), weights, -1, at::kFloat);
                store(gradients.query, block, scoreGradient.bmm(keys).mul_(scaleOf(keys)));
                keyGradient.baddbmm_(scoreGradient.mT(), queries, 1, scaleOf(keys));
                addBiasGradient(gradients.bias, inputs.bias, scoreGradient, clip, block);
                if (relativeQueries.defined()) {
                    addRelativeGradient(gradients.relative, inputs.relative, scoreGradient, clip, block);
                }
            });
            store(gradients.key, clip, keyGradient);
            store(gradients.value, clip, valueGradient);
        });
        return gradients;
    }

private:
    void forEachClip(const std::function<void(RowSpan)>& visit) const {
        std::int64_t first = 0;
        for (const std::int64_t frames : shape_.frames) {
            visit({first, frames});
            first += frames;
        }
    }

    static void forEachBlock(RowSpan clip, const std::function<void(RowSpan)>& visit) {
        for (std::int64_t done = 0; done < clip.count; done += queriesPerBlock) {
            visit({clip.first + done, std::min(queriesPerBlock, clip.count - done)});
        }
    }

    static double scaleOf(const at::Tensor& keys) { return 1 / std::sqrt(static_cast<double>(keys.size(-1))); }

    /// [heads, count, 1]
    static at::Tensor gatesOf(const at::Tensor& gates, RowSpan block) {
        return gates.narrow(0, block.first, block.count).t().unsqueeze(2);
    }

    /// The rows of a table by distance that a block's queries read.
    static RowSpan reachOf(const at::Tensor& table, RowSpan clip, RowSpan block) {
        return {table.size(0) / 2 - (block.first - clip.first + block.count - 1), clip.count + block.count - 1};
    }

    [[nodiscard]] at::Tensor probabilities(const at::Tensor& queries, const at::Tensor& keys,
                                           const AttentionInputs& inputs, RowSpan clip, RowSpan block) const {
        const at::Tensor scores = queries.mul(scaleOf(keys)).bmm(keys.mT());
        if (const GatedBias& bias = inputs.bias; bias.gates.defined()) {
            scores.addcmul_(bias.ungated(block.first - clip.first, block.count, clip.count),
                            gatesOf(bias.gates, block));
        }
        if (const at::Tensor& table = inputs.relative.byDistance; table.defined()) {
            const at::Tensor products =
                load(inputs.relative.queries, block).bmm(load(table, reachOf(table, clip, block)).mT());
            scores.add_(distancesAsKeys(products), scaleOf(keys));
        }
        return scores.softmax(-1);
    }

    static at::Tensor zerosByDistance(const at::Tensor& scores) {
        return scores.new_zeros({scores.size(0), scores.size(1), scores.size(1) + scores.size(2) - 1});
    }

    void addRelativeGradient(const RelativeKeys<at::Tensor>& sums, const RelativeKeys<at::Tensor>& relative,
                             const at::Tensor& scoreGradient, RowSpan clip, RowSpan block) const {
        const RowSpan reach = reachOf(relative.byDistance, clip, block);
        const at::Tensor queries = load(relative.queries, block);
        const at::Tensor ofProducts = zerosByDistance(scoreGradient);
        distancesAsKeys(ofProducts).add_(scoreGradient, scaleOf(queries));
        store(sums.queries, block, ofProducts.bmm(load(relative.byDistance, reach)));
        if (sums.byDistance.defined()) {
            byHead(sums.byDistance.narrow(0, reach.first, reach.count), shape_.heads)
                .add_(ofProducts.mT().bmm(queries));
        }
    }

    static void addBiasGradient(const GatedBias& sums, const GatedBias& bias, const at::Tensor& scoreGradient,
                                RowSpan clip, RowSpan block) {
        const std::int64_t first = block.first - clip.first;
        if (sums.gates.defined()) {
            gatesOf(sums.gates, block)
                .copy_(bias.ungated(first, block.count, clip.count).mul_(scoreGradient).sum(2, true));
        }
        if (sums.byDistance.defined()) {
            const at::Tensor skewed = zerosByDistance(scoreGradient);
            distancesAsKeys(skewed).addcmul_(scoreGradient, gatesOf(bias.gates, block));
            GatedBias::reach(sums.byDistance, first, block.count, clip.count).add_(skewed.sum(1));
        }
    }

    [[nodiscard]] at::Tensor load(const at::Tensor& rows, RowSpan span) const {
        return byHead(rows.narrow(0, span.first, span.count), shape_.heads).contiguous().to(at::kFloat);
    }

    void store(const at::Tensor& rows, RowSpan span, const at::Tensor& heads) const {
        byHead(rows.narrow(0, span.first, span.count), shape_.heads).copy_(heads);
    }

    [[nodiscard]] at::Tensor drop(const at::Tensor& weights, RowSpan block) const {
        return dropout_.rate == 0 ? weights : dropout_.rows(block.first, block.count).masked(weights);
    }

    AttentionShape shape_;
    Dropout dropout_;
};

struct BlockwiseFunction : torch::autograd::Function<BlockwiseFunction> {
    using IfAny = std::optional<at::Tensor>;

    static at::Tensor forward(torch::autograd::AutogradContext* context, const at::Tensor& query, const at::Tensor& key,
                              const at::Tensor& value, const IfAny& gates, const IfAny& biasByDistance,
                              const IfAny& relativeQueries, const IfAny& keysByDistance,
                              const BlockwiseAttention& attention) {
        const at::Tensor none;
        const AttentionInputs inputs{query,
                                     key,
                                     value,
                                     {gates.value_or(none), biasByDistance.value_or(none)},
                                     {relativeQueries.value_or(none), keysByDistance.value_or(none)}};
        context->save_for_backward(inputs.all());
        context->saved_data["attention"] = keepForBackward(attention);
        return attention.forward(inputs);
    }

    static torch::autograd::variable_list backward(torch::autograd::AutogradContext* context,
                                                   const torch::autograd::variable_list& incoming) {
        auto gradients = keptValue<BlockwiseAttention>(context->saved_data["attention"])
                             .backward(AttentionInputs::of(context->get_saved_variables()), incoming[0])
                             .all();
        gradients.emplace_back();
        return gradients;
    }
};

at::Tensor fusedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                          const AttentionShape& shape, const Dropout& dropout) {
    const auto queries = query.split_with_sizes(shape.frames);
    const auto keys = key.split_with_sizes(shape.frames);
    const auto values = value.split_with_sizes(shape.frames);
    const auto batchOfOne = [&](const at::Tensor& rows) { return byHead(rows, shape.heads).unsqueeze(0); };
    std::vector<at::Tensor> outputs;
    for (std::size_t clip = 0; clip < queries.size(); ++clip) {
        if (dropout.rate > 0) {
            // CUDA's kernel draws its own mask. With a seed for each clip and site, a checkpointed layer or other
            // micro-batches draw the same one.
            seedCudaDevice(query.device().index(), shape.clips[clip].with(dropout.site.bits()).bits());
        }
        const at::Tensor heads = at::scaled_dot_product_attention(batchOfOne(queries[clip]), batchOfOne(keys[clip]),
                                                                  batchOfOne(values[clip]), {}, dropout.rate);
        outputs.push_back(heads.squeeze(0).transpose(0, 1).flatten(1));
    }
    return outputs.size() == 1 ? outputs.front() : at::cat(outputs);
}

/// Its masks are drawn for the pack: a checkpointed layer gets the same ones, and other micro-batches get others.
at::Tensor flashAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                          const AttentionShape& shape, const Dropout& dropout) {
    if (dropout.rate > 0) {
        seedCudaDevice(query.device().index(), shape.clips.front().with(dropout.site.bits()).bits());
    }
    const auto inHeads = [&](const at::Tensor& rows) { return rows.unflatten(1, {shape.heads, -1}); };
    const std::int64_t longest = std::ranges::max(shape.frames);
    return std::get<0>(at::_flash_attention_forward(inHeads(query), inHeads(key), inHeads(value), shape.starts,
                                                    shape.starts, longest, longest, dropout.rate, false, false))
        .flatten(1);
}

at::Tensor efficientAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                              const AttentionShape& shape) {
    const auto inHeads = [&](const at::Tensor& rows) { return rows.unflatten(1, {shape.heads, -1}).unsqueeze(0); };
    const std::int64_t longest = std::ranges::max(shape.frames);
    const bool learns = at::GradMode::is_enabled() && (trains(query) || trains(key) || trains(value));
    return std::get<0>(at::_efficient_attention_forward(inHeads(query), inHeads(key), inHeads(value), {}, shape.starts,
                                                        shape.starts, longest, longest, 0, 0, learns))
        .view(query.sizes());
}

} // namespace

at::Tensor clipStarts(const std::vector<std::int64_t>& frames, c10::Device device) {
    std::vector<std::int32_t> starts{0};
    for (const std::int64_t count : frames) {
        starts.push_back(starts.back() + static_cast<std::int32_t>(count));
    }
    return upload(starts, at::kInt, device);
}

/// Each row starts one place further left than the last.
at::Tensor distancesAsKeys(const at::Tensor& byDistance) {
    std::vector<std::int64_t> sizes = byDistance.sizes().vec();
    std::vector<std::int64_t> strides = byDistance.strides().vec();
    const std::int64_t queries = byDistance.size(-2);
    strides[strides.size() - 2] = sizes.back() - 1;
    sizes.back() -= queries - 1;
    return byDistance.as_strided(sizes, strides, queries - 1);
}

at::Tensor GatedBias::reach(const at::Tensor& all, std::int64_t first, std::int64_t count, std::int64_t frames) {
    return all.narrow(1, all.size(1) / 2 - (first + count - 1), frames + count - 1);
}

at::Tensor GatedBias::ungated(std::int64_t first, std::int64_t count, std::int64_t frames) const {
    return reach(byDistance, first, count, frames).unfold(1, frames, 1).flip(1);
}

at::Tensor biasByDistance(const at::Tensor& table, std::int64_t farthestBucket, std::int64_t longest) {
    const std::vector<std::int64_t> buckets = bucketsByDistance(table.size(0), farthestBucket, longest);
    return table.t().index_select(1, upload(buckets, at::kLong, table.device()));
}

at::Tensor packedAttention(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value,
                           const AttentionShape& shape, const Dropout& dropout, const GatedBias& bias,
                           const Relative& relative) {
    const RelativeKeys<at::Tensor> keys = relative.value_or(RelativeKeys<at::Tensor>());
    const AttentionCase own{.cuda = query.is_cuda(),
                            .sixteenBits = query.element_size() == 2,
                            .bf16 = query.scalar_type() == at::kBFloat16,
                            .heads = shape.heads,
                            .headWidth = query.size(1) / shape.heads,
                            .dropoutRate = dropout.rate,
                            .biased = bias.gates.defined() || relative.has_value(),
                            .joins = shape.starts.defined(),
                            .frames = shape.frames};
    switch (own.kernel(fastPaths())) {
    case AttentionKernel::Flash:
        return flashAttention(query, key, value, shape, dropout);
    case AttentionKernel::Efficient:
        return efficientAttention(query, key, value, shape);
    case AttentionKernel::Batched:
        return batchedAttention(query, key, value,
                                {shape.frames, shape.starts, shape.heads, dropout.mask(), bias.gates, bias.byDistance,
                                 keys.queries, keys.byDistance});
    case AttentionKernel::FusedByClip:
        return fusedAttention(query, key, value, shape, dropout);
    case AttentionKernel::CpuTiles:
        return cpuAttention(query, key, value, shape, dropout);
    case AttentionKernel::Blockwise:
        break;
    }
    const auto ifAny = [](const at::Tensor& input) { return input.defined() ? std::optional(input) : std::nullopt; };
    return BlockwiseFunction::apply(query, key, value, ifAny(bias.gates), ifAny(bias.byDistance), ifAny(keys.queries),
                                    ifAny(keys.byDistance), BlockwiseAttention(shape, dropout));
}

} // namespace headroom
