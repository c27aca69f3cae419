#include "ops/torch/parameters.h"

#include "base/random.h"
#include "models/owners.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>

#include <ATen/ops/norm_except_dim.h>
#include <ATen/ops/tensor.h>

namespace headroom {
namespace {

/// Drawn on the CPU, so that every device starts from the same weights.
at::Tensor initialValue(const TensorSpec& spec, std::int64_t seed, const at::Tensor& prior) {
    const auto generator = at::detail::createCPUGenerator(RandomKey(seed).with("weights").with(spec.name).bits());
    const double value = spec.initializer.value;
    switch (spec.initializer.kind) {
    case Initializer::Kind::Normal:
        return at::empty(spec.shape).normal_(0, value, generator);
    case Initializer::Kind::Symmetric:
        return at::empty(spec.shape).uniform_(-value, value, generator);
    case Initializer::Kind::Unit:
        return at::empty(spec.shape).uniform_(0, 1, generator);
    case Initializer::Kind::NormOfPrior:
        return at::norm_except_dim(prior.detach().cpu(), 2, 2);
    case Initializer::Kind::Constant:
        break;
    }
    return spec.initializer.each.empty() ? at::empty(spec.shape).fill_(value) : at::tensor(spec.initializer.each);
}

at::Tensor readTensor(const StoredTensor& stored, c10::Device device) {
    at::Tensor tensor = at::empty(stored.shape, at::TensorOptions(device));
    if (device.is_cpu()) {
        tensor.zero_(); // All threads fault its pages in, which takes longer than the read.
    }
    readTensorInto(tensor, stored);
    return tensor;
}

} // namespace

at::Tensor loadWeight(const ModelPlan& plan, TensorId id, c10::Device device, std::int64_t seed,
                      const at::Tensor& prior) {
    const auto& stored = plan.weights.stored[static_cast<std::size_t>(id)];
    at::Tensor tensor = stored ? readTensor(*stored, device) : initialValue(plan.tensors[id], seed, prior).to(device);
    if (const auto adapter = plan.weights.merged.find(id); adapter != plan.weights.merged.end()) {
        tensor.addmm_(readTensor(adapter->second[1], device), readTensor(adapter->second[0], device), 1,
                      plan.spec.stored.loraScale);
    }
    return tensor;
}

Parameters::Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor)
    : plan_(plan) {
    for (const TensorSpec& spec : plan.tensors.all()) {
        monitor.report({"Loading weights", std::ssize(tensors_), std::ssize(plan.tensors.all())});
        const auto id = static_cast<TensorId>(tensors_.size());
        const Tagged tagged(tagOf(id, TensorKind::Weights));
        tensors_.push_back(plan.holds(id)
                               ? loadWeight(plan, id, device, seed, (*this)[id - 1]).requires_grad_(plan.trains(spec))
                               : at::Tensor());
    }
}

at::Tensor Parameters::operator[](TensorId id) const {
    return id == noTensor ? at::Tensor() : tensors_[static_cast<std::size_t>(id)];
}

const TensorSpec& Parameters::specOf(TensorId id) const {
    return plan_.tensors[id];
}

AllocationTag Parameters::tagOf(TensorId id, TensorKind kind) const {
    return {kind, ownerOf(specOf(id).block, plan_.selection), specOf(id).name.c_str()};
}

std::vector<TensorId> Parameters::trainedIds() const {
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < std::ssize(tensors_); ++id) {
        if ((*this)[id].requires_grad()) {
            ids.push_back(id);
        }
    }
    return ids;
}

NamedTensors Parameters::named(bool trained) const {
    NamedTensors chosen;
    for (TensorId id = 0; id < std::ssize(tensors_); ++id) {
        if ((*this)[id].defined() && (*this)[id].requires_grad() == trained) {
            chosen.emplace_back(specOf(id).name, (*this)[id]);
        }
    }
    return chosen;
}

at::Tensor Parameters::layerNorm(const at::Tensor& input, const Affine& layer, double epsilon) const {
    return at::layer_norm(input.to(at::kFloat), {input.size(-1)}, (*this)[layer.weight], (*this)[layer.bias], epsilon);
}

at::Tensor Parameters::as(TensorId id, at::ScalarType type) const {
    return id == noTensor ? at::Tensor() : (*this)[id].to(type);
}

} // namespace headroom
