#include "tasks/job.h"

#include "base/format.h"
#include "base/random.h"
#include "base/text.h"
#include "data/fixes.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "tasks/kept_clips.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"
#include "tasks/task_fit.h"

#include <algorithm>
#include <bit>

namespace headroom {
namespace {

/// Says what is left out, and what the audit warns of.
void noteData(Job& job) {
    std::vector<std::string> skipped;
    for (const Clip& clip : job.dataset.clips) {
        if (isFault(clip.problem)) {
            skipped.push_back(fmt::format("{} ({})", clip.fileName(), problemName(clip.problem)));
        }
    }
    job.notices = job.dataset.allNotices();
    if (!skipped.empty()) {
        job.notices.push_back(
            {fmt::format("Skipping {}: {}.", counted(skipped.size(), "clip"), listed(skipped)), true});
    }
    if (const DatasetSummary summary = summarize(job.dataset.clips); !summary.leftOut.empty()) {
        job.notices.push_back({describeSummary(summary)});
    }
    job.notices.insert(job.notices.end(), job.split.notices.begin(), job.split.notices.end());
    for (const Finding& finding : auditDataset(job.dataset, job.split, job.experiment)) {
        if (finding.severity == Severity::Warning &&
            (finding.clips.empty() || job.dataset.clips[finding.clips.front()].usable())) {
            job.notices.push_back({fmt::format("{}. {} The audit has a fix.", finding.title, finding.why), true});
        }
    }
}

void requireUsableClips(const Dataset& dataset, const DataSettings& settings) {
    const std::vector<Clip>& clips = dataset.clips;
    const auto moved = findFilesNearby(dataset);
    const std::string relocate =
        moved
            ? fmt::format("The missing files seem to be under {}: `headroom-cli fix EXPERIMENT missing` stores that. ",
                          moved->settings.front().second.get<std::string>())
            : "";
    if (std::ranges::none_of(clips, &Clip::usable)) {
        refuseBadClips(clips, relocate + "No clip is left to train on.");
    }
    if (!settings.skipBadClips) {
        refuseBadClips(clips, relocate + "Fix them, or train without them by setting data.skip_bad_clips = true.");
    }
}

void loadData(Job& job, const ModelSpec& spec, const ClipLister& list, const Monitor& monitor) {
    DataSettings& settings = job.experiment.data;
    const KeptClips kept = settings.keptClips.empty() ? KeptClips() : readKeptClips(settings.keptClips);
    settings.firstFormat = !kept.empty() && kept.front().firstFormat;
    Dataset& dataset = job.dataset = list ? list(settings, monitor) : listClips(settings, monitor);
    if (!dataset.whyUnlabelled.empty()) {
        refuse("{}", dataset.whyUnlabelled);
    }
    ClipIds used;
    for (const KeptClip& own : kept) {
        if (own.part && own.row < dataset.clips.size()) {
            used.push_back(own.row);
        }
    }
    readAudioWith(used, dataset, settings, spec.audioFormat().window, monitor);
    job.tasks = readJobTasks(dataset, job.experiment, spec);
    job.joinedTargets = job.tasks.size() > 1 ? joinTargets(job.tasks) : Targets();
    if (kept.empty() || std::ranges::none_of(dataset.clips, &Clip::usable)) {
        requireUsableClips(dataset, settings);
        job.split = splitDataset(dataset, settings);
        leaveOutLeaks(dataset, job.split);
    } else {
        requireKeptClips(dataset, settings, job.everyTarget(), kept);
        job.split = restoreSplit(dataset, kept);
    }
    noteData(job);
}

void noteLongClips(Job& job) {
    const ModelSpec& spec = job.model.spec;
    const auto count = std::ranges::count_if(job.split.train, [&](std::size_t id) {
        return job.dataset.clips[id].audio.samplesAt(spec.sampleRate) > spec.mostSamples();
    });
    if (count > 0 && !job.experiment.data.maxClipSeconds) {
        job.notices.push_back({fmt::format("{} takes at most {} s at a time, so each epoch sees a random part of {}.",
                                           spec.family.title, spec.mostSamples() / spec.sampleRate,
                                           counted(static_cast<std::size_t>(count), "longer training clip"))});
    }
}

void noteFrozenBlocks(Job& job) {
    const Selection& selection = job.model.selection;
    if (selection.inFrozenPrefix(selection.topBlock()) && job.length.steps > 0) {
        job.notices.push_back({"The whole encoder is frozen, so only the head trains. To fine-tune the encoder, take "
                               "blocks out of model.freeze."});
    }
    const bool randomEncoder =
        job.model.files.weights.empty() && std::ranges::any_of(job.model.tensors.all(), [&](const TensorSpec& tensor) {
            return tensor.use != TensorUse::Buffer && !job.model.trains(tensor);
        });
    if (randomEncoder || (!selection.trains(headBlock) && !job.model.hasStoredHead() && job.fits.empty())) {
        job.notices.push_back({"Frozen blocks keep their random weights. To train them, set model.freeze = [].", true});
    }
    std::vector<std::string> whole;
    for (Block block = frontEndBlock; !selection.adapted.empty() && block <= selection.topBlock(); ++block) {
        if (selection.trainsOwnWeights(block)) {
            whole.push_back(selection.blocks.titleOf(block));
        }
    }
    if (!whole.empty()) {
        job.notices.push_back({fmt::format(
            R"(Beside the adapters, these are fully fine-tuned: {}. model.freeze = ["all"] leaves only adapters and the head.)",
            listed(whole))});
    }
    if (job.experiment.train.unfreezeAt > std::max<std::int64_t>(job.length.steps, 1)) {
        job.notices.push_back(
            {fmt::format("The run has {}, so it never reaches train.unfreeze_at, and only the head learns.",
                         counted(static_cast<std::size_t>(job.length.steps), "step")),
             true});
    }
}

void noteIdleSettings(Job& job) {
    const Experiment& experiment = job.experiment;
    const Selection& selection = job.model.selection;
    const auto note = [&](std::string_view setting, const std::vector<std::string>& items) {
        if (!items.empty()) {
            job.notices.push_back({fmt::format("{}: {}.", setting, listed(items)), true});
        }
    };
    std::vector<std::string> above;
    for (const Block block : selection.adapted) {
        if (block > selection.topBlock() &&
            std::ranges::count(selection.hasLora(block) ? experiment.model.lora : experiment.model.adapters, "all") ==
                0) {
            above.push_back(selection.blocks.titleOf(block));
        }
    }
    note(fmt::format("model.{} names layers above the top tap, which are not loaded",
                     selection.ownAdapters.empty() ? "lora" : "adapters"),
         above);
    std::vector<std::string> still;
    for (const auto& entry : experiment.train.blockRates) {
        if (std::ranges::none_of(blocksIn(entry.first, job.model.spec, "train.block_rates"), [&](Block block) {
                return selection.trains(block) && (block <= selection.topBlock() || block == headBlock);
            })) {
            still.push_back(entry.first);
        }
    }
    note("train.block_rates names blocks that do not train", still);
    std::vector<std::string> idle;
    for (const Key* key : keysInFile(experiment)) {
        if (!(key->applies(experiment) && job.model.spec.reads(key->name)) &&
            key->read(experiment, {}) != key->defaultValue()) {
            idle.push_back(key->name);
        }
    }
    note("These settings have no effect on this job", idle);
}

void noteKeptHead(Job& job) {
    const ModelPlan& model = job.model;
    const TaskSettings& task = job.experiment.task;
    if (model.files.weights.empty() || !model.weights.stored[static_cast<std::size_t>(model.head().endTensor) - 1]) {
        return;
    }
    const bool readsTheSame = model.hasStoredTaps() && model.hasStoredFrames() &&
                              (!task.pools() || task.pooling == model.spec.stored.task.pooling);
    job.notices.push_back({readsTheSame ? "The checkpoint's own head is kept."
                                        : "The checkpoint's own head is kept as a start, though it was trained on "
                                          "other taps, or with another pooling, padding or output adapter.",
                           !readsTheSame});
}

void fillDefaults(Job& job) {
    Experiment& experiment = job.experiment;
    if (usesDefaultValidation(job.dataset, experiment.data)) {
        experiment.data.validation.share = defaultValidationShare;
    }
    experiment.data.label = experiment.data.hasClasses ? job.dataset.labelColumn : experiment.data.label;
    experiment.data.group = job.dataset.groupColumn;
    experiment.model.taps = tapWords(job.model.head().taps, job.model.spec);
    for (std::size_t place = 1; HeadSettings & head : experiment.heads) {
        head.task = head.taskWithTargets();
        head.taps = tapWords(job.model.heads[place++].taps, job.model.spec);
    }
    experiment.model.layerdrop = job.model.spec.layerdrop;
    experiment.model.timeMask = job.model.spec.timeMask.probability;
    if (job.model.spec.frontEnd.mostFrames > 0) {
        experiment.model.padToWindow = job.model.spec.padsToWindow();
    }

    TrainSettings& train = experiment.train;
    train.best = bestMetricOf(experiment);
    if (train.epochs == 0 &&
        (train.headStart != HeadStart::Probe || !std::ranges::all_of(tasksOf(experiment), &TaskSettings::pools))) {
        refuse(
            R"(train.epochs is 0, which keeps a probe, and not every head starts from one. Train for an epoch or more{}.)",
            experiment.task.pools() && train.headStart != HeadStart::Probe ? R"(, or set train.head_start = "probe")"
                                                                           : "");
    }
    job.length = runLengthOf(train, job.split.train.size());
    train.epochs = train.epochs.value_or(job.length.epochs);
}

} // namespace

StepOrder Job::stepOrder() const {
    return {split.train, experiment.train.batch, experiment.train.seed};
}

std::string Job::dataFingerprint() const {
    RandomKey hash(0);
    for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
        hash = hash.with(partName(part));
        for (const std::size_t id : split.of(part)) {
            const Clip& clip = dataset.clips[id];
            hash = hash.with(id).with(clip.fileName()).with(everyTarget().byClip[id].text).with(clip.audio.frames);
            for (const float value : everyTarget().byClip[id].values) {
                hash = hash.with(std::bit_cast<std::uint32_t>(value));
            }
        }
    }
    return fmt::format("{:016x}", hash.bits());
}

