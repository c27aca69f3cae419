#include "remote/install.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "remote/ssh_process.h"

namespace headroom {
namespace {

/// It prints how far it has come: "unpacked", the program's version, and "installed". A job may be running the
/// program that is there. So that stays if it is the same, and is otherwise kept aside until the next replacement.
std::string installScript() {
    return fmt::format(
        R"(d={}; mkdir -p "$d" && t=$(mktemp -d "$d/new.XXXXXX") || exit 1; )"
        R"(clean() {{ rm -rf "$t"; }}; trap clean EXIT; trap "exit 1" HUP PIPE TERM; )"
        R"(tar -xJf - -C "$t" --strip-components=1 --no-same-owner && echo unpacked && )"
        R"(v=$("$t/bin/headroom-cli" --version) && echo "$v" && [ "$v" = "Headroom $1" ] && )"
        R"({{ diff -r "$t" "$d/$1" >/dev/null 2>&1 || {{ rm -rf "$d"/old.*; )"
        R"({{ [ ! -e "$d/$1" ] || mv "$d/$1" "$d/old.$$"; }} && mv "$t" "$d/$1"; }}; }} && echo installed)",
        serverPrograms);
}

} // namespace

std::string clusterArchiveName() {
    return fmt::format("headroom-cli-{}-linux-x86_64.tar.xz", HEADROOM_VERSION);
}

std::optional<fs::path> findClusterArchive() {
    for (const fs::path& folder :
         {resolvePath("~/Downloads"), programFolder().parent_path().parent_path() / "packages"}) {
        if (std::error_code ignored; fs::is_regular_file(folder / clusterArchiveName(), ignored)) {
            return folder / clusterArchiveName();
        }
    }
    return std::nullopt;
}

fs::path requireClusterArchive() {
    const auto archive = findClusterArchive();
    if (!archive) {
        refuse(
            "{} is neither in ~/Downloads nor in build/packages. Make it in a clone with `packaging/package cluster`, "
            "or give its path with --archive.",
            clusterArchiveName());
    }
    return *archive;
}

std::string describeInstall(const std::string& host, const fs::path& archive) {
    return fmt::format("This sends {} ({}) to {}, and unpacks it in ~/.local/share/headroom/programs/{} there. It "
                       "needs no root access, and changes nothing else.",
                       archive, formatBytes(InputFile(archive, {}).size()), host, HEADROOM_VERSION);
}

void installOnServer(const std::string& host, const fs::path& archive, const Monitor& monitor) {
    InputFile file(archive, monitor);
    monitor.report({"Connecting to " + host});
    SshProcess ssh(host, installScript(), HEADROOM_VERSION);
    ssh.awaitLogin(monitor);
    const auto waiting = [&](double) { monitor.check(); };
    std::int64_t sent = 0;
    for (std::string piece; !(piece = file.read(256 * kibibyte)).empty() && ssh.stream().write(piece, waiting);) {
        monitor.report({"Sending Headroom to " + host, sent += std::ssize(piece), file.size(), true});
    }
    ssh.endInput();
    std::vector<std::string> stages;
    while (const auto line = ssh.stream().readLine(waiting)) {
        stages.push_back(*line);
    }
    if (!stages.empty() && stages.back() == "installed") {
        closeServerConnections();
        return;
    }
    if (ssh.exitStatus() == SshProcess::ownFailure) {
        ssh.failAsLost();
    }
    if (stages.size() > 1 && stages[1] != "Headroom " HEADROOM_VERSION) {
        refuse("{}: holds {}, and this is Headroom {}. Nothing was installed. Choose {}.", archive,
               printable(stages[1]), HEADROOM_VERSION, clusterArchiveName());
    }
    if (stages.size() == 1) {
        refuse("{}: the program in {} does not run there{}. It needs Linux on x86-64 with glibc 2.28. Nothing was "
               "installed.",
               host, archive, ssh.complaint());
    }
    refuse("{}: {} could not be unpacked there{}. Check that it is Headroom's cluster archive, and that the server has "
           "tar, xz and room in your home folder.",
           host, archive, ssh.complaint());
}

} // namespace headroom
