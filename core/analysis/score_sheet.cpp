#include "analysis/score_sheet.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "data/survey.h"
#include "runs/wording.h"

namespace headroom {
namespace {

void tallyClasses(ScoreSheet& sheet) {
    std::map<std::string, std::size_t> places;
    for (const ScoredClip& clip : sheet.clips) {
        places.insert({{clip.truth, 0}, {clip.prediction, 0}});
    }
    sheet.labels = keysOf(places);
    std::ranges::stable_sort(sheet.labels, naturalLess);
    for (std::size_t place = 0; const std::string& label : sheet.labels) {
        places[label] = place++;
    }
    for (const ScoredClip& clip : sheet.clips) {
        ++sheet.confusion[{places[clip.truth], places[clip.prediction]}];
    }
    sheet.classes = talliesOf(sheet.confusion, places.size());
}

void scoreTags(ScoreSheet& sheet) {
    for (const auto& [tag, ranking] : rankTags(sheet.clips)) {
        sheet.tags.emplace_back(tag, ranking.scores(std::array{1.0}));
    }
    std::ranges::stable_sort(sheet.tags, naturalLess, &std::pair<std::string, TagScores>::first);
}

std::vector<std::string> tallyCells(const std::string& label, const ClassTally& own) {
    return {label, fmt::format("{}", own.clips), formatPercent(own.precision()), formatPercent(own.recall()),
            formatPercent(own.f1())};
}

Json tallyToJson(const std::string& label, const ClassTally& own) {
    return {{"label", label},
            {"clips", static_cast<std::int64_t>(own.clips)},
            {"precision", own.precision()},
            {"recall", own.recall()},
            {"f1", own.f1()}};
}

EditCounts editCountsOf(const Alignment& words) {
    EditCounts counts;
    counts.add(words);
    return counts;
}

std::vector<ScoreSheet::Group> scoresBy(std::string ScoredClip::*field, const ScoreSheet& sheet) {
    std::map<std::string, ClipScores> parts;
    for (const ScoredClip& clip : sheet.clips) {
        if (!(clip.*field).empty()) {
            parts.try_emplace(clip.*field, ClipScores{sheet.task}).first->second.clips.push_back(clip);
        }
    }
    std::vector<ScoreSheet::Group> scores;
    scores.reserve(parts.size());
    for (const auto& [name, own] : parts) {
        scores.push_back({name, own.clips.size(), pooledMetrics({&own, 1})});
    }
    std::ranges::stable_sort(scores, naturalLess, &ScoreSheet::Group::name);
    return scores;
}

TextTable partScoreTable(const std::string& title, const std::vector<ScoreSheet::Group>& parts,
                         const ScoreSheet& sheet) {
    TextTable table{{title, "Clips"}};
    std::ranges::transform(keysOf(sheet.estimates.byMetric), std::back_inserter(table.columns), metricHeading);
    for (const ScoreSheet::Group& part : parts) {
        auto& cells = table.rows.emplace_back(TextTable::Row{{part.name, std::to_string(part.clips)}}).cells;
        for (const auto& [metric, value] : part.metrics) {
            cells.push_back(std::isfinite(value) ? formatMetric(metric, value) : "");
        }
    }
    return table;
}

Json partScoresToJson(const std::vector<ScoreSheet::Group>& parts) {
    Json json = Json::array();
    for (const ScoreSheet::Group& part : parts) {
        json.push_back({{"name", part.name}, {"clips", part.clips}});
        json.back().update(Json(part.metrics));
    }
    return json;
}

/// On enough clips, its unweighted accuracy is three quarters of the way from chance to no error.
bool canJudgeLabels(const ScoreSheet& sheet) {
    constexpr std::size_t leastClips = 30;
    const auto classes = std::ranges::count_if(sheet.classes, [](const ClassTally& own) { return own.clips > 0; });
    if (classes < 2 || sheet.clips.size() < leastClips) {
        return false;
    }
    const double chance = 1 / static_cast<double>(classes);
    return meanRecallOf(sheet.classes) >= chance + 0.75 * (1 - chance);
}

} // namespace

std::size_t ScoreSheet::countOf(std::size_t truth, std::size_t prediction) const {
    const auto found = confusion.find({truth, prediction});
    return found == confusion.end() ? 0 : found->second;
}

double ScoreSheet::shareOf(std::size_t truth, std::size_t prediction) const {
    return static_cast<double>(countOf(truth, prediction)) / std::max(classes[truth].clips, 1.0);
}

std::vector<std::size_t> ScoreSheet::clipsOfCell(const std::string& truth, const std::string& prediction) const {
    std::vector<std::size_t> places(clips.size());
    std::iota(places.begin(), places.end(), 0);
    if (wordErrors) {
        std::erase_if(places, [&](std::size_t place) {
            return std::ranges::count(alignWords(clips[place].truth, clips[place].prediction),
                                      AlignedWord{truth, prediction}) == 0;
        });
        return places;
    }
    if (labels.empty()) {
        refuse(
            R"(The task "{}" has no classes, and so no confusion matrix. List the clips with the highest loss instead.)",
            task);
    }
    for (const std::string& label : {truth, prediction}) {
        if (std::ranges::count(labels, label) == 0) {
            refuse(R"(No clip has "{}" as its label or prediction.{} They have: {}.)", label, suggestion(label, labels),
                   listed(labels, 40));
        }
    }
    std::erase_if(places, [&](std::size_t place) {
        return clips[place].truth != truth || clips[place].prediction != prediction;
    });
    return places;
}

std::vector<std::size_t> ScoreSheet::worstClips(std::size_t most) const {
    std::map<std::string, std::vector<std::size_t>> repeats;
    for (std::size_t place = 0; place < clips.size(); ++place) {
        repeats[clips[place].identity()].push_back(place);
    }
    std::vector<std::size_t> places;
    std::ranges::transform(repeats, std::back_inserter(places),
                           [](const auto& entry) { return entry.second[entry.second.size() / 2]; });
    std::ranges::sort(places);
    places.resize(std::min(most, places.size()));
    return places;
}

std::size_t ScoreSheet::likelyMislabelled() const {
    if (!canJudgeLabels(*this)) {
        return 0;
    }
    const double leastLoss = -std::log(0.05); // Of a label that gets a probability of 5%.
    const std::vector<std::size_t> worst = worstClips(clips.size());
    const auto isSuspect = [&](std::size_t place) {
        return clips[place].loss >= leastLoss && clips[place].truth != clips[place].prediction;
    };
    return static_cast<std::size_t>(std::ranges::find_if_not(worst, isSuspect) - worst.begin());
}

ScoreSheet scoreSheetOf(std::span<const ClipScores> tables) {
    ScoreSheet sheet{
        .task = tables.front().task, .estimates = estimateScores(tables), .clips = pooledTable(tables).clips};
    std::ranges::stable_sort(sheet.clips, std::greater(), &ScoredClip::loss);
    if (taskInfo(sheet.task).answer == Answer::Class) {
        tallyClasses(sheet);
    }
    if (taskInfo(sheet.task).answer == Answer::Text) {
        sheet.wordErrors = wordErrorsOf(sheet.clips);
    }
    scoreTags(sheet);
    sheet.groups = scoresBy(&ScoredClip::group, sheet);
    sheet.corpora = scoresBy(&ScoredClip::corpus, sheet);
    return sheet;
}

TextTable estimateTable(const ScoreSheet& sheet) {
    TextTable table{{"Score", "With 95% interval"}};
    for (const auto& [metric, estimate] : sheet.estimates.byMetric) {
        table.rows.push_back({{metricHeading(metric), describeEstimate(metric, estimate)}});
    }
    return table;
}

TextTable classTable(const ScoreSheet& sheet) {
    TextTable table{{"Class", "Clips", "Precision", "Recall", "F1"}};
    for (const ClassTally& own : sheet.classes) {
        table.rows.push_back({tallyCells(sheet.labels[table.rows.size()], own)});
    }
    if (!sheet.tags.empty()) {
        table.columns.front() = "Tag";
        table.columns.emplace_back("Average precision");
    }
    for (const auto& [tag, own] : sheet.tags) {
        table.rows.push_back({tallyCells(tag, own.tally)});
        table.rows.back().cells.push_back(own.tally.clips > 0 ? formatPercent(own.averagePrecision) : "");
    }
    return table;
}

TextTable confusionTable(const ScoreSheet& sheet) {
    TextTable table{{"Label \\ prediction"}};
    const bool hasRoomForCounts = sheet.labels.size() <= 10;
    for (std::size_t truth = 0; truth < sheet.labels.size() && sheet.labels.size() <= mostConfusedClasses; ++truth) {
        table.columns.push_back(sheet.labels[truth]);
        auto& cells = table.rows.emplace_back(TextTable::Row{{sheet.labels[truth]}}).cells;
        for (std::size_t prediction = 0; prediction < sheet.labels.size(); ++prediction) {
            const std::size_t count = sheet.countOf(truth, prediction);
            const std::string share = formatWholePercent(sheet.shareOf(truth, prediction));
            cells.push_back(count == 0 ? "0" : (hasRoomForCounts ? fmt::format("{} ({})", share, count) : share));
        }
    }
    return table;
}

TextTable groupTable(const ScoreSheet& sheet) {
    return partScoreTable("Speaker", sheet.groups, sheet);
}

TextTable corpusTable(const ScoreSheet& sheet) {
    return partScoreTable("Corpus", sheet.corpora, sheet);
}

std::string describeWorstClips(const ScoreSheet& sheet, std::size_t shown) {
    const std::size_t suspects = std::min(sheet.likelyMislabelled(), shown);
    if (suspects == 0) {
        return "Highest loss first";
    }
    return suspects == 1 ? "Highest loss: the first is a likely labelling error"
                         : fmt::format("Highest loss: the first {} are likely labelling errors", suspects);
}

std::string formatWholePercent(double share) {
    return share > 0 && share < 0.005 ? "<1%" : fmt::format("{:.0f}%", 100 * share);
}

TextTable scoredClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips) {
    const ClipColumns& own = taskInfo(sheet.task).clipColumns;
    const auto cellsOf = [&](std::vector<std::string> cells) {
        cells.erase(cells.begin() + 2, cells.begin() + (own.truth.empty() ? 4 : 2));
        return cells;
    };
    TextTable table{cellsOf({"File", "Speaker", own.truth, "Prediction", own.loss})};
    for (const std::size_t place : clips) {
        const ScoredClip& clip = sheet.clips[place];
        table.rows.push_back({cellsOf({clip.title(), clip.group, clip.truth, clip.prediction,
                                       fmt::format("{:.{}f}", clip.loss, own.lossDecimals)})});
    }
    return table;
}

