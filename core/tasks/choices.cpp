#include "tasks/choices.h"

#include "base/format.h"
#include "experiment/heads.h"
#include "experiment/values.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"

#include <cmath>

namespace headroom {
namespace {

bool areSameLabels(const std::vector<std::string>& labels, const std::vector<std::string>& stored) {
    const bool areBlank = std::ranges::all_of(labels, &std::string::empty);
    // Labels are blank until there is data, and none will have the names that a config without a head falls back on.
    return !stored.empty() &&
           (areBlank ? labels.size() == stored.size() && stored.front() != "LABEL_0" : labels == stored);
}

class Chooser {
public:
    Chooser(const Experiment& experiment, const ModelSpec& spec, const std::vector<std::string>& labels,
            LabelsByHead furtherLabels)
        : experiment_(experiment), spec_(spec), selection_(selectBlocks(experiment.model, spec)),
          labels_(std::move(furtherLabels)) {
        labels_[experiment.task.name] = labels;
        if (!experiment.heads.empty()) {
            selection_ = planSharedEncoder(spec, selection_, experiment.heads).selection;
        }
    }

    Choices choose() {
        chooseStart();
        chooseTap();
        chooseRates();
        chooseNoise();
        return choices_;
    }

private:
    [[nodiscard]] bool onlyHeadTrains() const { return selection_.firstLearningBlock() == headBlock; }

    [[nodiscard]] bool isStored(const TaskSettings& task) {
        const auto& further = spec_.stored.furtherLabels;
        return task.name == experiment_.task.name
                   ? task.kind == spec_.stored.task.kind && areSameLabels(labels_[task.name], spec_.labels)
                   : further.contains(task.name) && areSameLabels(labels_[task.name], further.at(task.name));
    }

    void chooseStart() {
        std::vector<TaskSettings> pooled = tasksOf(experiment_);
        std::erase_if(pooled, [](const TaskSettings& task) { return !task.pools(); });
        const HeadStart wanted = experiment_.train.headStart;
        if (pooled.empty() || wanted == HeadStart::Random) {
            return;
        }
        std::string obstacle;
        for (const TaskSettings& task : pooled) {
            obstacle = obstacle.empty() ? taskOf(task).whyNoProbe(task, spec_, labels_[task.name].size()) : obstacle;
        }
        if (wanted == HeadStart::Probe && !obstacle.empty()) {
            refuse(R"(train.head_start is "probe", which this head cannot start from. {})", obstacle);
        }
        if (wanted == HeadStart::Auto) {
            if (std::ranges::any_of(pooled, [this](const TaskSettings& task) { return isStored(task); })) {
                obstacle = "The model has a head for these labels, which is kept. Only new parts are random.";
            } else if (spec_.hasRandomWeights) {
                obstacle = "The encoder's weights are random, so a probe would find little.";
            } else if (experiment_.device.parallel == Parallelism::Pipeline) {
                obstacle = "A probe would need the whole encoder on one device of the pipeline.";
            }
            choices_.push_back({"train.head_start", obstacle.empty() ? "probe" : "random",
                                obstacle.empty() ? "The head is new, so it starts from a linear probe of the training "
                                                   "clips. That start is kept unless training beats it."
                                                 : obstacle});
        }
        probes_ = obstacle.empty();
    }

    void chooseNoise() {
        const auto turnOff = [this](const std::string& key, bool isOn, const char* reason) {
            if (isOn && keyNamed(key).read(experiment_, {}).is_null() && !experiment_.model.frozenDropout) {
                choices_.push_back({key, 0, reason});
            }
        };
        const bool masks = spec_.timeMask.probability > 0;
        if (onlyHeadTrains() && !hasHeadThatGives(experiment_, Answer::None)) {
            turnOff("model.time_mask", masks, "The whole encoder is frozen. Without masks, its output is cached.");
        } else if (probes_ && std::ranges::all_of(tasksOf(experiment_), &TaskSettings::pools)) {
            turnOff("model.time_mask", masks, "The probe was fitted on clips with no masks.");
            turnOff("model.layerdrop", spec_.layerdrop > 0, "The probe was fitted on clips that passed every layer.");
        }
        if (!probes_ || experiment_.model.dropout) {
            return;
        }
        for (const TaskSettings& task : tasksOf(experiment_)) {
            turnOff(task.name == experiment_.task.name ? "task.head_dropout" : "heads." + task.name + ".head_dropout",
                    task.pools() && task.head != HeadForm::Projector,
                    "Dropout would undo the probe's standardisation.");
        }
    }

