#include "cuda/operator_scope.h"

#include "cuda/context.h"
#include "cuda/memory.h"
#include "cuda/settings.h"

#include <dlfcn.h>

#include <utility>

namespace simulated_gpu {
namespace {

thread_local OperatorScope* innermostScope = nullptr;

} // namespace

OperatorScope::OperatorScope(std::string_view name)
    : name_(name), caller_(std::exchange(innermostScope, this)),
      callerSkipped_(caller_ != nullptr && (caller_->skipped_ || caller_->callerSkipped_)) {}

OperatorScope::~OperatorScope() {
    innermostScope = caller_;
}

bool OperatorScope::owesValues() const {
    return skipped_ && !callerSkipped_ && memoryHoldsValues();
}

bool OperatorScope::isOpen() {
    return innermostScope != nullptr;
}

std::string_view OperatorScope::outermostName() {
    std::string_view name;
    for (const OperatorScope* scope = innermostScope; scope != nullptr; scope = scope->caller_) {
        name = scope->name_;
    }
    return name;
}

void OperatorScope::noteSkipped(std::string_view kernel) {
    if (isOpen()) {
        innermostScope->skipped_ = true;
    } else if (memoryHoldsValues()) {
        giveUp(std::string(kernel) + " was launched outside the operators that are computed. Find its operator with "
                                     "--log, and add that in operators/interception.cpp.");
    }
}

bool hasValues() {
    const OperatorScope* scope = innermostScope;
    return memoryHoldsValues() && (scope == nullptr || !(scope->skipped_ || scope->callerSkipped_));
}

bool launchUnrun(std::string_view what) {
    if (enter(Call::Launch, what) != cudaSuccess) {
        return false;
    }
    OperatorScope::noteSkipped(what);
    return true;
}

void attachToLibTorch() {
    [[maybe_unused]] static const bool attached = [] {
        const bool hasLibTorch = ::dlopen("libtorch_cuda.so", RTLD_LAZY | RTLD_NOLOAD) != nullptr;
        if (hasLibTorch && ::dlopen(SIMULATOR_FOLDER "/libsimulated-operators.so", RTLD_NOW) == nullptr) {
            giveUp(std::string("its operators were built for another LibTorch: ") + ::dlerror());
        }
        return hasLibTorch;
    }();
}

} // namespace simulated_gpu
