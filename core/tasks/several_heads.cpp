#include "tasks/several_heads.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/heads.h"
#include "tasks/task.h"

#include <utility>

namespace headroom {
namespace {

std::set<int> tapsOfHead(const HeadSettings& head, const std::set<int>& ofFirst, const ModelSpec& spec) {
    std::set<int> taps = ofFirst;
    if (!head.taps.empty()) {
        asHead(head.name(), [&] { taps = selectBlocks({.taps = head.taps}, spec).taps; });
    }
    return taps;
}

void faultClipsWithNoTarget(Dataset& dataset, const std::vector<JobTask>& tasks) {
    const SharedText cause = "it has no target for any head. Fill one in, or exclude the clip.";
    for (const std::size_t id : usableClips(dataset.clips)) {
        if (std::ranges::all_of(tasks, [&](const JobTask& task) { return task.targets.byClip[id].isMissing; })) {
            dataset.clips[id].problem = Problem::NoLabel;
            dataset.clips[id].cause = cause;
        }
    }
}

void checkHeldOutTargets(Job& job, const JobTask& task, Part part) {
    if (job.split.of(part).empty() || !task.targets.among(job.split.of(part)).empty()) {
        return;
    }
    const std::string& name = task.settings.name;
    const std::string lack = fmt::format(R"(No {} clip has a target for the head "{}")", partName(part), name);
    if (&task == &job.tasks.front()) {
        refuse("{}, whose scores are the run's own. Hold out other clips, or make another head the first.", lack);
    }
    if (part == Part::Validation && headAndMetric(job.experiment.train.best).first == name) {
        refuse("{}, which train.best goes by. Hold out other clips, or choose another score.", lack);
    }
    job.notices.push_back({fmt::format("{}, so it gets no {} scores.", lack, partName(part)), true});
}

} // namespace

void requireCompatibleHeads(const Experiment& experiment) {
    if (experiment.heads.empty()) {
        return;
    }
    if (findHead(experiment.heads, experiment.task.name) != nullptr) {
        refuse(R"(heads.{0} has the name of the first head, which [task] describes. Rename it, or set task.name to )"
               R"(another than "{0}".)",
               experiment.task.name);
    }
    const std::vector<TaskSettings> all = tasksOf(experiment);
    if (const auto alone = std::ranges::find(all, Answer::None, &TaskSettings::answer); alone != all.end()) {
        refuse(R"(The head "{}" has the task "{}", which masks the audio that the other heads are scored on. Run it )"
               "alone first, and give that run as the model.source of the others.",
               alone->name, alone->kind);
    }
    if (std::ranges::count(all, Answer::Text, &TaskSettings::answer) > 1) {
        refuse("Several heads transcribe, and a model has one tokenizer. Keep one of them, and give the others runs "
               "of their own.");
    }
    if (std::ranges::count(all, 0.0, &TaskSettings::weight) == std::ssize(all)) {
        refuse("Every head has a weight of 0, so nothing would train. Raise task.weight, or another head's weight.");
    }
    for (const HeadSettings& head : experiment.heads) {
        if (head.task.answer() == Answer::Text && experiment.model.outputAdapter.value_or(false)) {
            refuse("model.output_adapter is on, and only the first head can have it. Make {} the [task], or unset it.",
                   head.name());
        }
        if (head.task.answer() == Answer::Text && head.task.vocabulary == VocabularySource::Checkpoint) {
            refuse(R"(heads.{}.vocabulary is "checkpoint", and only the first head can take over a checkpoint's )"
                   R"(output layer. Make the recogniser the [task], or set it to "data".)",
                   head.name());
        }
    }
}

ModelSpec withRoomFor(ModelSpec spec, const std::vector<HeadSettings>& heads) {
    for (const HeadSettings& head : heads) {
        spec.leastFrames = std::max(spec.leastFrames, specOfHead(spec, head.task).leastFrames);
    }
    return spec;
}

ModelSpec specOfHead(ModelSpec spec, const TaskSettings& task) {
    const StoredHead all = std::exchange(spec.stored, {});
    spec.labels.clear();
    if (const HeadSettings* stored = findHead(all.further, task.name);
        stored != nullptr && stored->task.kind == task.kind) {
        spec.stored.task = stored->task;
        spec.labels = all.furtherLabels.at(task.name);
        spec.stored.thresholds =
            all.furtherThresholds.contains(task.name) ? all.furtherThresholds.at(task.name) : Thresholds();
    }
    spec.blank = 0;
    spec.tokenizer = taskOf(task).newTokenizer();
    taskOf(task).adaptSpec(spec);
    return spec;
}

ModelPlan planSharedEncoder(const ModelSpec& spec, Selection selection, const std::vector<HeadSettings>& heads) {
    const std::set<int> ofFirst = selection.taps;
    for (const HeadSettings& head : heads) {
        selection.taps.merge(tapsOfHead(head, ofFirst, spec));
    }
    return planEncoder(withRoomFor(spec, heads), selection);
}

void addFurtherHeads(ModelPlan& model, const std::vector<HeadSettings>& heads, const LabelsByHead& labels) {
    for (const HeadSettings& head : heads) {
        const TaskSettings task = head.taskWithTargets();
        addHead(model, task,
                labels.contains(task.name) ? labels.at(task.name)
                                           : likelyLabels(task, specOfHead(model.spec, task), 0, 0),
                tapsOfHead(head, model.head().taps, model.spec));
    }
}

ModelPlan modelOfHead(const ModelPlan& model, std::size_t place) {
    const HeadLayout& head = model.heads[place];
    return {.spec = place == 0 ? model.spec : specOfHead(model.spec, head.task),
            .selection = model.selection,
            .heads = {head}};
}

std::size_t placeOfHead(const std::vector<std::string>& names, const std::string& name) {
    const auto found = name.empty() ? names.begin() : std::ranges::find(names, name);
    if (found == names.end()) {
        refuse(R"(There is no head "{}".{} {})", printable(name), suggestion(name, names),
               names.size() > 1 ? fmt::format("The heads are: {}.", listed(names, names.size()))
                                : "There is only one, so name none.");
    }
    return static_cast<std::size_t>(found - names.begin());
}

std::vector<JobTask> readJobTasks(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec) {
    std::vector<JobTask> tasks;
    tasks.push_back({experiment.task, readTargets(dataset, experiment, spec)});
    for (const HeadSettings& head : experiment.heads) {
        const Experiment own = experimentOfHead(experiment, head);
        asHead(head.name(), [&] {
            tasks.push_back({own.task, readTargets(dataset, own, specOfHead(spec, own.task), true)});
        });
    }
    if (tasks.size() > 1) {
        faultClipsWithNoTarget(dataset, tasks);
    }
    return tasks;
}

Targets joinTargets(const std::vector<JobTask>& tasks) {
    Targets joined{.byClip = std::vector<Target>(tasks.front().targets.byClip.size())};
    for (const JobTask& task : tasks) {
        for (std::size_t id = 0; const Target& target : task.targets.byClip) {
            std::string& text = joined.byClip[id++].text;
            text += fmt::format("{}{}: {}", text.empty() ? "" : "; ", task.settings.name,
                                target.values.empty() ? target.text : fmt::to_string(fmt::join(target.values, " ")));
        }
    }
    return joined;
}

void checkMissingTargets(Job& job) {
    for (const JobTask& task : job.tasks) {
        const std::size_t count = task.targets.among(job.split.train).size();
        if (count == 0 && job.tasks.size() > 1) {
            refuse(R"(No training clip has a target for the head "{}". Fill some in, or take the head out.)",
                   task.settings.name);
        }
        if (count < job.split.train.size()) {
            job.notices.push_back({fmt::format(
                R"(The head "{}" learns from {} of the {} training clips. The others have no target for it.)",
                task.settings.name, count, job.split.train.size())});
        }
        checkHeldOutTargets(job, task, Part::Validation);
        checkHeldOutTargets(job, task, Part::Test);
    }
}

void asHeadOf(const std::vector<JobTask>& tasks, const JobTask& own, const std::function<void()>& work) {
    &own == &tasks.front() ? work() : asHead(own.settings.name, work);
}

void asOnlyHead(Job& job, const JobTask& own, const std::function<void()>& work) {
    if (job.tasks.size() == 1) {
        work();
        return;
    }
    const Split whole = job.split;
    for (ClipIds* ids : {&job.split.train, &job.split.validation, &job.split.test}) {
        *ids = own.targets.among(*ids);
    }
    ClassWeights& weights = job.experiment.train.classWeights;
    const HeadSettings* further = findHead(job.experiment.heads, own.settings.name);
    const ClassWeights ofFirst =
        std::exchange(weights, ClassWeights(further != nullptr ? further->classWeights : weights));
    asHeadOf(job.tasks, own, work);
    weights = ofFirst;
    job.split = whole;
    std::erase_if(job.split.train, [&](std::size_t id) { return !job.dataset.clips[id].usable(); });
}

} // namespace headroom
