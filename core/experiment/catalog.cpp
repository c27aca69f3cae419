#include "experiment/catalog.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>

namespace headroom {

const TaskInfo& taskInfo(const std::string& name) {
    static const std::vector<const TaskInfo*> all = taskInfos();
    const auto found = name.empty() ? all.begin() : std::ranges::find(all, name, &TaskInfo::name);
    if (found == all.end()) {
        refuse(R"(This Headroom has no task "{}". Correct task.kind, or use the Headroom that made the run.)",
               printable(name));
    }
    return **found;
}

MetricInfo lossMetric() {
    return {"loss", "loss"};
}

const std::vector<MetricInfo>& knownMetrics() {
    static const std::vector<MetricInfo> known = [] {
        std::vector<MetricInfo> all;
        for (const TaskInfo* task : taskInfos()) {
            std::ranges::copy_if(task->metrics, std::back_inserter(all), [&](const MetricInfo& metric) {
                return std::ranges::count(all, metric.name, &MetricInfo::name) == 0;
            });
        }
        return all;
    }();
    return known;
}

const MetricInfo* findMetric(const std::string& name) {
    const auto found = std::ranges::find(knownMetrics(), name, &MetricInfo::name);
    return found == knownMetrics().end() ? nullptr : &*found;
}

const MetricInfo& metricInfo(const std::string& name) {
    const MetricInfo* found = findMetric(name);
    return *(found != nullptr ? found : findMetric("loss"));
}

std::string headlineMetric(const std::string& task, const std::string& chosen) {
    const std::vector<std::string>& metrics = taskInfo(task).tableMetrics;
    return chosen != "loss" && std::ranges::count(metrics, chosen) > 0 ? chosen : metrics.front();
}

bool MetricOrder::operator()(const std::string& left, const std::string& right) const {
    const MetricInfo* first = findMetric(left);
    const MetricInfo* second = findMetric(right);
    return first == second ? left < right : std::less()(first, second);
}

} // namespace headroom
