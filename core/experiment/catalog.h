#pragma once

// What the settings, the reports and the window know of the tasks and the architectures, as plain values.

#include <algorithm>
#include <limits>
#include <map>
#include <string>
#include <vector>

namespace headroom {

struct MetricInfo {
    std::string name;
    std::string title;
    bool higherIsBetter = false;
    bool isShare = false; ///< It is shown in per cent.
    double lowest = 0;
    double highest = std::numeric_limits<double>::infinity();
    bool mayPickBest = true;
    int decimals = 4;
};

/// What a task's head gives for a clip.
enum class Answer { Class, Tags, Numbers, Embedding, Text, None };

/// What the charts of a run show, by the metrics' names.
struct TaskCharts {
    struct Series {
        std::string metric;
        std::string title;
    };
    Series training;                ///< Its title is the chart's.
    std::vector<Series> validation; ///< One or two.
    std::string loss = "loss";
    std::string health; ///< If there is one, it and the gradient's norm get a chart each.
};

/// How a list of scored clips shows them.
struct ClipColumns {
    std::string truth = "Label"; ///< Empty where a clip has no prediction to set beside it.
    std::string loss = "Loss";   ///< What ranks the clips.
    int lossDecimals = 3;
};

/// How a checkpoint's head for a task is known.
struct StoredHeadNames {
    std::vector<std::string> starts; ///< Of its tensors' names.
    /// Of a head that fine-tuning usually drops. Any other is missed by a job that needs a head and cannot use it.
    std::string title;
};

struct TaskInfo {
    std::string name;
    Answer answer = Answer::None;
    std::string purpose;     ///< Of a model, as in "speech recogniser".
    std::string classEnding; ///< Of its class in Transformers, as in "ForCTC".
    StoredHeadNames storedHead;
    std::vector<std::string> keys; ///< That it reads, of those that not every task does.
    /// What its held-out clips are scored by. The first picks the best checkpoint by default.
    std::vector<MetricInfo> metrics;
    /// Those that its table of scores gives again. The first is its headline.
    std::vector<std::string> tableMetrics;
    TaskCharts charts;
    ClipColumns clipColumns;

    [[nodiscard]] bool reads(const std::string& key) const { return std::ranges::count(keys, key) > 0; }
};

// registry/registry.cpp defines these two.
std::vector<const TaskInfo*> taskInfos();
/// Of every architecture's blocks below layer 1.
std::vector<std::string> stemBlockNames();

/// Refuses an unknown name. No name stands for the first task.
const TaskInfo& taskInfo(const std::string& name);
MetricInfo lossMetric();
/// Each once, in the order in which the tasks list them.
const std::vector<MetricInfo>& knownMetrics();
/// Null for a name that no task has.
const MetricInfo* findMetric(const std::string& name);
/// The loss stands in for such a name.
const MetricInfo& metricInfo(const std::string& name);
/// `chosen` if the task's table of scores gives it and it is not the loss, and otherwise the task's headline.
std::string headlineMetric(const std::string& task, const std::string& chosen = "auto");

/// As knownMetrics() has them.
struct MetricOrder {
    bool operator()(const std::string& left, const std::string& right) const;
};

template <typename Value>
using ByMetric = std::map<std::string, Value, MetricOrder>;
using Metrics = ByMetric<double>;

} // namespace headroom
