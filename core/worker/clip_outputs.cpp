// The heads' outputs for clips of any length.

#include "worker/inference.h"

#include "audio/audio_reader.h"
#include "base/format.h"
#include "batches/crops.h"
#include "predict/long_clips.h"
#include "tasks/window_join.h"

#include <cmath>

namespace headroom {
namespace {

bool givesFrames(const HeadLayout& head) {
    return head.joining == Joining::Frames;
}

bool needsOverlap(const InferenceJob& job, std::size_t clip) {
    return std::ranges::any_of(job.model.heads, givesFrames) &&
           job.clips[clip].audio.samplesAt(job.model.spec.sampleRate) > std::max(job.wholeSamples, job.mostSamples);
}

/// Hands the engine a long clip in pieces, and joins what the heads make of them.
class PieceReader {
public:
    PieceReader(const InferenceJob& job, const std::string& source, FrameOutputs frames, const engine::HeadsSink& sink)
        : job_(job), spec_(job.model.spec), source_(source), sink_(sink), frameSamples_(samplesPerOutputFrame(spec_)) {
        for (const HeadLayout& head : job.model.heads) {
            windowJoins_.emplace_back(head.joining);
            frameJoins_.emplace_back(head.labels.size(), spec_.blank, frames == FrameOutputs::Rows);
        }
    }

    void read(const Monitor& monitor) {
        for (std::size_t clip = 0; clip < job_.clips.size();) {
            InferenceJob part{job_.model, {}, job_.device, job_.mostSamples, job_.strategy, job_.wholeSamples};
            pieces_.clear();
            const bool trims = isTrimmed(job_, clip); // The engine trims all of a job's clips or none.
            part.model.spec.trimDecibels = trims ? spec_.trimDecibels : std::nullopt;
            for (; clip < job_.clips.size() && isTrimmed(job_, clip) == trims; ++clip) {
                addPieces(clip, part);
            }
            engine::predict(
                part, [&](std::size_t piece, const ClipOutputs& outputs) { take(pieces_[piece], outputs); }, monitor);
        }
    }

private:
    struct OwnedPiece {
        std::size_t clip = 0;
        ClipPiece samples;
        bool endsClip = true;
    };

    [[nodiscard]] std::int64_t samplesOf(std::size_t clip) const {
        return job_.clips[clip].audio.samplesAt(spec_.sampleRate);
    }

    [[nodiscard]] std::vector<ClipPiece> cut(std::size_t clip, std::int64_t samples) const {
        if (needsOverlap(job_, clip)) {
            return overlappingPieces(samples, job_.mostSamples, spec_.audioFormat().window.samples, frameSamples_,
                                     spec_.sampleRate);
        }
        constexpr std::int64_t longestDecodedSeconds = 300; // The engine cuts these into windows.
        const Windows blocks(samples, std::max(longestDecodedSeconds * spec_.sampleRate, job_.mostSamples));
        std::vector<ClipPiece> pieces;
        for (std::int64_t first = 0; std::ssize(pieces) < blocks.count; first = pieces.back().end) {
            pieces.push_back({first, first + blocks.lengthOf(std::ssize(pieces))});
        }
        return pieces;
    }

    void addPieces(std::size_t clip, InferenceJob& part) {
        if (cut(clip, samplesOf(clip)).size() <= 1) {
            part.clips.push_back(job_.clips[clip]);
            pieces_.push_back({clip});
            return;
        }
        // Without data.verify, a compressed file's length has only been estimated.
        const auto pieces = cut(clip, AudioReader(job_.clips[clip].source()).info().samplesAt(spec_.sampleRate));
        const Excerpts excerpt(job_.clips[clip]);
        const double rate = spec_.sampleRate;
        for (const ClipPiece& piece : pieces) {
            part.clips.push_back(
                excerpt(static_cast<double>(piece.first) / rate, static_cast<double>(piece.end) / rate));
            pieces_.push_back({clip, piece, &piece == &pieces.back()});
        }
    }

    void take(const OwnedPiece& piece, const ClipOutputs& outputs) {
        const bool isWhole = piece.endsClip && piece.samples.first == 0;
        ClipOutputs joined;
        for (std::size_t head = 0; head < outputs.size(); ++head) {
            if (!std::ranges::all_of(outputs[head], [](float value) { return std::isfinite(value); })) {
                refuse("{}: the scores of {} are not finite. The model has probably diverged: train it again at a "
                       "lower rate.",
                       source_, job_.clips[piece.clip].name());
            }
            if (givesFrames(job_.model.heads[head])) {
                frameJoins_[head].add(outputs[head], static_cast<std::size_t>(piece.samples.first / frameSamples_),
                                      static_cast<std::size_t>(piece.samples.end / frameSamples_));
                joined.push_back(piece.endsClip ? frameJoins_[head].take() : std::vector<float>());
            } else if (isWhole) {
                joined.push_back(outputs[head]);
            } else {
                windowJoins_[head].add(outputs[head], piece.samples.end - piece.samples.first);
                joined.push_back(piece.endsClip ? windowJoins_[head].take() : std::vector<float>());
            }
        }
        if (piece.endsClip) {
            sink_(piece.clip, joined);
        }
    }

    const InferenceJob& job_;
    const ModelSpec& spec_;
    const std::string& source_;
    const engine::HeadsSink& sink_;
    std::int64_t frameSamples_;
    std::vector<WindowJoin> windowJoins_;
    std::vector<FrameJoin> frameJoins_;
    std::vector<OwnedPiece> pieces_;
};

} // namespace

bool isTrimmed(const InferenceJob& job, std::size_t clip) {
    return job.model.spec.trimDecibels && !needsOverlap(job, clip);
}

void readOutputs(InferenceJob& job, const Experiment& settings, const Monitor& monitor, const engine::HeadsSink& sink,
                 FrameOutputs frames) {
    placeJob(job, settings);
    const WindowRule rule = windowRuleFor(settings.data.maxClipSeconds, job.model.spec);
    job.mostSamples = rule.mostSamples;
    job.wholeSamples = rule.wholeSamples;
    PieceReader(job, settings.model.source, frames, sink).read(monitor);
}

} // namespace headroom
