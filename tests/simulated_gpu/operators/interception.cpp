// Wraps the CUDA kernel of every operator in LibTorch's dispatcher, when the library is loaded. The operator's own host
// code still runs: its checks, its choice of kernel and its allocations. Only the values come from the CPU.

#include "cuda/operator_scope.h"
#include "operators/attention.h"
#include "operators/convolution.h"

#include <ATen/Context.h>
#include <ATen/ops/rand.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include <map>

namespace simulated_gpu {
namespace {

void computeDropout(const OperatorCall& call) {
    const double rate = call.argument("p").toDouble();
    const at::Tensor survives = at::rand(call.output(1).sizes(), call.random.generator()).ge(rate);
    call.output(1).copy_(survives);
    call.output(0).copy_(widened(call.input("input")).mul(survives).div(1 - rate));
}

void computeCopy(const OperatorCall& call) {
    call.input("self").copy_(call.input("src"));
}

/// A matmul of 16-bit operands into fp32, which the CPU lacks.
void computeWideMatmul(const OperatorCall& call) {
    const bool adds = !call.argument("mat1").isNone();
    const at::Tensor product = widened(call.input(adds ? "mat1" : "self")).matmul(widened(call.input("mat2")));
    call.output(0).copy_(
        adds ? product.mul(call.argument("alpha").toScalar()).add(call.input("self"), call.argument("beta").toScalar())
             : product);
}

/// How an operator is imitated.
struct Imitation {
    void (*compute)(const OperatorCall&) = computeOnCpu;
    /// Takes the place of host code that cannot run, and gives the results.
    std::vector<c10::IValue> (*launch)(const OperatorCall&) = nullptr;
};

/// The operators that need more than the CPU's kernel, and those that launch kernels though they have none for CUDA
/// alone.
const std::map<std::string, Imitation> specialOperators{
    {"aten::copy_", {computeCopy}},
    {"aten::mm.dtype", {computeWideMatmul}},
    {"aten::bmm.dtype", {computeWideMatmul}},
    {"aten::addmm.dtype_out", {computeWideMatmul}},
    {"aten::native_dropout", {computeDropout}},
    {"aten::_flash_attention_forward", {computeAttention}},
    {"aten::_flash_attention_backward", {computeAttentionGradients}},
    {"aten::_efficient_attention_forward", {computeAttention}},
    {"aten::_efficient_attention_backward", {computeAttentionGradients}},
    {"aten::cudnn_convolution", {computeConvolution, launchConvolution}},
    {"aten::convolution_backward", {computeOnCpu, launchConvolutionGradients}}};

RandomState randomStateOf(const OperatorCall& call) {
    const c10::IValue given = call.argument("generator");
    const auto device = std::ranges::find_if(call.arguments, [](const c10::IValue& value) {
        return value.isTensor() && value.toTensor().defined() && value.toTensor().is_cuda();
    });
    const at::Generator generator =
        given.isGenerator()
            ? given.toGenerator()
            : at::globalContext().defaultGenerator(device == call.arguments.end() ? c10::Device(c10::kCUDA)
                                                                                  : device->toTensor().device());
    return {generator.current_seed(), generator.get_offset()};
}

class Interceptor final : public c10::OperatorKernel {
public:
    explicit Interceptor(const c10::OperatorHandle& handle)
        : original_(handle.getComputedKernelForDispatchKey(c10::DispatchKey::CUDA)),
          name_(c10::toString(handle.operator_name())), draws_(handle.hasTag(at::Tag::nondeterministic_seeded)),
          leavesUnset_(name_ == "aten::empty.memory_format" || name_ == "aten::empty_strided"),
          imitation_(specialOperators.contains(name_) ? specialOperators.at(name_) : Imitation()) {}

    void operator()(const c10::OperatorHandle& handle, c10::DispatchKeySet keys, torch::jit::Stack* stack) const {
        const OperatorScope scope(name_);
        if (!hasValues() && imitation_.launch == nullptr) {
            original_.callBoxed(handle, keys, stack);
            return;
        }
        const std::size_t below = stack->size() - handle.schema().arguments().size();
        const std::vector<c10::IValue> arguments(stack->begin() + static_cast<std::ptrdiff_t>(below), stack->end());
        OperatorCall call{handle, arguments};
        call.random = draws_ ? randomStateOf(call) : RandomState();
        if (imitation_.launch != nullptr) {
            stack->resize(below);
            std::ranges::move(imitation_.launch(call), std::back_inserter(*stack));
        } else {
            original_.callBoxed(handle, keys, stack);
        }
        call.results = std::span(*stack).subspan(below);
        const c10::impl::ExcludeDispatchKeyGuard kernelsOnly(c10::autograd_dispatch_keyset_with_ADInplaceOrView |
                                                             c10::autocast_dispatch_keyset);
        if (scope.owesValues()) {
            imitation_.compute(call);
        } else if (leavesUnset_ && hasValues() && call.results[0].toTensor().is_floating_point()) {
            // So that a read of what nothing has written shows. Every bit set is NaN.
            const at::Tensor& made = call.results[0].toTensor();
            std::fill_n(static_cast<char*>(made.storage().mutable_data()), made.storage().nbytes(), '\xFF');
        }
    }

private:
    c10::SafeKernelFunction original_;
    std::string name_;
    bool draws_;
    bool leavesUnset_;
    Imitation imitation_;
};

/// The dispatcher warns when a kernel is replaced.
struct NoWarnings final : c10::WarningHandler {
    void process(const c10::Warning&) override {}
};

[[maybe_unused]] const bool intercepting = [] {
    NoWarnings silence;
    const c10::WarningUtils::WarningHandlerGuard quietly(&silence);
    c10::Dispatcher& dispatcher = c10::Dispatcher::singleton();
    // They are never undone, as LibTorch may run operators until the process ends.
    static auto* const registrations = new std::vector<c10::RegistrationHandleRAII>;
    for (const c10::OperatorName& name : dispatcher.getAllOpNames()) {
        const auto handle = dispatcher.findSchema(name);
        if (handle && name.name.starts_with("aten::") &&
            (handle->hasKernelForDispatchKey(c10::DispatchKey::CUDA) || specialOperators.contains(toString(name)))) {
            registrations->push_back(dispatcher.registerImpl(
                name, c10::DispatchKey::CUDA,
                c10::KernelFunction::makeFromBoxedFunctor(std::make_unique<Interceptor>(*handle)), std::nullopt,
                nullptr, "the simulated GPU"));
        }
    }
    at::globalContext().setSDPUseCuDNN(false);
    return true;
}();

} // namespace
} // namespace simulated_gpu
