#include "experiment/formats.h"
#include "experiment/key_kinds.h"
#include "experiment/keys.h"

#include <algorithm>

namespace headroom {
namespace {

/// Completes `key` for the value that `field` picks out of an experiment.
template <typename Field, typename Value>
Key bindField(Key key, Field field, const kinds::Kind<Value>& kind) {
    key.choices = kind.choices;
    key.write = [=](Experiment& experiment, const Json& value, const PathBase& base) {
        const Experiment defaults;
        field(experiment) = value.is_null() ? field(defaults) : kind.parse(value, base);
    };
    key.read = [=](const Experiment& experiment, const PathBase& base) { return kind.spell(field(experiment), base); };
    return key;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a member name.
#define FIELD(member)                                                                                                  \
    [](auto& experiment) -> auto& {                                                                                    \
        return experiment.member;                                                                                      \
    }
// NOLINTEND(bugprone-macro-parentheses)

/// For a key that applies only where the task lists it.
Key ofSomeTasks(Key key) {
    key.applies = [name = key.name](const Experiment& experiment) {
        return std::ranges::count(taskInfo(experiment.task.kind).keys, name) > 0;
    };
    return key;
}

Key onlyWithLora(Key key) {
    key.applies = [](const Experiment& experiment) { return !experiment.model.lora.empty(); };
    return key;
}

std::vector<std::string> formatChoices() {
    std::vector<std::string> names;
    std::ranges::transform(formatTexts(), std::back_inserter(names), [](const auto& format) { return format.name; });
    return names;
}

std::vector<std::string> taskChoices() {
    std::vector<std::string> names;
    std::ranges::transform(taskInfos(), std::back_inserter(names), &TaskInfo::name);
    return names;
}

std::vector<std::string> bestChoices() {
    std::vector<std::string> names{"auto"};
    for (const MetricInfo& metric : knownMetrics()) {
        names.insert(names.end(), metric.mayPickBest ? 1 : 0, metric.name);
    }
    return names;
}

std::vector<std::string> freezeChoices() {
    std::vector<std::string> names = stemBlockNames();
    names.insert(names.end(), {"head", "all", "auto"});
    return names;
}

void addDataKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField({"data.source", "Source", "A table or manifest, a folder, a glob, or a list of them."},
                   FIELD(data.sources), paths()),
         bindField({"data.format", "Format", "How the source is read. Auto recognises it."}, FIELD(data.format),
                   choice<DataFormat>(formatChoices())),
         bindField({"data.encoding", "Encoding",
                    "The encoding of tables that are not Unicode, such as cp1251 or gbk. Default: detected."},
                   FIELD(data.encoding), column()),
         bindField({"data.pattern", "Name pattern",
                    "Makes columns of the files' names, as in {speaker}_{label}_*. {speaker:2} takes two characters."},
                   FIELD(data.pattern), column()),
         bindField(
             {"data.root", "Audio root", "The folder where a table's relative paths start. Default: the table's own."},
             FIELD(data.root), path()),
         bindField({"data.old_root", "Old root",
                    "The start of a table's paths on the machine that it came from. The audio root takes its place."},
                   FIELD(data.oldRoot), column()),
         bindField(
             {"data.path_column", "Path column",
              "The column of audio paths, or a path made of columns, as in fold{fold}/{id}.wav. Default: guessed."},
             FIELD(data.pathColumn), column()),
         bindField(
             {"data.label", "Label column", "The column of classes. Default: guessed when there is one candidate."},
             FIELD(data.label), column()),
         bindField(
             {"data.group", "Speaker column",
              R"(The column whose values never span two splits. Default: a speaker column, if any; "" for none.)"},
             FIELD(data.group), optional(text())),
         bindField({"data.group_within", "Speakers within",
                    "Parts speakers that share an id: a column that names the corpus, or data.source for each source."},
                   FIELD(data.groupWithin), column()),
         bindField(
             {"data.start_column", "Start column",
              R"(Where a clip starts in its file, in seconds. Default: guessed if rows share files; "" for none.)"},
             FIELD(data.startColumn), optional(text())),
         bindField({"data.end_column", "End column",
                    "Where it ends, or how long it is if the column is named duration or length. Default: guessed with "
                    "the start."},
                   FIELD(data.endColumn), optional(text())),
         bindField(
             {"data.split_column", "Split column",
              R"(The dataset's own split. Default: a column of train, dev and test, if any; "" ignores its own split.)"},
             FIELD(data.splitColumn), optional(text())),
         bindField({"data.filter", "Keep rows where",
                    "Conditions that a clip must meet, as in: gender = female; seconds <= 10; emotion in ang, hap"},
                   FIELD(data.filters), conditions()),
         bindField({"data.folds", "Folds",
                    "A number of folds, or a column each of whose values is a fold. One fold is the test split."},
                   FIELD(data.folds), numberOrText()),
         bindField({"data.fold", "Test fold", "The fold that is the test split. Default: the first."}, FIELD(data.fold),
                   numberOrText()),
         holdOutGroups({"data.validation_groups", "Validation speakers", "The groups held out for validation."},
                       &DataSettings::validation),
         holdOutSource({"data.validation", "or a share, or a table",
                        "A share of the data, or a table or folder of its own. Default: 0.2; 0 for none."},
                       &DataSettings::validation),
         holdOutGroups({"data.test_groups", "Test speakers", "The groups scored once, with the best checkpoint."},
                       &DataSettings::test),
         holdOutSource({"data.test", "or a share, or a table",
                        "A share of the data, or a table or folder of its own. Default: no test split."},
                       &DataSettings::test),
         bindField({"data.split_seed", "Split seed", "Decides what a share holds out, and what each fold holds."},
                   FIELD(data.splitSeed), integer(0, 1LL << 52)),
         bindField({"data.skip_bad_clips", "Skip bad clips",
                    "Leave out, and list, clips that are missing, unreadable, too short or unlabelled."},
                   FIELD(data.skipBadClips), flag()),
         bindField({"data.verify", "Check audio by",
                    "Decoding finds damage anywhere in a file before training starts. Headers are quicker."},
                   FIELD(data.verify), choice<Verification>({"decode", "headers"})),
         bindField({"data.max_clip_seconds", "Longest clip, seconds",
                    "A longer clip trains on a random crop, and is scored in windows. It changes results. Default: no "
                    "limit."},
                   FIELD(data.maxClipSeconds), optional(number(0.01, 1e6))),
         bindField({"data.merge_labels", "Merged labels", R"(Labels that count as others, as in { exc = "hap" }.)"},
                   FIELD(data.fixes.mergeLabels), renames()),
         bindField({"data.merge_groups", "Merged speakers", "The same for groups."}, FIELD(data.fixes.mergeGroups),
                   renames()),
         bindField(
             {"data.relabel", "Relabelled clips", R"(Clips with another label, as in { "audio/7.wav" = "joy" }.)"},
             FIELD(data.fixes.relabel), renames()),
         bindField({"data.exclude", "Excluded clips",
                    R"(Clips that are left out: a list, or lists by reason, as in { silent = ["audio/7.wav"] }.)"},
                   FIELD(data.fixes.exclude), exclusions())});
}

void addModelKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField({"model.source", "Model",
                    "A name on huggingface.co or in torchaudio, a folder, a checkpoint or a run. A lone config.json "
                    "gives random weights."},
                   FIELD(model.source), modelSource()),
         bindField(
             {"model.freeze", "Freeze",
              R"(The blocks that do not train. "all" is the whole encoder. "auto" is the front end (cnn), unless its weights are random.)"},
             FIELD(model.freeze), blocks(freezeChoices())),
         bindField({"model.taps", "Taps",
                    "The layers that the head reads; 0 is the input of layer 1. Several are mixed by learned weights. "
                    "Default: the top layer."},
                   FIELD(model.taps), blocks({"all"})),
         bindField({"model.dropout", "Dropout", "Overrides every dropout rate of the model. Default: the model's own."},
                   FIELD(model.dropout), optional(number(0, 0.95))),
         bindField({"model.layerdrop", "LayerDrop", "The chance that a step skips a layer. Default: the model's own."},
                   FIELD(model.layerdrop), optional(number(0, 1))),
         bindField(
             {"model.time_mask", "Time mask", "SpecAugment's probability; 0 turns it off. Default: the model's own."},
             FIELD(model.timeMask), optional(number(0, 1))),
         bindField(
             {"model.frozen_dropout", "Dropout if frozen",
              "Keeps dropout and LayerDrop on in frozen blocks, as Transformers does. Only the front end can then be "
              "cached."},
             FIELD(model.frozenDropout), flag()),
         bindField({"model.lora", "LoRA layers",
                    "Layers that keep their own weights and train low-rank adapters, frozen or not. Default: none."},
                   FIELD(model.lora), blocks({"all"})),
         onlyWithLora(bindField({"model.lora_rank", "LoRA rank", "The inner width of each adapter."},
                                FIELD(model.loraRank), integer(1, 4096))),
         onlyWithLora(
             bindField({"model.lora_alpha", "LoRA alpha", "An adapter's output is scaled by alpha over the rank."},
                       FIELD(model.loraAlpha), number(1e-6, 1e6))),
         onlyWithLora(bindField({"model.lora_targets", "LoRA on",
                                 "The query and value, all four of attention's layers, or the feed-forward ones too."},
                                FIELD(model.loraTargets), choice<LoraTargets>({"query_value", "attention", "all"})))});
}

void addTaskKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField({"task.kind", "Task",
                    "What the head learns: classes, numbers, speaker embeddings, transcripts, or masked audio with no "
                    "labels."},
                   FIELD(task.kind), word(taskChoices())),
         ofSomeTasks(bindField({"task.targets", "Target columns",
                                "The numbers to regress, the speaker or the transcript. "
                                "For a classifier, a column of votes for each class."},
                               FIELD(task.targets), columns())),
         ofSomeTasks(bindField(
             {"task.pooling", "Pooling",
              "How frames become one vector: their mean, mean and deviation, maximum, or a learned weighting."},
             FIELD(task.pooling), choice<Pooling>({"mean", "statistics", "max", "attention"}))),
         ofSomeTasks(bindField(
             {"task.head", "Head",
              "Transformers' projector before the pooling, one linear layer, or a dense layer and tanh after it."},
             FIELD(task.head), choice<HeadForm>({"projector", "linear", "dense_tanh"}))),
         ofSomeTasks(bindField({"task.head_dropout", "Head's dropout",
                                "Default: none in a projector head, and the model's final_dropout in the others."},
                               FIELD(task.headDropout), optional(number(0, 0.95)))),
         ofSomeTasks(bindField(
             {"task.label_smoothing", "Label smoothing", "The share of each label that is spread over all classes."},
             FIELD(task.labelSmoothing), number(0, 1))),
         ofSomeTasks(bindField({"task.loss", "Loss",
                                "Squared error, or one less the batch's concordance. That costs a second "
                                "forward pass when a step is cut."},
                               FIELD(task.loss), choice<RegressionLoss>({"mse", "concordance"}))),
         ofSomeTasks(bindField({"task.margin", "Margin", "What the softmax takes off the cosine of the true speaker."},
                               FIELD(task.margin), number(0, 2))),
         ofSomeTasks(bindField({"task.scale", "Scale", "What it multiplies the cosines by."}, FIELD(task.scale),
                               number(1e-3, 1e3))),
         ofSomeTasks(bindField({"task.vocabulary", "Vocabulary",
                                "Auto takes the checkpoint's if it has one, and otherwise the data's characters."},
                               FIELD(task.vocabulary), choice<VocabularySource>({"auto", "checkpoint", "data"}))),
         ofSomeTasks(
             bindField({"task.strip", "Strip",
                        "Characters that are taken out of transcripts, unless the checkpoint's vocabulary has them."},
                       FIELD(task.strip), text())),
         ofSomeTasks(bindField({"task.gumbel_start", "First temperature", "Of the quantiser's Gumbel softmax."},
                               FIELD(task.gumbelStart), number(1e-3, 1e3))),
         ofSomeTasks(bindField({"task.gumbel_end", "Last temperature", "It falls no lower."}, FIELD(task.gumbelEnd),
                               number(1e-3, 1e3))),
         ofSomeTasks(bindField({"task.gumbel_decay", "Its decay", "What each step multiplies it by."},
                               FIELD(task.gumbelDecay), number(0, 1)))});
}

void addAugmentKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField({"augment.noise", "Noise, dB below",
                    "White noise at a signal-to-noise ratio from this range, as in 10, 30. Augmentation turns the "
                    "frozen cache off."},
                   FIELD(augment.noise), optional(range(-20, 120))),
         bindField(
             {"augment.gain", "Gain, dB", "A change of level from this range, as in -6, 6. It follows normalisation."},
             FIELD(augment.gain), optional(range(-60, 60))),
         bindField({"augment.speed", "Speed",
                    "A change of speed and pitch from this range, as in 0.9, 1.1. Slower clips take more memory."},
                   FIELD(augment.speed), optional(range(0.5, 2))),
         bindField({"augment.share", "Chance of each", "How often each of these is applied to a training clip."},
                   FIELD(augment.share), number(0, 1))});
}

void addTrainKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField({"train.batch", "Batch", "Clips per optimizer step. The plan cuts it into micro-batches that fit."},
                   FIELD(train.batch), integer(1, 1'000'000)),
         bindField(
             {"train.epochs", "Epochs", "Passes over the training clips. Default: 10, or as many as max_steps takes."},
             FIELD(train.epochs), optional(integer(1))),
         bindField(
             {"train.max_steps", "Most steps", "Ends the run after this many optimizer steps. Default: no limit."},
             FIELD(train.maxSteps), optional(integer(1))),
         bindField({"train.learning_rate", "Learning rate", "AdamW's rate at the top of the schedule."},
                   FIELD(train.learningRate), number(0, 1e9)),
         bindField({"train.head_learning_rate", "Head's rate", "The rate of the head. Default: the learning rate."},
                   FIELD(train.headLearningRate), optional(number(0, 1e9))),
         bindField(
             {"train.layer_decay", "Layer decay", "Each block learns at this times the rate of the one above it."},
             FIELD(train.layerDecay), number(0, 1)),
         bindField({"train.block_rates", "Rates by block",
                    R"(Rates that override the others, as in { cnn = 1e-6, "1-6" = 1e-5 }.)"},
                   FIELD(train.blockRates), ratesByBlock()),
         bindField({"train.unfreeze_at", "Unfreeze at step",
                    "Before this step only the head learns. Blocks in model.freeze stay frozen."},
                   FIELD(train.unfreezeAt), integer(1)),
         bindField({"train.schedule", "Schedule", "How the rate falls after the warm-up."}, FIELD(train.schedule),
                   choice<Schedule>({"linear", "cosine", "one_cycle", "constant"})),
         bindField(
             {"train.warmup", "Warm-up", "How long the rate rises: a share of the run if under 1, otherwise steps."},
             FIELD(train.warmup), number(0, 1e9)),
         bindField({"train.weight_decay", "Weight decay", "AdamW's decay. Biases and norms are exempt."},
                   FIELD(train.weightDecay), number(0, 10)),
         bindField({"train.clip_norm", "Clip gradients at", "The largest gradient norm; 0 turns clipping off."},
                   FIELD(train.clipNorm), number(0, 1e9)),
         ofSomeTasks(bindField({"train.class_weights", "Class weights",
                                R"("none", "balanced" (inverse frequency), or a table such as { anger = 0.5 }.)"},
                               FIELD(train.classWeights), classWeights())),
         bindField(
             {"train.best", "Best by", "The validation score that picks the best checkpoint. Auto goes by the task."},
             FIELD(train.best), word(bestChoices())),
         bindField({"train.patience", "Patience", "Stops after this many epochs with no better score. Default: never."},
                   FIELD(train.patience), optional(integer(1))),
         bindField(
             {"train.precision", "Precision",
              "The type of matrix products. 16 bits save memory and change results a little. Auto goes by hardware."},
             FIELD(train.precision), choice<Precision>({"auto", "fp32", "bf16", "fp16"})),
         bindField({"train.seed", "Seed", "Decides new weights, clip order, dropout and masks."}, FIELD(train.seed),
                   integer(0, 1LL << 52))});
}

