#include "data/summary.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

Counts countsOf(const Buckets& buckets) {
    Counts counts;
    for (const auto& [name, ids] : buckets) {
        if (!name.empty()) {
            counts.emplace_hint(counts.end(), name, std::ssize(ids));
        }
    }
    return counts;
}

/// The numbers 0.01, 0.02, 0.05, 0.1 and so on.
double roundNumber(int step) {
    return std::array{1, 2, 5}[static_cast<std::size_t>(step % 3)] * std::pow(10, std::floor(step / 3.0)) / 100;
}

std::vector<DurationBin> binDurations(std::vector<double> lengths) {
    if (lengths.empty()) {
        return {};
    }
    const double longest = std::ranges::max(lengths);
    const auto middle = lengths.begin() + std::ssize(lengths) / 2;
    std::ranges::nth_element(lengths, middle);
    int step = 0;
    while (longest / roundNumber(step) >= 9) {
        ++step;
    }
    const bool widening = *middle < roundNumber(step);
    std::vector<DurationBin> bins;
    for (int i = 1; bins.empty() || bins.back().to <= longest; ++i) {
        const double edge =
            widening ? roundNumber(std::max(step - 7, 0) + i - 1) : std::round(roundNumber(step) * i * 100) / 100;
        bins.push_back({bins.empty() ? 0 : bins.back().to, edge});
    }
    for (const double length : lengths) {
        ++std::ranges::upper_bound(bins, length, {}, &DurationBin::to)->clips;
    }
    if (bins.size() > 10) {
        bins[1] = {0, bins[1].to, bins[0].clips + bins[1].clips};
        bins.erase(bins.begin());
    }
    return bins;
}

TextTable partsTable(const std::string& title, const Dataset& dataset,
                     const std::vector<std::pair<std::string, ClipIds>>& parts) {
    constexpr std::size_t mostClasses = 20;
    std::vector<std::string> labels =
        keysOf(countsOf(bucketsBy(&Clip::label, dataset.clips, usableClips(dataset.clips))));
    labels.resize(labels.size() > mostClasses ? 0 : labels.size());
    TextTable table{{title, "clips", "length"}};
    table.columns.insert(table.columns.end(), labels.begin(), labels.end());
    for (const auto& [name, ids] : parts) {
        const auto addLength = [&](double sum, std::size_t id) { return sum + dataset.clips[id].audio.seconds(); };
        TextTable::Row row{{name, std::to_string(ids.size()),
                            formatDuration(std::accumulate(ids.begin(), ids.end(), 0.0, addLength))}};
        Counts own = countsOf(bucketsBy(&Clip::label, dataset.clips, ids));
        for (const std::string& label : labels) {
            row.cells.push_back(std::to_string(own[label]));
        }
        auto groups = keysOf(countsOf(bucketsBy(&Clip::group, dataset.clips, ids)));
        std::ranges::for_each(groups, [](std::string& group) { group = printable(group.substr(0, 16)); });
        row.meaning = groups.empty() ? "" : fmt::format("{}: {}", dataset.groupColumn, listed(groups, 8));
        table.rows.push_back(std::move(row));
    }
    return table;
}

std::map<std::string, Counts> labelsOfEach(const Buckets& buckets, const std::vector<Clip>& clips) {
    std::map<std::string, Counts> table;
    for (const auto& [name, ids] : buckets) {
        if (!name.empty()) {
            table.emplace_hint(table.end(), name, countsOf(bucketsBy(&Clip::label, clips, ids)));
        }
    }
    return table;
}

} // namespace

DatasetSummary summarize(const std::vector<Clip>& clips, bool countsShortClips) {
    const auto counts = [&](const Clip& clip) {
        return clip.usable() || (countsShortClips && clip.problem == Problem::TooShort);
    };
    const auto secondsOf = [&](std::size_t id) { return clips[id].audio.frames > 0 ? clips[id].audio.seconds() : 0; };
    const ClipIds usable = clipsWhere(clips, counts);
    DatasetSummary summary{.usable = std::ranges::count_if(clips, &Clip::usable),
                           .labels = countsOf(bucketsBy(&Clip::label, clips, usable)),
                           .groups = countsOf(bucketsBy(&Clip::group, clips, usable)),
                           .corpora = countsOf(bucketsByCorpus(clips, usable))};
    std::vector<double> lengths;
    for (const Clip& clip : clips) {
        summary.faulty += isFault(clip.problem) ? 1 : 0;
        if (isLeftOut(clip.problem)) {
            ++summary.leftOut[std::string(problemName(clip.problem))];
        } else if (counts(clip) && clip.audio.frames > 0) {
            summary.seconds += lengths.emplace_back(clip.audio.seconds());
            ++summary.sampleRates[clip.audio.sampleRate];
            ++summary.channels[clip.audio.channels];
        }
    }
    if (!lengths.empty()) {
        summary.shortest = std::ranges::min(lengths);
        summary.longest = std::ranges::max(lengths);
    }
    summary.longestClips.resize(std::min<std::size_t>(3, lengths.size()));
    std::ranges::partial_sort_copy(usable, summary.longestClips, std::greater(), secondsOf, secondsOf);
    summary.durations = binDurations(std::move(lengths));
    return summary;
}

std::string describeLongest(const DatasetSummary& summary, const std::vector<Clip>& clips) {
    std::vector<std::string> names;
    for (const std::size_t id : summary.longestClips) {
        names.push_back(fmt::format("{} ({:.2f} s)", printable(clips[id].fileName()), clips[id].audio.seconds()));
    }
    return fmt::format("The longest clips set the peak: {}.", listed(names));
}

