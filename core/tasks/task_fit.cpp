#include "tasks/task_fit.h"

#include "base/format.h"
#include "batches/crops.h"
#include "tasks/task.h"

#include <algorithm>

namespace headroom {
namespace {

void requireScorableSplits(const TaskSettings& task, const Targets& targets, const Split& split) {
    taskOf(task).requireScorable(targets, split.validation, "The validation split");
    taskOf(task).requireScorable(targets, split.test, "The test split");
}

void noteMask(Job& job, const ModelSpec& spec) {
    constexpr double between = 0.15;
    const bool pretrains = job.model.pretrains();
    const double own = spec.timeMask.probability;
    if (!job.experiment.model.timeMask &&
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
    const std::vector<MetricInfo>& own = taskInfo(experiment.task.kind).metrics;
    std::string best = experiment.train.best == "auto" ? own.front().name : experiment.train.best;
    if (std::ranges::count(own, best, &MetricInfo::name) == 0) {
        refuse(R"(train.best is "{}", which the task "{}" does not have. Set it to "auto", which is {}.)", best,
               experiment.task.kind, own.front().name);
    }
    return best;
}

Survey surveyForTask(Dataset dataset, const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor) {
    Targets targets;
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
    attempt([&] { targets = readTargets(dataset, experiment, spec); });
    Survey survey = surveyDataset(std::move(dataset), experiment, monitor);
    attempt([&] { requireScorableSplits(experiment.task, targets, survey.split); });
    survey.targetColumns = targets.columns;
    survey.taskRefusal = refusal;
    return survey;
}

void fitTaskToData(Job& job, const ModelSpec& spec) {
    // A resumed run reads its own checkpoint, whose weights are no longer random.
    job.experiment.model.freeze = resolvedFreeze(job.experiment.model, spec);
    for (JobTask& own : job.tasks) {
        const Task& task = taskOf(own.settings);
        task.fitLabels(job, own, spec);
        if (job.model.hasHead()) {
            addHead(job.model, own.settings, own.targets.labels);
        } else {
            requireScorableSplits(own.settings, own.targets, job.split);
            job.model = planModel(job.experiment, spec, own.targets.labels);
        }
        task.fitModel(job, own, job.model.heads.back());
    }
    noteMask(job, spec);
}

} // namespace headroom
