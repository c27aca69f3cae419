#include "worker/linear_probe.h"

#include "data/leaks.h"
#include "runs/exposure.h"
#include "tasks/scorer.h"

#include <numeric>

namespace headroom {
namespace {

RandomKey probeKey(const Job& job) {
    return RandomKey(static_cast<std::uint64_t>(job.experiment.data.splitSeed)).with("probe");
}

double logSumExp(std::span<const float> values, double scale) {
    const double top = scale * std::ranges::max(values);
    return top + std::log(std::accumulate(values.begin(), values.end(), 0.0, [&](double sum, float value) {
               return sum + std::exp(scale * value - top);
           }));
}

} // namespace

std::vector<float> LinearProbe::wantedOf(std::size_t id) const {
    const Target& target = task_.targets.byClip[id];
    if (task_.settings.answer() == Answer::Tags) { // As a logit, it changes sign between no and yes.
        std::vector<float> signs(task_.targets.labels.size(), -1);
        for (const std::int64_t tag : target.tokens) {
            signs[static_cast<std::size_t>(tag)] = 1;
        }
        return signs;
    }
    std::vector<float> wanted = target.values;
    for (std::size_t output = wanted.size(); output < task_.targets.labels.size(); ++output) {
        wanted.push_back(output == target.label ? 1 : 0);
    }
    return wanted;
}

std::vector<float> LinearProbe::weightsOf(const ClipIds& ids) const {
    std::map<std::size_t, float> sizes;
    for (const std::size_t id : ids) {
        ++sizes[task_.targets.byClip[id].label];
    }
    std::vector<float> weights;
    for (const std::size_t id : ids) {
        weights.push_back(static_cast<float>(ids.size()) /
                          (static_cast<float>(sizes.size()) * sizes[task_.targets.byClip[id].label]));
    }
    return weights;
}

LinearFit LinearProbe::fit(const ProbeDesign& design, const ClipIds& ids) const {
    RidgeProblem problem{.weights = weightsOf(ids)};
    for (const std::size_t id : ids) {
        const auto input = vectors_.of(job_.dataset.clips[id], design.view);
        problem.width = std::ssize(input);
        problem.inputs.insert(problem.inputs.end(), input.begin(), input.end());
        std::ranges::copy(wantedOf(id), std::back_inserter(problem.targets));
    }
    // Standardised inputs give each clip a squared length of their width, so 1 weighs signal and noise alike.
    problem.penalty = design.penalty * static_cast<double>(problem.width);
    return engine::solveRidge(problem);
}

ProbeOutputs LinearProbe::predict(const LinearFit& fit, const PooledView& view, const ClipIds& ids) const {
    ProbeOutputs outputs;
    for (const std::size_t id : ids) {
        outputs[id] = fit.outputsOf(vectors_.of(job_.dataset.clips[id], view));
    }
    return outputs;
}

ProbeOutputs LinearProbe::heldOut(const ProbeDesign& design, const std::vector<Split>& folds,
                                  const Monitor& monitor) const {
    ProbeOutputs outputs;
    for (const Split& fold : folds) {
        monitor.check();
        outputs.merge(predict(fit(design, fold.train), design.view, fold.test));
    }
    return outputs;
}

double LinearProbe::lossOf(std::span<const float> outputs, std::size_t id, double scale, double smoothing) const {
    const std::vector<float> wanted = wantedOf(id);
    const auto count = static_cast<double>(wanted.size());
    const Answer answer = task_.settings.answer();
    double loss = answer == Answer::Class ? logSumExp(outputs, scale) : 0;
    for (std::size_t place = 0; place < wanted.size(); ++place) {
        const double output = scale * outputs[place];
        if (answer == Answer::Class) {
            loss -= output * std::lerp(static_cast<double>(wanted[place]), 1 / count, smoothing);
        } else if (answer == Answer::Tags) {
            const double share = std::lerp(wanted[place] > 0 ? 1.0 : 0.0, 0.5, smoothing);
            loss += (logSumExp(std::array{0.0F, outputs[place]}, scale) - output * share) / count;
        } else {
            loss += std::pow(output - wanted[place], 2) / count;
        }
    }
    return loss;
}

ProbeScale LinearProbe::calibrate(const ProbeOutputs& outputs) const {
    if (outputs.empty()) {
        return {};
    }
    ClipIds ids;
    std::ranges::transform(outputs, std::back_inserter(ids), &ProbeOutputs::value_type::first);
    const std::vector<float> weights = weightsOf(ids);
    const auto count = static_cast<double>(ids.size());
    const auto lossAt = [&](double logScale) {
        double sum = 0;
        for (std::size_t place = 0; const auto& [id, own] : outputs) {
            // As if one clip more were unknown, or a probe with no error would be sure without bound.
            sum += weights[place++] * lossOf(own, id, std::exp(logScale), 1 / (count + 1));
        }
        return sum / count;
    };
    if (task_.settings.answer() == Answer::Numbers) {
        return {1, lossAt(0)};
    }
    double low = std::log(0.25);
    double high = std::log(256);
    while (high - low > 0.02) { // The loss has one minimum.
        const double middle = std::midpoint(low, high);
        (lossAt(middle + 0.005) < lossAt(middle) ? low : high) = middle;
    }
    return {std::exp(low), lossAt(low)};
}

std::string LinearProbe::tableOf(const ProbeOutputs& outputs, double scale) const {
    const auto scorer = makeScorer(scoredClipsOf(job_), Scoring::HeldOut);
    for (auto [id, own] : outputs) {
        const double offset = task_.settings.answer() == Answer::Class ? logSumExp(own, scale) : 0;
        for (float& value : own) {
            value = static_cast<float>(scale * value - offset);
        }
        scorer->add(id, own);
    }
    return scorer->table();
}

PooledView viewOfHead(const TaskSettings& task, std::set<int> taps) {
    // Attention starts as the mean, and of projected frames only the mean is linear in the frames' own.
    const bool isMean = task.pooling == Pooling::Attention || task.head == HeadForm::Projector;
    return {std::move(taps), isMean ? Pooling::Mean : task.pooling};
}

ClipIds probeSample(const Job& job, const ClipIds& ids, std::size_t most) {
    ClipIds sample = inSeededOrder(ids, job.dataset, probeKey(job));
    sample.resize(std::min(sample.size(), most));
    std::ranges::sort(sample);
    return sample;
}

std::vector<Split> probeFolds(const Job& job, const ClipIds& ids, const std::string& how) {
    const std::size_t usual = usualFoldCount(job.dataset, ids);
    if (how.empty() && usual < 2) {
        return {};
    }
    Split all;
    assignFolds(all, job.dataset, ids, how.empty() ? std::to_string(usual) : how, probeKey(job));
    std::vector<Split> folds;
    for (int place = 0; place < std::ssize(all.foldNames); ++place) {
        Split fold;
        std::ranges::partition_copy(ids, std::back_inserter(fold.test), std::back_inserter(fold.train),
                                    [&](std::size_t id) { return all.folds[id] == place; });
        fold.leaks = leaksAmong(job.dataset, fold.test, fold.train);
        std::erase_if(fold.test, [leaks = std::set(fold.leaks.begin(), fold.leaks.end())](std::size_t id) {
            return leaks.contains(id);
        });
        if (!fold.train.empty()) {
            folds.push_back(std::move(fold));
        }
    }
    return folds;
}

Caveats caveatsOfFolds(const Job& job, const std::vector<Split>& folds, const ClipIds& ids, const Monitor& monitor) {
    Caveats caveats;
    for (const Split& fold : folds) {
        addNewKinds(caveats, caveatsOf(job.dataset, fold));
    }
    addNewKinds(caveats, Exposure(job.experiment.model.source, monitor).caveatsFor(job.dataset, ids));
    return caveats;
}

} // namespace headroom
