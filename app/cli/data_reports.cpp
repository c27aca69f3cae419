#include "data_reports.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/planner/length_cost.h"

namespace headroom {
namespace {

template <typename Name>
Json countsAsJson(const std::map<Name, std::int64_t>& counts) {
    Json::object_t object;
    for (const auto& [name, count] : counts) {
        object.emplace_back(fmt::to_string(name), count);
    }
    return object;
}

template <typename Name>
std::string countsLine(const std::string& title, const std::string& column,
                       const std::map<Name, std::int64_t>& counts) {
    std::vector<std::string> items;
    items.reserve(counts.size());
    for (const auto& [name, count] : counts) {
        items.push_back(fmt::format("{:.24} ({})", printable(fmt::to_string(name)), count));
    }
    return counts.empty()
               ? ""
               : fmt::format("{}{}: {}\n", title, column.empty() ? "" : " in \"" + column + '"', listed(items, 30));
}

Json textOrNull(const std::string& text) {
    return text.empty() ? Json() : Json(text);
}

Json partToJson(const Dataset& dataset, const ClipIds& ids) {
    double seconds = 0;
    Counts labels;
    Counts groups;
    for (const std::size_t id : ids) {
        seconds += dataset.clips[id].audio.seconds();
        ++labels[dataset.clips[id].label];
        ++groups[dataset.clips[id].group];
    }
    labels.erase("");
    groups.erase("");
    return {{"clips", ids.size()},
            {"seconds", seconds},
            {"labels", countsAsJson(labels)},
            {"groups", countsAsJson(groups)}};
}

} // namespace

void reportSummary(Report& report, const Survey& survey) {
    const Dataset& dataset = survey.dataset;
    const Sheet& sheet = *dataset.sheets.front();
    const DatasetSummary summary = summarize(dataset.clips, true);
    Json durations = Json::array();
    std::vector<std::string> bins;
    for (const DurationBin& bin : summary.durations) {
        durations.push_back({{"from", bin.from}, {"to", bin.to}, {"clips", bin.clips}});
        bins.push_back(fmt::format("{:g} to {:g} ({})", bin.from, bin.to, bin.clips));
    }
    Json::object_t groupLabels;
    TextTable byGroup{keysOf(summary.labels)};
    byGroup.columns.insert(byGroup.columns.begin(), dataset.groupColumn);
    for (auto& [group, labels] :
         summary.labels.empty() ? std::map<std::string, Counts>() : labelsByGroup(dataset.clips)) {
        groupLabels.emplace_back(group, countsAsJson(labels));
        if (summary.groups.size() <= 30 && summary.labels.size() <= 12) {
            byGroup.rows.push_back({{fmt::format("{:.24}", printable(group))}});
            for (const auto& label : summary.labels) {
                byGroup.rows.back().cells.push_back(std::to_string(labels[label.first]));
            }
        }
    }
    Json longest = Json::array();
    for (const std::size_t id : summary.longestClips) {
        longest.push_back({{"path", dataset.clips[id].path.str()}, {"seconds", dataset.clips[id].audio.seconds()}});
    }
    report.json.update({{"clips", summary.usable + summary.faulty},
                        {"usable_clips", summary.usable},
                        {"left_out", countsAsJson(summary.leftOut)},
                        {"format", nameOf(sheet.format)},
                        {"encoding", textOrNull(sheet.encoding)},
                        {"seconds", summary.seconds},
                        {"shortest_seconds", summary.shortest},
                        {"longest_seconds", summary.longest},
                        {"longest_clips", longest},
                        {"columns", dataset.columns},
                        {"path_column", sheet.nameOf(sheet.roles.path)},
                        {"label_column", textOrNull(dataset.labelColumn)},
                        {"group_column", textOrNull(dataset.groupColumn)},
                        {"corpus_column", textOrNull(dataset.corpusColumn)},
                        {"split_column", textOrNull(sheet.nameOf(sheet.roles.split))},
                        {"start_column", textOrNull(sheet.nameOf(sheet.roles.start))},
                        {"end_column", textOrNull(sheet.nameOf(sheet.roles.end))},
                        {"labels", countsAsJson(summary.labels)},
                        {"groups", countsAsJson(summary.groups)},
                        {"corpora", countsAsJson(summary.corpora)},
                        {"labels_by_corpus", labelsByCorpus(dataset.clips)},
                        {"labels_by_group", groupLabels},
                        {"durations", durations},
                        {"sample_rates", countsAsJson(summary.sampleRates)},
                        {"channels", countsAsJson(summary.channels)}});
    if (dataset.clips.size() > 1 || !sheet.listsFoundFiles()) {
        report.text +=
            fmt::format("{}: {}\n", dataset.title(), describeSummary(survey.summary)) +
            (sheet.listsFoundFiles() ? "" : describeRoles(sheet) + "\n") +
            countsLine("Labels", dataset.labelColumn, summary.labels) +
            countsLine("Groups", dataset.groupColumn, summary.groups) +
            countsLine("Corpora", dataset.corpusColumn, summary.corpora) +
            (bins.empty() ? ""
                          : fmt::format("Seconds: {}\n{}\n", listed(bins), describeLongest(summary, dataset.clips))) +
            countsLine("Sample rates", "", summary.sampleRates) + countsLine("Channels", "", summary.channels) +
            (byGroup.rows.empty() ? "" : "\n" + formatTable(byGroup));
    }
}

void reportSplit(Report& report, const Survey& survey) {
    const Split& split = survey.split;
    for (const Part part : allParts) {
        report.json["split"][partName(part)] = partToJson(survey.dataset, split.of(part));
    }
    std::vector<ClipIds> folds(split.foldNames.size());
    for (std::size_t id = 0; id < split.folds.size(); ++id) {
        if (split.folds[id] >= 0) {
            folds[static_cast<std::size_t>(split.folds[id])].push_back(id);
        }
    }
    report.json["folds"] = Json::array();
    for (std::size_t fold = 0; fold < folds.size(); ++fold) {
        report.json["folds"].push_back({{"name", split.foldNames[fold]}, {"is_test", fold == split.testFold}});
        report.json["folds"].back().update(partToJson(survey.dataset, folds[fold]));
    }
    report.text += "\n" + formatTable(splitTable(survey.dataset, split)) +
                   (folds.empty() ? "" : "\n" + formatTable(foldTable(survey.dataset, split)));
}

void reportRows(Report& report, const Survey& survey, const ClipIds& ids, std::size_t most) {
    const auto fields = shownFields(survey.dataset, survey.split);
    const ClipNamer nameOf(survey.dataset);
    TextTable table;
    std::ranges::transform(fields, std::back_inserter(table.columns),
                           [](const ClipField& field) { return printable(field.name()); });
    report.json["matching_rows"] = ids.size();
    Json& rows = report.json["rows"] = Json::array();
    for (const std::size_t id : std::span(ids).first(std::min(ids.size(), most))) {
        const Clip& clip = survey.dataset.clips[id];
        Json row{{"name", nameOf(clip)},
                 {"path", clip.path.str()},
                 {"segment", segmentToJson(clip.source().segment)},
                 {"cause", textOrNull(clip.cause)},
                 {"columns", Json::object()}};
        table.rows.push_back({{}, printable(clip.cause)});
        for (const ClipField& field : fields) {
            const std::string text(field.text(clip));
            const auto number = field.needsAudio() ? field.number(clip) : std::nullopt;
            (field.kind() == ClipField::Kind::Column ? row["columns"] : row)[field.name()] =
                number ? Json(*number) : textOrNull(text);
            table.rows.back().cells.push_back(field.kind() == ClipField::Kind::File
                                                  ? printable(nameOf(clip))
                                                  : fmt::format("{:.40}", printable(text)));
        }
        rows.push_back(std::move(row));
    }
    report.text += fmt::format("{} of {}:\n{}", table.rows.size(), counted(ids.size(), "matching clip"),
                               table.rows.empty() ? "" : formatTable(table));
}

void reportLengthLimit(Report& report, const Survey& survey, double seconds, const Experiment& experiment,
                       const ModelSpec& spec) {
    const auto cuts = LengthIndex(survey.dataset.clips).cutsAt(seconds);
    const LengthCost whole = costOfLength(survey.summary.longest, experiment, spec);
    const LengthCost limited = costOfLength(std::min(seconds, survey.summary.longest), experiment, spec);
    const auto toJson = [](const LengthCut& cut) {
        return Json{{"clips", cut.clips},
                    {"longer_clips", cut.longer},
                    {"lost_seconds_if_left_out", cut.longerSeconds},
                    {"lost_seconds_if_cropped", cut.beyondSeconds}};
    };
    Json::object_t labels;
    for (const LengthCut& cut : std::span(cuts).subspan(1)) {
        labels.emplace_back(cut.label, toJson(cut));
    }
    Json& limit = report.json["length_limit"] = toJson(cuts.front());
    limit.update({{"seconds", seconds},
                  {"labels", labels},
                  {"smallest_budget_bytes", limited.smallestBudget},
                  {"saves_budget_bytes", whole.smallestBudget - limited.smallestBudget},
                  {"saves_plain_bytes", whole.plainBatchBytes - limited.plainBatchBytes}});
    report.text += fmt::format("With a limit of {} s:\n{}{}\n", seconds, formatTable(lengthCutTable(cuts)),
                               describeSaving(whole, limited, experiment));
}

} // namespace headroom
