#include "engine/model/frozen_cache.h"
#include "base/bytes.h"

#include <ATen/ops/from_blob.h>

#include <numeric>

namespace headroom {
namespace {

/// All but the weights that decides what a prefix gives. Frames of another kind of device would differ in rounding.
std::string describePrefix(const Model& model, Block last) {
    const ModelSpec& spec = model.plan.spec;
    std::string text = c10::str(HEADROOM_VERSION, " ", model.compute.device.type(), " ", model.compute.type, " ", last,
                                " ", spec.stemSettings, " ", static_cast<int>(spec.activation), " ", spec.heads, " ",
                                spec.preNorm, " ", spec.normEpsilon, " ", spec.farthestBucket);
    text += model.compute.tf32 ? " tf32" : "";
    text += spec.frontEnd.mels > 0
                ? c10::str(" ", spec.family.modelType, " ", spec.frontEnd.mels, " ", spec.framing().paddedFrames)
                : "";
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
            const at::Tensor weight = model.parameters.atHome(id).cpu();
            digest = digest.with(c10::str(spec.name, weight.sizes())).with(asBytes(valuesOf(weight)));
            dropPages(weight);
        }
        ++id;
    }
    return digest;
}

std::size_t sizeOf(const std::vector<at::Tensor>& rows) {
    return std::accumulate(rows.begin(), rows.end(), std::size_t{0},
                           [](std::size_t sum, const at::Tensor& part) { return sum + sizeof(float) * part.numel(); });
}

} // namespace

FrozenCache::FrozenCache(const Model& model, Block lastBlock, BlobCache& blobs, std::int64_t cropSamples)
    : spec_(model.plan.spec), lastBlock_(lastBlock), blobs_(blobs), cropSamples_(cropSamples),
      prefix_(digestOfPrefix(model, lastBlock)) {}

std::vector<FrozenCache::Miss> FrozenCache::fetch(std::span<const Waveform> clips, const std::vector<at::Tensor>& packs,
                                                  bool training) {
    std::vector<Miss> misses;
    std::int64_t first = 0;
    for (std::size_t clip = 0; clip < clips.size(); ++clip) {
        const std::int64_t samples = std::ssize(clips[clip]);
        const Entry entry{prefix_.with(asBytes(clips[clip])), first, spec_.framesFor(samples)};
        std::vector<at::Tensor> rows;
        std::ranges::transform(packs, std::back_inserter(rows),
                               [&](const at::Tensor& pack) { return pack.narrow(0, first, entry.frames); });
        if (!fetch(entry.key, rows)) {
            const bool isRepeat =
                std::ranges::any_of(misses, [&](const Miss& miss) { return miss.entry.key == entry.key; });
            misses.push_back({clip, entry, !isRepeat && (!training || samples != cropSamples_)});
        }
        first += entry.frames;
    }
    return misses;
}

bool FrozenCache::fetch(const Digest& key, const std::vector<at::Tensor>& rows) {
    store(std::ranges::any_of(arriving_,
                              [&](const auto& pack) { return std::ranges::count(pack.first, key, &Entry::key) > 0; }));
    const auto blob = blobs_.find(key);
    if (!blob || blob->size() != sizeOf(rows)) {
        return false;
    }
    // Not copy_(), which would wake all the CPU's threads for each clip.
    for (std::size_t done = 0; const at::Tensor& part : rows) {
        done += blob->copy(static_cast<char*>(part.data_ptr()), part.nbytes(), done);
    }
    return true;
}

void FrozenCache::keep(std::vector<Entry> entries, const std::vector<at::Tensor>& packs) {
    if (!entries.empty()) {
        arriving_.emplace_back(std::move(entries), std::vector<Download>(packs.begin(), packs.end()));
    }
    store(false);
}

void FrozenCache::store(bool waits) {
    while (!arriving_.empty() && (waits || arriving_.front().second.back().hasArrived())) {
        const auto arrived = std::move(arriving_.front());
        arriving_.pop_front();
        for (const Entry& entry : arrived.first) {
            std::vector<at::Tensor> rows;
            std::ranges::transform(arrived.second, std::back_inserter(rows), [&](const Download& pack) {
                return pack.values().narrow(0, entry.first, entry.frames);
            });
            blobs_.store(entry.key, sizeOf(rows), [&](std::string& blob) {
                fillSeconds_ += entry.seconds;
                for (char* next = blob.data(); const at::Tensor& part : rows) {
                    next += at::from_blob(next, part.sizes(), at::kFloat).copy_(part).nbytes();
                }
            });
        }
    }
}

} // namespace headroom
