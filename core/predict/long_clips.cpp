#include "predict/long_clips.h"

#include "audio/audio_reader.h"
#include "base/units.h"
#include "batches/crops.h"

#include <cmath>
#include <utility>

namespace headroom {

Excerpts::Excerpts(const Clip& clip) : clip_(clip), startSeconds_(std::max(clip.source().segment.start, 0.0)) {
    if (const AudioSource source = clip.source(); source.segment.inSamples) { // They may count at another rate.
        startSeconds_ = AudioReader(source).startSeconds();
    }
}

Clip Excerpts::operator()(double fromSeconds, double toSeconds) const {
    Segment segment = clip_.source().segment;
    segment.inSamples = false;
    segment.start = startSeconds_ + fromSeconds;
    segment.end = startSeconds_ + toSeconds;
    Clip part = clip_;
    part.segment = std::make_shared<const Segment>(segment);
    part.checksums = {};
    part.audio.frames = std::llround((toSeconds - fromSeconds) * part.audio.sampleRate);
    return part;
}

std::vector<ClipPiece> overlappingPieces(std::int64_t samples, std::int64_t most, std::int64_t least,
                                         std::int64_t frameSamples, int sampleRate) {
    const auto [overlap, longestStep] = WindowOverlap(most, least, frameSamples, sampleRate);
    const std::int64_t ahead = std::max<std::int64_t>(divideUp(samples, frameSamples) - overlap, 1);
    const std::int64_t step = divideUp(ahead, divideUp(ahead, longestStep));
    std::vector<ClipPiece> pieces;
    for (std::int64_t frame = 0; pieces.empty() || pieces.back().end < samples; frame += step) {
        pieces.push_back({frame * frameSamples, std::min((frame + step + overlap) * frameSamples, samples)});
    }
    return pieces;
}

std::size_t FrameJoin::seamWith(const std::vector<std::size_t>& path, std::size_t firstFrame) const {
    const std::size_t end = std::min({endFrame_, path_.size(), firstFrame + path.size()});
    if (end <= firstFrame) {
        return firstFrame;
    }
    const auto agree = [&](std::size_t frame) { return path_[frame] == path[frame - firstFrame]; };
    // Near its own edge, a piece hears half words.
    const std::size_t edge = (end - firstFrame) / 5;
    const std::size_t middle = (firstFrame + end) / 2;
    std::size_t seam = middle;
    std::pair<int, std::int64_t> best{0, 0};
    for (std::size_t frame = firstFrame + edge + 1; frame + edge < end; ++frame) {
        const int agreement = agree(frame) ? (agree(frame - 1) ? 2 : 1) + (path_[frame] == blank_ ? 0 : 2) : 0;
        if (const std::pair own{agreement, -std::abs(static_cast<std::int64_t>(frame - middle))}; own > best) {
            best = own;
            seam = frame;
        }
    }
    return seam;
}

void FrameJoin::add(std::span<const float> rows, std::size_t firstFrame, std::size_t endFrame) {
    std::vector<std::size_t> path;
    for (std::size_t first = 0; first + tokens_ <= rows.size(); first += tokens_) {
        const auto row = rows.subspan(first, tokens_);
        path.push_back(static_cast<std::size_t>(std::ranges::max_element(row) - row.begin()));
    }
    const std::size_t seam = seamWith(path, firstFrame);
    const std::size_t kept = std::min(seam, path_.size());
    path_.resize(kept);
    path_.insert(path_.end(), path.begin() + static_cast<std::ptrdiff_t>(seam - firstFrame), path.end());
    if (keepsRows_) {
        const auto fresh = rows.subspan((seam - firstFrame) * tokens_);
        rows_.resize(kept * tokens_);
        rows_.insert(rows_.end(), fresh.begin(), fresh.end());
    }
    endFrame_ = endFrame;
}

std::vector<float> FrameJoin::take() {
    const std::vector<std::size_t> path = std::exchange(path_, {});
    endFrame_ = 0;
    return keepsRows_ ? std::exchange(rows_, {}) : std::vector<float>(path.begin(), path.end());
}

} // namespace headroom
