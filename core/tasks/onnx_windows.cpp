#include "tasks/onnx_windows.h"

#include "ops/onnx/onnx_waveform.h"

namespace headroom {
namespace {

OnnxValue onnxDivideUp(const OnnxValue& whole, const OnnxOperand& part) {
    return (whole - 1) / part + 1;
}

OnnxValue onnxCount(const OnnxValue& truth) {
    return truth.to(OnnxType::Int64);
}

OnnxValue onnxLikeliest(const OnnxValue& scores, std::int64_t axis) {
    return scores.graph->node("ArgMax", OnnxType::Int64, {scores}, {{"axis", axis}, {"keepdims", 0}}).front();
}

} // namespace

OnnxWindows::OnnxWindows(const OnnxValue& audio, const ModelSpec& spec, const WindowRule& rule, bool transcribes)
    : spec_(spec) {
    const AudioFormat format = spec.audioFormat();
    const OnnxValue checked = onnxLongEnough(audio, format);
    if (!transcribes) { // As Windows.
        clip_ = onnxNormalized(onnxTrimmed(checked, format), format);
        const OnnxValue size = clip_.size(0);
        count_ = (size - 1) / rule.mostSamples * onnxCount(size.compare("Greater", rule.wholeSamples)) + 1;
        step_ = size / count_;
        return;
    }
    // As overlappingPieces().
    const std::int64_t whole = std::max(rule.wholeSamples, rule.mostSamples);
    const std::int64_t frameSamples = samplesPerOutputFrame(spec);
    const WindowOverlap& overlap =
        overlap_.emplace(rule.mostSamples, format.window.samples, frameSamples, spec.sampleRate);
    clip_ = onnxTrimmed(checked, format, whole);
    const OnnxValue size = clip_.size(0);
    const OnnxValue ahead = (onnxDivideUp(size, frameSamples) - overlap.frames).apply("Max", {1});
    step_ = onnxDivideUp(ahead, (ahead - 1) / overlap.longestStep * onnxCount(size.compare("Greater", whole)) + 1);
    count_ = onnxDivideUp(ahead, step_);
}

OnnxValue OnnxWindows::samplesOf(const OnnxValue& window) const {
    if (overlap_) {
        const std::int64_t frameSamples = samplesPerOutputFrame(spec_);
        return onnxNormalized(
            clip_.slice(0, window * step_ * frameSamples, ((window + 1) * step_ + overlap_->frames) * frameSamples),
            spec_.audioFormat());
    }
    const OnnxValue longer = clip_.size(0).apply("Mod", {count_}); // So many have a sample more.
    const auto startOf = [&](const OnnxValue& place) { return place * step_ + place.apply("Min", {longer}); };
    const OnnxValue first = startOf(window);
    return clip_.slice(0, first, startOf(window + 1));
}

OnnxValue OnnxWindows::joined(const OnnxValue& earlier, const OnnxValue& logits, const OnnxValue& window) const {
    const std::int64_t mostShared = overlap_.value().frames;
    const OnnxValue first = window * step_;
    const OnnxValue shared = (earlier.size(0) - first).apply("Min", {logits.size(0), mostShared}).apply("Max", {0});
    // With a row more at each end, so that none of these is empty.
    const OnnxValue tokens = onnxLikeliest(logits.slice(0, 0, shared).pad(1, 1), 1);
    const OnnxValue agree =
        onnxCount(tokens.compare("Equal", onnxLikeliest(earlier.slice(0, first, first + shared).pad(1, 1), 1)));
    const OnnxValue isToken = onnxCount(tokens.compare("Equal", spec_.blank).apply("Not")).slice(0, 1, shared + 2);
    const OnnxValue agreement = agree.slice(0, 1, shared + 2) * (agree.slice(0, 0, shared + 1) + isToken * 2 + 1);

    const OnnxValue frames = logits.graph->range(0, shared + 1);
    const OnnxValue edge = shared / 5;
    const OnnxValue isInner =
        onnxCount(frames.compare("Greater", edge)) * onnxCount(frames.compare("Less", shared - edge));
    const OnnxValue merit = agreement * isInner * (mostShared + 1) - (frames - shared / 2).apply("Abs");
    const OnnxValue seam = onnxLikeliest(merit.to(OnnxType::Float), 0);
    return concatenated({earlier.slice(0, 0, first + seam), logits.slice(0, seam, logits.size(0))}, 0);
}

} // namespace headroom
