#include "runs/stored_caveats.h"

#include "data/clips/sheet.h"

namespace headroom {

Caveats storedCaveats(const Json& record, const Experiment& experiment, std::string_view split) {
    Caveats caveats;
    if (record.contains("caveats")) {
        caveats = caveatsFromJson(record["caveats"]);
    } else {
        if (experiment.data.group == "" && !namesSpeakers(experiment.data.label)) {
            caveats.push_back(noSpeakersCaveat());
        }
        caveats.push_back(splitUncheckedCaveat());
    }
    if (experiment.train.epochs != 0) {
        caveats.push_back(choseCheckpointCaveat());
    }
    return concerning(std::move(caveats), split);
}

Caveats storedCaveats(const RunFolder& run, std::string_view split) {
    return storedCaveats(run.record(), run.experiment(), split);
}

Caveats headlineCaveats(const RunFolder& run, const RunSummary& summary) {
    if ((!summary.test && !summary.validation) || !run.exists()) {
        return {};
    }
    return storedCaveats(run, partName(summary.test ? Part::Test : Part::Validation));
}

} // namespace headroom
