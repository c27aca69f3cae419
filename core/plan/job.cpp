#include "plan/job.h"

#include "base/format.h"
#include "base/random.h"
#include "base/text.h"

#include <algorithm>

namespace headroom {
namespace {

using LabelCounts = std::map<std::string, std::int64_t>;

void loadData(Job& job, const ModelSpec& spec, const Monitor& monitor) {
    const DataSettings& settings = job.experiment.data;
    job.dataset = listClips(settings, monitor);
    if (!job.dataset.whyUnlabelled.empty()) {
        refuse("{}", job.dataset.whyUnlabelled);
    }
    std::vector<Clip>& clips = job.dataset.clips;
    scanClips(clips, settings.verify, monitor);
    markShortClips(clips, spec.audioFormat().window);
    if (std::ranges::none_of(clips, &Clip::usable)) {
        refuseBadClips(clips, "No clip is left to train on.");
    }
    if (!settings.skipBadClips) {
        refuseBadClips(clips, "Fix them, or train without them by setting data.skip_bad_clips = true.");
    }
    std::vector<std::string> skipped;
    for (const Clip& clip : clips) {
        if (!clip.usable()) {
            skipped.push_back(fmt::format("{} ({})", clip.path.filename(), clip.problem));
        }
    }
    if (!skipped.empty()) {
        job.notices.push_back(
            {fmt::format("Skipping {}: {}.", counted(skipped.size(), "clip"), listed(skipped)), true});
    }
    job.split = splitDataset(job.dataset, settings);
    job.notices.insert(job.notices.end(), job.split.notices.begin(), job.split.notices.end());
}

std::vector<std::string> sortedLabels(const LabelCounts& counts) {
    std::vector<std::string> labels(counts.size());
    std::ranges::transform(counts, labels.begin(), &LabelCounts::value_type::first);
    return labels;
}

LabelCounts countTrainingLabels(const Job& job) {
    LabelCounts counts;
    for (const std::size_t id : job.split.train) {
        ++counts[job.dataset.clips[id].label];
    }
    const auto labels = sortedLabels(counts);
    for (const Part part : {Part::Validation, Part::Test}) {
        for (const std::size_t id : job.split.of(part)) {
            if (const Clip& clip = job.dataset.clips[id]; !counts.contains(clip.label)) {
                refuse(
                    R"({}{}{}: the label "{}" is in the {} split and on no training clip. If it means "{}", correct )"
                    "it; otherwise hold out other clips.",
                    clip.origin, clip.origin.empty() ? "" : ": ", clip.path, clip.label, partName(part),
                    nearest(clip.label, labels));
            }
        }
    }
    if (counts.size() < 2) {
        refuse(R"(Every training clip has the label "{}", and a classifier needs two classes. Check data.label.)",
               labels.front());
    }
    return counts;
}

std::vector<double> weighClasses(const ClassWeights& settings, const std::vector<std::string>& labels,
                                 const LabelCounts& counts, std::size_t clips) {
    for (const auto& entry : settings.byLabel) {
        if (!counts.contains(entry.first)) {
            refuse(R"(train.class_weights names "{}", which is no label of the data. Did you mean "{}"?)", entry.first,
                   nearest(entry.first, labels));
        }
    }
    std::vector<double> weights;
    for (const std::string& label : labels) {
        const double balanced = static_cast<double>(clips) / static_cast<double>(std::ssize(labels) * counts.at(label));
        const auto given = settings.byLabel.find(label);
        weights.push_back(given != settings.byLabel.end() ? given->second : (settings.balanced ? balanced : 1));
    }
    return weights;
}

void noteFrozenBlocks(Job& job) {
    const Selection& selection = job.model.selection;
    if (selection.inFrozenPrefix(layerBlock(selection.topTap()))) {
        job.notices.push_back({"The whole encoder is frozen, so only the head trains. To fine-tune the encoder, take "
                               "blocks out of model.freeze."});
    }
    const bool randomEncoder = job.model.files.weights.empty() && job.model.weightCount(false) > 0;
    if (randomEncoder || (!selection.trains(headBlock) && !job.model.hasStoredHead())) {
        job.notices.push_back({"Frozen blocks keep their random weights. To train them, set model.freeze = [].", true});
    }
}

void fillDefaults(Job& job) {
    Experiment& experiment = job.experiment;
    if (usesDefaultValidation(job.dataset, experiment.data)) {
        experiment.data.validation.share = defaultValidationShare;
    }
    experiment.data.label = job.dataset.labelColumn;
    experiment.data.group = job.dataset.groupColumn;
    experiment.model.taps = tapWords(job.model.selection, job.model.spec);
    experiment.model.layerdrop = job.model.spec.layerdrop;
    experiment.model.timeMask = job.model.spec.timeMask.probability;

    TrainSettings& train = experiment.train;
    constexpr std::int64_t defaultEpochs = 10;
    const StepOrder order = job.stepOrder();
    train.epochs = train.epochs.value_or(train.maxSteps ? order.epochOf(*train.maxSteps) : defaultEpochs);
    job.totalSteps = *train.epochs * order.stepsPerEpoch();
    job.totalSteps = std::min(job.totalSteps, train.maxSteps.value_or(job.totalSteps));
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
            hash = hash.with(id).with(clip.path.filename().string()).with(clip.label).with(clip.audio.frames);
        }
    }
    return fmt::format("{:016x}", hash.bits());
}

void requireTrainedBlock(const Selection& selection) {
    if (selection.inFrozenPrefix(headBlock)) {
        refuse(
            R"(model.freeze freezes everything, the head too, so nothing would train. Take "head" or a layer out of it.)");
    }
}

Job prepareJob(const Experiment& experiment, const Monitor& monitor, const std::optional<ModelFiles>& trained) {
    requireComplete(experiment);
    const auto locate = [&](ModelPart part) {
        return trained ? *trained : locateModel(experiment.model.source, part, monitor);
    };
    const ModelSpec spec = withOverrides(readModelSpec(locate(ModelPart::Description)), experiment.model);
    const Selection selection = selectBlocks(experiment.model, spec);
    requireTrainedBlock(selection);

    Job job{experiment};
    loadData(job, spec, monitor);
    const LabelCounts counts = countTrainingLabels(job);
    std::vector<std::string> labels = sortedLabels(counts);
    // A checkpoint that already classifies these labels keeps its order of them, and its head.
    const bool sameLabels = std::ranges::is_permutation(labels, spec.labels);
    if (sameLabels) {
        labels = spec.labels;
    }
    job.classWeights = weighClasses(experiment.train.classWeights, labels, counts, job.split.train.size());

    job.model = planEncoder(spec, selection);
    addClassifier(job.model, experiment.task.pooling, labels);
    useCheckpoint(job.model, locate(ModelPart::Everything), sameLabels);
    job.notices.insert(job.notices.end(), job.model.weights.notices.begin(), job.model.weights.notices.end());
    noteFrozenBlocks(job);
    fillDefaults(job);
    return job;
}

} // namespace headroom
