#include "support/loopback_server.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"

#include <netinet/in.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

namespace headroom::test {
namespace {

int freePort() {
    const int probe = ::socket(AF_INET, SOCK_STREAM, 0);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* general = reinterpret_cast<sockaddr*>(&address);
    const bool isBound = ::bind(probe, general, size) == 0 && ::getsockname(probe, general, &size) == 0;
    ::close(probe);
    if (!isBound) {
        throw std::runtime_error("No port is free on loopback.");
    }
    return ntohs(address.sin_port);
}

/// That process, and those of its descendants that are sshd too.
std::vector<int> sshdsFrom(int listener) {
    std::multimap<int, int> children;
    for (const auto& entry : fs::directory_iterator("/proc")) {
        int id = 0;
        int parent = 0;
        std::string name;
        std::string state;
        if (std::ifstream(entry.path() / "stat") >> id >> name >> state >> parent && name.starts_with("(sshd")) {
            children.emplace(parent, id);
        }
    }
    std::vector<int> ids{listener};
    for (std::size_t next = 0; next < ids.size(); ++next) {
        for (auto [child, end] = children.equal_range(ids[next]); child != end; ++child) {
            ids.push_back(child->second);
        }
    }
    return ids;
}

void runOrThrow(const std::vector<std::string>& command) {
    if (!runProgram(command)) {
        throw std::runtime_error(command.front() + " failed.");
    }
}

} // namespace

const char* LoopbackServer::whyAbsent() {
    return fs::exists(HEADROOM_SSHD) ? nullptr : "HEADROOM_SSHD names no sshd. packaging/test sets it.";
}

LoopbackServer::LoopbackServer() : port_(freePort()), formerHome_(environment("HOME").value_or("/")) {
    fs::create_directories(home());
    fs::create_directories(files_ / "bin");
    if (::geteuid() == 0) {
        fs::create_directories("/run/sshd"); // As root, sshd does not start without this empty folder.
    }
    makeKey("host_key");
    makeKey("user_key");
    files_.write("passwd", fmt::format("tester:x:{}:{}::{}:/bin/sh\nsshd:x:65534:65534::/:/bin/false\n", ::geteuid(),
                                       ::getegid(), home()));
    files_.write("group", fmt::format("tester:x:{}:\n", ::getegid()));
    std::string helpers; // From 9.8 on, it is several programs.
    for (const auto& [option, name] :
         {std::pair("SshdSessionPath", "sshd-session"), std::pair("SshdAuthPath", "sshd-auth")}) {
        if (const fs::path file = fs::path(HEADROOM_SSHD).parent_path() / "../lib/openssh" / name; fs::exists(file)) {
            helpers += fmt::format("{} {}\n", option, file);
        }
    }
    files_.write(
        "sshd_config",
        fmt::format(
            "ListenAddress 127.0.0.1:{1}\nHostKey {0}host_key\nAuthorizedKeysFile {0}user_key.pub\nPidFile {0}pid\n"
            "AuthenticationMethods publickey\nStrictModes no\nDisableForwarding yes\nMaxStartups 100\n{3}"
            "SetEnv PATH={0}bin:/usr/bin:/bin \"HEADROOM_TORCH={2}\" \"PYTHONPATH={2}/..\" GOMP_SPINCOUNT=3000 "
            "\"ASAN_OPTIONS={4}\"\n",
            files_ / "", port_, HEADROOM_TORCH_DIR, helpers, environment("ASAN_OPTIONS").value_or("")));
    files_.write("known_hosts", fmt::format("[127.0.0.1]:{} {}", port_, bytesOf(files_ / "host_key.pub")));
    const fs::path configuration = files_.write(
        "laptop/.ssh/config",
        fmt::format(
            "Host lab\nHostName 127.0.0.1\nPort {1}\nUser tester\nIdentityFile {0}user_key\nIdentityAgent none\n"
            "UserKnownHostsFile {0}known_hosts\nGlobalKnownHostsFile /dev/null\nBatchMode yes\n",
            files_ / "", port_));
    qputenv("HOME", (files_ / "laptop").c_str());
    qputenv("HEADROOM_SSH", ("ssh -F " + shellQuoted(configuration.string())).c_str()); // ssh does not go by HOME.
    restore();
}

LoopbackServer::~LoopbackServer() {
    closeServerConnections();
    cut();
    qputenv("HOME", formerHome_.c_str());
    qunsetenv("HEADROOM_SSH");
}

void LoopbackServer::makeKey(const std::string& name) const {
    fs::remove(files_ / name);
    runOrThrow({"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", files_ / name});
}

fs::path LoopbackServer::addProgram(const std::string& name, const std::string& script) const {
    fs::path file = files_.write("bin/" + name, "#!/bin/sh\n" + script + "\n");
    fs::permissions(file, fs::perms::owner_all);
    return file;
}

fs::path LoopbackServer::writeArchive(const fs::path& file, const std::string& version) const {
    const fs::path program = files_.write(
        "archive/top/bin/headroom-cli", version == HEADROOM_VERSION
                                            ? fmt::format("#!/bin/sh\nexec {} \"$@\"\n", shellQuoted(server().program))
                                            : fmt::format("#!/bin/sh\necho Headroom {}\n", version));
    fs::permissions(program, fs::perms::owner_all);
    fs::create_directories(file.parent_path());
    runOrThrow({"tar", "-cJf", file, "-C", files_ / "archive", "top"});
    return file;
}

bool LoopbackServer::wasInjected() const {
    return fs::exists("pwned") || std::ranges::any_of(fs::recursive_directory_iterator(
                                                          files_ / "", fs::directory_options::skip_permission_denied),
                                                      [](const fs::path& path) { return path.filename() == "pwned"; });
}

void LoopbackServer::cut() {
    if (sshd_) {
        sshd_->signal(SIGSTOP); // So that it starts no more.
        for (const int id : sshdsFrom(sshd_->id())) {
            ::kill(id, SIGKILL);
        }
        sshd_->wait();
        sshd_.reset();
    }
}

void LoopbackServer::restore() {
    fs::remove(files_ / "pid");
    sshd_.emplace(std::vector<std::string>{"setpriv", "--pdeathsig=KILL", HEADROOM_SSHD, "-D", "-e", "-f",
                                           files_ / "sshd_config"},
                  ChildProcess::Settings{.output = "/dev/null",
                                         .errors = files_ / "sshd.log",
                                         .variables = {"LD_PRELOAD=libnss_wrapper.so",
                                                       fmt::format("NSS_WRAPPER_PASSWD={}", files_ / "passwd"),
                                                       fmt::format("NSS_WRAPPER_GROUP={}", files_ / "group")}});
    while (!fs::exists(files_ / "pid")) {
        if (sshd_->status()) {
            sshd_.reset();
            throw std::runtime_error("sshd did not start: " + bytesOf(files_ / "sshd.log"));
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
}

void LoopbackServer::changeHostKey() {
    cut();
    makeKey("host_key");
    restore();
}

} // namespace headroom::test
