#pragma once

#include "engine/device/cuda.h"
#include "engine/engine.h"
#include "engine/train/torch_errors.h"

namespace headroom {

/// Once CUDA has failed, each of LibTorch's destructors warns of it. The job's failure says it once.
struct NoCudaWarnings final : c10::WarningHandler {
    void process(const c10::Warning& warning) override {
        if (!warning.msg().starts_with("CUDA warning: ")) {
            WarningHandler::process(warning);
        }
    }
};

/// Lets only the core's own errors out.
template <typename Work>
auto guarded(Work work) {
    engine::load();
    forgetCudaDevice();
    NoCudaWarnings filter;
    const c10::WarningUtils::WarningHandlerGuard filtered(&filter);
    try {
        return work();
    } catch (...) {
        const Failure failure = currentEngineFailure();
        throw Error(failure.kind, failure.message);
    }
}

} // namespace headroom
