// The memory of the kernels in torch/cuda, and of attention over a whole pack.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

namespace headroom {

FakeTensor FakeOps::heldWeight(TensorId id) const {
    return {.source = weight(id).source};
}

FakeTensor FakeOps::fusedLinears(const Tensor& input, const Affine& layer, std::int64_t itemBytes, std::int64_t parts,
                                 bool inPlace) const {
    const Tensor matrix = weight(layer.weight);
    const FakeAllocator::Held rows =
        input.itemBytes == itemBytes ? input.memory : make(input.rows, input.width, itemBytes).memory;
    const FakeAllocator::Held narrow = pass_.allocator.hold(itemBytes == 4 ? 0 : parts * matrix.items() * itemBytes);
    const Tensor output = make(input.rows, parts * matrix.rows, itemBytes);
    // Backward, the parts' gradients are copied side by side. The tape counts one of them, and the input's gradient,
    // which is made once the rows are freed.
    const std::int64_t joining = parts == 1 ? 0 : 2 * output.bytes() - output.bytes() / parts;
    const std::int64_t early = inPlace && input.learns() ? input.bytes() : 0;
    return made(output, {input, heldWeight(layer.weight)},
                {matrix.learns() ? rows : nullptr, input.learns() ? narrow : nullptr},
                {std::max<std::int64_t>(joining - early, 0)});
}

std::vector<FakeTensor> FakeOps::projections(const Tensor& input, const LayerLayout& layer, bool passesInput) const {
    Tensor part = fusedLinears(input, layer.query, pass_.computeBytes, 3, passesInput);
    part.width = spec_.hidden;
    return {part, part, part, input};
}

std::vector<FakeTensor> FakeOps::normedProjections(const Tensor& input, const LayerLayout& layer) const {
    const Tensor normed =
        made(make(input.rows, input.width, pass_.computeBytes), {input, heldWeight(layer.attentionNorm.weight)},
             {input.memory, pass_.allocator.hold(8 * input.rows)});
    std::vector<Tensor> parts = projections(normed, layer, false);
    parts.back() = input;
    return parts;
}

FakeTensor FakeOps::fusedNorm(const Tensor& input, const Affine& layer) const {
    return made(make(input.rows, input.width), {input, heldWeight(layer.weight)},
                {input.memory, pass_.allocator.hold(8 * input.rows)}, {12 * partialSumsFor(input.rows) * input.width});
}

FakeTensor FakeOps::layerEnd(const Tensor& residual, const Tensor& mixed, const LayerLayout& layer,
                             const LayerSites& sites) const {
    FakeAllocator& allocator = pass_.allocator;
    const Tensor anchor = heldWeight(layer.expand.weight);
    const bool learns = pass_.tape.isRecording() && (residual.learns() || mixed.learns() || anchor.learns());
    const std::int64_t rows = residual.rows;
    const std::int64_t narrow = mixed.itemBytes;
    const std::int64_t wideBytes = rows * spec_.intermediate * narrow;
    // With a backward pass to come the weights are cast together, and otherwise one at a time.
    const std::int64_t square = narrow == 4 ? 0 : narrow * spec_.hidden * spec_.hidden;
    const std::int64_t oblong = narrow == 4 ? 0 : narrow * spec_.hidden * spec_.intermediate;
    const FakeAllocator::Held matrices = allocator.hold(learns ? square + 2 * oblong : 0);
    const auto ifAny = [&](bool needed, std::int64_t bytes) { return needed ? allocator.hold(bytes) : nullptr; };

    const bool endsInMatmul = spec_.preNorm && sites.afterContract.rate == 0;
    const FakeAllocator::Held middle = ifAny((spec_.preNorm && !endsInMatmul) || learns, residual.bytes() + 8 * rows);
    Tensor result = endsInMatmul ? like(residual) : Tensor();
    const FakeAllocator::Held normed = ifAny(!spec_.preNorm, residual.bytes());
    FakeAllocator::Held expandInput = spec_.preNorm || narrow < 4 ? allocator.hold(mixed.bytes()) : normed;
    allocator.touch(mixed.bytes() + (learns ? 0 : square));
    FakeAllocator::Held expanded = allocator.hold(wideBytes);
    allocator.touch(learns ? 0 : oblong);
    expandInput = anchor.learns() ? expandInput : nullptr;
    FakeAllocator::Held activated = ifAny(learns, wideBytes);
    const FakeAllocator::Held branch = ifAny(!endsInMatmul, mixed.bytes());
    allocator.touch(learns ? 0 : oblong);
    activated = anchor.learns() ? activated : nullptr;
    expanded = learns ? expanded : nullptr;
    result = endsInMatmul ? result : like(residual);
    const FakeAllocator::Held last = ifAny(learns && !spec_.preNorm, residual.bytes() + 8 * rows);

    // The backward pass peaks at its start, or where the wide gradient has taken the place of what was kept.
    const std::int64_t partials = 4 * partialSumsFor(rows);
    const std::int64_t inPlaceOfKept = (anchor.learns() ? 0 : wideBytes) - (spec_.preNorm ? 0 : residual.bytes());
    const std::int64_t later =
        inPlaceOfKept + std::max<std::int64_t>(partials * spec_.intermediate - mixed.bytes() - oblong, 0);
    const Tensor half = made(result, {residual, mixed, anchor}, {anchor.learns() ? mixed.memory : nullptr, middle});
    return made(result, {half}, {matrices, expandInput, expanded, activated, last},
                {mixed.bytes() + 3 * partials * spec_.hidden + std::max<std::int64_t>(later, 0),
                 spec_.preNorm ? Tape::Gradients::PassedOn : Tape::Gradients::Fresh});
}

FakeTensor FakeOps::pooledAtOnce(const Tensor& input, std::int64_t parts, bool keepsInput, const Tensor& scores) const {
    const Tensor pooled = make(std::ssize(pass_.frames), parts * input.width);
    return made(pooled, {input, scores}, {pooled.memory, keepsInput ? input.memory : nullptr, scores.memory},
                {input.learns() ? 0 : input.bytes()});
}

FakeTensor FakeOps::batchedAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const PositionBias<Tensor>& bias) const {
    const Tensor distances = bias.table != noTensor ? biasByDistance(bias.table) : Tensor();
    const auto [relativeQueries, keys] = bias.relative.value_or(RelativeKeys<Tensor>());
    Scratch scratch;
    for (const ClipGroup& group : groupsForPadding(pass_.frames)) {
        const std::int64_t padded = group.clips * group.length * spec_.hidden * query.itemBytes;
        const std::int64_t queries = std::min(group.length, queriesPerBatch);
        const std::int64_t scores = group.clips * spec_.heads * queries * group.length * (4 + query.itemBytes);
        const std::int64_t sums = group.length > queriesPerBatch ? 16 * padded / query.itemBytes : 3 * padded;
        Scratch own{4 * padded + scores, 4 * padded + sums + 2 * scores};
        if (bias.relative) { // The keys in reach, for each clip, and their products with the queries.
            const std::int64_t reach = group.clips * (group.length + queries) * spec_.hidden;
            const std::int64_t products = group.clips * (group.length + queries) * spec_.heads * queries;
            own.forward +=
                padded + 4 * products +
                std::max<std::int64_t>(query.itemBytes * reach - scores / (4 + query.itemBytes) * query.itemBytes, 0);
            own.backward += padded + (group.length > queriesPerBatch ? 4 * padded / query.itemBytes : padded) +
                            query.itemBytes * reach + (4 + query.itemBytes) * products +
                            (keys.learns() ? 4 * (reach + reach / group.clips) : 0);
        }
        scratch = {std::max(scratch.forward, own.forward), std::max(scratch.backward, own.backward)};
    }
    const Tensor output = like(query);
    pass_.allocator.touch(scratch.forward);
    return made(output, {query, key, value, bias.gates, distances, relativeQueries, keys},
                {query.memory, key.memory, value.memory, bias.gates.memory, distances.memory, relativeQueries.memory,
                 keys.memory},
                {scratch.backward + (distances.learns() ? std::ssize(pass_.frames) * distances.bytes() : 0)});
}

FakeTensor FakeOps::efficientAttention(const Tensor& query, const Tensor& key, const Tensor& value) const {
    const std::int64_t clips = std::ssize(pass_.frames);
    const Tensor output = like(query);
    const FakeAllocator::Held sums =
        pass_.allocator.hold(pass_.tape.isRecording() ? 4 * clips * spec_.heads * roundUp(pass_.longest, 32) : 0);
    return made(output, {query, key, value}, {query.memory, key.memory, value.memory, output.memory, sums},
                {efficientAttentionScratch(spec_, clips, pass_.longest)});
}

FakeTensor FakeOps::flashAttention(const Tensor& query, const Tensor& key, const Tensor& value) const {
    const Tensor output = like(query);
    const FakeAllocator::Held sums = pass_.allocator.hold(4 * spec_.heads * query.rows + 2 * cudaBlockGranule);
    return made(output, {query, key, value}, {query.memory, key.memory, value.memory, output.memory, sums},
                {packedAttentionScratch(spec_, std::ssize(pass_.frames), query.rows)});
}

} // namespace headroom
