#include "setup/system_report.h"

#include "base/format.h"
#include "base/units.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <array>

namespace headroom {
namespace {

std::string systemTitle() {
    utsname system{};
    ::uname(&system);
    std::array<char, 64> library{};
    ::confstr(_CS_GNU_LIBC_VERSION, library.data(), library.size());
    return fmt::format("{} {} on {}, {}", system.sysname, system.release, system.machine, library.data());
}

} // namespace

SystemReport examineSystem() {
    SystemReport report{gpuFactsHere()};
    report.torch = findLibTorch(report.gpu);
    return report;
}

std::string SystemReport::whyNoGpu() const {
    return headroom::whyNoGpu(gpu, torch ? std::optional(torch->cuda) : std::nullopt);
}

std::string SystemReport::verdict() const {
    const std::string why = whyNoGpu();
    if (!torch) {
        return describeMissingTorch() + (gpu.gpus.empty() ? " Training will use the CPU. " + why : "");
    }
    return why.empty() ? fmt::format("Training uses the {}.", gpu.gpus.front().name) : "Training uses the CPU. " + why;
}

std::optional<TorchBuild> SystemReport::wantedBuild() const {
    const TorchBuild& suited = suitedBuild(gpu);
    const bool helps =
        !torch || (suited.cuda > 0 && suited.cuda != torch->cuda && !whyUnsuited(torch->cuda, gpu).empty());
    return helps && !environment("HEADROOM_TORCH") ? std::optional(suited) : std::nullopt;
}

std::vector<std::pair<std::string, std::string>> SystemReport::facts() const {
    std::vector<std::pair<std::string, std::string>> rows{
        {"Headroom", HEADROOM_VERSION},
        {"LibTorch", torch ? fmt::format("{}, in {}", torch->title(), torch->folder)
                           : fmt::format("not found; {} is needed", neededTorchVersion())},
        {"System", systemTitle()},
        {"CPU", fmt::format("{}, {} cores, {} fast bf16", cpuName(), usableCores(), cpuHasFastBf16() ? "with" : "no")},
        {"Memory", formatBytes(availableHostBytes()) + " available"},
        {"Driver", gpu.hasDriver ? "NVIDIA's, for CUDA " + cudaVersionText(gpu.driverCuda) : "none of NVIDIA's"}};
    for (std::size_t index = 0; index < gpu.gpus.size(); ++index) {
        const Gpu& one = gpu.gpus[index];
        rows.emplace_back(fmt::format("cuda:{}", index),
                          fmt::format("{}, {}, compute capability {}.{}; other programs hold {}", one.name,
                                      formatBytes(one.totalBytes), one.major, one.minor,
                                      formatBytes(one.otherProgramsBytes)));
    }
    return rows;
}

std::string SystemReport::text() const {
    std::string text;
    for (const auto& [name, value] : facts()) {
        text += fmt::format("{:<10}{}\n", name, value);
    }
    return fmt::format("{}\n{}\n\n{}", text, verdict(), describeCaches(caches));
}

Json SystemReport::json() const {
    const std::string why = whyNoGpu();
    const auto cudaOrNull = [](int cuda) { return cuda == 0 ? Json() : Json(cudaVersionText(cuda)); };
    Json json{{"version", HEADROOM_VERSION},
              {"system", systemTitle()},
              {"libtorch",
               {{"version", neededTorchVersion()},
                {"found", torch.has_value()},
                {"folder", torch ? Json(torch->folder) : Json()},
                {"cuda", cudaOrNull(torch ? torch->cuda : 0)},
                {"suited_build", suitedBuild(gpu).name}}},
              {"cpu",
               {{"name", cpuName()},
                {"cores", usableCores()},
                {"fast_bf16", cpuHasFastBf16()},
                {"available_bytes", availableHostBytes()}}},
              {"driver_cuda", cudaOrNull(gpu.driverCuda)},
              {"cards", Json::array()},
              {"uses_gpu", why.empty()},
              {"why_no_gpu", why.empty() ? Json() : Json(why)},
              {"caches", toJson(caches)}};
    for (const Gpu& one : gpu.gpus) {
        json["cards"].push_back({{"name", one.name},
                                 {"total_bytes", one.totalBytes},
                                 {"other_programs_bytes", one.otherProgramsBytes},
                                 {"compute_capability", fmt::format("{}.{}", one.major, one.minor)}});
    }
    return json;
}

} // namespace headroom