std::string describeSummary(const DatasetSummary& summary) {
    std::string text = counted(static_cast<std::size_t>(summary.usable), summary.faulty > 0 ? "usable clip" : "clip");
    if (summary.seconds > 0) {
        text += fmt::format(", {} in all, from {:.2f} s to {:.2f} s", formatDuration(summary.seconds), summary.shortest,
                            summary.longest);
    }
    if (summary.usable > 0) {
        text += fmt::format(". {}, {}",
                            summary.labels.empty() ? "No labels" : counted(summary.labels.size(), "class", "classes"),
                            summary.groups.empty() ? "no speakers" : counted(summary.groups.size(), "speaker"));
        text += summary.corpora.size() > 1 ? fmt::format(", {} corpora", summary.corpora.size()) : "";
    }
    text += summary.faulty > 0 ? fmt::format(". {} cannot be used", summary.faulty) : "";
    return text + (summary.leftOut.empty() ? "." : fmt::format(". Left out: {}.", describeLeftOut(summary.leftOut)));
}

std::string describeLeftOut(const Counts& leftOut) {
    std::vector<std::string> reasons;
    for (const auto& [reason, count] : leftOut) {
        reasons.push_back(fmt::format("{} {}", count, reason == "copy" && count > 1 ? "copies" : reason));
    }
    return listed(reasons);
}

std::map<std::string, Counts> labelsByGroup(const std::vector<Clip>& clips) {
    return labelsOfEach(bucketsBy(&Clip::group, clips, usableClips(clips)), clips);
}

std::map<std::string, Counts> labelsByCorpus(const std::vector<Clip>& clips) {
    return labelsOfEach(bucketsByCorpus(clips, usableClips(clips)), clips);
}

TextTable splitTable(const Dataset& dataset, const Split& split) {
    std::vector<std::pair<std::string, ClipIds>> parts;
    parts.reserve(allParts.size());
    for (const Part part : allParts) {
        parts.emplace_back(partName(part), split.of(part));
    }
    return partsTable("split", dataset, parts);
}

TextTable foldTable(const Dataset& dataset, const Split& split) {
    constexpr std::size_t mostShown = 1000;
    std::vector<std::pair<std::string, ClipIds>> folds;
    for (std::size_t fold = 0; fold < std::min(split.foldNames.size(), mostShown); ++fold) {
        folds.emplace_back(printable(split.foldNames[fold]) + (fold == split.testFold ? " (test)" : ""), ClipIds());
    }
    for (std::size_t id = 0; id < split.folds.size(); ++id) {
        if (const auto fold = static_cast<std::size_t>(split.folds[id]); fold < folds.size()) {
            folds[fold].second.push_back(id);
        }
    }
    TextTable table = folds.empty() ? TextTable() : partsTable("fold", dataset, folds);
    if (split.foldNames.size() > mostShown) {
        table.rows.push_back({std::vector<std::string>(table.columns.size()),
                              fmt::format("and {} more folds", split.foldNames.size() - mostShown)});
    }
    return table;
}

LengthIndex::LengthIndex(const std::vector<Clip>& clips) {
    for (const auto& [label, ids] : bucketsBy(&Clip::label, clips, usableClips(clips))) {
        Class own{label, std::vector<double>(ids.size()), std::vector<double>(ids.size() + 1)};
        std::ranges::transform(ids, own.seconds.begin(), [&](std::size_t id) { return clips[id].audio.seconds(); });
        std::ranges::sort(own.seconds);
        std::partial_sum(own.seconds.begin(), own.seconds.end(), own.sumsBefore.begin() + 1);
        classes_.push_back(std::move(own));
    }
}

std::vector<LengthCut> LengthIndex::cutsAt(double limitSeconds) const {
    std::vector<LengthCut> cuts(1);
    for (const auto& [label, seconds, sumsBefore] : classes_) {
        const auto kept = std::ranges::upper_bound(seconds, limitSeconds) - seconds.begin();
        const std::int64_t longer = std::ssize(seconds) - kept;
        const double longerSeconds = sumsBefore.back() - sumsBefore[static_cast<std::size_t>(kept)];
        const LengthCut cut{label,         std::ssize(seconds),
                            longer,        sumsBefore.back(),
                            longerSeconds, std::max(longerSeconds - static_cast<double>(longer) * limitSeconds, 0.0)};
        LengthCut& total = cuts.front();
        total = {"",
                 total.clips + cut.clips,
                 total.longer + longer,
                 total.seconds + cut.seconds,
                 total.longerSeconds + longerSeconds,
                 total.beyondSeconds + cut.beyondSeconds};
        if (!label.empty()) {
            cuts.push_back(cut);
        }
    }
    return cuts;
}

TextTable lengthCutTable(const std::vector<LengthCut>& cuts) {
    constexpr std::size_t mostShown = 200;
    TextTable table{{"class", "clips", "longer", "share", "lost if left out", "lost if cropped"}};
    for (const LengthCut& cut : std::span(cuts).first(std::min(cuts.size(), mostShown))) {
        const double share = static_cast<double>(cut.longer) / std::max(static_cast<double>(cut.clips), 1.0);
        table.rows.push_back(
            {{cut.label.empty() ? "all" : printable(cut.label), std::to_string(cut.clips), std::to_string(cut.longer),
              formatPercent(share), formatDuration(cut.longerSeconds), formatDuration(cut.beyondSeconds)},
             "",
             cut.label.empty()});
    }
    return table;
}

} // namespace headroom