    void chooseTap() {
        if (probes_ && experiment_.model.taps.empty() && experiment_.heads.empty() && selection_.taps.size() == 1) {
            choices_.push_back(
                {"model.taps", nullptr,
                 "The probe will choose it on the training clips. Until then, forecasts take the top layer."});
        }
    }

    void chooseRates() {
        const TrainSettings& train = experiment_.train;
        if (train.learningRate) {
            return;
        }
        bool tunesOwnWeights = false;
        for (Block block = frontEndBlock; block <= selection_.topBlock(); ++block) {
            tunesOwnWeights = tunesOwnWeights || selection_.trainsOwnWeights(block);
        }
        const auto chooseRate = [this](double rate, const char* reason) {
            choices_.push_back({"train.learning_rate", rate, reason});
        };
        if (onlyHeadTrains()) {
            if (!probes_) {
                chooseRate(1e-3, "Only the head trains, so there are no pretrained weights to spare.");
            }
        } else if (!tunesOwnWeights) {
            chooseRate(3e-4, "Only adapters train in the encoder, and they need more than its own weights would.");
        } else if (!probes_) {
            chooseRate(usualLearningRate, "It is the usual rate for training an encoder.");
        } else {
            chooseRate(std::min(std::round(20.0 * 768 / static_cast<double>(spec_.hidden)) / 1e6, usualLearningRate),
                       "The head fits already, so the encoder needs small changes; the wider it is, the smaller.");
        }
        if (probes_ && !train.headLearningRate) {
            choices_.push_back({onlyHeadTrains() ? "train.learning_rate" : "train.head_learning_rate", nullptr,
                                "It will follow from the scale of the probe's fit."});
        }
    }

    const Experiment& experiment_;
    const ModelSpec& spec_;
    Selection selection_;
    LabelsByHead labels_;
    bool probes_ = false;
    Choices choices_;
};

} // namespace

Choices automaticChoices(const Experiment& experiment, const ModelSpec& spec, const std::vector<std::string>& labels,
                         const LabelsByHead& furtherLabels) {
    return Chooser(experiment, spec, labels, furtherLabels).choose();
}

Experiment withChoices(Experiment experiment, const Choices& choices) {
    for (const Choice& choice : choices) {
        setKey(experiment, choice.key, choice.value);
    }
    return experiment;
}

std::vector<int> tapsToChooseFrom(const Experiment& experiment, const ModelSpec& spec) {
    const Selection selection = selectBlocks(experiment.model, spec);
    std::vector<std::string> named = experiment.model.lora;
    std::ranges::copy(experiment.model.adapters, std::back_inserter(named));
    for (const auto& entry : experiment.train.blockRates) {
        named.push_back(entry.first);
    }
    std::erase(named, "all");
    std::set<Block> needed{selection.firstLearningBlock()};
    for (const std::string& word : named) {
        std::ranges::copy(blocksIn(word, spec, "train.block_rates"), std::inserter(needed, needed.end()));
    }
    needed.erase(headBlock);
    const int lowest = needed.empty() ? 0 : std::clamp(spec.blocks.layerOf(*needed.rbegin()), 0, selection.topTap());
    std::vector<int> taps;
    for (int tap = lowest; tap <= selection.topTap(); ++tap) {
        taps.push_back(tap);
    }
    return taps;
}

std::string describeChoice(const Choice& choice) {
    return choice.value.is_null()
               ? fmt::format("{}: {}", choice.key, choice.reason)
               : fmt::format("{} = {}. {}", choice.key, values::literal(choice.value), choice.reason);
}

Json toJson(const Choices& choices) {
    Json json = Json::array();
    for (const auto& [key, value, reason] : choices) {
        json.push_back({{"key", key}, {"value", value}, {"reason", reason}});
    }
    return json;
}

Choices choicesFromJson(const Json& json) {
    Choices choices;
    for (const Json& own : json.is_array() ? json : Json::array()) {
        choices.push_back({own.at("key"), own.at("value"), own.at("reason")});
    }
    return choices;
}

} // namespace headroom
