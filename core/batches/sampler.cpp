#include "batches/sampler.h"

#include "batches/crops.h"

namespace headroom {

DistributedSampler::DistributedSampler(const Experiment& experiment, const ModelPlan& model,
                                       const std::vector<Clip>& clips)
    : model_(model), clips_(clips), augmenter_(experiment.augment, model.spec),
      mostSamples_(mostSamples(experiment.data, model.spec)) {}

std::int64_t DistributedSampler::samplesOf(std::size_t clip) const {
    const std::int64_t samples = clips_[clip].audio.samplesAt(model_.spec.sampleRate);
    return std::min(std::max(augmenter_.longestOf(samples), samples), mostSamples_);
}

std::vector<ClipIds> DistributedSampler::assign(const ClipIds& ids) const {
    const std::vector<ReplicaShare>& replicaShares = model_.role.replicaShares;
    std::vector<ClipIds> shares(model_.role.ranks, replicaShares.empty() ? ids : ClipIds());
    if (replicaShares.empty()) {
        return shares;
    }
    std::vector<std::pair<std::int64_t, std::size_t>> byLength;
    for (const std::size_t clip : ids) {
        byLength.emplace_back(samplesOf(clip), byLength.size());
    }
    std::ranges::sort(byLength, std::greater());
    std::vector<double> loads(replicaShares.size());
    std::vector<std::size_t> takers(ids.size());
    for (const auto& [samples, place] : byLength) {
        double soonest = HUGE_VAL;
        for (std::size_t rank = 0; rank < loads.size(); ++rank) {
            const double done = (loads[rank] + static_cast<double>(samples)) / replicaShares[rank].speed;
            if (samples <= replicaShares[rank].mostSamples && done < soonest) {
                soonest = done;
                takers[place] = rank;
            }
        }
        loads[takers[place]] += static_cast<double>(samples);
    }
    for (std::size_t place = 0; place < ids.size(); ++place) {
        shares[takers[place]].push_back(ids[place]);
    }
    return shares;
}

ClipIds DistributedSampler::shareOf(const ClipIds& ids) const {
    return model_.role.isReplica() ? assign(ids)[model_.role.rank] : ids;
}

std::vector<ClipIds> evaluationRounds(const ClipIds& ids, const Role& role) {
    constexpr std::int64_t clipsPerRank = 128;
    const std::int64_t most = role.isAlone() ? noLimit : clipsPerRank * role.ranks;
    std::vector<ClipIds> rounds;
    for (std::int64_t first = 0; first < std::ssize(ids); first += most) {
        rounds.emplace_back(ids.begin() + first, ids.begin() + std::min(first + most, std::ssize(ids)));
    }
    return rounds;
}

} // namespace headroom
