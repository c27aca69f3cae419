#include "cuda/host_kernel.h"

#include "cuda/settings.h"

#include <dlfcn.h>
#include <set>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>
#include <sstream>

namespace simulated_gpu {
namespace {

namespace fs = std::filesystem;

constexpr const char* preludeFile = SIMULATOR_SOURCES "/cuda/kernel_prelude.h";

/// `asm("cvt.f32.f16 %0, %1;" : "=f"(a) : "h"(b));` becomes `ptx_cvt_f32_f16((a), (b));`.
std::string withPtxAsCalls(std::string source) {
    const std::regex statement(R"re(asm\s*(?:volatile\s*)?\(\s*"([\w.]+)[^"]*"\s*:([^;]*)\);)re");
    std::string result;
    for (std::smatch match; std::regex_search(source, match, statement); source = match.suffix()) {
        std::string function = "ptx_" + match[1].str();
        std::ranges::replace(function, '.', '_');
        const std::string operands = std::regex_replace(match[2].str(), std::regex(R"re(:\s*")re"), ", \"");
        result.append(match.prefix()).append(function).append("(");
        result.append(std::regex_replace(operands, std::regex(R"re("[^"]*")re"), "")).append(");");
    }
    return result + source;
}

std::string textOf(const fs::path& file) {
    return (std::ostringstream() << std::ifstream(file).rdbuf()).str();
}

bool compile(const fs::path& source, const fs::path& library) {
    std::vector<const char*> words{SIMULATOR_COMPILER,
                                   "-std=c++20",
                                   "-O2",
                                   "-shared",
                                   "-fPIC",
                                   "-fno-strict-aliasing",
                                   "-fno-semantic-interposition",
                                   "-Wl,-Bsymbolic",
                                   source.c_str(),
                                   "-o",
                                   library.c_str(),
                                   nullptr};
    pid_t compiler = 0;
    int status = 0;
    return ::posix_spawn(&compiler, words[0], nullptr, nullptr, const_cast<char**>(words.data()), environ) == 0 &&
           ::waitpid(compiler, &status, 0) == compiler && status == 0;
}

/// Libraries are kept in the build's folder by all that went into them, so each is compiled once.
void* loadCompiled(const std::string& text) {
    const std::string headers =
        textOf(preludeFile) + textOf(fs::path(preludeFile).replace_filename("kernel_threads.h"));
    const std::string stem = SIMULATOR_FOLDER "/kernels/" + std::to_string(std::hash<std::string>()(headers + text));
    const fs::path library = stem + ".so";
    if (!fs::exists(library)) {
        const std::string own = stem + "-" + std::to_string(::getpid());
        fs::create_directories(library.parent_path());
        std::ofstream(own + ".cpp") << text;
        if (!compile(own + ".cpp", own + ".so")) {
            giveUp(own + ".cpp does not compile for the host. Add what it lacks to " + preludeFile + ".");
        }
        fs::rename(own + ".cpp", stem + ".cpp");
        fs::rename(own + ".so", library);
    }
    void* loaded = ::dlopen(library.c_str(), RTLD_NOW);
    if (loaded == nullptr) {
        giveUp(::dlerror());
    }
    return loaded;
}

} // namespace

void HostKernel::run(Index grid, Index block, void** arguments) {
    std::call_once(loaded_, [this] {
        std::ostringstream text;
        text << "#include \"" << preludeFile << "\"\n" << withPtxAsCalls(source_) << "\n";
        // One library serves all the kernels of a source.
        std::set<std::string> names{name_};
        const std::regex kernel(R"re(extern "C" __global__ void (?:__launch_bounds__\(\w+\) )?(\w+)\()re");
        std::for_each(std::sregex_iterator(source_.begin(), source_.end(), kernel), {},
                      [&](const std::smatch& match) { names.insert(match[1]); });
        for (const std::string& name : names) {
            text << "SIMULATED_ENTRIES(" << name << ")\n";
        }
        void* library = loadCompiled(text.str());
        check_ = reinterpret_cast<decltype(check_)>(::dlsym(library, ("simulatedCheck_" + name_).c_str()));
        thread_ = reinterpret_cast<decltype(thread_)>(::dlsym(library, ("simulatedThread_" + name_).c_str()));
    });
    const bool hasBarriers = source_.find("__sync") != std::string::npos || source_.find("__shfl") != std::string::npos;
    if (check_(arguments)) {
        runGrid(grid, block, hasBarriers, [&] { thread_(arguments); });
    }
}

} // namespace simulated_gpu
