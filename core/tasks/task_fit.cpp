#include "tasks/task_fit.h"

#include "base/format.h"
#include "base/text.h"
#include "data/summary.h"
#include "experiment/tasks.h"
#include "batches/crops.h"
#include "tasks/ctc/vocabulary.h"

#include <algorithm>

namespace headroom {
namespace {

Counts countTexts(const Targets& targets, const ClipIds& ids) {
    Counts counts;
    for (const std::size_t id : ids) {
        ++counts[targets.byClip[id].text];
    }
    return counts;
}

/// A checkpoint that already has these labels keeps its order of them, and so its head.
void numberLabels(Job& job, const Counts& counts, const ModelSpec& spec) {
    const std::vector<std::string> labels = job.targets.labels.empty() ? keysOf(counts) : job.targets.labels;
    if (labels.size() < 2) {
        refuse(R"(Every training clip has the label "{}", and the head needs two classes. Check data.label.)",
               labels.front());
    }
    const bool same = labels.size() == spec.labels.size() &&
                      std::set(labels.begin(), labels.end()) == std::set(spec.labels.begin(), spec.labels.end());
    job.targets.number(same ? spec.labels : labels);
}

void fitClasses(Job& job, const ModelSpec& spec) {
    Counts counts = countTexts(job.targets, job.split.train);
    for (const std::string& column : job.targets.labels) {
        counts.emplace(column, 1);
    }
    const std::vector<std::string> known = keysOf(counts);
    for (const Part part : {Part::Validation, Part::Test}) {
        for (const std::size_t id : job.split.of(part)) {
            if (const std::string& label = job.targets.byClip[id].text; !counts.contains(label)) {
                refuse(
                    "{}",
                    job.dataset.clips[id].located(fmt::format(
                        R"(the label "{}" is in the {} split and on no training clip.{} Correct it, or hold out other clips.)",
                        label, partName(part),
                        parseNumber(label) && !parseInteger(label) ? R"( To learn numbers, set task.kind = "regress".)"
                                                                   : suggestion(label, known))));
            }
        }
    }
    numberLabels(job, counts, spec);
    const ClassWeights& settings = job.experiment.train.classWeights;
    for (const auto& entry : settings.byLabel) {
        if (!counts.contains(entry.first)) {
            refuse(R"(train.class_weights names "{}", which is no label of the data.{} The labels are: {}.)",
                   entry.first, suggestion(entry.first, known), listed(known));
        }
    }
    for (const std::string& label : job.targets.labels) {
        const double balanced =
            static_cast<double>(job.split.train.size()) / static_cast<double>(std::ssize(known) * counts.at(label));
        const auto given = settings.byLabel.find(label);
        job.classWeights.push_back(given != settings.byLabel.end() ? given->second
                                                                   : (settings.balanced ? balanced : 1));
    }
}

/// Takes out the training clips that have no alignment, and gives the others' tokens per frame. A held-out one stays,
/// as leaving it out would flatter the error rates.
double fitTranscripts(Job& job, const ModelSpec& spec) {
    const Augmenter augmenter(job.experiment.augment, spec);
    const std::int64_t most = mostSamples(job.experiment.data, spec);
    std::vector<std::string> skipped;
    double cells = 0;
    double squares = 0;
    std::erase_if(job.split.train, [&](std::size_t id) {
        Clip& clip = job.dataset.clips[id];
        const std::int64_t samples = clip.audio.samplesAt(spec.sampleRate);
        if (augmenter.longestOf(samples) > most) {
            refuse(
                "{}",
                clip.located(
                    R"(it is over data.max_clip_seconds, and a crop would not match its transcript. Unset that, and leave long clips out with data.filter = "seconds <= 20" or the like.)"));
        }
        const auto& tokens = job.targets.byClip[id].tokens;
        const std::int64_t frames = spec.framesFor(augmenter.shortestOf(samples));
        if (frames >= framesNeeded(tokens)) {
            cells += static_cast<double>(frames * std::ssize(tokens));
            squares += static_cast<double>(frames * frames);
            return false;
        }
        clip.problem = Problem::TooShort;
        clip.cause = fmt::format("its transcript needs {} frames, and it has {}. Check that they belong together.",
                                 framesNeeded(tokens), frames);
        skipped.push_back(clip.problemMessage());
        return true;
    });
    if (job.split.train.empty()) {
        refuse("No training clip has frames enough for its transcript. {}", skipped.front());
    }
    if (!skipped.empty()) {
        job.notices.push_back({fmt::format("Skipping {} with too few frames. {}",
                                           counted(skipped.size(), "training clip"), listed(skipped, 3)),
                               true});
    }
    return cells / squares;
}

/// The output starts at the mean, as a small rate would take many steps to reach an age or a rating.
void startAtTheMeans(Job& job) {
    std::vector<double> sums(job.targets.labels.size());
    for (const std::size_t id : job.split.train) {
        std::ranges::transform(sums, job.targets.byClip[id].values, sums.begin(), std::plus());
    }
    Initializer means;
    for (const double sum : sums) {
        means.each.push_back(static_cast<float>(sum / static_cast<double>(job.split.train.size())));
    }
    job.model.tensors.setInitializer(std::get<PooledHead>(job.model.head.value().parts).output.bias, means);
}

void requireHeldOutSpeakers(const Targets& targets, const Split& split) {
    requireSpeakerTrials(targets, split.validation, "The validation split");
    requireSpeakerTrials(targets, split.test, "The test split");
}

void noteMask(Job& job, const ModelSpec& spec) {
    constexpr double between = 0.15;
    const bool pretrains = job.model.pretrains();
    const double own = spec.timeMask.probability;
    if (!job.experiment.model.timeMask &&
        (pretrains ? own < between : own >= between && spec.stored.task.kind == TaskKind::Pretrain)) {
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
    if (task.kind == TaskKind::Regress && task.loss == RegressionLoss::Concordance && experiment.train.batch < 2) {
        refuse("Concordance compares the clips of a step, so train.batch must be 2 or more. It costs no memory.");
    }
    if (task.kind != TaskKind::Pretrain) {
        return;
    }
    if (spec.timeMask.probability == 0) {
        refuse("Pretraining predicts masked frames, and this model masks none. Set model.time_mask = 0.65.");
    }
    if (encoder.selection.taps.size() > 1) {
        refuse("Pretraining reads one layer, and model.taps names {} layers. Name one.", encoder.selection.taps.size());
    }
    if (const PretrainSpec& own = spec.pretrain;
        own.codeWidth % own.groups != 0 || own.negatives == 0 || own.temperature == 0) {
        refuse("{}: to pretrain, codevector_dim must be a multiple of num_codevector_groups, and num_negatives and "
               "contrastive_logits_temperature above 0. Correct the config.",
               experiment.model.source);
    }
}

Metric bestMetricOf(const Experiment& experiment) {
    const std::vector<Metric> own = metricsOf(experiment.task.kind);
    const Metric best = experiment.train.best == Metric::Auto ? own.front() : experiment.train.best;
    if (std::ranges::count(own, best) == 0) {
        refuse(R"(train.best is "{}", which the task "{}" does not have. Set it to "auto", which is {}.)",
               textOf(best).name, nameOf(experiment.task.kind), textOf(own.front()).name);
    }
    return best;
}

void requireSpeakerTrials(const Targets& targets, const ClipIds& ids, std::string_view what) {
    if (const std::size_t speakers = countTexts(targets, ids).size();
        !ids.empty() && (speakers < 2 || speakers == ids.size())) {
        refuse("{} has {} of {}. An equal error rate needs two speakers, and two clips of one. Hold out more, as with "
               "data.validation_groups.",
               what, counted(ids.size(), "clip"), counted(speakers, "speaker"));
    }
}

Survey surveyForTask(Dataset dataset, const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor) {
    Targets targets;
    std::string refusal;
    const auto attempt = [&](const std::function<void()>& work) {
        try {
            if (refusal.empty() && experiment.task.readsColumns()) {
                work();
            }
        } catch (const Error& error) {
            refusal = error.what();
        }
    };
    attempt([&] { targets = readTargets(dataset, experiment, spec); });
    Survey survey = surveyDataset(std::move(dataset), experiment, monitor);
    if (experiment.task.kind == TaskKind::Speaker) {
        attempt([&] { requireHeldOutSpeakers(targets, survey.split); });
    }
    survey.targetColumns = targets.columns;
    survey.taskRefusal = refusal;
    return survey;
}

void fitTaskToData(Job& job, const ModelSpec& spec) {
    const TaskKind kind = job.experiment.task.kind;
    if (kind == TaskKind::Classify) {
        fitClasses(job, spec);
    } else if (kind == TaskKind::Speaker) {
        numberLabels(job, countTexts(job.targets, job.split.train), spec);
        requireHeldOutSpeakers(job.targets, job.split);
    }
    // A resumed run reads its own checkpoint, whose weights are no longer random.
    job.experiment.model.freeze = resolvedFreeze(job.experiment.model, spec);
    job.model = planModel(job.experiment, spec, job.targets.labels);
    if (kind == TaskKind::Ctc) {
        job.model.head.value().tokensPerFrame = fitTranscripts(job, spec);
    } else if (kind == TaskKind::Regress) {
        startAtTheMeans(job);
    }
    noteMask(job, spec);
}

} // namespace headroom