ModelPlan planModel(const Experiment& given, const ModelSpec& ownSpec, std::vector<std::string> labels,
                    const LabelsByHead& furtherLabels) {
    requireCompatibleHeads(given);
    const Experiment experiment = withChoices(
        given, automaticChoices(given, withOverrides(ownSpec, given.model, given.task), labels, furtherLabels));
    ModelSpec spec = withOverrides(ownSpec, experiment.model, experiment.task);
    if (experiment.train.headStart == HeadStart::Probe && spec.timeMask.probability == 0) {
        spec.featureMask.probability = 0; // It has no key of its own.
    }
    spec.trimDecibels = experiment.data.trimDecibels;
    spec.blank = labels == spec.labels ? spec.blank : 0;
    const Selection ofFirst = selectBlocks(experiment.model, spec);
    ModelPlan model = planSharedEncoder(spec, ofFirst, experiment.heads);
    if (model.selection.inFrozenPrefix(headBlock)) {
        refuse(
            R"(model.freeze freezes everything, the head too, so nothing would train. Take "head" or a layer out of it.)");
    }
    requireFitSettings(experiment, model);
    addHead(model, experiment.task, std::move(labels), ofFirst.taps);
    addFurtherHeads(model, experiment.heads, furtherLabels);
    return model;
}

