#include "remote/ssh_process.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "remote/errors.h"
#include "remote/server.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <thread>

namespace headroom {
namespace {

constexpr const char* loginMark = "headroom-has-logged-in";

std::atomic<bool> sshUsesTerminal = false;

/// Above the numbers that the child's descriptors are given.
int movedUp(int descriptor) {
    const int moved = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 10);
    if (moved < 0) {
        throw std::system_error(errno, std::generic_category(), "ssh cannot be started");
    }
    ::close(descriptor);
    return moved;
}

/// A shell line that takes the host and the command. As with git, only a program named ssh is given options.
std::string sshLine() {
    std::string line = environment("HEADROOM_SSH").value_or("ssh");
    const std::vector<std::string> words = splitList(line, ' ');
    if (words.empty() || fileNameOf(words.front()) != "ssh") {
        return line;
    }
    // The user's configuration may ask for a terminal, a command or forwarded ports, which are for other uses.
    return fmt::format("exec {} -T -x -o ClearAllForwardings=yes -o RemoteCommand=none -o ConnectTimeout=20 "
                       "-o ServerAliveInterval=15",
                       line);
}

} // namespace

void letSshUseTerminal() {
    sshUsesTerminal = true;
}

SshProcess::SshProcess(std::string host, const std::string& script, const std::string& argument)
    : host_(std::move(host)), hasOwnGroup_(!sshUsesTerminal) {
    requireHostName(host_);
    std::array ends{-1, -1};
    ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
    socket_ = movedUp(ends[0]);
    const int theirs = movedUp(ends[1]);
    errors_ = movedUp(::memfd_create("ssh-errors", MFD_CLOEXEC));
    // The login shell there may be of any family, so it only starts sh. Ctrl+C is for this process to act on.
    const std::string command =
        fmt::format("exec sh -c {} headroom {}", shellQuoted(fmt::format("echo; echo {}; {}", loginMark, script)),
                    shellQuoted(argument));
    const std::string line = fmt::format(R"(trap '' INT; exec <&3 >&3 3>&-; {} "$@")", sshLine());
    process_.emplace(std::vector<std::string>{"/bin/sh", "-c", line, "sh", host_, command},
                     ChildProcess::Settings{.errors = fmt::format("/proc/self/fd/{}", errors_),
                                            .detached = hasOwnGroup_,
                                            .descriptor = {{theirs, 3}}});
    ::close(theirs);
}

SshProcess::~SshProcess() {
    ::close(socket_);
    ::close(errors_);
    if (process_ && !process_->status()) {
        ::kill(hasOwnGroup_ ? -process_->id() : process_->id(), SIGTERM);
    }
}

void SshProcess::awaitLogin(const Monitor& monitor) {
    // With no limit of time, as a person may be typing a password.
    const auto waiting = [&](double silence) {
        monitor.check();
        if (silence > 1 && hasEnded()) {
            failToLogIn();
        }
    };
    for (std::optional<std::string> line; line != loginMark;) {
        if (line = stream().readLine(waiting); !line) {
            failToLogIn();
        }
    }
}

void SshProcess::endInput() const {
    ::shutdown(socket_, SHUT_WR);
}

int SshProcess::exitStatus() {
    for (const Stopwatch watch; !hasEnded() && watch.seconds() < 2;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
    const int status = process_.value().status().value_or(ownFailure);
    return status < 0 ? ownFailure : status;
}

std::string SshProcess::errorOutput() const {
    std::string text(16 * kibibyte, '\0');
    const off_t from = std::max<off_t>(::lseek(errors_, 0, SEEK_END) - std::ssize(text), 0);
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(::pread(errors_, text.data(), text.size(), from), 0)));
    return text;
}

std::string SshProcess::complaint() const {
    std::vector<std::string> lines = splitList(errorOutput(), '\n');
    lines.erase(lines.begin(), lines.end() - std::min<std::ptrdiff_t>(std::ssize(lines), 2));
    return lines.empty() ? "" : printable(fmt::format(" ({})", fmt::join(lines, " ")));
}

void SshProcess::failAsLost() const {
    throw LinkLost(fmt::format("{}: the link was lost{}.", host_, complaint()));
}

void SshProcess::failToLogIn() {
    const int status = exitStatus();
    const std::string said = errorOutput();
    const auto says = [&](std::string_view words) { return said.find(words) != std::string::npos; };
    if (says("HOST IDENTIFICATION HAS CHANGED") || says("has changed and you have requested strict checking")) {
        refuse("{0}: its host key has changed, so ssh refused it and nothing was sent. The machine was reinstalled, or "
               "another one is posing as it. Ask its administrator for the key's fingerprint. If the new key is right, "
               "`ssh {0}` in a terminal says how to remove the old one from known_hosts.",
               host_);
    }
    if (says("Host key verification failed")) {
        refuse("{0}: ssh does not know its host key yet. Run `ssh {0}` in a terminal, and check the fingerprint that "
               "it shows.",
               host_);
    }
    if (status == ownFailure && (says("Permission denied (") || says("Too many authentication failures"))) {
        refuse("{0}: refused the login{1}. Headroom stores no password: add your key with `ssh-copy-id {0}`, and "
               "unlock it with `ssh-add`.",
               host_, complaint());
    }
    if (constexpr int notRunnable = 126; status == notRunnable || status == notRunnable + 1) {
        refuse("ssh cannot be run{}. Install OpenSSH's client, or correct HEADROOM_SSH.", complaint());
    }
    throw LinkLost(fmt::format("{0}: cannot be reached{1}. Check the network, and that `ssh {0}` works in a terminal.",
                               host_, complaint()));
}

} // namespace headroom
