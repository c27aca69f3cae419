#include "ops/torch/weight_loading.h"

#include "base/random.h"
#include "ops/torch/tensor_file.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/norm_except_dim.h>

namespace headroom {
namespace {

/// `target` is on the CPU.
void initialise(const at::Tensor& target, const TensorSpec& spec, std::int64_t seed, const at::Tensor& prior) {
    const auto generator = at::detail::createCPUGenerator(RandomKey(seed).with("weights").with(spec.name).bits());
    const double value = spec.initializer.value;
    switch (spec.initializer.kind) {
    case Initializer::Kind::Normal:
        target.normal_(0, value, generator);
        break;
    case Initializer::Kind::Symmetric:
        target.uniform_(-value, value, generator);
        break;
    case Initializer::Kind::Unit:
        target.uniform_(0, 1, generator);
        break;
    case Initializer::Kind::NormOfPrior:
        target.copy_(at::norm_except_dim(prior.detach().cpu(), 2, 2));
        break;
    case Initializer::Kind::Sinusoids: {
        const std::int64_t half = target.size(1) / 2;
        const at::Tensor rates = at::arange(half).mul(-std::log(1e4) / static_cast<double>(half - 1)).exp();
        const at::Tensor angles = at::arange(target.size(0)).unsqueeze(1).mul(rates);
        target.copy_(at::cat({angles.sin(), angles.cos()}, 1));
        break;
    }
    case Initializer::Kind::Constant:
        std::ranges::copy(spec.initializer.each, target.fill_(value).data_ptr<float>());
    }
}

at::Tensor readTensor(const StoredTensor& stored, c10::Device device) {
    at::Tensor tensor = at::empty(stored.shape, at::TensorOptions(device));
    readTensorInto(tensor, stored);
    return tensor;
}

} // namespace

void loadWeight(const at::Tensor& target, const ModelPlan& plan, TensorId id, std::int64_t seed,
                const at::Tensor& prior) {
    if (const auto& stored = plan.weights.stored[static_cast<std::size_t>(id)]) {
        readTensorInto(target, *stored);
    } else { // Drawn on the CPU, so that every device starts from the same weights.
        const at::Tensor onHost = target.is_cpu() ? target : at::empty(target.sizes());
        initialise(onHost, plan.tensors[id], seed, prior);
        target.copy_(onHost);
    }
    if (const auto adapter = plan.weights.merged.find(id); adapter != plan.weights.merged.end()) {
        target.addmm_(readTensor(adapter->second[1], target.device()), readTensor(adapter->second[0], target.device()),
                      1, plan.spec.stored.loraScale);
    }
}

} // namespace headroom
