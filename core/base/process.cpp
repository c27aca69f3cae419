#include "base/process.h"

#include "base/format.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <thread>

namespace headroom {
namespace {

std::vector<char*> pointersTo(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1, nullptr);
    std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
    return pointers;
}

std::atomic<bool>* stopFlag = nullptr;

/// A signal stops and saves. One that comes seconds later ends the process at once; one that comes sooner is taken
/// for an echo, as `timeout` and job schedulers signal both a process and its group.
void onStopSignal(int /*signal*/) {
    static std::atomic<std::time_t> firstAt = 0;
    const std::time_t now = std::time(nullptr);
    *stopFlag = true;
    if (firstAt == 0) {
        firstAt = now;
    } else if (now - firstAt >= 2) {
        std::_Exit(130);
    }
}

} // namespace

ChildProcess::ChildProcess(std::vector<std::string> arguments, const Settings& settings) {
    const std::vector<char*> pointers = pointersTo(arguments);
    std::vector<std::string> variables = settings.variables;
    for (char** own = environ; *own != nullptr; ++own) {
        const std::string_view name(*own, std::strcspn(*own, "=") + 1);
        if (std::ranges::none_of(settings.variables,
                                 [&](const std::string& given) { return given.starts_with(name); })) {
            variables.emplace_back(*own);
        }
    }
    posix_spawn_file_actions_t files{};
    posix_spawnattr_t attributes{};
    ::posix_spawn_file_actions_init(&files);
    ::posix_spawnattr_init(&attributes);
    if (!settings.sharesInput) {
        ::posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    }
    if (settings.descriptor) {
        ::posix_spawn_file_actions_adddup2(&files, settings.descriptor->first, settings.descriptor->second);
    }
    if (!settings.output.empty()) {
        ::posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, settings.output.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                           0666);
    }
    if (!settings.errors.empty()) {
        ::posix_spawn_file_actions_addopen(&files, STDERR_FILENO, settings.errors.c_str(),
                                           O_WRONLY | O_CREAT | O_APPEND, 0666);
    }
    ::posix_spawnattr_setflags(&attributes, static_cast<short>(settings.detached ? POSIX_SPAWN_SETSID : 0));
    const int code =
        ::posix_spawnp(&id_, pointers[0], &files, &attributes, pointers.data(), pointersTo(variables).data());
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&files);
    if (code != 0) {
        throw Error(code == ENOSPC || code == EDQUOT ? ErrorKind::DiskFull : ErrorKind::Internal,
                    fmt::format("{}: cannot be started ({}). Check that it is there, and that its log can be written.",
                                arguments.front(), std::generic_category().message(code)));
    }
}

ChildProcess::~ChildProcess() {
    if (!status()) { // Otherwise it would stay in the table of processes once it ends.
        std::thread([id = id_] { ::waitpid(id, nullptr, 0); }).detach();
    }
}

void ChildProcess::signal(int number) {
    if (!status()) {
        ::kill(id_, number);
    }
}

std::optional<int> ChildProcess::reap(bool waits) {
    while (!status_) {
        int raw = 0;
        const pid_t ended = ::waitpid(id_, &raw, waits ? 0 : WNOHANG);
        if (ended == 0) {
            break;
        }
        if (ended > 0) {
            status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : -WTERMSIG(raw);
        } else if (errno != EINTR) {
            status_ = 1;
        }
    }
    return status_;
}

std::string describeExit(int status) {
    return status < 0
               ? fmt::format("was ended by signal {}{}", -status, -status == SIGKILL ? ", as when RAM runs out" : "")
               : fmt::format("ended with status {}, and gave no reason", status);
}

bool runProgram(std::vector<std::string> arguments) {
    try {
        return ChildProcess(std::move(arguments), {}).wait() == 0;
    } catch (const Error&) {
        return false;
    }
}

std::filesystem::path programFolder() {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

bool isProgramOutdated() {
    return std::filesystem::read_symlink("/proc/self/exe").native().ends_with(" (deleted)");
}

std::filesystem::path ownLibraryFolder() {
    return programFolder().parent_path() / "lib" / "headroom";
}

std::filesystem::path sharedFolder() {
    return programFolder().parent_path() / "share" / "headroom";
}

void stopOnSignals(std::atomic<bool>& stop) {
    stopFlag = &stop;
    for (const int signal : {SIGINT, SIGTERM}) {
        static_cast<void>(std::signal(signal, onStopSignal));
    }
    // A scheduler's warning. The SIGTERM that follows it must not cut the save short.
    static_cast<void>(std::signal(SIGUSR1, [](int) { *stopFlag = true; }));
    if (std::signal(SIGHUP, onStopSignal) == SIG_IGN) { // Under nohup it stays ignored.
        static_cast<void>(std::signal(SIGHUP, SIG_IGN));
    }
    // A closed pipe or a file-size limit then fails the write, instead of ending the process unsaved.
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
}

} // namespace headroom
