// The memory of torch/convolutions.cpp.

#include "ops/fake_ops.h"

#include "ops/library_scratch.h"

namespace headroom {

FakeTensor FakeOps::windows(const Tensor& input, const ConvShape& conv) const {
    const std::int64_t steps = pass_.rows * conv.stepsPerFrame;
    const std::int64_t width = input.items() / steps;
    std::int64_t length = 1;
    std::int64_t outputs = 0;
    for (std::size_t clip = 0; clip < pass_.frames.size(); ++clip) {
        length += conv.spanOf(pass_.ownFrames[clip]);
        outputs += conv.outputsFor(pass_.frames[clip]);
    }
    const Tensor line = made(make(length, width, input.itemBytes), {input}, {pass_.allocator.hold(8 * steps)});
    const Tensor all = made({line.memory, length / conv.stride, conv.kernel * width, input.itemBytes}, {line});
    return made(make(outputs, all.width, all.itemBytes), {all}, {pass_.allocator.hold(8 * outputs)});
}

FakeTensor FakeOps::depthwiseConv(const Tensor& input, TensorId kernel, std::int64_t /*before*/) const {
    const Tensor own = weight(kernel);
    const FakeAllocator::Held kept = own.learns() ? input.memory : nullptr;
    if (fusion().isOn()) {
        return made(like(input), {input, heldWeight(kernel)}, {kept},
                    {own.learns() ? (std::ssize(pass_.frames) + 1) * own.bytes() : 0});
    }
    const Tensor output = like(input);
    pass_.allocator.touch(own.bytes());
    return made(output, {input, own}, {kept}, {own.learns() ? 4 * pass_.longest * (input.width + 1) : 2 * own.bytes()});
}

FakeTensor FakeOps::batchNorm(const Tensor& input, const BatchNorm& norm) const {
    const Tensor scale = weight(norm.affine.weight);
    return made(like(input), {input, scale}, {scale.learns() ? input.memory : nullptr},
                {scale.learns() ? input.bytes() + rowSumScratch(pass_.device, input.rows, input.width) : 0});
}

FakeTensor FakeOps::glu(const Tensor& input) const {
    return made(make(input.rows, input.width / 2, input.itemBytes), {input}, {input.memory});
}

} // namespace headroom
