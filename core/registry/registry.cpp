// The one place that names every architecture and every task.

#include "architectures/w2v_bert/w2v_bert.h"
#include "architectures/wav2vec2_conformer/wav2vec2_conformer.h"
#include "architectures/whisper/whisper.h"
#include "tasks/classify/classify.h"
#include "tasks/ctc/ctc.h"
#include "tasks/multilabel/multilabel.h"
#include "tasks/pretrain/pretrain.h"
#include "tasks/regress/regress.h"
#include "tasks/speaker/speaker.h"

namespace headroom {
namespace {

std::vector<const Architecture*>& registeredArchitectures() {
    static std::vector<const Architecture*> all{
        &wav2vec2(),
        &wav2vec2Conformer(),
        &w2vBert(),
        &whisper(),
    };
    return all;
}

std::vector<const Task*>& registeredTasks() {
    static std::vector<const Task*> all{
        &classifyTask(), &multilabelTask(), &regressTask(), &speakerTask(), &ctcTask(), &phonesTask(), &pretrainTask(),
    };
    return all;
}

} // namespace

const std::vector<const Architecture*>& architectures() {
    return registeredArchitectures();
}

void registerArchitecture(const Architecture& architecture) {
    registeredArchitectures().push_back(&architecture);
}

std::vector<std::string> stemBlockNames() {
    std::vector<std::string> names;
    for (const Architecture* architecture : architectures()) {
        for (const StemBlock& block : architecture->stem()) {
            if (std::ranges::count(names, block.name) == 0) {
                names.emplace_back(block.name);
            }
        }
    }
    return names;
}

const std::vector<const Task*>& tasks() {
    return registeredTasks();
}

void registerTask(const Task& task) {
    registeredTasks().push_back(&task);
}

std::vector<const TaskInfo*> taskInfos() {
    std::vector<const TaskInfo*> infos;
    std::ranges::transform(tasks(), std::back_inserter(infos), [](const Task* task) { return &task->info(); });
    return infos;
}

} // namespace headroom
