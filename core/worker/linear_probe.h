#pragma once

#include "worker/pooled_clips.h"

namespace headroom {

struct ProbeDesign {
    PooledView view;
    double penalty = 1; ///< For each input.
};

using ProbeOutputs = std::map<std::size_t, std::vector<float>>; ///< By the clip.

/// The factor that makes a ridge's outputs logits, and the loss that they then have. Numbers stay as they are.
struct ProbeScale {
    double scale = 1;
    double loss = std::numeric_limits<double>::infinity();
};

/// A ridge regression from a job's pooled clips to the targets of one head. It refers to its arguments.
class LinearProbe {
public:
    LinearProbe(const Job& job, const JobTask& task, const PooledClips::Vectors& vectors)
        : job_(job), task_(task), vectors_(vectors) {}

    /// Each class weighs the same.
    [[nodiscard]] LinearFit fit(const ProbeDesign& design, const ClipIds& ids) const;
    [[nodiscard]] ProbeOutputs predict(const LinearFit& fit, const PooledView& view, const ClipIds& ids) const;
    /// Of each fold's test clips, by a fit on its training clips.
    [[nodiscard]] ProbeOutputs heldOut(const ProbeDesign& design, const std::vector<Split>& folds,
                                       const Monitor& monitor) const;
    /// From held-out outputs. Unlike accuracy, its loss is steady enough to choose by.
    [[nodiscard]] ProbeScale calibrate(const ProbeOutputs& outputs) const;
    /// As the first head's scorer writes it.
    [[nodiscard]] std::string tableOf(const ProbeOutputs& outputs, double scale) const;

private:
    [[nodiscard]] std::vector<float> wantedOf(std::size_t id) const;
    [[nodiscard]] std::vector<float> weightsOf(const ClipIds& ids) const;
    [[nodiscard]] double lossOf(std::span<const float> outputs, std::size_t id, double scale, double smoothing) const;

    const Job& job_;
    const JobTask& task_;
    const PooledClips::Vectors& vectors_;
};

/// What a head with these settings can take over from a probe.
PooledView viewOfHead(const TaskSettings& task, std::set<int> taps);
/// At most that many, drawn by the split's seed. A larger sample holds every smaller one.
ClipIds probeSample(const Job& job, const ClipIds& ids, std::size_t most);
/// Folds of whole speakers, as assignFolds() makes them, without the test clips that overlap their training clips. By
/// default there are as many as usual, and none where the clips cannot be parted.
std::vector<Split> probeFolds(const Job& job, const ClipIds& ids, const std::string& how = {});
/// Of a score over those folds of `ids`.
Caveats caveatsOfFolds(const Job& job, const std::vector<Split>& folds, const ClipIds& ids, const Monitor& monitor);

} // namespace headroom