void addMachineKeys(std::vector<Key>& keys) {
    using namespace kinds;
    keys.insert(
        keys.end(),
        {bindField(
             {"device.use", "Devices",
              R"("auto" (CUDA when it is there), "cpu", a card such as "cuda:0", or a list, with a process for each.)"},
             FIELD(device.use), devices()),
         bindField(
             {"device.parallel", "Parallelism",
              "Data: each device has the whole model and some of the clips. Pipeline: each has some of the blocks. "
              "The update is the same."},
             FIELD(device.parallel), choice<Parallelism>({"data", "pipeline"})),
         bindField(
             {"device.budgets", "Budgets", R"(A memory budget for each of several devices, as in "20GiB, 8GiB".)"},
             FIELD(device.budgets), sizes()),
         bindField({"device.timeout", "Timeout", "Seconds after which a stalled rank stops a run on several devices."},
                   FIELD(device.timeoutSeconds), number(1, 1e6)),
         bindField({"device.threads", "Threads", "CPU threads of each process. Auto shares out one per core."},
                   FIELD(device.threads), optional(integer(1, 1024), "auto")),
         bindField({"device.tf32", "TF32",
                    "Lets a card since Ampere round the operands of fp32 products to 10 bits. They get several times "
                    "as fast, and results change a little. Memory stays the same."},
                   FIELD(device.tf32), flag()),
         bindField({"device.quick_forms", "Quick forms",
                    "Lets a card take many clips in one call, and copy without waiting. Turn it off if a run fails "
                    "with a CUDA error, or if every plan must drop the same attention weights in bf16."},
                   FIELD(device.fastPaths), flag()),
         bindField({"memory.budget", "Memory budget",
                    R"(The most that tensors may take, such as "2GiB". Auto is what is free, less a margin.)"},
                   FIELD(memory.budget), optional(bytes(), "auto")),
         bindField({"memory.keep_free", "Keep free",
                    "Main memory to leave to other programs. A run on the CPU gives way when less is free."},
                   FIELD(memory.keepFree), optional(bytes(), "auto")),
         bindField(
             {"memory.strategy", "Strategy",
              "Auto is the fastest plan that fits. Plain runs as an ordinary script. Smallest takes the least memory."},
             FIELD(memory.strategy), choice<Strategy>({"auto", "plain", "smallest"})),
         bindField(
             {"memory.micro_batch_frames", "Micro-batch frames",
              "The most frames (about 50 a second) worked on at once. The plan takes fewer if the budget needs it."},
             FIELD(memory.microBatchFrames), optional(integer(1), "auto")),
         bindField({"memory.cache", "Frozen cache",
                    "Where the output of the frozen blocks is kept between epochs. Auto takes memory if all of it "
                    "fits, or else disk."},
                   FIELD(memory.cache), choice<CachePlace>({"auto", "memory", "disk", "off"})),
         bindField({"memory.cache_limit", "Cache limit",
                    "The most that the cache may take. Auto is a quarter of what is free, and at most 32 GiB of disk."},
                   FIELD(memory.cacheLimit), optional(bytes(), "auto")),
         bindField(
             {"memory.cache_folder", "Cache folder", "Where a disk cache lies. Default: ~/.cache/headroom/frozen."},
             FIELD(memory.cacheFolder), path()),
         bindField({"checkpoint.minutes", "Every, minutes",
                    "Saves this often within an epoch; 0 for never. Each epoch ends with a save."},
                   FIELD(checkpoint.minutes), number(0, 1e6)),
         bindField(
             {"checkpoint.steps", "Every, steps", "Also saves at each multiple of this many steps. Default: never."},
             FIELD(checkpoint.steps), optional(integer(1)))});
}

std::vector<Key> makeKeys() {
    std::vector<Key> keys{bindField({"about.notes", "Notes", "Free text, shown with the experiment and its runs."},
                                    FIELD(notes), kinds::column())};
    addDataKeys(keys);
    addModelKeys(keys);
    addTaskKeys(keys);
    addTrainKeys(keys);
    addAugmentKeys(keys);
    addMachineKeys(keys);
    for (Key& key : keys) {
        key.effects = effectsOfKey(key.name);
    }
    return keys;
}

#undef FIELD

} // namespace

const std::vector<Key>& experimentKeys() {
    static const std::vector<Key> keys = makeKeys();
    return keys;
}

} // namespace headroom
