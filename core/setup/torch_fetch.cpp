#include "setup/torch_fetch.h"

#include "base/files.h"
#include "base/format.h"
#include "base/process.h"
#include "base/text.h"
#include "base/units.h"
#include "hub/download.h"
#include "setup/wheels.h"

#include <deque>
#include <regex>
#include <set>

namespace headroom {
namespace {

/// A general index has one build, whose version has no label. It serves the CPU too.
const TorchBuild& unlabelledBuild() {
    return torchBuildNamed(neededTorchVersion().starts_with("2.10.") ? "cu128" : "cu130");
}

/// The index that pip would use, which on many clusters is the only one in reach. Its help states it.
std::optional<std::string> indexOfPip(const fs::path& scratch) {
    if (auto named = environment("PIP_INDEX_URL")) {
        return named;
    }
    const fs::path help = scratch / "pip-help.txt";
    ChildProcess({"env", "COLUMNS=9999", "python3", "-I", "-m", "pip", "download", "--help"}, {help, "/dev/null"})
        .wait();
    const std::string text = readText(help, mebibyte);
    fs::remove(help);
    std::smatch match;
    return std::regex_search(text, match, std::regex(R"(--index-url.{0,200}\(default:? (https?://[^\s)]+))"))
               ? std::optional(match.str(1))
               : std::nullopt;
}

class WheelFetcher {
public:
    WheelFetcher(const TorchBuild& build, fs::path folder, const Monitor& monitor)
        : folder_(std::move(folder)), monitor_(monitor) {
        if (const auto chosen = environment("HEADROOM_INDEX_URL")) {
            indexes_ = {*chosen};
            return;
        }
        indexes_ = {"https://download.pytorch.org/whl/" + build.name};
        if (const auto other = indexOfPip(folder_)) {
            indexes_.push_back(*other);
        }
    }

    /// The first of the choices that an index has.
    Wheel find(const std::vector<Requirement>& choices) {
        for (const Requirement& choice : choices) {
            if (const auto wheel = lookUp(choice)) {
                return *wheel;
            }
        }
        std::vector<std::string> answers;
        for (const std::string& index : indexes_) {
            const std::string shown = withoutCredentials(index);
            answers.push_back(silent_.contains(index) ? fmt::format("{} does not answer ({})", shown, silent_.at(index))
                                                      : shown + " does not list it");
        }
        throw Error(ErrorKind::Internal,
                    fmt::format("{} {} cannot be downloaded: {}. Check the connection, set HEADROOM_INDEX_URL to a "
                                "package index that has it, or install torch {} with pip.",
                                choices.front().name, choices.front().version, fmt::join(answers, "; "),
                                neededTorchVersion()));
    }

    /// Returns its METADATA.
    std::string install(const Wheel& wheel) {
        const fs::path done = folder_ / "wheels" / (wheel.file + ".metadata");
        if (!fs::exists(done)) {
            const fs::path file = folder_ / "wheels" / wheel.file;
            const HttpReply head = httpHead({wheel.url}, monitor_);
            const auto bytes = parseInteger(head.status == 200 ? head.header("content-length") : "");
            downloadWhole({{wheel.url, {}, 60}, splitList(wheel.file, '-').front(), bytes.value_or(0), wheel.sha256},
                          file, monitor_);
            if (wheel.file.starts_with("torch-")) {
                forgetTorch();
            }
            writeAtomically(done, unpackWheel(file, folder_, monitor_));
            fs::remove(file);
        }
        return readText(done, 16 * mebibyte);
    }

private:
    std::optional<Wheel> lookUp(const Requirement& wanted) {
        monitor_.report({"Looking up " + wanted.name});
        for (const std::string& index : indexes_) {
            if (silent_.contains(index)) {
                continue;
            }
            const std::string url =
                fmt::format("{}/{}/", index.substr(0, index.find_last_not_of('/') + 1), wanted.name);
            const fs::path page = folder_ / "page.html";
            fs::remove(page);
            const HttpReply reply = httpDownload({url}, page, {"Looking up " + wanted.name}, monitor_);
            const std::string html = reply.failure.empty() ? readText(page, 64 * mebibyte) : "";
            fs::remove(page);
            if (reply.status == 0) {
                silent_[index] = reply.failure;
            } else if (auto wheel = wheelOnPage(html, url, wanted.version)) {
                return wheel;
            }
        }
        return std::nullopt;
    }

