#pragma once

// Each takes any bytes through a reader and all that uses its result. It throws std::logic_error if a promise is
// broken.

#include <string_view>

namespace headroom::test {

void fuzzLog(std::string_view bytes);
void fuzzPickle(std::string_view bytes);
void fuzzTrace(std::string_view bytes);

} // namespace headroom::test
