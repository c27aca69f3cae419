#include "operators/convolution.h"

#include "cuda/operator_scope.h"

#include <ATen/native/ConvUtils.h>
#include <ATen/ops/convolution.h>

namespace simulated_gpu {
namespace {

at::Tensor launchedResult(const at::Tensor& like, at::IntArrayRef sizes) {
    at::Tensor result = like.new_empty(sizes);
    TORCH_CHECK(launchUnrun("cuDNN convolution"), "cuDNN error: CUDNN_STATUS_EXECUTION_FAILED");
    return result;
}

} // namespace

std::vector<c10::IValue> launchConvolution(const OperatorCall& call) {
    const at::Tensor input = call.argument("self").toTensor().contiguous();
    const at::Tensor weight = call.argument("weight").toTensor().contiguous();
    TORCH_CHECK(input.scalar_type() == weight.scalar_type() && weight.is_cuda(),
                "A convolution's input and weight must have one type and device.");
    return {launchedResult(input, at::native::conv_output_size(
                                      input.sizes(), weight.sizes(), call.argument("padding").toIntVector(),
                                      call.argument("stride").toIntVector(), call.argument("dilation").toIntVector()))};
}

std::vector<c10::IValue> launchConvolutionGradients(const OperatorCall& call) {
    const at::Tensor incoming = call.argument("grad_output").toTensor().contiguous();
    const at::Tensor input = call.argument("input").toTensor().contiguous();
    const c10::List<bool> wanted = call.argument("output_mask").toBoolList();
    return {wanted[0] ? launchedResult(incoming, input.sizes()) : at::Tensor(),
            wanted[1] ? launchedResult(incoming, call.argument("weight").toTensor().sizes()) : at::Tensor(),
            wanted[2] ? launchedResult(incoming, {incoming.size(1)}) : at::Tensor()};
}

void computeConvolution(const OperatorCall& call) {
    const std::vector<std::int64_t> padding = call.argument("padding").toIntVector();
    call.output(0).copy_(at::convolution(widened(call.input("self")), widened(call.input("weight")), {},
                                         call.argument("stride").toIntVector(), padding,
                                         call.argument("dilation").toIntVector(), false,
                                         std::vector<std::int64_t>(padding.size()), call.argument("groups").toInt()));
}

} // namespace simulated_gpu
