#pragma once

// The settings that follow from the task, the model and what is frozen, unless the experiment has its own.

#include "base/json.h"
#include "tasks/model_head.h"

namespace headroom {

struct Choice {
    std::string key;
    Json value; ///< Null until the probe has run.
    std::string reason;
};
using Choices = std::vector<Choice>;

/// `labels` are those of the first head. In a forecast they may be blank.
Choices automaticChoices(const Experiment& experiment, const ModelSpec& spec, const std::vector<std::string>& labels,
                         const LabelsByHead& furtherLabels = {});
Experiment withChoices(Experiment experiment, const Choices& choices);

/// The taps among which the probe may choose: those that leave in every layer which the settings want to train.
std::vector<int> tapsToChooseFrom(const Experiment& experiment, const ModelSpec& spec);

/// "train.learning_rate = 0.001. Only the head trains."
std::string describeChoice(const Choice& choice);
Json toJson(const Choices& choices);
Choices choicesFromJson(const Json& json);

} // namespace headroom
