#pragma once

#include "experiment/experiment.h"
#include "remote/server_link.h"
#include "runs/events.h"

namespace headroom {

/// An experiment as the server is to have it.
struct StagedExperiment {
    Experiment experiment;
    std::string copyRoot; ///< The folder there that stands for / of this machine. Empty if nothing was copied.
};

/// Copies what the server lacks of the data and the model into `place`, and points the experiment at the copies.
StagedExperiment stageExperiment(ServerLink& link, const Experiment& experiment, const std::string& place,
                                 const EventSink& sink, const Monitor& monitor);

/// The settings that list only what is on this machine.
DataSettings listingHere(const DataSettings& data);
/// Those of training, validation and test.
std::vector<std::string> namedSources(DataSettings data);
/// Every path that a copy may stand in for. Some are empty.
std::vector<std::string*> pathsOf(Experiment& experiment);

} // namespace headroom