    /// An earlier try may have had another index's build, whose libraries must not mix with this one's.
    void forgetTorch() const {
        fs::remove_all(folder_ / "torch");
        fs::remove_all(folder_ / "nvidia");
        for (const fs::path& file : std::vector<fs::path>(fs::directory_iterator(folder_ / "wheels"), {})) {
            if (file.extension() == ".metadata") {
                fs::remove(file);
            }
        }
    }

    fs::path folder_;
    const Monitor& monitor_;
    std::vector<std::string> indexes_;
    std::map<std::string, std::string> silent_; ///< With why.
};

} // namespace

std::string describeFetch(const TorchBuild& build) {
    const auto roughly = [](const TorchBuild& which) {
        return fmt::format("{:.1f} GiB", static_cast<double>(which.downloadBytes) / gibibyte);
    };
    return fmt::format(
        "LibTorch {} is a download of about {}{}, and takes twice that in {}. CUDA's libraries are NVIDIA's, under "
        "NVIDIA's licence.",
        LibTorch{{}, neededTorchVersion(), build.cuda}.title(), roughly(build),
        build.cuda == 0 ? fmt::format(" ({} where only pip's index is in reach, with CUDA)", roughly(unlabelledBuild()))
                        : "",
        fetchedTorchFolder(build.name).parent_path());
}

LibTorch fetchLibTorch(const TorchBuild& build, const Monitor& monitor) {
    const fs::path folder = fetchedTorchFolder(build.name);
    if (const auto present = libTorchIn(folder / "torch")) {
        return *present;
    }
    const fs::path partial = folder.string() + ".partial";
    fs::create_directories(partial / "wheels");
    const FileLock lock(partial / "lock");
    if (!lock.tryLock()) {
        refuse("{}: another program is downloading LibTorch. Try again when that has ended.", partial);
    }
    WheelFetcher fetcher(build, partial, monitor);
    std::vector<Requirement> choices{{"torch", fmt::format("{}+{}", neededTorchVersion(), build.name)}};
    if (build.cuda == 0 || build.cuda == unlabelledBuild().cuda) {
        choices.push_back({"torch", neededTorchVersion()});
    }
    const Wheel torch = fetcher.find(choices);
    const std::int64_t download = (torch.file.find('+') == std::string::npos ? unlabelledBuild() : build).downloadBytes;
    if (const std::int64_t needed = 2 * download - folderBytes(partial); freeDiskBytes(partial) < needed) {
        throw Error(ErrorKind::DiskFull,
                    fmt::format("{}: LibTorch needs {} more there, and {} is free. Make room, or set HEADROOM_CACHE "
                                "to a folder on another disk.",
                                folder, formatBytes(needed), formatBytes(freeDiskBytes(partial))));
    }
    const auto ofTorch = cudaRequirementsIn(fetcher.install(torch), {});
    std::set<std::string> seen;
    for (std::deque waiting(ofTorch.begin(), ofTorch.end()); !waiting.empty(); waiting.pop_front()) {
        const Requirement wanted = waiting.front();
        if (seen.insert(wanted.name).second) {
            const std::string metadata = fetcher.install(fetcher.find({wanted}));
            std::ranges::copy(cudaRequirementsIn(metadata, wanted.extras), std::back_inserter(waiting));
        }
    }
    if (!libTorchIn(partial / "torch")) {
        throw Error(ErrorKind::Internal,
                    fmt::format("{}: the torch of that index holds no LibTorch. Delete the folder, and set "
                                "HEADROOM_INDEX_URL to another index.",
                                partial));
    }
    fs::remove_all(partial / "wheels");
    fs::remove_all(folder);
    renameDurably(partial, folder);
    return libTorchIn(folder / "torch").value();
}

} // namespace headroom
