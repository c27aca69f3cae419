// The memory of ops/torch/stock_kernels.h.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

#include <algorithm>
#include <numeric>

namespace headroom {

FakeTensor FakeOps::storedDropout(const Tensor& input, Use use) const {
    const Tensor mask = make(input.rows, input.width, pass_.onCuda ? 1 : input.itemBytes, use);
    pass_.allocator.touch(pass_.onCuda || input.itemBytes == 4 ? 0 : 4 * input.items());
    return made(like(input, use), {input}, {mask.memory});
}

FakeTensor FakeOps::squareAttention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const PositionBias<Tensor>& bias, double rate) const {
    const std::int64_t cells = std::inner_product(pass_.frames.begin(), pass_.frames.end(), pass_.frames.begin(), 0L);
    Tensor weights;
    {
        const Tensor queries = copy(query);
        const Tensor keys = copy(key);
        weights = made(make(spec_.heads, cells, query.itemBytes, Use::Square), {queries, keys},
                       {queries.memory, keys.memory});
    }
    weights = cast(weights, 4, Use::Square);
    if (bias.relative) { // The matmul copies the keys for each clip.
        const Tensor queries = copy(bias.relative->queries);
        const Tensor table = cast(bias.relative->byDistance, query.itemBytes);
        const Tensor keys = made(make(std::ssize(pass_.frames) * table.rows, table.width, table.itemBytes), {table});
        const Tensor products = made(make(spec_.heads, 2 * cells - pass_.rows, query.itemBytes, Use::Square),
                                     {queries, keys}, {queries.memory, keys.memory});
        const Tensor skewed = made({products.memory, weights.rows, weights.width, query.itemBytes}, {products});
        pass_.allocator.touch(pass_.onCuda || query.itemBytes == 4 ? 0 : weights.bytes());
        weights = made(weights, {weights, skewed}, {}, {0, Tape::Gradients::PassedOn});
    }
    if (bias.table != noTensor) {
        const Tensor table =
            made(make(spec_.heads, pass_.longest * pass_.longest, 4, Use::Square), {biasByDistance(bias.table)});
        const Tensor gated = made(like(weights, Use::Square), {table, bias.gates},
                                  {bias.gates.learns() ? table.memory : nullptr, bias.gates.memory},
                                  {bias.gates.learns() ? weights.bytes() : 0});
        weights = made(weights, {weights, gated}, {}, {0, Tape::Gradients::PassedOn});
    }
    if (pass_.uneven) {
        weights = copy(weights, Use::Square);
    }
    {
        const Tensor probabilities = like(weights, Use::Square);
        // CUDA's backward kernel first multiplies the gradient by the probabilities.
        weights = made(probabilities, {weights}, {probabilities.memory}, {pass_.onCuda ? weights.bytes() : 0});
    }
    weights = cast(rate > 0 ? storedDropout(weights, Use::Square) : weights, value.itemBytes, Use::Square);
    const Tensor values = copy(value);
    return copy(made(like(value), {weights, values}, {weights.memory, values.memory}));
}

FakeTensor FakeOps::stockConv(const Tensor& input, const Tensor& kernel, const Tensor& bias, std::int64_t steps,
                              std::int64_t groups) const {
    const Tensor output = make(steps, kernel.rows, input.itemBytes);
    const Scratch scratch = convScratch(pass_.device, std::ssize(pass_.samples), input, kernel, output, groups);
    pass_.allocator.touch(scratch.forward);
    return made(output, {input, kernel, bias}, {input.memory, kernel.memory}, {scratch.backward});
}

} // namespace headroom
