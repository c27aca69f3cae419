#include "device/cuda.h"

#include "base/system.h"
#include "base/units.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <c10/core/AllocatorConfig.h>
#include <c10/core/CachingDeviceAllocator.h>

namespace headroom {
namespace {

constexpr auto allPools = static_cast<std::size_t>(c10::CachingAllocator::StatType::AGGREGATE);

c10::DeviceAllocator& cudaAllocator() {
    at::globalContext().lazyInitDevice(c10::kCUDA);
    return *c10::getDeviceAllocator(c10::kCUDA);
}

class CudaMeter final : public Meter {
public:
    CudaMeter(int index, std::int64_t budgetBytes) : Meter(budgetBytes), index_(static_cast<c10::DeviceIndex>(index)) {
        allocator_.resetPeakStats(index_);
        allocator_.resetAccumulatedStats(index_);
    }

    /// A window that is left open must not keep the card from other programs.
    ~CudaMeter() override {
        try {
            allocator_.emptyCache();
        } catch (const c10::Error&) { // A context that has failed has nothing to give back.
        }
    }

    [[nodiscard]] std::int64_t allocatedBytes() const override {
        return allocator_.getDeviceStats(index_).allocated_bytes[allPools].current;
    }

    void releaseSpare() override { allocator_.emptyCache(); }

private:
    [[nodiscard]] std::int64_t freeBytes() const override {
        // Memory is mapped in pages of 20 MiB, and some are always part empty.
        constexpr std::int64_t slack = 100 * mebibyte;
        const std::int64_t spare =
            allocator_.getDeviceStats(index_).reserved_bytes[allPools].current - allocatedBytes();
        return std::max<std::int64_t>(static_cast<std::int64_t>(allocator_.getMemoryInfo(index_).first) + spare - slack,
                                      0);
    }

    MemoryStats readAndRestartPeak() override {
        using c10::CachingAllocator::StatType;
        const auto counts = allocator_.getDeviceStats(index_);
        allocator_.resetPeakStats(index_);
        const auto read = [&](StatType type, std::int64_t earlierPeak) {
            const auto& allocated = counts.allocated_bytes[static_cast<std::size_t>(type)];
            return MemoryPool{allocated.current, counts.reserved_bytes[static_cast<std::size_t>(type)].current,
                              std::max(allocated.peak, earlierPeak)};
        };
        const MemoryPool whole = read(StatType::AGGREGATE, 0);
        large_ = read(StatType::LARGE_POOL, large_.peakBytes);
        small_ = read(StatType::SMALL_POOL, small_.peakBytes);
        return {.allocatedBytes = whole.allocatedBytes,
                .reservedBytes = whole.reservedBytes,
                .recentPeakBytes = whole.peakBytes,
                .allocations = counts.allocation[allPools].current,
                .retries = counts.num_alloc_retries,
                .outOfMemoryErrors = counts.num_ooms,
                .largePool = large_,
                .smallPool = small_};
    }

    c10::DeviceAllocator& allocator_ = cudaAllocator();
    c10::DeviceIndex index_;
    MemoryPool large_;
    MemoryPool small_;
};

/// With segments that grow in place, a block is its size rounded up to cudaBlockGranule, as the forecast has it, and
/// clips of every length do not fragment the card. The user's own setting stands.
void chooseAllocatorSettings(const Card& card) {
    if (card.mapsMemory && !environment("PYTORCH_ALLOC_CONF") && !environment("PYTORCH_CUDA_ALLOC_CONF")) {
        c10::CachingAllocator::setAllocatorSettings("expandable_segments:True");
    }
}

} // namespace

bool hasCudaKernels() {
    return at::detail::getCUDAHooks().isBuilt();
}

int cudaCardCount() {
    return hasCudaKernels() ? at::detail::getCUDAHooks().deviceCount() : 0;
}

std::int64_t openCudaCard(int index, const Card& card) {
    const c10::Device device(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
    chooseAllocatorSettings(card);
    c10::DeviceAllocator& allocator = cudaAllocator();
    try {
        at::ones({1}, at::TensorOptions(device)).cpu();
    } catch (const c10::Error& error) {
        const std::string cause = error.what_without_backtrace();
        const bool full = meansNoCudaMemory(cause);
        throw Error(
            full ? ErrorKind::OutOfMemory : ErrorKind::BadInput,
            c10::str(device, " (", card.name, ") cannot be used: ", cause.substr(0, cause.find('\n')), ". ",
                     full ? "Other programs hold its memory: see nvidia-smi."
                          : "Cards before Turing need torch's CUDA 12.6 build: install it and run packaging/build.",
                     R"( Or set device.use = "cpu".)"));
    }
    // cuDNN would round fp32 convolutions to TF32, and fp32 is to mean fp32.
    at::globalContext().setAllowTF32CuDNN(false);
    // cuDNN's attention builds a graph for every new length, and nearly every clip has one.
    at::globalContext().setSDPUseCuDNN(false);
    return static_cast<std::int64_t>(allocator.getMemoryInfo(device.index()).first) +
           allocator.getDeviceStats(device.index()).reserved_bytes[allPools].current;
}

void waitForCudaCard(int index) {
    at::detail::getCUDAHooks().deviceSynchronize(static_cast<c10::DeviceIndex>(index));
}

bool meansNoCudaMemory(std::string_view message) {
    const auto has = [&](std::string_view part) { return message.find(part) != std::string_view::npos; };
    // The driver, cuBLAS and cuDNN fail in words of their own. In some containers, so does the allocator's attempt to
    // list the card's other programs in its message.
    return has("out of memory") || has("ALLOC_FAILED") || has("ALLOCATION_FAILED") ||
           (has("NVML_SUCCESS") && has("CUDACachingAllocator"));
}

void seedCudaCard(int index, std::uint64_t seed) {
    at::Generator generator = at::globalContext().defaultGenerator({c10::kCUDA, static_cast<c10::DeviceIndex>(index)});
    const std::scoped_lock lock(generator.mutex());
    generator.set_current_seed(seed);
}

std::unique_ptr<Meter> makeCudaMeter(int index, std::int64_t budgetBytes) {
    return std::make_unique<CudaMeter>(index, budgetBytes);
}

} // namespace headroom
