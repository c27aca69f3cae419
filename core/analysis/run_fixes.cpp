#include "analysis/run_fixes.h"

#include "analysis/rate_finder.h"
#include "base/format.h"
#include "base/text.h"
#include "experiment/keys.h"

namespace headroom {
namespace {

/// The learning rates that usually work for what a run trains.
struct UsualRates {
    double lowest = 0;
    double typical = 0;
    double highest = 0;
};

UsualRates usualRatesOf(const RunSetup& run) {
    if (run.start.frozenEncoder) {
        return {.lowest = 1e-3, .typical = 3e-3, .highest = 3e-2};
    }
    constexpr std::int64_t manyWeights = 5'000'000; // Adapters and toy models have fewer.
    return run.start.trainedWeights > manyWeights ? UsualRates{.lowest = 2e-5, .typical = 5e-5, .highest = 3e-4}
                                                  : UsualRates{.lowest = 3e-4, .typical = 2e-3, .highest = 2e-2};
}

/// The head's if nothing else trains.
double mainRateOf(const RunSetup& run) {
    const TrainSettings& train = run.experiment.train;
    return run.start.frozenEncoder ? train.headLearningRate.value_or(train.rate()) : train.rate();
}

const char* mainRateKeyOf(const RunSetup& run) {
    return run.start.frozenEncoder && run.experiment.train.headLearningRate ? "train.head_learning_rate"
                                                                            : "train.learning_rate";
}

RunFix withoutIdleSettings(RunFix fix, const RunSetup& run) {
    std::erase_if(fix.settings, [&](const auto& setting) {
        const Key& key = keyNamed(setting.first);
        Experiment changed = run.experiment;
        key.write(changed, setting.second, {});
        return changed == run.experiment || !key.applies(changed);
    });
    return fix;
}

/// Each rate falls to a tenth, or further if that is still unusually high.
RunFix withLowerRates(std::string cause, const RunSetup& run) {
    const TrainSettings& train = run.experiment.train;
    const double typical = usualRatesOf(run).typical;
    const auto lowered = [](double rate, double most) { return toTwoDigits(std::min(rate / 10, most)); };
    RunFix fix{std::move(cause), "Lower the learning rate."};
    if (!run.start.frozenEncoder || !train.headLearningRate) {
        fix.settings.emplace_back("train.learning_rate", lowered(train.rate(), typical));
    }
    if (train.headLearningRate) {
        fix.settings.emplace_back("train.head_learning_rate", lowered(*train.headLearningRate, 3e-3));
    }
    Json blocks = Json::object();
    for (const auto& [block, rate] : train.blockRates) {
        blocks[block] = lowered(rate, typical);
    }
    fix.settings.emplace_back("train.block_rates", blocks);
    return withoutIdleSettings(fix, run);
}

RunFix withMoreSteps(std::string cause, const RunSetup& run) {
    const TrainSettings& train = run.experiment.train;
    constexpr std::int64_t factor = 4;
    const std::int64_t epochs = divideUp(run.start.totalSteps, run.start.stepsPerEpoch);
    RunFix fix{std::move(cause), "Train four times as long.", {{"train.epochs", factor * epochs}}};
    if (train.maxSteps) {
        fix.settings.emplace_back("train.max_steps", factor * run.start.totalSteps);
    }
    if (train.patience) {
        fix.settings.emplace_back("train.patience", factor * *train.patience);
    }
    return fix;
}

/// For a frozen encoder whose tap does not tell the targets.
RunFix withOtherFeatures(const RunSetup& run) {
    const char* cause = "The frozen layer that the head reads may not carry the targets, or the labels may be wrong.";
    const std::vector<std::string>& taps = run.experiment.model.taps;
    if (taps.empty() || (taps.size() == 1 && parseInteger(taps.front()))) {
        return {cause, "Let the head mix all layers.", {{"model.taps", Json::array({"all"})}}};
    }
    return withoutIdleSettings({cause, "Tune the encoder.", {{"model.freeze", Json::array({"auto"})}}}, run);
}

} // namespace

RunFix fixForDiverging(const RunSetup& run) {
    const TrainSettings& train = run.experiment.train;
    RunFix fix = withLowerRates("The updates are too large for this model.", run);
    if (train.clipNorm == 0) {
        fix.action += " Clip the gradient.";
        fix.settings.emplace_back("train.clip_norm", 1);
    }
    if (train.warmup == 0) {
        fix.action += " Warm up.";
        fix.settings.emplace_back("train.warmup", 0.1);
    }
    return fix;
}

RunFix fixForNotLearning(const RunSetup& run) {
    const Experiment& experiment = run.experiment;
    if (std::vector<std::string> frozen = experiment.model.freeze; std::erase(frozen, "head") > 0) {
        return {"The head is frozen.", "Let it train.", {{"model.freeze", frozen}}};
    }
    if (run.start.frozenEncoder && run.startsFromProbe) {
        return withOtherFeatures(run);
    }
    const UsualRates usual = usualRatesOf(run);
    const double rate = mainRateOf(run);
    if (rate > usual.highest) {
        return withLowerRates(fmt::format("A learning rate of {:g} is too high for this model.", rate), run);
    }
    if (rate < usual.lowest) {
        RunFix fix{fmt::format("A learning rate of {:g} is too low for {}.", rate,
                               run.start.frozenEncoder ? "a head on a frozen encoder" : "this model"),
                   "Raise it.",
                   {{mainRateKeyOf(run), usual.typical}}};
        if (!run.start.frozenEncoder && experiment.train.headLearningRate.value_or(usual.typical) < usual.typical) {
            fix.settings.emplace_back("train.head_learning_rate", usual.typical);
        }
        return fix;
    }
    return withMoreSteps(taskInfo(run.start.task).answer == Answer::Text
                             ? "A new CTC head gives only blanks at first, often for hundreds of steps."
                             : "The learning rate is a usual one, so the run is probably too short.",
                         run);
}

RunFix fixForOverfitting(const RunSetup& run) {
    const Experiment& experiment = run.experiment;
    RunFix fix{fmt::format("It learns its {} by heart.",
                           counted(static_cast<std::size_t>(run.start.trainClips), "training clip"))};
    if (run.start.frozenEncoder) {
        fix.action = "Regularise the head.";
        fix.settings = {{"task.head_dropout", std::max(experiment.task.headDropout.value_or(0), 0.3)},
                        {"train.weight_decay", std::max(experiment.train.weightDecay, 0.1)}};
    } else if (!experiment.augment.isOn()) {
        fix.action = "Augment the audio.";
        fix.settings = {{"augment.noise", {10, 30}}, {"augment.speed", {0.9, 1.1}}, {"augment.share", 1}};
    } else {
        fix.action = "Freeze the encoder.";
        fix.settings = {{"model.freeze", Json::array({"all"})}};
    }
    fix = withoutIdleSettings(fix, run);
    fix.action = fix.settings.empty() ? "Add clips of more speakers." : fix.action;
    if (!experiment.train.patience) {
        fix.action += " Stop early.";
        fix.settings.emplace_back("train.patience", 3);
    }
    return fix;
}

RunFix fixForNearChance(const RunSetup& run, bool guessesOneClass) {
    if (guessesOneClass && !run.experiment.train.classWeights.balanced) {
        return {"It gives nearly every clip the commonest class.",
                "Balance the classes.",
                {{"train.class_weights", "balanced"}}};
    }
    if (run.start.frozenEncoder) {
        return withOtherFeatures(run);
    }
    RunFix fix = fixForOverfitting(run);
    fix.cause = "What it learns does not hold for the validation clips. Their labels, speakers or recordings may "
                "differ in kind.";
    return fix;
}

RunFix fixForLostGround(const RunSetup& run) {
    return withLowerRates("Training undoes what the model had at the start.", run);
}

RunFix fixForIdleTuning(const RunSetup& run) {
    return withoutIdleSettings(
        {"The encoder's features were enough for these clips, or there are too few to improve them.",
         "Freeze the encoder, for the same score in less time.",
         {{"model.freeze", Json::array({"all"})}, {"model.lora", nullptr}, {"model.adapters", nullptr}}},
        run);
}

} // namespace headroom
