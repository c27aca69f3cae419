#include "fuzz/targets.h"

#include <cstddef>

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
    headroom::test::HEADROOM_FUZZ_TARGET({data, size});
    return 0;
}
