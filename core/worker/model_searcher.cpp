#include "worker/jobs.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/units.h"
#include "runs/stored_model.h"
#include "worker/search_stages.h"

namespace headroom {
namespace {

/// Returns false if the time is too short for it. The first that works is tried whatever the time.
bool tryEncoder(SearchFolder& search, const std::string& encoder) {
    const Experiment& experiment = search.experiment();
    const ModelSettings settings{.source = encoder, .language = experiment.model.language};
    const double cost =
        multiplicationsPerSecond(readModelSpec(locateSource(settings, ModelPart::Description, search.monitor())));
    if (const Json pace = search.record()["pace"]; pace.is_object()) { // The pass, and as much again for the rest.
        if (const double seconds = 2 * cost * pace["seconds"].get<double>() / pace["cost"].get<double>();
            seconds > search.secondsLeft()) {
            search.skip(encoder, "layers", fmt::format("It needs about {}.", formatDuration(seconds)));
            return false;
        }
    }
    const double seconds = searchFrozen(search, encoder);
    search.record()["pace"] = {{"seconds", seconds}, {"cost", cost}};
    search.markDone(encoder);
    return true;
}

/// Any other failure costs only the candidate that met it.
bool endsSearch(const Error& error) {
    return error.kind() == ErrorKind::Interrupted || error.kind() == ErrorKind::DiskFull ||
           error.kind() == ErrorKind::DeviceFailure;
}

void runSearch(SearchFolder& search, const std::vector<std::string>& encoders) {
    if (const Json settings = search.record()["settings"]; settings.is_object()) {
        search.describe(settings); // It refuses data that has changed since.
    }
    bool triedAll = true;
    std::optional<Failure> first;
    for (const std::string& encoder : encoders) {
        try {
            if (!search.isDone(encoder) && !search.record().contains("tuning")) {
                triedAll = tryEncoder(search, encoder) && triedAll;
            }
        } catch (const Error& error) {
            if (endsSearch(error)) {
                throw;
            }
            first = first.value_or(currentFailure());
            if (isModelSearch(search.root())) {
                search.skip(encoder, remainingStages, error.what());
            }
        }
    }
    if (first && search.record()["model"].is_null()) {
        throw Error(first->kind, first->message);
    }
    if (triedAll && !search.isDone(tuningWork)) {
        try {
            searchTuned(search);
        } catch (const Error& error) {
            if (endsSearch(error)) {
                throw;
            }
            search.skip(search.leaders().back().settings["model.source"], "tuning layers", error.what());
        }
    }
    search.keepModel(true, nullptr);
}

} // namespace

Json searchModels(const Experiment& experiment, const SearchDesign& design, const fs::path& folder,
                  const EventSink& sink, const RunControl& control) {
    requireSearchable(experiment);
    if (!(design.minutes >= 0)) {
        refuse("The time allowance is {} minutes. Give 0 or more.", design.minutes);
    }
    const std::string& own = experiment.model.source;
    SearchFolder search(folder, experiment, design, sink, control);
    try {
        runSearch(search,
                  !design.encoders.empty() ? design.encoders : (own.empty() ? usualEncoders() : std::vector{own}));
    } catch (...) {
        const Failure failure = currentFailure();
        search.end(failure);
        if (failure.kind == ErrorKind::Interrupted && isModelSearch(folder)) {
            throw Error(failure.kind,
                        fmt::format("Stopped on request. {}To go on: headroom-cli resume {}",
                                    search.record()["model"].is_null() ? "" : "The best model so far can be used. ",
                                    shellQuoted(folder.string())));
        }
        throw;
    }
    search.end(std::nullopt);
    return search.record();
}

} // namespace headroom
