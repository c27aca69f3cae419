#include "device/cuda.h"

#include <ATen/Context.h>
#include <ATen/ops/ones.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <dlfcn.h>

#include <array>

namespace headroom {
namespace {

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

private:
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
                .allocations = counts.allocation[static_cast<std::size_t>(StatType::AGGREGATE)].current,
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

/// Asks the driver, as LibTorch gives a card's properties only through CUDA's headers.
CudaCard askDriver(int index) {
    CudaCard card{"CUDA device"};
    void* driver = ::dlopen("libcuda.so.1", RTLD_LAZY);
    if (driver == nullptr) {
        return card;
    }
    const auto getDevice = reinterpret_cast<int (*)(int*, int)>(::dlsym(driver, "cuDeviceGet"));
    const auto getName = reinterpret_cast<int (*)(char*, int, int)>(::dlsym(driver, "cuDeviceGetName"));
    const auto getAttribute = reinterpret_cast<int (*)(int*, int, int)>(::dlsym(driver, "cuDeviceGetAttribute"));
    constexpr int computeCapabilityMajor = 75; // CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
    int handle = 0;
    std::array<char, 256> name{};
    if (getDevice(&handle, index) == 0 && getName(name.data(), name.size() - 1, handle) == 0) {
        card.name = name.data();
        getAttribute(&card.major, computeCapabilityMajor, handle);
    }
    ::dlclose(driver);
    return card;
}

} // namespace

bool hasCudaKernels() {
    return at::detail::getCUDAHooks().isBuilt();
}

int cudaCardCount() {
    return hasCudaKernels() ? at::detail::getCUDAHooks().deviceCount() : 0;
}

CudaCard openCudaCard(int index) {
    const c10::Device device(c10::kCUDA, static_cast<c10::DeviceIndex>(index));
    c10::DeviceAllocator& allocator = cudaAllocator();
    CudaCard card = askDriver(index);
    try {
        at::ones({1}, at::TensorOptions(device)).cpu();
    } catch (const c10::Error& error) {
        const std::string cause = error.what_without_backtrace();
        const bool full = cause.find("out of memory") != std::string::npos;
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
    card.freeBytes = static_cast<std::int64_t>(allocator.getMemoryInfo(device.index()).first);
    return card;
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
