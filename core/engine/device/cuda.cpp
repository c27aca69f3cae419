#include "engine/device/cuda.h"

#include "base/system.h"
#include "base/units.h"
#include "engine/device/cuda_events.h"

#include <ATen/Context.h>
#include <ATen/core/CachingHostAllocator.h>
#include <ATen/ops/ones.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

namespace headroom {
namespace {

constexpr auto bothPools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);

c10::DeviceAllocator& cudaAllocator() {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    return *c10::getDeviceAllocator(c10::kCUDA);
}

class CudaMeter final : public Meter {
public:
    CudaMeter(int index, const DeviceChoice& device)
        : Meter(device), index_(static_cast<c10::DeviceIndex>(index)), contextBytes_(device.contextBytes),
          users_(static_cast<std::size_t>(index)) {
        allocator_.resetPeakStats(index_);
        allocator_.resetAccumulatedStats(index_);
        followCudaAllocator(index, &inventory());
    }

    /// An idle window must not keep GPU memory from other programs.
    ~CudaMeter() override {
        followCudaAllocator(index_, nullptr);
        try {
            if (!describeLostCuda()) {
                allocator_.emptyCache();
                at::getHostAllocator(c10::kCUDA)->empty_cache();
            }
        } catch (const c10::Error&) { // A context that has just failed has nothing to give back.
        }
    }

    [[nodiscard]] std::int64_t allocatedBytes() const override {
        return allocator_.getDeviceStats(index_).allocated_bytes[bothPools].current;
    }

    [[nodiscard]] std::vector<ProgramUse> otherPrograms() const override {
        return users_.others(reservedBytes() + contextBytes_);
    }
    void releaseSpare() override { allocator_.emptyCache(); }

private:
    [[nodiscard]] std::int64_t reservedBytes() const {
        return allocator_.getDeviceStats(index_).reserved_bytes[bothPools].current;
    }

    [[nodiscard]] std::int64_t capacityBytes() const override {
        // Memory is mapped in pages of 20 MiB, and some are always part empty.
        constexpr std::int64_t slack = 100 * mebibyte;
        const auto free = static_cast<std::int64_t>(allocator_.getMemoryInfo(index_).first);
        return std::max(free + reservedBytes() - slack, allocatedBytes());
    }

    /// In a container NVML knows this process by another id, so its list cannot give the sum.
    [[nodiscard]] std::int64_t otherProgramsBytes() const override {
        const auto [free, total] = allocator_.getMemoryInfo(index_);
        return std::max<std::int64_t>(static_cast<std::int64_t>(total - free) - reservedBytes() - contextBytes_, 0);
    }

    std::int64_t readAndRestartPeak(AllocatorSummary& summary) override {
        using c10::CachingAllocator::StatType;
        const auto counts = allocator_.getDeviceStats(index_);
        allocator_.resetPeakStats(index_);
        const auto take = [&](SummaryRow row, Pool pool, const c10::CachingAllocator::Stat& stat) {
            Counter& counter = summary_.at(row, pool);
            // What was there before the meter counts as added, so that the columns add up.
            counter = {stat.current, std::max(stat.peak, counter.peak), stat.current + stat.freed, stat.freed};
        };
        using enum SummaryRow;
        for (const auto& [row, stats] : {std::pair{Allocated, &counts.allocated_bytes},
                                         {Active, &counts.active_bytes},
                                         {Requested, &counts.requested_bytes},
                                         {Reserved, &counts.reserved_bytes},
                                         {NonReleasable, &counts.inactive_split_bytes},
                                         {Allocations, &counts.allocation},
                                         {ActiveAllocations, &counts.active},
                                         {Segments, &counts.segment},
                                         {NonReleasableAllocations, &counts.inactive_split}}) {
            take(row, Pool::All, (*stats)[bothPools]);
            take(row, Pool::Large, (*stats)[static_cast<std::size_t>(StatType::LARGE_POOL)]);
            take(row, Pool::Small, (*stats)[static_cast<std::size_t>(StatType::SMALL_POOL)]);
        }
        take(OversizeAllocations, Pool::All, counts.oversize_allocations);
        take(OversizeSegments, Pool::All, counts.oversize_segments);
        summary_.outOfMemoryErrors = counts.num_ooms;
        summary_.retries = counts.num_alloc_retries;
        summary = summary_;
        return counts.allocated_bytes[bothPools].peak;
    }

