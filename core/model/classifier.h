#pragma once

#include "model/model.h"

namespace headroom {

/// The head's log-probabilities, fp32 [clips, labels]. In a pre-norm model it reads the top tap through the final
/// norm, as the same model cut at that tap would give it.
at::Tensor classify(const Model& model, Encoded encoded);

} // namespace headroom
