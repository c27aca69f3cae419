#pragma once

#include "simulated_gpu/probe.h"

#include <dlfcn.h>

/// One of the functions of simulated_gpu/probe.h. Null unless the test runs on the simulated GPU.
#define SIMULATOR(function) reinterpret_cast<decltype(&(function))>(::dlsym(RTLD_DEFAULT, #function))

#define SKIP_WITHOUT_SIMULATOR()                                                                                       \
    if (SIMULATOR(simulatedCounts) == nullptr) {                                                                       \
        QSKIP("It needs the simulated GPU, which is built only beside the CUDA 13 wheel of torch.");                   \
    }
