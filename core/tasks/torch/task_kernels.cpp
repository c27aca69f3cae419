#include "tasks/torch/task_kernels.h"

#include "hardware/torch/transfer.h"

namespace headroom {
namespace {

std::map<const Task*, std::unique_ptr<TaskKernels>>& kernelsByTask() {
    static std::map<const Task*, std::unique_ptr<TaskKernels>> kernels;
    return kernels;
}

} // namespace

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
