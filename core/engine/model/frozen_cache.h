#pragma once

#include "audio/audio.h"
#include "hardware/torch/transfer.h"
#include "memory/cache/blob_cache.h"
#include "ops/torch/model.h"

#include <deque>

namespace headroom {

/// Keeps what a frozen prefix makes of each clip, keyed by the samples, the prefix's weights and its settings.
class FrozenCache {
public:
    /// A training clip of `cropSamples` is taken for a random crop, which will not come again, and is not kept.
    FrozenCache(const Model& model, Block lastBlock, BlobCache& blobs, std::int64_t cropSamples);

    [[nodiscard]] Block lastBlock() const { return lastBlock_; }

    /// One clip's rows of a pack.
    struct Entry {
        Digest key;
        std::int64_t first = 0;
        std::int64_t frames = 0;
        double seconds = 0; ///< That it took to make.
    };

    /// A clip that it lacks.
    struct Miss {
        std::size_t clip;
        Entry entry; ///< With its rows in the packs.
        bool isKept;
    };

    /// Fills the rows of the clips that it has. The packs are contiguous fp32 tensors on the host.
    std::vector<Miss> fetch(std::span<const Waveform> clips, const std::vector<at::Tensor>& packs, bool training);
    /// A GPU's output is stored once it has been copied to the host, at the latest by settle().
    void keep(std::vector<Entry> entries, const std::vector<at::Tensor>& packs);
    void settle() { store(true); }
    /// The time that went into the clips it had room for. Of a GPU's work, it counts only what the host waited for.
    [[nodiscard]] double fillSeconds() const { return fillSeconds_; }

private:
    bool fetch(const Digest& key, const std::vector<at::Tensor>& rows);
    void store(bool waits);

    const ModelSpec& spec_;
    Block lastBlock_;
    BlobCache& blobs_;
    std::int64_t cropSamples_;
    Digest prefix_;
    double fillSeconds_ = 0;
    std::deque<std::pair<std::vector<Entry>, std::vector<Download>>> arriving_;
};

} // namespace headroom