    c10::DeviceAllocator& allocator_ = cudaAllocator();
    c10::DeviceIndex index_;
    std::int64_t contextBytes_;
    GpuUsers users_;
    AllocatorSummary summary_;
};

/// With segments that grow in place, a block is its size rounded up to cudaBlockGranule, as the forecast has it, and
/// clips of every length do not fragment the GPU. The user's own setting stands.
void chooseAllocatorSettings(const Gpu& gpu) {
    if (gpu.mapsMemory && !environment("PYTORCH_ALLOC_CONF") && !environment("PYTORCH_CUDA_ALLOC_CONF")) {
        c10::CachingAllocator::setAllocatorSettings("expandable_segments:True");
    }
}

struct GpuInUse {
    c10::Device device;
    std::string name;
};

/// The running job's. Jobs take turns, so only one thread sets it.
std::optional<GpuInUse> gpuInUse;

void requireCuda() {
    if (const auto lost = describeLostCuda()) {
        throw Error(ErrorKind::DeviceFailure, *lost);
    }
}

} // namespace

bool hasCudaKernels() {
    return at::detail::getCUDAHooks().isBuilt();
}

int cudaDeviceCount() {
    return hasCudaKernels() ? at::detail::getCUDAHooks().deviceCount() : 0;
}

std::int64_t openCudaDevice(int index, const Gpu& gpu) {
    const c10::Device device(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
    chooseAllocatorSettings(gpu);
    c10::DeviceAllocator& allocator = cudaAllocator();
    gpuInUse = {device, gpu.name};
    requireCuda();
    try {
        at::ones({1}, at::TensorOptions(device)).cpu();
    } catch (const c10::Error& error) {
        const std::string cause = error.what_without_backtrace();
        const bool full = meansNoCudaMemory(cause);
        requireCuda();
        throw Error(full ? ErrorKind::OutOfMemory : ErrorKind::BadInput,
                    c10::str(device, " (", gpu.name, ") cannot be used: ", cause.substr(0, cause.find('\n')), ". ",
                             full ? "Other programs hold its memory: see nvidia-smi."
                                  : "`headroom-cli system` says which build of LibTorch suits it.",
                             R"( Or set device.use = "cpu".)"));
    }
    // cuDNN's attention builds a graph for every new length, and nearly every clip has one.
    at::globalContext().setSDPUseCuDNN(false);
    return static_cast<std::int64_t>(allocator.getMemoryInfo(device.index()).first) +
           allocator.getDeviceStats(device.index()).reserved_bytes[bothPools].current;
}

std::optional<std::string> describeLostCuda() {
    if (!gpuInUse) {
        return std::nullopt;
    }
    const auto& [device, name] = *gpuInUse;
    try {
        // A GPU that is full, or that another program holds exclusively, has no context to lose.
        if (at::detail::getCUDAHooks().hasPrimaryContext(device.index())) {
            c10::impl::getDeviceGuardImpl(c10::kCUDA)->getDefaultStream(device).query();
        }
    } catch (const c10::Error& error) {
        const std::string cause = error.what_without_backtrace();
        return c10::str(device, " (", name, ") has failed: ", cause.substr(0, cause.find('\n')),
                        ". Try again. If it recurs, set "
                        "device.quick_forms = false, and look for a hardware fault with `dmesg | grep Xid`.");
    }
    return std::nullopt;
}

void forgetCudaDevice() {
    gpuInUse.reset();
}

bool meansNoCudaMemory(std::string_view message) {
    const auto has = [&](std::string_view part) { return message.find(part) != std::string_view::npos; };
    // The driver, cuBLAS and cuDNN each have their own out-of-memory message. In some containers, so does the
    // allocator's attempt to list the GPU's other programs in its message.
    return has("out of memory") || has("ALLOC_FAILED") || has("ALLOCATION_FAILED") ||
           (has("NVML_SUCCESS") && has("CUDACachingAllocator"));
}

std::unique_ptr<Meter> makeCudaMeter(int index, const DeviceChoice& device) {
    gpuInUse = {c10::Device(device.device), device.name};
    return std::make_unique<CudaMeter>(index, device);
}

} // namespace headroom
