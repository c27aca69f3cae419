#pragma once

// Clips through a model with no autograd and no randomness. Only one micro-batch is ever on the device.

#include "engine/model/forward.h"
#include "engine/train/recovery.h"
#include "tasks/window_join.h"

namespace headroom {

struct EvaluationLoop {
    const Model& model;
    const std::vector<Clip>& clips;
    const ClipIds& ids;
    OomRecovery& recovery;
    std::int64_t mostSamples = noLimit; ///< A longer clip is read in windows.
    FrozenCache* cache = nullptr;
    /// Called after each micro-batch's work. It may throw, and a failed allocation repeats the micro-batch.
    std::function<void()> afterWork;
    std::function<void(InFlight&, const BatchLengths&)> beforeWork; ///< May be empty.
    BlockHooks hooks;
    /// Before a micro-batch passes a streamed block. It may be empty, and may throw.
    std::function<void(InFlight&, const BatchLengths&, Block)> beforeStreamed;
    std::int64_t wholeSamples = 0; ///< A clip up to this long is read whole, even beyond `mostSamples`.
    Monitor monitor;               ///< It can end the wait for audio.
};

struct Window {
    std::size_t clip = 0;
    bool endsClip = true;
    std::int64_t frames = 0;
};

/// `work` may be repeated, so it only makes tensors. `consume` gets them, once for each micro-batch.
void readWindows(const EvaluationLoop& loop, const std::function<std::vector<at::Tensor>(Encoded)>& work,
                 const std::function<void(const std::vector<Window>&, const std::vector<at::Tensor>&)>& consume);

using ClipSink = std::function<void(std::size_t clip, const ClipOutputs& outputs)>;

/// Joins the outputs for a clip's windows, head by head.
class ClipJoin {
public:
    explicit ClipJoin(const std::vector<Joining>& joinings) : joins_(joinings.begin(), joinings.end()) {}
    explicit ClipJoin(const ModelPlan& model);

    /// `results` are in the order of runHeadsToHost().
    void add(const std::vector<Window>& windows, const std::vector<at::Tensor>& results, const ClipSink& consume);

private:
    std::vector<WindowJoin> joins_;
};

/// `work` gives the results for `join`.
void readJoined(const EvaluationLoop& loop, ClipJoin join, const std::function<std::vector<at::Tensor>(Encoded)>& work,
                const ClipSink& consume);
/// Returns the heads' outputs for each clip, with those of its windows joined.
void readOutputs(const EvaluationLoop& loop, const ClipSink& consume);

} // namespace headroom
