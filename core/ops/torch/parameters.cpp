#include "ops/torch/parameters.h"

#include "base/random.h"
#include "models/owners.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>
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

at::Tensor tensorWithin(const at::Tensor& buffer, std::int64_t first, at::IntArrayRef shape) {
    auto part = c10::make_intrusive<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(buffer.storage()),
                                                     buffer.key_set(), buffer.dtype());
    part->set_storage_offset(first);
    part->set_sizes_contiguous(shape);
    return at::Tensor(std::move(part));
}

Parameters::Parameters(const ModelPlan& plan, c10::Device device, std::int64_t seed, const Monitor& monitor)
    : plan_(plan), device_(device), buffers_(flatBuffersOf(plan, device.is_cuda())),
      tensors_(plan.tensors.all().size()) {
    std::int64_t loaded = 0;
    for (const FlatBuffer& buffer : buffers_) {
        const Tagged tagged(tagOf(buffer.block, TensorKind::Weights));
        const at::Tensor values = at::empty({buffer.size}, at::TensorOptions(device));
        if (device.is_cpu()) {
            values.zero_(); // All threads fault its pages in, which takes longer than the read.
        }
        for (const auto& [id, first] : buffer.places) {
            monitor.report({"Loading weights", loaded++, std::ssize(tensors_)});
            const at::Tensor& tensor = tensors_[id] = tensorWithin(values, first, plan.tensors[id].shape);
            loadWeight(tensor, plan, id, seed, (*this)[id - 1]);
            tensor.requires_grad_(buffer.trains);
        }
    }
}

at::Tensor Parameters::operator[](TensorId id) const {
    return id == noTensor ? at::Tensor() : tensors_[static_cast<std::size_t>(id)];
}

const TensorSpec& Parameters::specOf(TensorId id) const {
    return plan_.tensors[id];
}

AllocationTag Parameters::tagOf(Block block, TensorKind kind) const {
    return {kind, ownerOf(block, plan_.selection), "flat buffer"};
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

FlatGradients::FlatGradients(const Parameters& parameters) : parameters_(parameters) {
    for (const FlatBuffer& layout : parameters.buffers()) {
        if (layout.trains) {
            const Tagged tagged(parameters.tagOf(layout.block, TensorKind::Gradients));
            buffers_.push_back({&layout, at::empty({layout.size}, parameters.device())});
        }
    }
}

void FlatGradients::hold() const {
    std::vector<at::Tensor> all;
    for (const auto& [layout, values] : buffers_) {
        all.push_back(values);
        for (const auto& [id, first] : layout->places) {
            const at::Tensor weight = parameters_[id];
            weight.mutable_grad() = tensorWithin(values, first, weight.sizes());
        }
    }
    if (!all.empty()) {
        at::_foreach_zero_(all);
    }
}

} // namespace headroom
