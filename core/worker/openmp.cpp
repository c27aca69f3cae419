#include "worker/openmp.h"

#include "base/system.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <cstdlib>

namespace headroom {

void restartWithShortSpin(char** arguments) {
    if (environment("OMP_WAIT_POLICY") || environment("GOMP_SPINCOUNT")) {
        return;
    }
    // A program that was started through ld.so has no base, and would lose the loader's options.
    if (::setenv("GOMP_SPINCOUNT", "300", 1) == 0 && ::getauxval(AT_BASE) != 0) {
        std::error_code ignored; // If it cannot start again, it goes on as it is.
        ::execv(std::filesystem::read_symlink("/proc/self/exe", ignored).c_str(), arguments);
    }
}

} // namespace headroom
