#include "ops/torch/cuda/depthwise_conv.h"

#include "ops/torch/cuda/launch.h"

#include <text/depthwise_conv_cu.h>

namespace headroom {
namespace {

const std::string& depthwiseKernelSource() {
    static const std::string source = withPrelude(text::depthwise_conv_cu);
    return source;
}

} // namespace

at::Tensor fusedDepthwiseConv(const at::Tensor& pack, const at::Tensor& kernel, const at::Tensor& starts,
                              std::int64_t before) {
    static const RuntimeKernel conv(depthwiseKernelSource(), "depthwise");
    static const RuntimeKernel kernelGradient(depthwiseKernelSource(), "depthwiseKernelGradient");
    HandWritten pass({pack}, {kernel});
    const DepthwiseArguments own{.starts = addressOf<int>(starts),
                                 .clips = static_cast<int>(starts.size(0) - 1),
                                 .width = static_cast<int>(kernel.size(0)),
                                 .taps = static_cast<int>(kernel.size(2)),
                                 .before = static_cast<int>(before)};
    const auto convolve = [own, kernel](const at::Tensor& rows, int direction) {
        at::Tensor result = rows.new_empty(rows.sizes());
        conv.launch(rows.device(), blocksFor(rows.numel()), usualThreads, own, direction, addressOf(kernel),
                    addressOf(rows), addressOf(result));
        return result;
    };
    const at::Tensor rows = pack.contiguous();
    return pass
        .finish({convolve(rows, 1)},
                [own, convolve, kernel, starts, passesOn = trains(pack),
                 input = trains(kernel) ? rows : at::Tensor()](const Tensors& incoming) {
                    const at::Tensor slope = incoming.front().contiguous();
                    Tensors gradients{passesOn ? convolve(slope, -1) : at::Tensor()};
                    if (input.defined()) {
                        const at::Tensor byClip = slope.new_empty({starts.size(0) - 1, own.width, 1, own.taps});
                        kernelGradient.launch(slope.device(), blocksFor(byClip.numel()), usualThreads, own,
                                              addressOf(input), addressOf(slope), addressOf(byClip));
                        heldGradient(kernel).add_(byClip.sum(0));
                    }
                    return gradients;
                })
        .front();
}

} // namespace headroom
