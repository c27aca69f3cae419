#include "audio/silence.h"
#include "base/format.h"
#include "base/units.h"
#include "data/audit.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

constexpr std::array isOrAre{"is", "are"};
constexpr std::array hasOrHave{"has", "have"};

std::string faultTitle(Problem problem, std::size_t count) {
    switch (problem) {
    case Problem::Truncated:
        return clipsThat(count, isOrAre, "cut short");
    case Problem::NonFinite:
        return clipsThat(count, hasOrHave, "samples that are NaN or infinite");
    case Problem::TooShort:
        return clipsThat(count, isOrAre, "too short for the model");
    case Problem::TooLong:
        return clipsThat(count, isOrAre, fmt::format("over {} hours long", longestClipHours));
    case Problem::BadSegment:
        return clipsThat(count, hasOrHave, "impossible times or offsets");
    case Problem::Command:
        return clipsThat(count, hasOrHave, "a shell command in place of a file");
    case Problem::NoLabel:
        return clipsThat(count, hasOrHave, "no label");
    case Problem::NoGroup:
        return clipsThat(count, hasOrHave, "no speaker");
    case Problem::NoSplit:
        return clipsThat(count, isOrAre, "in no known split");
    default:
        return clipsThat(count, isOrAre, problemName(problem));
    }
}

void addFaults(std::vector<Finding>& findings, const Dataset& dataset, const DataSettings& settings) {
    std::map<Problem, ClipIds> byProblem;
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        if (isFault(dataset.clips[id].problem)) {
            byProblem[dataset.clips[id].problem].push_back(id);
        }
    }
    for (auto& [problem, ids] : byProblem) {
        std::vector<Fix> fixes{excluding(ids)};
        if (!settings.skipBadClips) {
            fixes.push_back({.title = "Skip all bad clips", .settings = {{"data.skip_bad_clips", true}}});
        }
        if (const auto moved = problem == Problem::Missing ? findFilesNearby(dataset) : std::nullopt) {
            fixes.insert(fixes.begin(), *moved);
        }
        findings.push_back(
            {std::string(problemName(problem)), settings.skipBadClips ? Severity::Warning : Severity::Fault,
             faultTitle(problem, ids.size()),
             settings.skipBadClips ? "Training skips such clips." : "Training does not start with such clips.",
             std::move(ids), std::move(fixes),
             [](const Dataset& data, std::size_t id) { return data.clips[id].cause.str(); }});
    }
}

/// A flaw of a clip that can be used all the same.
struct Flaw {
    const char* kind;
    std::array<const char*, 2> verbs;
    const char* state;
    const char* why;
    bool (*isIn)(const AudioStats&);
    std::string (*explain)(const AudioStats&);
};

constexpr float mostClippedShare = 1e-3F;

double decibelsOf(double powerRatio) {
    return 10 * std::log10(std::max(powerRatio, 1e-12));
}

constexpr std::array knownFlaws{
    Flaw{"silent", isOrAre, "silent", "Normalising turns what little is there into loud noise, with a label to learn.",
         [](const AudioStats& sound) { return sound.depth == Depth::Decoded && sound.swing < silentSwing; },
         [](const AudioStats& sound) {
             return (sound.swing == 0
                         ? "all its samples are the same"
                         : fmt::format("its peak is {:.0f} dB below full scale", -2 * decibelsOf(sound.swing))) +
                    ". Record it again, or exclude it.";
         }},
    Flaw{"clipped", isOrAre, "clipped",
         "The distortion is easy to learn, and often goes with one class or one speaker.",
         [](const AudioStats& sound) { return sound.clippedShare > mostClippedShare && sound.swing >= silentSwing; },
         [](const AudioStats& sound) {
             return fmt::format(
                 "{} of its samples are stuck at full scale. Listen to it, and exclude it if it is distorted.",
                 formatPercent(sound.clippedShare));
         }}};

