#pragma once

// A long clip is read a piece at a time, so that memory does not grow with its length.

#include "data/clips/clip.h"

#include <span>

namespace headroom {

/// Makes clips of parts of one that has been scanned.
class Excerpts {
public:
    explicit Excerpts(const Clip& clip);

    /// Where the clip starts in its file.
    [[nodiscard]] double startSeconds() const { return startSeconds_; }
    /// The times count from the clip's start.
    [[nodiscard]] Clip operator()(double fromSeconds, double toSeconds) const;

private:
    const Clip& clip_;
    double startSeconds_;
};

/// In samples at the model's rate.
struct ClipPiece {
    std::int64_t first = 0;
    std::int64_t end = 0;
};

/// Pieces for a recogniser. They start on frames, and lie as WindowOverlap says.
std::vector<ClipPiece> overlappingPieces(std::int64_t samples, std::int64_t most, std::int64_t least,
                                         std::int64_t frameSamples, int sampleRate);

/// Joins a recogniser's frames for overlapping pieces. A token may lie a frame earlier in one piece than in the next,
/// so a fixed seam could lose or double it. The seam goes where both have the same token at the same frame.
class FrameJoin {
public:
    /// Unless it `keepsRows`, it gives only the number of each frame's likeliest token.
    FrameJoin(std::size_t tokens, std::size_t blank, bool keepsRows)
        : tokens_(tokens), blank_(blank), keepsRows_(keepsRows) {}

    /// `rows` has a score for each token at each frame from `firstFrame` on. Its audio ends at `endFrame`, and any
    /// further rows are of padding.
    void add(std::span<const float> rows, std::size_t firstFrame, std::size_t endFrame);
    /// And starts on the next clip.
    std::vector<float> take();

private:
    [[nodiscard]] std::size_t seamWith(const std::vector<std::size_t>& path, std::size_t firstFrame) const;

    std::size_t tokens_;
    std::size_t blank_;
    bool keepsRows_;
    std::vector<std::size_t> path_;
    std::vector<float> rows_;
    std::size_t endFrame_ = 0;
};

} // namespace headroom
