#pragma once

// Work in a process of its own, and following it through its folder.

#include "base/files.h"
#include "base/process.h"
#include "experiment/experiment.h"
#include "runs/folder_claim.h"

namespace headroom {

/// A command of headroom-cli, whose JSON answer goes to a file.
class CommandProcess {
public:
    /// With a `log` it is detached. Otherwise it shares this terminal.
    CommandProcess(std::vector<std::string> words, fs::path answer, const fs::path& log = {});
    ~CommandProcess();
    CommandProcess(const CommandProcess&) = delete;
    CommandProcess& operator=(const CommandProcess&) = delete;

    /// Until `reached` or its end. A stop is passed on to it, and it is then waited for. Gives why it ended, if it did
    /// so unfinished.
    std::optional<Failure> await(const std::function<bool()>& reached, const Monitor& monitor);
    [[nodiscard]] int id() const { return child_.id(); }

private:
    fs::path answer_;
    ChildProcess child_;
};

/// Starts a run that outlives this process, and returns once it is under way. What refuses it is thrown here.
void startDetached(const Experiment& experiment, const fs::path& folder, const Monitor& monitor = {});
/// The same for going on with a run. `assignments` are as --set takes them.
void resumeDetached(const fs::path& folder, const std::vector<std::string>& assignments, const Monitor& monitor = {});

/// Gives a run's events so far, and then each new one while a process writes it. When it has been quiet for long, a
/// Progress says so. With `withTrace`, the chunks of its trace come too.
void followRun(const fs::path& folder, bool withTrace, const EventSink& sink, const Monitor& monitor);

} // namespace headroom
