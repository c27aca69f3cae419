#pragma once

#include "model/model.h"
#include "run/blob_cache.h"

namespace headroom {

/// Keeps what a frozen prefix makes of each clip, keyed by the samples, the prefix's weights and its settings.
class FrozenCache {
public:
    /// A training clip of `cropSamples` is taken for a random crop, which will not come again, and is not kept.
    FrozenCache(const Model& model, Block lastBlock, BlobCache& blobs, std::int64_t cropSamples);

    [[nodiscard]] Block lastBlock() const { return lastBlock_; }

    /// Fills contiguous fp32 tensors from the cache. Failing that it calls `compute`, and keeps what that put in them.
    void fill(const Waveform& clip, bool training, const std::vector<at::Tensor>& rows,
              const std::function<void()>& compute);

private:
    Block lastBlock_;
    BlobCache& blobs_;
    std::int64_t cropSamples_;
    Digest prefix_;
};

} // namespace headroom
