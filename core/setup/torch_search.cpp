#include "setup/torch_search.h"

#include "base/files.h"
#include "base/format.h"
#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"

#include <algorithm>
#include <regex>

namespace headroom {
namespace {

/// Empty for a file that is missing or cannot be read.
std::string textOrNothing(const fs::path& file) {
    try {
        return readText(file, mebibyte);
    } catch (const Error&) {
        return "";
    }
}

std::vector<fs::path> entriesStarting(const fs::path& folder, std::string_view start) {
    std::vector<fs::path> found;
    std::error_code ignored;
    for (const fs::path& entry : fs::directory_iterator(folder, ignored)) {
        if (entry.filename().native().starts_with(start) && entry.extension() != ".partial") {
            found.push_back(entry);
        }
    }
    std::ranges::sort(found, std::greater());
    return found;
}

std::vector<fs::path> pythonPrefixes() {
    std::vector<fs::path> prefixes;
    for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
        if (const auto prefix = environment(variable)) {
            prefixes.emplace_back(*prefix);
        }
    }
    if (const auto home = environment("HOME")) {
        prefixes.push_back(fs::path(*home) / ".local");
    }
    for (const fs::path programs : splitList(environment("PATH").value_or(""), ':')) {
        if (programs.is_absolute()) { // Code is never loaded from wherever the user happens to be.
            prefixes.push_back((programs / "..").lexically_normal());
        }
    }
    return prefixes;
}

std::vector<fs::path> placesOfTorch() {
    std::vector<fs::path> places;
    const fs::path anyBuild = fetchedTorchFolder("");
    for (const fs::path& fetched : entriesStarting(anyBuild.parent_path(), anyBuild.filename().native())) {
        places.push_back(fetched / "torch");
    }
    places.push_back(ownLibraryFolder() / "torch");
    places.push_back(ownCacheFolder() / ("torch-" + neededTorchVersion()) / "torch"); // Of packaging/build.
    for (const fs::path& prefix : pythonPrefixes()) {
        for (const fs::path& python : entriesStarting(prefix / "lib", "python3")) {
            places.push_back(python / "site-packages/torch");
            places.push_back(python / "dist-packages/torch");
        }
    }
    return places;
}

} // namespace

std::string neededTorchVersion() {
    return HEADROOM_TORCH_VERSION;
}

std::string LibTorch::title() const {
    return fmt::format("{} for {}", version, cuda == 0 ? "the CPU" : "CUDA " + cudaVersionText(cuda));
}

std::optional<LibTorch> libTorchIn(const fs::path& folder) {
    std::error_code ignored;
    if (!fs::exists(folder / "lib/libtorch_cpu.so", ignored)) {
        return std::nullopt;
    }
    // A wheel has the first file, and a bare LibTorch the second.
    const std::string text = textOrNothing(folder / "version.py") + textOrNothing(folder / "build-version");
    LibTorch found{fs::weakly_canonical(folder, ignored)};
    std::smatch match;
    found.version = std::regex_search(text, match, std::regex(R"(\d+\.\d+\.\d+)")) ? match.str() : "";
    if (fs::exists(folder / "lib/libtorch_cuda.so", ignored) &&
        (std::regex_search(text, match, std::regex(R"(\+cu(\d\d)(\d))")) ||
         std::regex_search(text, match, std::regex(R"(\ncuda[^\n=]*= *'(\d\d)\.(\d))")))) {
        found.cuda = 1000 * std::stoi(match.str(1)) + 10 * std::stoi(match.str(2));
    }
    return found;
}

fs::path fetchedTorchFolder(const std::string& build) {
    return ownCacheFolder() / "libtorch" / fmt::format("{}-{}", neededTorchVersion(), build);
}

std::optional<LibTorch> findLibTorch(const GpuFacts& facts) {
    if (const auto named = environment("HEADROOM_TORCH")) {
        // One that does not state its version is asked for it as it loads.
        const auto found = libTorchIn(resolvePath(*named));
        return found && (found->version.empty() || found->version == neededTorchVersion()) ? found : std::nullopt;
    }
    std::optional<LibTorch> first;
    for (const fs::path& place : placesOfTorch()) {
        if (auto found = libTorchIn(place); found && found->version == neededTorchVersion()) {
            if (whyUnsuited(found->cuda, facts).empty()) {
                return found;
            }
            first = first ? first : found;
        }
    }
    return first;
}

std::string describeMissingTorch() {
    const std::string version = neededTorchVersion();
    if (const auto named = environment("HEADROOM_TORCH")) {
        const auto other = libTorchIn(resolvePath(*named));
        return fmt::format("HEADROOM_TORCH is {}, which holds {}. Unset it, or set HEADROOM_TORCH to a folder with "
                           "LibTorch {}.",
                           *named, other ? "LibTorch " + other->version : "no lib/libtorch_cpu.so", version);
    }
    return fmt::format("This needs LibTorch {}, which is not installed. Download it once, with `headroom-cli fetch` or "
                       "in the window's Help > This machine; or set HEADROOM_TORCH to a folder that has it.",
                       version);
}

std::string describeUnusableTorch(const std::string& cause) {
    return fmt::format("{} Run `headroom-cli caches --clear libtorch` and `headroom-cli fetch --torch auto`, or set "
                       "HEADROOM_TORCH to a folder with LibTorch {}.",
                       cause, neededTorchVersion());
}

} // namespace headroom
