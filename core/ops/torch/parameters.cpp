#include "ops/torch/parameters.h"

#include "models/owners.h"
#include "ops/torch/weight_loading.h"

#include <ATen/ops/_foreach_zero.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/layer_norm.h>

namespace headroom {
namespace {

/// Makes the parts of a flat gradient the gradients of a buffer's `weights`.
void attachGradients(const FlatBuffer& buffer, const std::vector<at::Tensor>& weights, const at::Tensor& gradient) {
    for (const auto& [id, first] : buffer.places) {
        weights[id].mutable_grad() = tensorWithin(gradient, first, weights[id].sizes());
    }
}

} // namespace

at::Tensor tensorWithin(const at::Tensor& buffer, std::int64_t first, at::IntArrayRef shape) {
    auto part = c10::make_intrusive<c10::TensorImpl>(c10::TensorImpl::VIEW, c10::Storage(buffer.storage()),
                                                     buffer.key_set(), buffer.dtype());
    part->set_storage_offset(first);
    part->set_sizes_contiguous(shape);
    return at::Tensor(std::move(part));
}

Parameters::Parameters(const ModelPlan& plan, c10::Device device, const HostStore& store, const MemoryPlan& placement,
                       std::int64_t seed, const Monitor& monitor)
    : plan_(plan), device_(device), store_(store), homes_(plan.tensors.all().size()), mapped_(homes_),
      onDevice_(homes_) {
    std::int64_t loaded = 0;
    std::vector<at::Tensor> filled(homes_.size());
    for (FlatBuffer& layout : flatBuffersOf(plan, device.is_cuda())) {
        Buffer& buffer = buffers_.emplace_back(Buffer{std::move(layout)});
        if (!plan.files.weights.empty() && liesInCheckpoint(buffer, plan)) {
            for (const auto& [id, first] : buffer.places) {
                mapped_[id] = mapTensor(plan.weights.stored[id].value());
            }
        }
        settle(buffer, placement, [&](TensorId id, const at::Tensor& target) {
            monitor.report({"Loading weights", loaded++, std::ssize(homes_)});
            if (target.is_same(mapped_[id])) {
                requireFinite(target.to(at::kFloat, false, true), plan.weights.stored[id].value());
            } else {
                loadWeight(target, plan, id, seed, id > 0 ? filled[id - 1] : at::Tensor());
            }
            filled[id] = target;
        });
    }
}

Parameters::Home Parameters::homeOf(const FlatBuffer& buffer, const MemoryPlan& placement) const {
    if (!buffer.isStreamedBy(placement)) {
        return Home::Device;
    }
    if (buffer.trains) {
        return placement.keepsInFiles(HostKind::Weights) ? Home::File : Home::Ram;
    }
    const auto isMapped = [this](const auto& place) { return mapped_[place.first].defined(); };
    return std::ranges::all_of(buffer.places, isMapped) ? Home::Checkpoint : Home::File;
}

at::Tensor Parameters::gradientFor(const Buffer& buffer, Home home, const MemoryPlan& placement) const {
    const bool isStreamed = home != Home::Device;
    const bool inFile = isStreamed && placement.keepsInFiles(HostKind::Gradients);
    if (!buffer.trains || (!isStreamed && !plan_.role.isReplica())) {
        return {};
    }
    if (buffer.gradient.defined() && buffer.isStreamed() == isStreamed && isInFile(buffer.gradient) == inFile) {
        return buffer.gradient;
    }
    const Tagged tagged(tagOf(buffer.block, TensorKind::Gradients));
    return isStreamed ? store_.zeros(buffer.size, inFile) : at::empty({buffer.size}, device_);
}

void Parameters::settle(Buffer& buffer, const MemoryPlan& placement,
                        const std::function<void(TensorId, const at::Tensor&)>& fill) {
    const Home home = homeOf(buffer, placement);
    const at::Tensor gradient = gradientFor(buffer, home, placement);
    if (home == buffer.home && homes_[buffer.places.front().first].defined()) {
        buffer.gradient = gradient;
        return;
    }
    const Tagged tagged(tagOf(buffer.block, TensorKind::Weights));
    at::Tensor values;
    if (home == Home::Device) {
        values = at::empty({buffer.size}, device_);
        if (device_.is_cpu()) {
            values.zero_(); // All threads fault its pages in, which takes longer than the read.
        }
    } else if (home != Home::Checkpoint) {
        values = store_.zeros(buffer.size, home == Home::File);
    }
    std::vector<at::Tensor> tensors;
    for (const auto& [id, first] : buffer.places) {
        fill(id, tensors.emplace_back(values.defined() ? tensorWithin(values, first, specOf(id).shape) : mapped_[id]));
        dropPages(tensors.back());
        tensors.back().requires_grad_(buffer.trains);
    }
    for (auto tensor = tensors.begin(); const auto& [id, first] : buffer.places) {
        homes_[id] = *tensor++;
        onDevice_[id] = home == Home::Device ? homes_[id] : at::Tensor();
    }
    buffer.home = home;
    buffer.values = values;
    buffer.gradient = gradient;
}

void Parameters::place(const MemoryPlan& placement) {
    for (Buffer& buffer : buffers_) {
        settle(buffer, placement, [this](TensorId id, const at::Tensor& target) {
            if (!target.is_same(mapped_[id])) {
                target.copy_(homes_[id].detach());
            }
        });
    }
}

at::Tensor Parameters::operator[](TensorId id) const {
    if (id == noTensor) {
        return {};
    }
    TORCH_CHECK(onDevice_[id].defined() || !homes_[id].defined(), specOf(id).name, " is read outside its own block");
    return onDevice_[id];
}

at::Tensor Parameters::atHome(TensorId id) const {
    if (!homes_[id].defined() || !homes_[id].is_same(mapped_[id])) {
        return homes_[id];
    }
    at::Tensor copy = homes_[id].to(at::kFloat, false, true);
    dropPages(homes_[id]);
    return copy;
}

const TensorSpec& Parameters::specOf(TensorId id) const {
    return plan_.tensors[id];
}

AllocationTag Parameters::tagOf(Block block, TensorKind kind) const {
    return {kind, ownerOf(block, plan_.selection), "flat buffer"};
}

std::int64_t Parameters::deviceBytes() const {
    std::int64_t values = 0;
    for (const Buffer& buffer : buffers_) {
        values += buffer.isStreamed() ? 0 : buffer.size * (buffer.gradient.defined() ? 2 : 1);
    }
    return 4 * values;
}

std::vector<TensorId> Parameters::trainedIds() const {
    std::vector<TensorId> ids;
    for (TensorId id = 0; id < std::ssize(homes_); ++id) {
        if (homes_[id].requires_grad()) {
            ids.push_back(id);
        }
    }
    return ids;
}

NamedTensors Parameters::trained() const {
    NamedTensors named;
    for (const TensorId id : trainedIds()) {
        named.emplace_back(specOf(id).name, homes_[id]);
    }
    return named;
}

void Parameters::holdGradients() const {
    std::vector<at::Tensor> onDevice;
    for (const Buffer& buffer : buffers_) {
        if (buffer.trains) {
            const Tagged tagged(tagOf(buffer.block, TensorKind::Gradients));
            const at::Tensor gradient = buffer.gradient.defined() ? buffer.gradient : at::empty({buffer.size}, device_);
            attachGradients(buffer, homes_, gradient);
            onDevice.insert(onDevice.end(), buffer.isStreamed() ? 0 : 1, gradient);
        }
    }
    if (!onDevice.empty()) {
        at::_foreach_zero_(onDevice);
    }
}

std::vector<Bus::Part> Parameters::partsOf(const Buffer& buffer) const {
    if (buffer.values.defined()) {
        return {{buffer.values, 0}};
    }
    std::vector<Bus::Part> parts;
    for (const auto& [id, first] : buffer.places) {
        parts.emplace_back(homes_[id], first);
    }
    return parts;
}

void Parameters::lend(const Buffer& buffer, const at::Tensor& values, const at::Tensor& gradient) const {
    for (const auto& [id, first] : buffer.places) {
        onDevice_[id] = tensorWithin(values, first, specOf(id).shape).requires_grad_(gradient.defined());
    }
    if (gradient.defined()) {
        attachGradients(buffer, onDevice_, gradient);
    }
}

void Parameters::takeBack(const Buffer& buffer) const noexcept {
    for (const auto& [id, first] : buffer.places) {
        onDevice_[id].reset();
    }
}

at::Tensor Parameters::layerNorm(const at::Tensor& input, const Affine& layer, double epsilon) const {
    return at::layer_norm(input.to(at::kFloat), {input.size(-1)}, (*this)[layer.weight], (*this)[layer.bias], epsilon);
}

at::Tensor Parameters::as(TensorId id, at::ScalarType type) const {
    return id == noTensor ? at::Tensor() : (*this)[id].to(type);
}

} // namespace headroom
