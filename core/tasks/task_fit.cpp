#include "tasks/task_fit.h"

#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "experiment/heads.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"

#include <algorithm>

namespace headroom {
namespace {

void requireScorableSplits(const std::vector<JobTask>& tasks, const Split& split) {
    for (const JobTask& own : tasks) {
        const Targets& targets = own.targets;
        asHeadOf(tasks, own, [&] {
            taskOf(own.settings).requireScorable(targets, targets.among(split.validation), "The validation split");
            taskOf(own.settings).requireScorable(targets, targets.among(split.test), "The test split");
        });
    }
}

void fitHeads(Job& job, const ModelSpec& spec) {
    LabelsByHead labels;
    for (JobTask& own : job.tasks) {
        asOnlyHead(job, own, [&] {
            taskOf(own.settings)
                .fitLabels(job, own, &own == &job.tasks.front() ? spec : specOfHead(spec, own.settings));
        });
        labels[own.settings.name] = own.targets.labels;
    }
    requireScorableSplits(job.tasks, job.split);
    job.choices = automaticChoices(job.experiment, spec, job.targets().labels, labels);
    job.model = planModel(job.experiment, spec, job.targets().labels, labels);
    for (std::size_t place = 0; const JobTask& own : job.tasks) {
        asOnlyHead(job, own, [&] { taskOf(own.settings).fitModel(job, own, job.model.heads[place++]); });
    }
}

void noteMask(Job& job, const ModelSpec& spec) {
    constexpr double between = 0.15;
    const bool pretrains = job.model.pretrains();
    const double own = spec.timeMask.probability;
    if (!job.experiment.model.timeMask && job.model.spec.timeMask.probability == own &&
        (pretrains ? own < between : own >= between && spec.stored.task.answer() == Answer::None)) {
        job.notices.push_back({fmt::format("The model's time mask is {}. For {}, model.time_mask = {} is usual.", own,
                                           pretrains ? "pretraining" : "fine-tuning", pretrains ? 0.65 : 0.05),
                               true});
    }
}

} // namespace

void requireFitSettings(const Experiment& experiment, const ModelPlan& encoder) {
    const ModelSpec& spec = encoder.spec;
    const TaskSettings& task = experiment.task;
    static_cast<void>(mostSamples(experiment.data, spec));
    static_cast<void>(learningRates(experiment.train, spec, encoder.selection));
    static_cast<void>(bestMetricOf(experiment));
    if (experiment.train.unfreezeAt > 1 && !encoder.selection.trains(headBlock)) {
        refuse("With the head frozen, nothing would learn before train.unfreeze_at. Unset one of them.");
    }
    taskOf(task).requireFit(experiment, encoder);
    for (const HeadSettings& head : experiment.heads) {
        asHead(head.name(), [&] { taskOf(head.task).requireFit(experimentOfHead(experiment, head), encoder); });
    }
}

Counts countTexts(const Targets& targets, const ClipIds& ids) {
    Counts counts;
    for (const std::size_t id : ids) {
        ++counts[targets.byClip[id].text];
    }
    return counts;
}

void numberLabels(Targets& targets, const Counts& counts, const ModelSpec& spec) {
    const std::vector<std::string> labels = targets.labels.empty() ? keysOf(counts) : targets.labels;
    if (labels.size() < 2) {
        refuse(R"(Every training clip has the label "{}", and the head needs two classes. Check data.label.)",
               labels.front());
    }
    const bool same = labels.size() == spec.labels.size() &&
                      std::set(labels.begin(), labels.end()) == std::set(spec.labels.begin(), spec.labels.end());
    targets.number(same ? spec.labels : labels);
}

std::string bestMetricOf(const Experiment& experiment) {
    const std::string& wanted = experiment.train.best;
    const auto [name, metric] = headAndMetric(wanted);
    const HeadSettings* head = findHead(experiment.heads, name);
    if ((wanted == totalLossName && experiment.heads.empty()) ||
        (!name.empty() && head == nullptr && name != experiment.task.name)) {
        refuse(R"(train.best is "{}", and the experiment has no {}. Set it to "auto", or add a table [heads.{}].)",
               wanted, name.empty() ? "further heads" : "such head", name.empty() ? "NAME" : name);
    }
    if (wanted == totalLossName) {
        const auto hasLoss = [](const TaskSettings& task) {
            return task.weight > 0 && std::ranges::count(taskInfo(task.kind).metrics, "loss", &MetricInfo::name) > 0;
        };
        if (std::ranges::none_of(tasksOf(experiment), hasLoss)) {
            refuse(R"(train.best is "{}", and no head that learns has a loss on held-out clips. Set it to "auto".)",
                   wanted);
        }
        return wanted;
    }
    const TaskSettings& task = head != nullptr ? head->task : experiment.task;
    const std::vector<MetricInfo>& own = taskInfo(task.kind).metrics;
    const std::string prefix = head != nullptr ? name + "." : "";
    const std::string best = metric == "auto" ? own.front().name : metric;
    if (std::ranges::count(own, best, &MetricInfo::name) == 0) {
        refuse(R"(train.best is "{}", which the task "{}" does not have. Set it to "{}auto", which is {}.)", wanted,
               task.kind, prefix, own.front().name);
    }
    return prefix + best;
}

Survey surveyForTask(Dataset dataset, const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor) {
    std::vector<JobTask> tasks;
    std::string refusal;
    const auto attempt = [&](const std::function<void()>& work) {
        try {
            if (refusal.empty()) {
                work();
            }
        } catch (const Error& error) {
            refusal = error.what();
        }
    };
    attempt([&] { tasks = readJobTasks(dataset, experiment, spec); });
    Survey survey = surveyDataset(std::move(dataset), experiment, monitor);
    attempt([&] { requireScorableSplits(tasks, survey.split); });
    survey.targetColumns = tasks.empty() ? std::vector<std::string>() : tasks.front().targets.columns;
    survey.taskRefusal = refusal;
    return survey;
}

void fitTaskToData(Job& job, const ModelSpec& spec) {
    // A resumed run reads its own checkpoint, whose weights are no longer random.
    job.experiment.model.freeze = resolvedFreeze(job.experiment.model, spec);
    checkMissingTargets(job);
    const std::size_t trainingClips = job.split.train.size();
    const std::vector<JobTask> unfitted = job.tasks.size() > 1 ? job.tasks : std::vector<JobTask>();
    fitHeads(job, spec);
    if (!unfitted.empty() && job.split.train.size() < trainingClips) {
        // A recogniser has left clips out. The other heads must not count them, or a resumed run would differ.
        job.tasks = unfitted;
        fitHeads(job, spec);
    }
    noteMask(job, spec);
}

} // namespace headroom