void addFlaws(std::vector<Finding>& findings, const Dataset& dataset, const ClipIds& usable) {
    for (const Flaw& flaw : knownFlaws) {
        ClipIds ids = dataset.metadata ? usable : ClipIds();
        std::erase_if(ids,
                      [&](std::size_t id) { return !flaw.isIn(dataset.metadata->of(dataset.clips[id]).audioStats); });
        if (!ids.empty()) {
            const auto explain = [explainStats = flaw.explain](const Dataset& data, std::size_t id) {
                return explainStats(data.metadata->of(data.clips[id]).audioStats);
            };
            const std::string title = clipsThat(ids.size(), flaw.verbs, flaw.state);
            findings.push_back({flaw.kind, Severity::Warning, title, flaw.why, ids, {excluding(ids)}, explain});
        }
    }
}

void addMixedRates(std::vector<Finding>& findings, const Dataset& dataset, ClipIds ids) {
    std::map<int, std::size_t> counts;
    for (const std::size_t id : ids) {
        ++counts[dataset.clips[id].audio.sampleRate];
    }
    if (counts.size() < 2) {
        return;
    }
    const int usual = std::ranges::max_element(counts, {}, [](const auto& entry) {
                          return std::pair(entry.second, entry.first);
                      })->first;
    std::erase_if(ids, [&](std::size_t id) { return dataset.clips[id].audio.sampleRate == usual; });
    findings.push_back(
        {"mixed_sample_rates",
         Severity::Note,
         clipsThat(ids.size(), hasOrHave, fmt::format("another sample rate than the usual {} Hz", usual)),
         "All are resampled, but a low rate leaves the high frequencies empty, and a model can tell the "
         "sources apart by that.",
         ids,
         {excluding(ids)}});
}

/// Beyond Tukey's outer fences on a logarithmic scale, and far from the median too, or even lengths would have none to
/// spare.
void addLengthOutliers(std::vector<Finding>& findings, const Dataset& dataset, ClipIds ids,
                       const DataSettings& settings) {
    if (ids.size() < 8) {
        return;
    }
    const auto lengthOf = [&](std::size_t id) { return dataset.clips[id].audio.seconds(); };
    std::vector<double> lengths(ids.size());
    std::ranges::transform(ids, lengths.begin(), lengthOf);
    const auto quartile = [&](std::size_t which) {
        const auto at = lengths.begin() + static_cast<std::ptrdiff_t>((lengths.size() - 1) * which / 4);
        std::ranges::nth_element(lengths, at);
        return *at;
    };
    const double median = quartile(2);
    const double spread = std::pow(quartile(3) / quartile(1), 3);
    const double most = std::max(quartile(3) * spread, 4 * median);
    const double least = std::min(quartile(1) / spread, median / 8);
    const bool areCropped = settings.maxClipSeconds.value_or(INFINITY) <= std::ceil(most);
    std::erase_if(ids, [&](std::size_t id) { return lengthOf(id) >= least && (areCropped || lengthOf(id) <= most); });
    if (ids.empty()) {
        return;
    }
    std::ranges::stable_sort(ids, std::greater(), lengthOf);
    std::vector<Fix> fixes{excluding(ids)};
    if (lengthOf(ids.front()) > std::ceil(most)) {
        fixes.push_back({.title = fmt::format("Crop to {} s", std::ceil(most)),
                         .settings = {{"data.max_clip_seconds", std::ceil(most)}}});
    }
    findings.push_back(
        {"length_outlier", Severity::Note, clipsThat(ids.size(), isOrAre, "far longer or shorter than the rest"),
         "The longest clip sets the minimum memory that a run needs, and an odd length often means a bad cut.", ids,
         fixes, [median](const Dataset& data, std::size_t id) {
             return fmt::format("it lasts {:.2f} s, and the median clip {:.2f} s. Check how it was cut.",
                                data.clips[id].audio.seconds(), median);
         }});
}

} // namespace

void auditAudio(std::vector<Finding>& findings, const Dataset& dataset, const DataSettings& settings) {
    const ClipIds read =
        clipsWhere(dataset.clips, [](const Clip& clip) { return clip.usable() && clip.audio.frames > 0; });
    addFaults(findings, dataset, settings);
    addFlaws(findings, dataset, read);
    addMixedRates(findings, dataset, read);
    addLengthOutliers(findings, dataset, read, settings);
}

} // namespace headroom