Job describeJob(const Experiment& experiment, const ModelFiles& description, const Monitor& monitor,
                const ClipLister& list) {
    requireComplete(experiment);
    const ModelSpec spec =
        withRoomFor(withOverrides(readModelSpec(description), experiment.model, experiment.task), experiment.heads);
    planModel(experiment, spec, likelyLabels(experiment.task, spec, 0, 0)); // Its faults show before the data is read.

    Job job{experiment};
    job.experiment.data.hasClasses = experiment.task.readsClasses();
    job.experiment.data.mayLackTargets = !experiment.heads.empty();
    loadData(job, spec, list, monitor);
    fitTaskToData(job, spec);
    noteLongClips(job);
    noteIdleSettings(job);
    job.experiment = withChoices(job.experiment, job.choices);
    fillDefaults(job);
    return job;
}

void attachWeights(Job& job, const ModelFiles& files, bool resumes) {
    ModelPlan& model = job.model;
    useCheckpoint(model, files, resumes);
    if (resumes && !model.weights.missing.empty()) {
        refuse("{}: lacks {}. Restore the run's checkpoints from a copy, or start a new run.", files.weights.front(),
               listed(model.weights.missing));
    }
    for (const auto& fitted : job.fits) {
        const HeadLayout& head = model.heads.at(fitted.first);
        std::fill(model.weights.stored.begin() + head.firstTensor, model.weights.stored.begin() + head.endTensor,
                  std::nullopt);
    }
    taskOf(model).noteWeights(job);
    job.notices.insert(job.notices.end(), model.weights.notices.begin(), model.weights.notices.end());
    noteKeptHead(job);
    noteFrozenBlocks(job);
}

double startHeads(Job& job, const HeadFits& fits) {
    ModelPlan& model = job.model;
    double rate = std::numeric_limits<double>::infinity();
    for (const auto& [place, fit] : fits) {
        const HeadLayout& head = model.heads.at(place);
        rate = std::min(rate, taskOf(head.task).startFrom(fit, head, model.tensors));
    }
    job.fits = fits;
    return rate;
}

std::optional<Block> cachedPrefixOf(const Experiment& experiment, const ModelPlan& model, RunLength length) {
    const MemorySettings& memory = experiment.memory;
    const bool wanted = memory.cache == CachePlace::Auto ? length.epochs > 1 : memory.cache != CachePlace::Off;
    return wanted && !experiment.augment.isOn() && memory.strategy != Strategy::Plain ? model.cacheablePrefix()
                                                                                      : std::nullopt;
}

} // namespace headroom
