#include "audio/excerpt.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "data/export.h"
#include "data/relocation.h"
#include "data_reports.h"
#include "experiment/experiment_file.h"
#include "experiment/values.h"
#include "runs/output.h"
#include "runs/stored_model.h"
#include "tasks/task_fit.h"

namespace headroom {
namespace {

/// With no model, wav2vec2 base stands in.
ModelSpec specFor(const Experiment& experiment, const Invocation& invocation) {
    const std::string& model = experiment.model.source;
    return withOverrides(model.empty()
                             ? baseModelSpec()
                             : readModelSpec(locateSource(model, ModelPart::Description, invocation.monitor())),
                         experiment.model, experiment.task);
}

Survey readAndSurvey(Dataset dataset, const Experiment& experiment, const Invocation& invocation) {
    // Only a vocabulary and a speaker head ask more of a clip, so the others need not find the model.
    const bool needsModel = experiment.task.answer() == Answer::Text || experiment.task.answer() == Answer::Embedding;
    const ModelSpec spec = needsModel ? specFor(experiment, invocation) : baseModelSpec();
    readAudio(dataset, experiment.data, spec.audioFormat().window, invocation.monitor());
    return surveyForTask(std::move(dataset), experiment, spec, invocation.monitor());
}

Survey openSurvey(const Experiment& experiment, const Invocation& invocation) {
    return readAndSurvey(listClips(experiment.data, invocation.monitor()), experiment, invocation);
}

void followFindUnder(Survey& survey, Experiment& experiment, const Invocation& invocation, Report& report) {
    if (invocation.data.findUnder.empty()) {
        return;
    }
    const Fix fix = findFilesUnder(survey.dataset, invocation.data.findUnder, invocation.monitor());
    applyFix(experiment, survey.dataset, fix);
    report.json["root"] = experiment.data.root;
    report.json["old_root"] = experiment.data.oldRoot;
    report.text += fmt::format(
        "{}: data.root = {}{}\n", fix.title, values::literal(experiment.data.root),
        experiment.data.oldRoot.empty() ? "" : ", data.old_root = " + values::literal(experiment.data.oldRoot));
    survey = {};
    survey = openSurvey(experiment, invocation);
}

void tellNotices(const Survey& survey, const Invocation& invocation) {
    std::ranges::for_each(survey.dataset.allNotices(), invocation.sink);
    for (const std::string& refusal : {survey.splitRefusal, survey.taskRefusal}) {
        if (!refusal.empty()) {
            invocation.sink(Notice{refusal, true});
        }
    }
}

ClipQuery queryOf(const Invocation& invocation, const Survey& survey) {
    const auto& chosen = invocation.data;
    ClipQuery query{.search = chosen.where, .descending = chosen.descending};
    if (!chosen.finding.empty()) {
        query.among.emplace();
        for (const Finding* finding : survey.findingsOfKind(chosen.finding)) {
            query.among->insert(query.among->end(), finding->clips.begin(), finding->clips.end());
        }
    }
    if (!chosen.sort.empty()) {
        const ClipField wanted = ClipField::named(chosen.sort, survey.dataset, &survey.split);
        const auto fields = shownFields(survey.dataset, survey.split);
        const auto found = std::ranges::find_if(fields, [&](const ClipField& field) {
            return field.kind() == wanted.kind() &&
                   (field.kind() != ClipField::Kind::Column || field.name() == wanted.name());
        });
        query.sortField = found == fields.end() ? 0 : found - fields.begin(); // The path column is shown as the file.
    }
    return query;
}

std::pair<std::string, std::string> sidesOf(const std::string& pair, const char* option, const char* form) {
    const std::size_t equals = pair.rfind('=');
    if (equals == std::string::npos) {
        refuse("{} {}: there is no equals sign. Write {}.", option, pair, form);
    }
    return {pair.substr(0, equals), pair.substr(equals + 1)};
}

/// Of "silent" or "imbalance:2".
std::vector<Fix> fixesNamed(const std::string& name, const Survey& survey) {
    const std::size_t colon = name.find(':');
    const std::int64_t choice = colon == std::string::npos ? 1 : parseInteger(name.substr(colon + 1)).value_or(0);
    std::vector<Fix> fixes;
    for (const Finding* finding : survey.findingsOfKind(name.substr(0, colon))) {
        if (choice < 1 || choice > std::ssize(finding->fixes)) {
            refuse("{}: that finding has {}. See `headroom-cli inspect`.", name,
                   counted(finding->fixes.size(), "fix", "fixes"));
        }
        fixes.push_back(finding->fixes[static_cast<std::size_t>(choice - 1)]);
    }
    return fixes;
}

void applyChosenFixes(Experiment& experiment, const Invocation& invocation, Report& report) {
    const auto& chosen = invocation.data;
    Survey survey = openSurvey(experiment, invocation);
    followFindUnder(survey, experiment, invocation, report);
    const auto apply = [&](const std::vector<Fix>& fixes) {
        const DataSettings before = listingOf(experiment.data);
        for (const Fix& fix : fixes) {
            applyFix(experiment, survey.dataset, fix);
            report.json["applied"].push_back(fix.title);
            report.text += fix.title + "\n";
        }
        if (listingOf(experiment.data) != before) {
            survey = openSurvey(experiment, invocation);
            return;
        }
        curate(survey.dataset, experiment.data);
        survey = readAndSurvey(std::move(survey.dataset), experiment, invocation);
    };
    std::vector<Fix> named;
    for (const std::string& clip : chosen.restore) {
        restoreClips(experiment.data.fixes, survey.dataset, {findClip(survey.dataset, clip)});
    }
    for (const std::string& clip : chosen.exclude) {
        named.push_back(excluding({findClip(survey.dataset, clip)}, "chosen", "Exclude " + clip));
    }
    for (const std::string& pair : chosen.relabel) {
        const auto [clip, label] = sidesOf(pair, "--relabel", "CLIP=LABEL");
        named.push_back(relabelling({findClip(survey.dataset, clip)}, label));
        if (const Renames& merges = experiment.data.fixes.mergeLabels; merges.contains(label)) {
            named.back().title += fmt::format(R"(, which counts as "{}")", merges.at(label));
        }
    }
    if (chosen.maxSeconds) {
        named.push_back(droppingLongerThan(*chosen.maxSeconds, experiment.data));
    }
    apply(named);
    for (const std::string& pair : chosen.merge) {
        const auto [from, into] = sidesOf(pair, "--merge", "FROM=INTO");
        apply({merging(survey.dataset, from, into)});
    }
    const Survey before{.findings = survey.findings};
    for (const std::string& name : chosen.fixes) {
        const std::string kind = name.substr(0, name.find(':'));
        static_cast<void>(before.findingsOfKind(kind));
        if (std::ranges::count(survey.findings, kind, &Finding::kind) > 0) { // An earlier fix may have settled it.
            apply(fixesNamed(name, survey));
        }
    }
    report.text += describeSummary(survey.summary) + "\n";
    reportFindings(report, survey, invocation.subject);
}

} // namespace

Report inspectCommand(const Invocation& invocation) {
    const auto& chosen = invocation.data;
    Experiment experiment = invocation.experimentOfData();
    Survey survey = openSurvey(experiment, invocation);
    Report report{Json::object()};
    followFindUnder(survey, experiment, invocation, report);
    const Dataset& dataset = survey.dataset;
    const Clip& first = dataset.clips.front();
    const bool loneFile = dataset.clips.size() == 1 && first.path.str() == resolvePath(invocation.subject);
    if (loneFile && isFault(first.problem) && first.problem != Problem::TooShort) {
        refuse("{}", first.problemMessage());
    }
    if (!loneFile) {
        tellNotices(survey, invocation);
        if (!dataset.whyUnlabelled.empty()) {
            invocation.sink(Notice{dataset.whyUnlabelled});
        }
    }
    const bool listsRows = chosen.rows || !chosen.where.empty() || !chosen.finding.empty() || !chosen.sort.empty();
    const auto spec = [&] { return specFor(experiment, invocation); };
    const std::string opening = report.text;
    reportSummary(report, survey);
    if (loneFile) {
        reportClip(report, dataset, first, experiment, spec(), invocation.monitor());
    }
    reportFindings(report, survey, resolvePath(invocation.subject));
    if (listsRows || !chosen.clip.empty() || chosen.maxSeconds) {
        report.text = opening; // What was asked for is not to be buried under the overview.
    }
    if (listsRows) {
        reportRows(report, survey, queryClips(dataset, survey.split, queryOf(invocation, survey)),
                   chosen.rows.value_or(20));
    }
    if (!chosen.clip.empty()) {
        const std::size_t id = findClip(dataset, chosen.clip);
        reportClip(report, dataset, dataset.clips[id], experiment, spec(), invocation.monitor());
        report.json["clip"]["flaws"] = survey.flawsOf(id);
        for (const std::string& flaw : survey.flawsOf(id)) {
            report.text += fmt::format("Audit: {}\n", printable(flaw));
        }
        if (!chosen.wav.empty()) {
            requireNoSource(dataset.clips, chosen.wav);
            Output(chosen.wav, OutputKind::Clip, invocation.force, {invocation.subject})
                .write([&](const fs::path& file) {
                    if (fs::is_regular_file(file)) {
                        fs::remove(file);
                    }
                    saveExcerpt(dataset.clips[id].source(), file, invocation.monitor());
                });
            report.text += fmt::format("Wrote {}.\n", chosen.wav);
        }
    }
    if (chosen.maxSeconds) {
        reportLengthLimit(report, survey, *chosen.maxSeconds, experiment, spec());
    }
    return report;
}

Report fixCommand(const Invocation& invocation) {
    const auto& chosen = invocation.data;
    if (!isExperimentFile(invocation.subject)) {
        refuse("{}: is not an experiment, and fixes are stored in one. Write a .toml file with the lines [data] and "
               "source = {}.",
               invocation.subject, values::literal(invocation.subject));
    }
    const Experiment stored = loadExperiment(invocation.subject);
    Experiment experiment = invocation.experimentIn(invocation.subject);
    for (const std::string& name : chosen.undo) {
        undoFix(experiment, name);
    }
    Report report{{{"applied", Json::array()}, {"stored", Json::array()}}};
    applyChosenFixes(experiment, invocation, report);
    if (experiment != stored) {
        saveExperiment(invocation.subject, experiment);
    }
    const auto fixes = storedFixes(experiment);
    report.text += fmt::format("\n{} has {}\n", invocation.subject,
                               fixes.empty() ? "no fixes." : "these fixes, which --undo takes back by name:");
    for (const StoredFix& fix : fixes) {
        report.json["stored"].push_back({{"name", fix.name}, {"title", fix.title}});
        report.text += fmt::format("  {}: {}\n", printable(fix.name), printable(fix.title));
    }
    return report;
}

Report splitCommand(const Invocation& invocation) {
    const Survey survey = openSurvey(invocation.experimentOfData(), invocation);
    if (survey.summary.usable == 0) {
        refuseBadClips(survey.dataset.clips, "No clip is left to split.");
    }
    if (survey.split.parts.empty()) {
        refuse("{}", survey.splitRefusal);
    }
    tellNotices(survey, invocation);
    for (const Finding& finding : survey.findings) {
        if (finding.severity != Severity::Note) {
            invocation.sink(Notice{finding.title + ". See `headroom-cli inspect`.", true});
        }
    }
    Report report{{{"clips", survey.summary.usable + survey.summary.faulty},
                   {"usable_clips", survey.summary.usable},
                   {"left_out", survey.summary.leftOut}},
                  describeSummary(survey.summary) + "\n"};
    reportSplit(report, survey);
    if (!invocation.out.empty()) {
        Output(invocation.out, OutputKind::Split, invocation.force, {invocation.subject})
            .write(
                [&](const fs::path& file) { exportSplit(survey.dataset, survey.split, file, invocation.monitor()); });
        report.json["path"] = resolvePath(invocation.out).string();
        report.text += fmt::format("\nWrote {} to {}.\n", counted(survey.dataset.clips.size(), "row"), invocation.out);
    }
    return report;
}

} // namespace headroom
