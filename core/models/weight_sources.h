#pragma once

#include "models/tensor_list.h"

namespace headroom {

/// Where each weight of a model comes from, worked out from the checkpoint's header alone.
struct WeightSources {
    /// One per tensor of the list. Nothing: the tensor starts from its initializer.
    std::vector<std::optional<StoredTensor>> stored;
    std::vector<std::string> missing;    ///< Of the model, and not supplied by the checkpoint.
    std::vector<std::string> leftOut;    ///< Of the checkpoint, and not used.
    std::vector<std::string> unusedHead; ///< Those of them that belong to a head which would be missed.
    std::vector<std::string> unknown;    ///< Those that belong to no known part.
    std::vector<Notice> notices;         ///< The same, in a few sentences.
    /// A checkpoint's LoRA matrices, A and B, by the weight that they are added to as it is read.
    std::map<TensorId, std::array<StoredTensor, 2>> merged;
};

/// What is taken from a checkpoint besides its encoder.
struct Reuse {
    TensorId headBelow = 0;         ///< The head's tensors before this one, if all of them fit.
    TensorId tapWeights = noTensor; ///< Left out of that "all".
    bool sameTaps = false;          ///< Otherwise their weights start afresh.
    bool adapters = false;          ///< As adapters.
    bool mergesAdapters = false;
    std::set<TensorId> furtherHeads; ///< The tensors of those that the checkpoint has too.
};

/// Matches a checkpoint's tensors to the list. An encoder tensor that is missing, misshapen or given twice is
/// refused, and so is an unknown tensor of any part that is loaded.
WeightSources matchWeights(const Architecture& architecture, const TensorList& tensors,
                           const std::vector<std::filesystem::path>& files, const Reuse& reuse);

} // namespace headroom
