#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "commands.h"
#include "data/dataset.h"
#include "experiment/experiment_file.h"

namespace headroom {
namespace {

template <typename Name>
Json countsAsJson(const std::map<Name, std::int64_t>& counts) {
    nlohmann::json object = nlohmann::json::object();
    for (const auto& [name, count] : counts) {
        object[fmt::to_string(name)] = count;
    }
    return object;
}

template <typename Name>
std::string countsLine(const std::string& title, const std::string& column,
                       const std::map<Name, std::int64_t>& counts) {
    std::vector<std::string> items;
    items.reserve(counts.size());
    for (const auto& [name, count] : counts) {
        items.push_back(fmt::format("{} ({})", name, count));
    }
    return counts.empty()
               ? ""
               : fmt::format("{}{}: {}\n", title, column.empty() ? "" : " in \"" + column + '"', listed(items, 30));
}

DataSettings dataToInspect(const Invocation& invocation) {
    const auto subject = resolvePath(invocation.subject);
    if (isExperimentFile(subject)) {
        return invocation.withAssignments(loadExperiment(subject), subject.parent_path()).data;
    }
    return invocation.withAssignments({.data = {.sources = {subject}}}).data;
}

} // namespace

Report inspectCommand(const Invocation& invocation) {
    const DataSettings settings = dataToInspect(invocation);
    if (settings.sources.empty()) {
        refuse("{}: data.source is not set. Give a table of clips, or a folder.", invocation.subject);
    }
    Dataset dataset = listClips(settings, invocation.monitor());
    std::vector<Clip>& clips = dataset.clips;
    scanClips(clips, settings.verify, invocation.monitor());
    const bool loneFile = clips.size() == 1 && clips.front().path == resolvePath(invocation.subject);
    if (loneFile && !clips.front().usable()) {
        refuse("{}", clips.front().problemMessage);
    }
    // Too short is a matter of the model, so such clips are counted before they are marked.
    const DatasetSummary summary = summarize(clips);
    markShortClips(clips, {});

    Report report;
    Json problems = Json::array();
    for (const Clip& clip : clips) {
        if (!clip.usable()) {
            problems.push_back(
                {{"kind", clip.problem}, {"path", clip.path.string()}, {"message", clip.problemMessage}});
        }
    }
    const std::size_t usable = clips.size() - problems.size();
    if (!dataset.whyUnlabelled.empty() && !loneFile) {
        invocation.sink(Notice{dataset.whyUnlabelled});
    }
    std::ranges::for_each(findLookAlikes(summary), invocation.sink);
    report.json = {{"clips", clips.size()},
                   {"usable_clips", usable},
                   {"seconds", summary.seconds},
                   {"shortest_seconds", summary.shortest},
                   {"longest_seconds", summary.longest},
                   {"label_column", dataset.labelColumn},
                   {"group_column", dataset.groupColumn},
                   {"labels", countsAsJson(summary.labels)},
                   {"groups", countsAsJson(summary.groups)},
                   {"sample_rates", countsAsJson(summary.sampleRates)},
                   {"channels", countsAsJson(summary.channels)},
                   {"problems", problems}};
    report.text = fmt::format("{}, {} in all, from {:.2f} s to {:.2f} s\n", counted(clips.size(), "clip"),
                              formatDuration(summary.seconds), summary.shortest, summary.longest) +
                  countsLine("Labels", dataset.labelColumn, summary.labels) +
                  countsLine("Groups", dataset.groupColumn, summary.groups) +
                  countsLine("Sample rates", "", summary.sampleRates) + countsLine("Channels", "", summary.channels) +
                  (problems.empty() ? "No problems found.\n" : counted(problems.size(), "problem") + ":\n");
    for (const Json& problem : problems) {
        report.text += fmt::format("  {}\n", problem["message"].get<std::string>());
    }
    return report;
}

} // namespace headroom
