#include "setup/caches.h"

#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/text_table.h"
#include "base/trash.h"
#include "base/units.h"
#include "hub/hub.h"
#include "memory/planner/cache_plan.h"
#include "setup/torch_search.h"

#include <regex>

namespace headroom {
namespace {

std::vector<CacheUse> knownCaches() {
    const fs::path own = ownCacheFolder();
    return {
        {"frozen", cacheFolderOf({}), "Outputs of frozen layers", "A run's first epoch computes them again."},
        {"soundings", own / "soundings", "Audio lengths and levels", "A dataset takes longer to open, once."},
        {"maps", own / "maps", "The vectors that maps are drawn from",
         "A map passes its clips through the model again."},
        {"servers", own / "servers", "Logs and clips from servers", "They are fetched again when they are opened."},
        {"programs", own / "programs", "What the portable file has unpacked", ""},
        {"demo", own / "demo", "The demo, with its runs", "It goes to the trash, and the demo is made anew."},
        {"libtorch", own / "libtorch", "The downloaded LibTorch", "It may have to be downloaded again for training."},
        {"build", own / ("torch-" + neededTorchVersion()), "The torch that packaging/build compiles against", ""},
        {"models", hubCacheFolder(), "Models, shared with Python's huggingface_hub", ""},
        {"torchaudio", torchHubCacheFolder(), "Models, shared with torchaudio", ""}};
}

/// PyTorch's own archive unpacks to a folder of the same name, so what Headroom did not fetch stays.
void removeFetchedBuilds(const fs::path& folder) {
    const std::regex fetched(R"(\d+\.\d+\.\d+-(cpu|cu\d+)(\.partial)?)");
    for (const fs::path& build : std::vector<fs::path>(fs::directory_iterator(folder), {})) {
        if (!std::regex_match(build.filename().native(), fetched)) {
            continue;
        }
        if (FileLock::stateOf(build / "lock") == FileLock::State::Held) {
            refuse("{}: another program is downloading LibTorch. Try again when that has ended.", build);
        }
        fs::remove_all(build);
    }
}

} // namespace

std::vector<CacheUse> listCaches() {
    std::vector<CacheUse> caches = knownCaches();
    for (CacheUse& cache : caches) {
        cache.bytes = folderBytes(cache.folder);
    }
    std::erase_if(caches, [](const CacheUse& cache) {
        return (cache.name == "build" || cache.name == "programs") && cache.bytes == 0;
    });
    return caches;
}

std::string describeCaches(const std::vector<CacheUse>& caches) {
    TextTable table{{"Cache", "Size"}, {}};
    for (const CacheUse& cache : caches) {
        table.rows.push_back(
            {{cache.name, formatBytes(cache.bytes)}, fmt::format("{}: {}", cache.content, cache.folder)});
    }
    return formatTable(table);
}

Json toJson(const std::vector<CacheUse>& caches) {
    Json json = Json::array();
    for (const CacheUse& cache : caches) {
        json.push_back({{"name", cache.name},
                        {"folder", cache.folder},
                        {"bytes", cache.bytes},
                        {"clearable", !cache.afterClearing.empty()}});
    }
    return json;
}

std::int64_t clearCache(const std::string& name) {
    std::vector<std::string> names;
    for (const CacheUse& cache : knownCaches()) {
        if (!cache.afterClearing.empty()) {
            names.push_back(cache.name);
        }
        if (cache.name != name) {
            continue;
        }
        if (cache.afterClearing.empty()) {
            refuse(
                "{}: other programs use this cache too, so Headroom leaves it. Delete what you no longer need there.",
                cache.folder);
        }
        if (!fs::exists(cache.folder)) {
            return 0;
        }
        const std::int64_t bytes = folderBytes(cache.folder);
        if (name == "demo") {
            moveToTrash(cache.folder);
        } else if (name == "frozen") { // The folder stays for a run that writes there.
            for (const CacheFile& file : listCacheFiles(cache.folder)) {
                fs::remove(file.path);
            }
        } else if (name == "libtorch") {
            removeFetchedBuilds(cache.folder);
        } else {
            fs::remove_all(cache.folder);
        }
        return bytes - folderBytes(cache.folder);
    }
    refuse(R"("{}" is not a cache.{} Those that can be cleared are: {}.)", name, suggestion(name, names),
           listed(names));
}

} // namespace headroom
