#include "memory/planner/cache_plan.h"

#include "base/files.h"
#include "base/system.h"
#include "base/units.h"
#include "batches/crops.h"

#include <numeric>

namespace headroom {

CachePlan planCache(const Workload& workload, const DeviceChoice& device, const OffDevice& offDevice,
                    std::int64_t otherBytes) {
    const Experiment& experiment = workload.experiment;
    const auto prefix = cachedPrefixOf(experiment, workload.model, workload.length);
    if (!prefix) {
        return {};
    }
    const ModelSpec& spec = workload.model.spec;
    const std::int64_t most = mostSamples(experiment.data, spec);
    std::int64_t frames = 0;
    std::int64_t entries = 0;
    for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
        for (const std::size_t clip : workload.split.of(part)) {
            const std::int64_t samples = workload.clips[clip].audio.samplesAt(spec.sampleRate);
            if (part != Part::Train || samples < most) { // A random crop does not come again, and is not kept.
                const Windows windows(samples, most);
                frames += windows.count * spec.framesFor(windows.lengthOf(0));
                entries += windows.count;
            }
        }
    }
    const auto widths = workload.model.prefixWidths(*prefix);
    CachePlan plan{experiment.memory.cache, *prefix, 4 * frames * std::reduce(widths.begin(), widths.end())};

    const auto leftOf = [&](std::int64_t bytes) { return std::max<std::int64_t>(bytes - offDevice.ramBytes, 0); };
    const std::int64_t hostLeft = leftOf(device.hostRoomBytes - otherBytes);
    const std::int64_t allowed = leftOf(device.hostBudgetBytes.value_or(noLimit));
    plan.limitBytes = std::min({experiment.memory.cacheLimit.value_or(hostLeft / 4), hostLeft, allowed});
    if (plan.place == CachePlace::Auto) {
        const bool fitsMemory = std::min(plan.wantedBytes, experiment.memory.cacheLimit.value_or(noLimit)) <=
                                std::min(hostLeft / 4, allowed);
        // A clip goes to another replica in each epoch, and on the disk they share what they have made.
        const bool shared = workload.model.role.replicaShares.size() > 1 || !experiment.memory.cacheFolder.empty();
        plan.place = fitsMemory && !shared ? CachePlace::Memory : CachePlace::Disk;
    }
    if (plan.place == CachePlace::Disk) {
        plan.folder = cacheFolderOf(experiment.memory);
        plan.wantedBytes += entries * cacheHeaderBytes;
        plan.limitBytes = experiment.memory.cacheLimit.value_or(
            std::clamp<std::int64_t>((device.diskRoomBytes - offDevice.fileBytes) / 4, 0, 32 * gibibyte));
    }
    return plan;
}

std::vector<CacheFile> listCacheFiles(const fs::path& folder) {
    std::vector<CacheFile> files;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
        const std::string stem = entry.path().stem();
        std::error_code gone;
        if (entry.path().extension() == cacheFileEnding && stem.size() == 32 &&
            stem.find_first_not_of("0123456789abcdef") == std::string::npos) {
            const CacheFile file{entry.path(), static_cast<std::int64_t>(entry.file_size(gone)),
                                 entry.last_write_time(gone)};
            if (!gone) {
                files.push_back(file);
            }
        }
    }
    return files;
}

} // namespace headroom
