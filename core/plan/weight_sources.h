#pragma once

#include "plan/tensor_list.h"

namespace headroom {

/// Where each weight of a model comes from, worked out from the checkpoint's header alone.
struct WeightSources {
    /// One per tensor of the list. Nothing: the tensor starts from its initializer.
    std::vector<std::optional<StoredTensor>> stored;
    std::vector<std::string> missing; ///< Of the model, and not supplied by the checkpoint.
    std::vector<std::string> leftOut; ///< Of the checkpoint, and not used.
    std::vector<Notice> notices;      ///< The same, in a few sentences.
};

/// Matches a checkpoint's tensors to the list. An encoder tensor that is missing, misshapen or given twice is
/// refused. The checkpoint's head is used only if `sameHead` and all of it fits.
WeightSources matchWeights(const TensorList& tensors, const std::vector<std::filesystem::path>& files, bool sameHead);

} // namespace headroom
