#include "cuda/context.h"

#include "cuda/machine.h"
#include "cuda/operator_scope.h"
#include "cuda/settings.h"
#include "probe.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <mutex>

namespace simulated_gpu {
namespace {

struct Context {
    std::mutex mutex;
    std::array<bool, mostGpus> created{};
    std::int64_t calls = 0;
    Counts counts;
    std::optional<Trigger> fault = settings().fault;
    bool workInFlight = false;
    bool lost = false;
};

Context& context() {
    static auto* const only = new Context;
    return *only;
}

void writeLog(std::int64_t number, Call kind, std::string_view what) {
    static const int file = ::open(settings().log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0644);
    constexpr std::array kinds{"launch", "copy", "wait", "other"};
    const std::string line = std::to_string(::getpid()) + '\t' + std::to_string(number) + '\t' +
                             kinds.at(static_cast<std::size_t>(kind)) + '\t' +
                             std::string(OperatorScope::outermostName()) + '\t' + std::string(what) + '\n';
    if (::write(file, line.data(), line.size()) != std::ssize(line)) {
        giveUp(settings().log + " cannot be written.");
    }
}

} // namespace

cudaError_t enter(Call kind, std::string_view what) {
    if (const cudaError_t error = createContext(currentDevice()); error != cudaSuccess) {
        return error;
    }
    Context& own = context();
    const std::scoped_lock lock(own.mutex);
    ++own.calls;
    if (!settings().log.empty()) {
        writeLog(own.calls, kind, what);
    }
    const int gpu = gpuOf(currentDevice());
    if (const auto& thief = settings().thief; thief && thief->call == own.calls) {
        steal(gpu, thief->value * mebibyte);
    }
    const bool isDue = isDoomed() || (own.fault && own.calls >= own.fault->call && own.fault->value == gpu);
    own.lost = own.lost || (isDue && own.workInFlight);
    if (own.lost) {
        return report(cudaErrorIllegalAddress);
    }
    own.counts.launches += kind == Call::Launch ? 1 : 0;
    own.counts.copies += kind == Call::Copy ? 1 : 0;
    own.counts.waits += kind == Call::Wait ? 1 : 0;
    own.workInFlight = kind == Call::Other ? own.workInFlight : kind != Call::Wait;
    return cudaSuccess;
}

void meetIllegalAddress() {
    const std::scoped_lock lock(context().mutex);
    context().lost = true;
}

cudaError_t& lastError() {
    thread_local cudaError_t error = cudaSuccess;
    return error;
}

cudaError_t report(cudaError_t error) {
    return lastError() = error;
}

int& currentDevice() {
    thread_local int device = 0;
    return device;
}

bool isDevice(int device) {
    return device >= 0 && device < std::ssize(settings().visible);
}

int gpuOf(int device) {
    return settings().visible.at(device);
}

bool hasContext(int device) {
    const std::scoped_lock lock(context().mutex);
    return context().created.at(device);
}

cudaError_t createContext(int device) {
    if (!isDevice(device)) {
        return report(settings().visible.empty() ? cudaErrorNoDevice : cudaErrorInvalidDevice);
    }
    const std::scoped_lock lock(context().mutex);
    bool& created = context().created.at(device);
    created = created || take(gpuOf(device), settings().model.contextBytes);
    return created ? cudaSuccess : report(cudaErrorMemoryAllocation);
}

} // namespace simulated_gpu

void simulatedCounts(simulated_gpu::Counts* counts) {
    const std::scoped_lock lock(simulated_gpu::context().mutex);
    *counts = simulated_gpu::context().counts;
}

void simulatedFault() {
    simulated_gpu::doomAll();
}

std::size_t simulatedHolders() {
    return simulated_gpu::holdersOf(simulated_gpu::gpuOf(0)).size();
}

void simulatedThief(std::int64_t leftBytes) {
    simulated_gpu::steal(simulated_gpu::gpuOf(0), leftBytes);
}
