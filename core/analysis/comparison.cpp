#include "analysis/comparison.h"

#include "analysis/cross_validation.h"
#include "analysis/model_search.h"
#include "base/format.h"
#include "base/text.h"
#include "data/clips/sheet.h"
#include "experiment/heads.h"
#include "runs/stored_caveats.h"
#include "runs/wording.h"
#include "tasks/several_heads.h"

namespace headroom {
namespace {

bool hasTestScores(const fs::path& source) {
    return !RunFolder(source).exists() || fs::exists(RunFolder(source).scoresFile("test"));
}

/// Each clip's truth, by its identity.
std::map<std::string, std::string> truthsIn(const HeldOutScores& scores) {
    std::map<std::string, std::string> truths;
    for (const ClipScores& table : scores.tables) {
        for (const ScoredClip& clip : table.clips) {
            truths.emplace(clip.identity(), clip.truth);
        }
    }
    return truths;
}

void keepClipsOf(HeldOutScores& scores, const std::map<std::string, std::string>& other) {
    for (ClipScores& table : scores.tables) {
        std::erase_if(table.clips, [&](const ScoredClip& clip) { return !other.contains(clip.identity()); });
    }
    std::erase_if(scores.tables, [](const ClipScores& table) { return table.clips.empty(); });
}

std::set<std::set<std::string>> partitionOf(const HeldOutScores& scores) {
    std::set<std::set<std::string>> partition;
    for (const ClipScores& table : scores.tables) {
        std::set<std::string> own;
        std::ranges::transform(table.clips, std::inserter(own, own.end()), &ScoredClip::identity);
        partition.insert(std::move(own));
    }
    return partition;
}

/// All that a table tells by itself.
Caveats caveatsOfRows(const ClipScores& table) {
    const bool hasSpeakers =
        std::ranges::any_of(table.clips, [](const ScoredClip& clip) { return !clip.group.empty(); });
    Caveats caveats = hasSpeakers ? Caveats() : Caveats{noSpeakersCaveat()};
    if (const auto relabelled = std::ranges::count_if(table.clips, &ScoredClip::isRelabelled); relabelled > 0) {
        caveats.push_back(relabelledCaveat(static_cast<std::size_t>(relabelled), table.clips.size()));
    }
    return caveats;
}

} // namespace

std::vector<std::string> headNamesOf(const fs::path& source) {
    std::vector<std::string> names;
    if (const RunFolder run(source); fs::is_directory(source) && fs::exists(run.experimentFile())) {
        std::ranges::transform(tasksOf(run.experiment()), std::back_inserter(names), &TaskSettings::name);
    }
    names.resize(std::max<std::size_t>(names.size(), 1));
    return names;
}

HeldOutScores heldOutScoresOf(const fs::path& source, const std::string& split, const std::string& head) {
    const bool isKnown = fs::is_regular_file(source) || fs::exists(RunFolder(source).experimentFile());
    const std::string further = head.empty() || !isKnown || placeOfHead(headNamesOf(source), head) == 0 ? "" : head;
    if (isCrossValidation(source)) {
        if (split == "validation") {
            refuse("{}: is a cross-validation, which is scored on its test folds. For validation scores, name one of "
                   "its runs.",
                   source);
        }
        const Json record = readCrossValidation(source);
        std::vector<ClipScores> tables = foldScoresOf(source, further);
        const RunFolder first(source / record["folds"][0]["runs"][0]["run"].get<std::string>());
        return {"test", std::move(tables), storedCaveats(record, first.experiment(), "test")};
    }
    if (const auto search =
            isModelSearch(source) ? source : (hasTestScores(source) ? std::nullopt : searchOfRun(source))) {
        static_cast<void>(RunFolder::around(*search)); // It refuses a search that has no model yet.
        return {"held-out",
                {readClipScores(*search / searchScoresName)},
                caveatsFromJson(readModelSearch(*search)["caveats"])};
    }
    if (fs::is_regular_file(source)) {
        const ClipScores table = readClipScores(source);
        const auto run = RunFolder::ownerOf(source);
        const std::string stem = source.stem().stem(); // A further head's name is a second ending.
        return {
            {}, {table}, run && run->exists() && partNamed(stem) ? storedCaveats(*run, stem) : caveatsOfRows(table)};
    }
    const RunFolder run = RunFolder::open(source);
    const std::string own = split.empty() ? (hasTestScores(source) ? "test" : "validation") : split;
    if (!fs::exists(run.scoresFile(own))) {
        refuse("{}: has no {} scores. It has not got that far, or has no such split; `headroom-cli evaluate` scores it "
               "on any data.",
               source, split.empty() ? "test or validation" : own);
    }
    if (!fs::exists(run.scoresFile(own, further))) {
        refuse(R"({}: no {} clip has a target for the head "{}". `headroom-cli evaluate` scores it on other data.)",
               source, own, head);
    }
    return {own, {readClipScores(run.scoresFile(own, further))}, storedCaveats(run, own)};
}

PairedComparison compareScores(const fs::path& first, const fs::path& second, const std::string& split,
                               const std::string& head) {
    const bool bothAreRuns = RunFolder(first).exists() && RunFolder(second).exists();
    const std::string wanted =
        split.empty() && bothAreRuns && !(hasTestScores(first) && hasTestScores(second)) ? "validation" : split;
    HeldOutScores one = heldOutScoresOf(first, wanted, head);
    HeldOutScores other = heldOutScoresOf(second, wanted, head);
    const std::string& task = one.tables.front().task;
    if (other.tables.front().task != task) {
        refuse(R"({} is of the task "{}" and {} of "{}", so their scores cannot be paired.)", first, task, second,
               other.tables.front().task);
    }
    const auto firstTruths = truthsIn(one);
    const auto secondTruths = truthsIn(other);
    keepClipsOf(one, secondTruths);
    keepClipsOf(other, firstTruths);
    if (one.tables.empty()) {
        refuse("{} and {} were scored on no clip in common, so their scores cannot be paired. Give both the same "
               "splits and data.group, or `evaluate` both on one dataset.",
               first, second);
    }
    const auto shared = truthsIn(one);
    // Means over different folds would weigh the clips differently, so that the same predictions could differ.
    const bool foldsDiffer = partitionOf(one) != partitionOf(other);
    if (foldsDiffer) {
        one.tables = {pooledTable(one.tables)};
        other.tables = {pooledTable(other.tables)};
    }
    PairedComparison comparison{one.split == other.split ? one.split : "",
                                shared.size(),
                                headlineOf(task, first),
                                estimateScores(one.tables),
                                estimateScores(other.tables),
                                estimateScores(other.tables, one.tables)};
    comparison.caveats = one.caveats;
    addNewKinds(comparison.caveats, other.caveats);
    if (foldsDiffer) {
        comparison.notices.push_back({"Their folds differ, so each is scored on all its clips together."});
    }
    if (one.split != other.split && !one.split.empty() && !other.split.empty()) {
        comparison.notices.push_back(
            {fmt::format("{} has only validation scores. They selected its checkpoint, so they are optimistic.",
                         one.split == "validation" ? first : second),
             true});
    }
    if (shared.size() < std::max(firstTruths.size(), secondTruths.size())) {
        comparison.notices.push_back(
            {fmt::format("They were scored on {} and {} clips. Only the {} in common count here.", firstTruths.size(),
                         secondTruths.size(), shared.size()),
             true});
    }
    if (const auto changed = std::ranges::count_if(
            shared, [&](const auto& clip) { return secondTruths.at(clip.first) != clip.second; })) {
        comparison.notices.push_back(
            {fmt::format("Their labels differ for {}, so they do not answer quite the same question.",
                         counted(static_cast<std::size_t>(changed), "clip")),
             true});
    }
    return comparison;
}

TextTable pairedTable(const PairedComparison& comparison, const std::string& firstName, const std::string& secondName) {
    TextTable table{{"Score", firstName, secondName, "Second - first"}};
    for (const auto& [metric, difference] : comparison.difference.byMetric) {
        table.rows.push_back({{metricHeading(metric), formatMetric(metric, comparison.first.byMetric.at(metric).mean),
                               formatMetric(metric, comparison.second.byMetric.at(metric).mean),
                               describeEstimate(metric, difference, true)}});
    }
    return table;
}

std::string describeVerdict(const PairedComparison& comparison, const std::string& firstName,
                            const std::string& secondName) {
    const Estimate& difference = comparison.difference.byMetric.at(comparison.headline);
    const MetricInfo& metric = metricInfo(comparison.headline);
    const std::string verdict =
        difference.low > 0 || difference.high < 0
            ? fmt::format("{} has the better {}",
                          (difference.mean > 0) == metric.higherIsBetter ? secondName : firstName, metric.title)
            : fmt::format("The difference in {} could be chance", metric.title);
    std::string text = fmt::format("{}, on the same {} {}clips. ", verdict, comparison.clips,
                                   comparison.split.empty() ? "" : comparison.split + " ");
    for (const Notice& notice : comparison.notices) {
        text += notice.message + " ";
    }
    return text + describeResampling(comparison.difference) + " They do not include the variation between seeds." +
           (comparison.caveats.empty() ? "" : " ") + std::string(trim(describeCaveats(comparison.caveats, " ")));
}

} // namespace headroom
