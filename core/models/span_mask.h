#pragma once

#include "base/random.h"
#include "models/model_spec.h"

namespace headroom {

/// SpecAugment's mask for one clip along an axis of `length`: 1 where masked. There are about
/// probability x length / span spans, at least `leastSpans`, and no more than fit. They may overlap.
std::vector<std::uint8_t> drawSpanMask(const MaskSpec& spec, std::int64_t length, RandomKey key);
/// About the mean count of what it masks.
std::int64_t expectedMasked(const MaskSpec& spec, std::int64_t length);

} // namespace headroom
