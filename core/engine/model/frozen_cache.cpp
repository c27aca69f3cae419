#include "engine/model/frozen_cache.h"

#include <ATen/ops/from_blob.h>

#include <numeric>

namespace headroom {
namespace {

std::string_view bytesOf(std::span<const float> values) {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

/// All but the weights that decides what a prefix gives. Frames of another kind of device would differ in rounding.
std::string describePrefix(const Model& model, Block last) {
    const ModelSpec& spec = model.plan.spec;
    std::string text = c10::str(HEADROOM_VERSION, " ", model.compute.device.type(), " ", model.compute.type, " ", last,
                                " ", spec.stemSettings, " ", static_cast<int>(spec.activation), " ", spec.heads, " ",
                                spec.preNorm, " ", spec.normEpsilon, " ", spec.farthestBucket);
    text += model.compute.tf32 ? " tf32" : "";
    for (const int tap : model.plan.selection.taps) {
        text += spec.blocks.ofLayer(tap) < last ? c10::str(" tap ", tap) : "";
    }
    return text;
}

Digest digestOfPrefix(const Model& model, Block last) {
    Digest digest = Digest().with(describePrefix(model, last));
    for (TensorId id = 0; const TensorSpec& spec : model.plan.tensors.all()) {
        // The mask vector acts after the prefix.
        if (spec.block <= last && id != model.plan.encoder.maskVector) {
            const at::Tensor weight = model.parameters[id].cpu();
            digest = digest.with(c10::str(spec.name, weight.sizes())).with(bytesOf(valuesOf(weight)));
        }
        ++id;
    }
    return digest;
}

std::size_t sizeOf(const std::vector<at::Tensor>& rows) {
    return std::accumulate(rows.begin(), rows.end(), std::size_t{0},
                           [](std::size_t sum, const at::Tensor& part) { return sum + part.nbytes(); });
}

/// Calls `use` with each tensor and its place in a blob that holds them end to end.
template <typename Use>
void forEachPart(const std::vector<at::Tensor>& rows, const std::string& blob, Use use) {
    auto* next = const_cast<char*>(blob.data()); // from_blob() takes no const pointer.
    for (const at::Tensor& part : rows) {
        use(part, at::from_blob(next, part.sizes(), at::kFloat));
        next += part.nbytes();
    }
}

} // namespace

FrozenCache::FrozenCache(const Model& model, Block lastBlock, BlobCache& blobs, std::int64_t cropSamples)
    : lastBlock_(lastBlock), blobs_(blobs), cropSamples_(cropSamples), prefix_(digestOfPrefix(model, lastBlock)) {}

Digest FrozenCache::keyOf(const Waveform& clip) const {
    return prefix_.with(bytesOf(clip));
}

bool FrozenCache::fetch(const Digest& key, const std::vector<at::Tensor>& rows) {
    store(std::ranges::any_of(arriving_, [&](const auto& entry) { return entry.first == key; }));
    const auto blob = blobs_.find(key);
    if (!blob || blob->size() != sizeOf(rows)) {
        return false;
    }
    forEachPart(rows, *blob,
                [](const at::Tensor& part, const at::Tensor& kept) { part.copy_(upload(kept, part.device())); });
    return true;
}

void FrozenCache::keep(const Digest& key, std::int64_t samples, bool training, const std::vector<at::Tensor>& rows) {
    if (!training || samples != cropSamples_) {
        arriving_.emplace_back(key, std::vector<Download>(rows.begin(), rows.end()));
    }
    store(false);
}

void FrozenCache::store(bool waits) {
    while (!arriving_.empty() && (waits || arriving_.front().second.back().hasArrived())) {
        const Digest key = arriving_.front().first;
        std::vector<at::Tensor> rows;
        std::ranges::transform(arriving_.front().second, std::back_inserter(rows), &Download::values);
        arriving_.pop_front();
        blobs_.store(key, sizeOf(rows), [&](std::string& blob) {
            forEachPart(rows, blob, [](const at::Tensor& part, const at::Tensor& kept) { kept.copy_(part); });
        });
    }
}

} // namespace headroom