TextTable printedClipTable(const ScoreSheet& sheet, const std::vector<std::size_t>& clips) {
    if (!sheet.wordErrors) {
        return scoredClipTable(sheet, clips);
    }
    TextTable table{{"File", "Speaker", "Substituted", "Deleted", "Inserted"}};
    for (const std::size_t place : clips) {
        const ScoredClip& clip = sheet.clips[place];
        const Alignment words = alignWords(clip.truth, clip.prediction);
        const auto count = [counts = editCountsOf(words)](Edit edit) { return std::to_string(counts.of(edit)); };
        table.rows.push_back(
            {{clip.title(), clip.group, count(Edit::Substitution), count(Edit::Deletion), count(Edit::Insertion)},
             describeDifferences(words)});
    }
    return table;
}

Json breakdownToJson(const ScoreSheet& sheet) {
    Json json{{"classes", Json::array()},
              {"groups", partScoresToJson(sheet.groups)},
              {"corpora", partScoresToJson(sheet.corpora)}};
    for (std::size_t place = 0; const ClassTally& own : sheet.classes) {
        json["classes"].push_back(tallyToJson(sheet.labels[place++], own));
    }
    for (const auto& [tag, own] : sheet.tags) {
        json["classes"].push_back(tallyToJson(tag, own.tally));
        json["classes"].back()["average_precision"] = own.averagePrecision;
    }
    if (sheet.wordErrors) {
        json["errors"] = toJson(*sheet.wordErrors);
    }
    return json;
}

Json clipsToJson(const ScoreSheet& sheet, const std::vector<std::size_t>& clips) {
    Json rows = Json::array();
    for (const std::size_t place : clips) {
        const ScoredClip& clip = sheet.clips[place];
        rows.push_back({{"path", clip.source.file},
                        {"segment", segmentToJson(clip.source.segment)},
                        {"group", clip.group},
                        {"corpus", clip.corpus.empty() ? Json() : Json(clip.corpus)},
                        {"label", clip.truth},
                        {"prediction", clip.prediction},
                        {"loss", clip.loss}});
        if (sheet.wordErrors) {
            const Alignment words = alignWords(clip.truth, clip.prediction);
            rows.back().update(toJson(editCountsOf(words)));
            rows.back()["alignment"] = alignmentToJson(words);
        }
    }
    return rows;
}

} // namespace headroom
