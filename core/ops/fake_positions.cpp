// The memory of torch/positions.cpp.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

namespace headroom {

FakeTensor FakeOps::addPositions(const Tensor& input, TensorId /*table*/) const {
    const Tensor sum = make(input.rows, input.width);
    pass_.allocator.touch(pass_.onCuda || input.itemBytes == 4 ? 8 * input.rows : sum.bytes()); // The CPU casts first.
    return made(sum, {input}, {}, {0, Tape::Gradients::PassedOn});
}

FakeTensor FakeOps::rotate(const Tensor& input) const {
    const Tensor waves = make(input.rows, spec_.hidden / spec_.heads);
    return made(like(input), {input}, {waves.memory});
}

FakeTensor FakeOps::keysByDistance(TensorId table) const {
    const Tensor keys = weight(table);
    const Tensor picks = make(2 * pass_.longest - 1, keys.rows);
    const Tensor repeated = made(make(keys.rows, spec_.hidden), {keys});
    const Tensor output = make(picks.rows, spec_.hidden);
    pass_.allocator.touch(picks.items());
    return made(output, {repeated}, {picks.memory});
}

FakeTensor FakeOps::sinusoidsByDistance() const {
    Tensor table = make(2 * pass_.longest - 1, spec_.hidden);
    pass_.allocator.touch(3 * table.bytes() / 2);
    return table;
}

FakeTensor FakeOps::addToRows(const Tensor& input, TensorId vector) const {
    const Tensor own = weight(vector);
    return made(like(input), {input, own}, {},
                {own.learns() ? rowSumScratch(pass_.device, input.rows, input.width) : 0, Tape::Gradients::PassedOn});
}

} // namespace headroom
