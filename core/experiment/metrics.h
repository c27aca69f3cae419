#pragma once

#include "experiment/experiment.h"

#include <array>
#include <string_view>

namespace headroom {

struct MetricText {
    const char* name;
    const char* title;
    bool higherIsBetter;
    bool isShare;
};

/// In the order of the enumerators.
inline constexpr std::array metricTexts{MetricText{"auto", "", false, false},
                                        MetricText{"unweighted_accuracy", "unweighted accuracy", true, true},
                                        MetricText{"accuracy", "accuracy", true, true},
                                        MetricText{"loss", "loss", false, false},
                                        MetricText{"macro_f1", "macro F1", true, true},
                                        MetricText{"concordance", "concordance", true, false},
                                        MetricText{"mean_squared_error", "mean squared error", false, false},
                                        MetricText{"equal_error_rate", "equal error rate", false, true},
                                        MetricText{"word_error_rate", "word error rate", false, true},
                                        MetricText{"character_error_rate", "character error rate", false, true},
                                        MetricText{"cosine_similarity", "cosine similarity", true, false},
                                        MetricText{"contrastive_loss", "contrastive loss", false, false},
                                        MetricText{"perplexity", "perplexity", true, false}};

inline const MetricText& textOf(Metric metric) {
    return metricTexts[static_cast<std::size_t>(metric)];
}

} // namespace headroom
