#include "cuda/nvrtc_tap.h"

#include "probe.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <span>
#include <sstream>

namespace simulated_gpu {
namespace {

using Dlsym = void* (*)(void*, const char*);

Dlsym realDlsym() {
    // The version is that of every glibc for x86-64.
    static const auto real = reinterpret_cast<Dlsym>(::dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
    return real;
}

/// A process may load several NVRTCs, and a function is looked up by the thread that calls it next.
thread_local void* latestNvrtc = nullptr;

struct Tap {
    std::mutex mutex;
    void* firstNvrtc = nullptr;
    std::map<nvrtcProgram, Compiled> open;
    std::deque<Compiled> finished;
};

Tap& tap() {
    static auto* const only = new Tap;
    return *only;
}

#define REAL_NVRTC(function)                                                                                           \
    reinterpret_cast<decltype(&(function))>(                                                                           \
        realDlsym()(latestNvrtc != nullptr ? latestNvrtc : tap().firstNvrtc, #function))

nvrtcResult createProgram(nvrtcProgram* program, const char* source, const char* name, int headers,
                          const char* const* texts, const char* const* names) {
    const nvrtcResult result = REAL_NVRTC(nvrtcCreateProgram)(program, source, name, headers, texts, names);
    const std::scoped_lock lock(tap().mutex);
    tap().open[*program] = {source};
    return result;
}

/// Each of the tests' many processes would take seconds to compile the same kernels, so the machine code is kept in the
/// build's folder by all that went into it.
nvrtcResult compileProgram(nvrtcProgram program, int count, const char* const* options) {
    int major = 0;
    int minor = 0;
    REAL_NVRTC(nvrtcVersion)(&major, &minor);
    std::unique_lock lock(tap().mutex);
    Compiled& compiled = tap().open[program];
    lock.unlock();
    std::string key = std::to_string(major) + "." + std::to_string(minor) + compiled.source;
    for (const std::string_view option : std::span(options, count)) {
        key += option;
        if (const std::size_t at = option.find("=sm_"); at != std::string_view::npos) {
            compiled.capability = std::stoi(std::string(option.substr(at + 4)));
        }
    }
    const std::filesystem::path kept =
        SIMULATOR_FOLDER "/kernels/" + std::to_string(std::hash<std::string>()(key)) + ".cubin";
    if (std::ifstream stream(kept, std::ios::binary); stream) {
        compiled.code = (std::ostringstream() << stream.rdbuf()).str();
        return NVRTC_SUCCESS;
    }
    const nvrtcResult result = REAL_NVRTC(nvrtcCompileProgram)(program, count, options);
    if (std::size_t size = 0;
        result == NVRTC_SUCCESS && REAL_NVRTC(nvrtcGetCUBINSize)(program, &size) == NVRTC_SUCCESS && size > 0) {
        compiled.code.resize(size);
        REAL_NVRTC(nvrtcGetCUBIN)(program, compiled.code.data());
        const std::string own = kept.string() + std::to_string(::getpid());
        std::filesystem::create_directories(kept.parent_path());
        std::ofstream(own, std::ios::binary) << compiled.code;
        std::filesystem::rename(own, kept);
    }
    return result;
}

nvrtcResult getCubinSize(nvrtcProgram program, std::size_t* size) {
    const std::scoped_lock lock(tap().mutex);
    *size = tap().open[program].code.size();
    return NVRTC_SUCCESS;
}

nvrtcResult getCubin(nvrtcProgram program, char* code) {
    const std::scoped_lock lock(tap().mutex);
    std::ranges::copy(tap().finished.emplace_back(tap().open[program]).code, code);
    return NVRTC_SUCCESS;
}

/// Null for a function that is left alone.
[[gnu::noinline]] void* listenerFor(void* library, std::string_view name) {
    void* listener = name == "nvrtcCreateProgram"    ? reinterpret_cast<void*>(&createProgram)
                     : name == "nvrtcCompileProgram" ? reinterpret_cast<void*>(&compileProgram)
                     : name == "nvrtcGetCUBINSize"   ? reinterpret_cast<void*>(&getCubinSize)
                     : name == "nvrtcGetCUBIN"       ? reinterpret_cast<void*>(&getCubin)
                                                     : nullptr;
    if (listener == nullptr || library == RTLD_DEFAULT || realDlsym()(library, name.data()) == nullptr) {
        return nullptr;
    }
    latestNvrtc = library;
    const std::scoped_lock lock(tap().mutex);
    tap().firstNvrtc = tap().firstNvrtc != nullptr ? tap().firstNvrtc : library;
    return listener;
}

} // namespace

std::optional<Compiled> findCompiled(const void* image) {
    const std::scoped_lock lock(tap().mutex);
    // Byte by byte, since the image's size is not given and it may be the shorter.
    const auto found = std::ranges::find_if(tap().finished, [&](const Compiled& compiled) {
        return std::ranges::all_of(
            compiled.code, [next = static_cast<const char*>(image)](char byte) mutable { return byte == *next++; });
    });
    return found == tap().finished.end() ? std::nullopt : std::optional(*found);
}

} // namespace simulated_gpu

/// NVRTC is opened by its path and asked by its handle, which passes a preloaded library by. So the tap is here.
void* dlsym(void* library, const char* name) noexcept {
    if (void* listener = simulated_gpu::listenerFor(library, name)) {
        return listener;
    }
    // The loader tells by the return address who is asking, so this must be compiled as a jump.
    return simulated_gpu::realDlsym()(library, name);
}

const char* simulatedKernelSource(std::size_t index) {
    const std::scoped_lock lock(simulated_gpu::tap().mutex);
    return index < simulated_gpu::tap().finished.size() ? simulated_gpu::tap().finished[index].source.c_str() : nullptr;
}
