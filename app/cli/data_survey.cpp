#include "data_survey.h"

#include "base/format.h"
#include "data/fixes.h"
#include "experiment/heads.h"
#include "experiment/values.h"
#include "runs/stored_model.h"
#include "tasks/several_heads.h"
#include "tasks/task_fit.h"

namespace headroom {

void addDataArgument(CLI::App& parser, std::string& source) {
    parser.add_option("DATA", source, "A table, a manifest, a folder, a glob, an audio file or an experiment")
        ->required();
}

void addFindUnderOption(CLI::App& parser, std::string& folder) {
    parser.add_option("--find-under", folder, "Look for missing files under this folder, and read them from there")
        ->type_name("FOLDER");
}

ModelSpec specFor(const Experiment& experiment, const Context& context) {
    const ModelSettings& model = experiment.model;
    return withOverrides(model.source.empty() ? baseModelSpec()
                                              : readModelSpec(locateSource(model, ModelPart::Sizes, context.monitor())),
                         experiment.model, experiment.task);
}

Survey readAndSurvey(Dataset dataset, const Experiment& experiment, const Context& context) {
    // Only a vocabulary and a speaker head ask more of a clip, so the others need not find the model.
    const bool needsModel =
        hasHeadThatGives(experiment, Answer::Text) || hasHeadThatGives(experiment, Answer::Embedding);
    const ModelSpec spec = needsModel ? withRoomFor(specFor(experiment, context), experiment.heads) : baseModelSpec();
    readAudio(dataset, experiment.data, spec.audioFormat().window, context.monitor());
    return surveyForTask(std::move(dataset), experiment, spec, context.monitor());
}

Survey openSurvey(const Experiment& experiment, const Context& context) {
    return readAndSurvey(listClips(experiment.data, context.monitor()), experiment, context);
}

Survey openSurvey(Experiment& experiment, const std::string& findUnder, const Context& context, Report& report) {
    Survey survey = openSurvey(experiment, context);
    if (findUnder.empty()) {
        return survey;
    }
    const Fix fix = findFilesUnder(survey.dataset, findUnder, context.monitor());
    applyFix(experiment, survey.dataset, fix);
    report.json["root"] = experiment.data.root;
    report.json["old_root"] = experiment.data.oldRoot;
    report.text += fmt::format(
        "{}: data.root = {}{}\n", fix.title, values::literal(experiment.data.root),
        experiment.data.oldRoot.empty() ? "" : ", data.old_root = " + values::literal(experiment.data.oldRoot));
    survey = {}; // So that two lists of clips are never in memory at once.
    return openSurvey(experiment, context);
}

void tellNotices(const Survey& survey, const Context& context) {
    std::ranges::for_each(survey.dataset.allNotices(), context.sink);
    for (const std::string& refusal : {survey.splitRefusal, survey.taskRefusal}) {
        if (!refusal.empty()) {
            context.sink(Notice{refusal, true});
        }
    }
}

} // namespace headroom
