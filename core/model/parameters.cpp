#include "model/parameters.h"

#include "base/random.h"
#include "run/owners.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>

#include <ATen/ops/norm_except_dim.h>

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
    return at::empty(spec.shape).fill_(value);
}

} // namespace

Parameters::Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor)
    : plan_(plan) {
    for (const TensorSpec& spec : plan.tensors.all()) {
        monitor.report({"Loading weights", std::ssize(tensors_), std::ssize(plan.tensors.all())});
        const Tagged tagged(tagOf(static_cast<TensorId>(tensors_.size()), TensorKind::Weights));
        at::Tensor tensor;
        if (const auto& stored = plan.weights.stored[tensors_.size()]) {
            tensor = at::empty(spec.shape, at::TensorOptions(device));
            readTensorInto(tensor, *stored);
        } else {
            tensor = initialValue(spec, seed, tensors_.empty() ? at::Tensor() : tensors_.back()).to(device);
        }
        tensor.requires_grad_(plan.selection.trains(spec.block));
        tensors_.push_back(tensor);
    }
}

at::Tensor Parameters::operator[](TensorId id) const {
    return id == noTensor ? at::Tensor() : tensors_[static_cast<std::size_t>(id)];
}

const TensorSpec& Parameters::specOf(TensorId id) const {
    return plan_.tensors.all()[static_cast<std::size_t>(id)];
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
        if ((*this)[id].requires_grad() == trained) {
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
