#include "setup/torch_builds.h"

#include "base/files.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vendor_library.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

namespace headroom {
namespace {

bool hasDisplayHardwareOf(const std::string& vendor) {
    const auto wordIn = [](const fs::path& file) {
        std::string word;
        std::ifstream(file) >> word;
        return word;
    };
    std::error_code ignored;
    return std::ranges::any_of(fs::directory_iterator("/sys/bus/pci/devices", ignored), [&](const fs::path& device) {
        return wordIn(device / "vendor") == vendor && wordIn(device / "class").starts_with("0x03");
    });
}

bool isOnPath(const char* program) {
    std::error_code ignored;
    return std::ranges::any_of(splitList(environment("PATH").value_or(""), ':'),
                               [&](const fs::path& folder) { return fs::exists(folder / program, ignored); });
}

/// As on a login node, or before the driver is installed.
bool hasUnseenGpus(const GpuFacts& facts) {
    return facts.gpus.empty() && (facts.hasSlurm || facts.hasNvidiaHardware);
}

std::string whyNoneIsSeen(const GpuFacts& facts) {
    constexpr int noDevice = 100; // CUDA_ERROR_...
    constexpr int invalidDevice = 101;
    constexpr int driverMismatch = 803;
    constexpr int compatibilityUnsupported = 804;
    const char* onCluster = facts.hasSlurm ? " On a cluster, only a job that asks for one has one: srun --gpus=1." : "";
    if (!facts.hasDriver && facts.hasNvidiaHardware) {
        return "This machine has an NVIDIA GPU, but its driver (libcuda.so.1) is missing. Install NVIDIA's driver; in "
               "a container, start it with --gpus all, or with --nv for Apptainer.";
    }
    if (!facts.hasDriver) {
        return fmt::format("This machine has no NVIDIA GPU.{}{}",
                           facts.hasAmdHardware ? " Headroom cannot use its AMD graphics." : "", onCluster);
    }
    if (facts.startError == driverMismatch || facts.startError == compatibilityUnsupported) {
        return "NVIDIA's library and kernel module are of different versions, as after an update. Restart the machine.";
    }
    if (facts.startError != 0 && facts.startError != noDevice && facts.startError != invalidDevice) {
        return fmt::format("NVIDIA's driver does not start (CUDA error {}). Run nvidia-smi to see why.",
                           facts.startError);
    }
    if (facts.visibleDevices) {
        return fmt::format(R"(CUDA_VISIBLE_DEVICES is "{}", which leaves no GPU. Unset it.{})", *facts.visibleDevices,
                           onCluster);
    }
    return fmt::format("NVIDIA's driver sees no GPU. Check with nvidia-smi.{}", onCluster);
}

} // namespace

GpuFacts GpuFacts::withFirstGpu() const {
    GpuFacts first = *this;
    first.gpus.resize(std::min<std::size_t>(gpus.size(), 1));
    return first;
}

GpuFacts gpuFactsHere() {
    GpuFacts facts{.gpus = installedGpus(),
                   .hasDriver = cudaDriver().isThere(),
                   .startError = cudaDriver().statusOf("cuInit", 0U),
                   .hasNvidiaHardware = hasDisplayHardwareOf("0x10de"),
                   .hasAmdHardware = hasDisplayHardwareOf("0x1002"),
                   .hasSlurm = isOnPath("sbatch")};
    cudaDriver().call("cuDriverGetVersion", &facts.driverCuda);
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES")) {
        facts.visibleDevices = visible;
    }
    return facts;
}

const std::vector<TorchBuild>& torchBuilds() {
    // The GPUs are those of the CUDA support matrix in PyTorch's RELEASE.md for 2.11.
    static const std::vector<TorchBuild> builds{{"cpu", 0, 0, 0, 200 * mebibyte},
                                                {"cu126", 12060, 50, 99, 3 * gibibyte},
                                                {"cu128", 12080, 75, 129, 4 * gibibyte},
                                                {"cu130", 13000, 75, 999, 2560 * mebibyte}};
    return builds;
}

const TorchBuild& torchBuildNamed(const std::string& name) {
    std::vector<std::string> names;
    for (const TorchBuild& build : torchBuilds()) {
        if (build.name == name) {
            return build;
        }
        names.push_back(build.name);
    }
    refuse(R"("{}" is not a build of LibTorch. Name one of: {}.)", name, listed(names));
}

std::string cudaVersionText(int cuda) {
    return fmt::format("{}.{}", cuda / 1000, cuda % 1000 / 10);
}

std::string whyUnsuited(int cuda, const GpuFacts& facts) {
    if (cuda == 0 && (!facts.gpus.empty() || hasUnseenGpus(facts))) {
        return "it was built without CUDA";
    }
    if (facts.gpus.empty()) {
        return "";
    }
    // A driver runs every CUDA of its own major version.
    if (cuda / 1000 > facts.driverCuda / 1000) {
        return fmt::format("it needs a driver for CUDA {}, and this one is for {}", cuda / 1000,
                           cudaVersionText(facts.driverCuda));
    }
    const auto build = std::ranges::find(torchBuilds(), cuda, &TorchBuild::cuda);
    for (const Gpu& gpu : facts.gpus) {
        const int capability = 10 * gpu.major + gpu.minor;
        if (build != torchBuilds().end() && (capability < build->oldestGpu || capability > build->newestGpu)) {
            return fmt::format("its CUDA {} is too {} for the {}", cudaVersionText(cuda),
                               capability < build->oldestGpu ? "new" : "old", gpu.name);
        }
    }
    return "";
}

const TorchBuild& suitedBuild(const GpuFacts& facts) {
    const std::vector<TorchBuild>& builds = torchBuilds();
    if (facts.gpus.empty()) {
        // Unseen GPUs get the build that the most GPUs and drivers run.
        return builds[hasUnseenGpus(facts) ? 1 : 0];
    }
    const auto suited = std::find_if(builds.rbegin(), builds.rend(),
                                     [&](const TorchBuild& build) { return whyUnsuited(build.cuda, facts).empty(); });
    if (suited != builds.rend()) {
        return *suited;
    }
    return facts.gpus.size() > 1 ? suitedBuild(facts.withFirstGpu()) : builds.front();
}

std::string whyNoGpu(const GpuFacts& facts, std::optional<int> torchCuda) {
    if (facts.gpus.empty()) {
        return whyNoneIsSeen(facts);
    }
    const TorchBuild& suited = suitedBuild(facts);
    if (torchCuda && whyUnsuited(*torchCuda, facts.withFirstGpu()).empty()) {
        return "";
    }
    if (suited.cuda == 0) {
        return fmt::format("No build of LibTorch suits: even of the oldest, {}. Update NVIDIA's driver, or hide a GPU "
                           "that is too old with CUDA_VISIBLE_DEVICES.",
                           whyUnsuited(torchBuilds()[1].cuda, facts));
    }
    return fmt::format("{}. Run: headroom-cli fetch --torch {}",
                       torchCuda ? "This LibTorch cannot use the GPU: " + whyUnsuited(*torchCuda, facts)
                                 : "LibTorch is not installed",
                       suited.name);
}

} // namespace headroom
