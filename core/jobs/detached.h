#pragma once

// A run that outlives the program that started it, and following it through its folder.

#include "jobs/requests.h"
#include "runs/folder_claim.h"

namespace headroom {

/// Starts a run that outlives this process, and returns once it is under way. What refuses it is thrown here.
void startDetached(const TrainRequest& request, const Monitor& monitor = {});

/// Gives a run's events so far, and then each new one while a process writes it. When it has been quiet for long, a
/// Progress says so. With `withTrace`, the chunks of its trace come too.
void followRun(const fs::path& folder, bool withTrace, const EventSink& sink, const Monitor& monitor);

} // namespace headroom
