#pragma once

#include "experiment/metrics.h"

namespace headroom {

struct TaskText {
    const char* name;
    const char* classEnding; ///< Of its model's class in Transformers.
    /// What its held-out clips are scored by. The first picks the best checkpoint by default.
    std::vector<Metric> metrics;
};

/// In the order of TaskKind.
inline const std::vector<TaskText>& taskTexts() {
    using enum Metric;
    static const std::vector<TaskText> texts{
        {"classify", "ForSequenceClassification", {UnweightedAccuracy, Accuracy, MacroF1, Loss}},
        {"regress", "ForSequenceClassification", {Loss, Concordance, MeanSquaredError}},
        {"speaker", "ForXVector", {EqualErrorRate}},
        {"ctc", "ForCTC", {WordErrorRate, CharacterErrorRate, Loss}},
        {"pretrain", "ForPreTraining", {Loss, ContrastiveLoss, CosineSimilarity, Perplexity, Accuracy}}};
    return texts;
}

inline const TaskText& textOf(TaskKind kind) {
    return taskTexts().at(static_cast<std::size_t>(kind));
}

inline std::vector<Metric> metricsOf(TaskKind kind) {
    return textOf(kind).metrics;
}

} // namespace headroom
