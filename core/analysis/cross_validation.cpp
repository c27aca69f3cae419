#include "analysis/cross_validation.h"

#include "base/format.h"
#include "experiment/keys.h"

namespace headroom {

Experiment foldedExperiment(Experiment experiment, const FoldDesign& design, std::vector<Notice>& notices) {
    DataSettings& data = experiment.data;
    setKey(experiment, "data.folds", design.folds.empty() ? (data.folds.empty() ? "5" : data.folds) : design.folds);
    data.fold.clear();
    if (std::exchange(data.test, {}).isSet()) {
        notices.push_back({"The folds take the place of the experiment's test split."});
    }
    if (!data.validation.groups.empty() || !data.validation.source.empty()) {
        data.validation = {};
        notices.push_back({"In place of the experiment's validation clips, each fold validates on a fraction of its "
                           "own training speakers."});
    }
    data.splitColumn = ""; // Or the data's own test clips would be in every fold.
    shareFrozenCache(experiment);
    return experiment;
}

void checkFoldDesign(const Experiment& experiment, const FoldDesign& design) {
    requireComplete(experiment);
    if (design.seeds < 1 || design.seeds > 1000) {
        refuse("The number of seeds cannot be {}. Give one from 1 to 1000.", design.seeds);
    }
    const std::vector<Variation> variations = parseVariations(design.varied);
    for (const Variation& variation : variations) {
        const std::string& key = variation.key;
        if ((key.starts_with("data.") && key != "data.max_clip_seconds") || key == "task.kind" ||
            key == "task.targets" || key == "train.best" || key == "train.seed" ||
            (key == "model.taps" && design.probes)) {
            refuse("A fold cannot choose {}, as {}. Cross-validate each value by itself, and compare them.", key,
                   key == "model.taps" ? "its probe does" : "its candidates must be scored alike on the same clips");
        }
    }
    variantsOf(experiment, variations, design.base);
}

} // namespace headroom
