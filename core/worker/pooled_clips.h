#pragma once

#include "engine/engine.h"

#include <unordered_map>

namespace headroom {

/// What frozen encoders make of clips, pooled. Jobs that share one pass no clip through an encoder twice for a view.
class PooledClips {
public:
    /// Those of one encoder, with one way to read the audio.
    class Vectors {
    public:
        /// Empty if it has not been read.
        [[nodiscard]] std::span<const float> of(const Clip& clip, const PooledView& view) const;

    private:
        friend PooledClips;
        std::unordered_map<std::string, std::map<PooledView, std::vector<float>>> byClip_;
    };

    /// Reads what is missing, within the device's budget.
    const Vectors& read(const Job& job, const ClipIds& ids, const std::set<PooledView>& views, DeviceChoice device,
                        const Monitor& monitor);
    /// Of the checkpoint that was read last.
    [[nodiscard]] const std::vector<Notice>& warnings() const { return warnings_; }

private:
    std::map<std::string, Vectors> bySettings_;
    std::vector<Notice> warnings_;
};

} // namespace headroom
