#include "tasks/torch/task_kernels.h"

#include "hardware/torch/transfer.h"

#include <ATen/ops/cat.h>

namespace headroom {
namespace {

std::map<const Task*, std::unique_ptr<TaskKernels>>& kernelsByTask() {
    static std::map<const Task*, std::unique_ptr<TaskKernels>> kernels;
    return kernels;
}

} // namespace

std::vector<at::Tensor> Outputs::byClip() const {
    if (!byFrame) {
        return values.unbind();
    }
    return chosenFrames.empty() ? ops.clipsOf(values) : values.split_with_sizes(chosenFrames);
}

Outputs Outputs::only(const std::vector<std::int64_t>& places) const {
    if (!byFrame) {
        return {values.index_select(0, upload(places, at::kLong, values.device())), ops};
    }
    const std::vector<at::Tensor> all = byClip();
    std::vector<at::Tensor> chosen;
    std::vector<std::int64_t> lengths;
    lengths.reserve(places.size());
    for (const std::int64_t place : places) {
        lengths.push_back(chosen.emplace_back(all[static_cast<std::size_t>(place)]).size(0));
    }
    return {at::cat(chosen), ops, true, lengths};
}

at::Tensor TaskKernels::truthOf(const JobTask& task, const ClipIds& clips, const Outputs& outputs) {
    return upload(truthOnHost(task, clips), outputs.values.device()).view(outputs.values.sizes());
}

at::Tensor TaskKernels::truthOnHost(const JobTask& task, const ClipIds& clips) {
    std::vector<float> all;
    for (const std::size_t clip : clips) {
        const Target& target = task.targets.byClip[clip];
        std::vector<float> values = target.values;
        if (values.empty()) {
            values.resize(task.targets.labels.size());
            values.at(target.label) = 1;
        }
        all.insert(all.end(), values.begin(), values.end());
    }
    return upload(all, at::kFloat, at::kCPU).view({std::ssize(clips), -1});
}

bool registerKernels(const Task& task, std::unique_ptr<TaskKernels> kernels) {
    return kernelsByTask().emplace(&task, std::move(kernels)).second;
}

const TaskKernels& kernelsOf(const Task& task) {
    return *kernelsByTask().at(&task);
}

} // namespace headroom
