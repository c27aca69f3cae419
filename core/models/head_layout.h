#pragma once

#include "models/tensor_list.h"

namespace headroom {

/// How a head's outputs for the windows of a long clip become the clip's.
enum class Joining {
    Mean,             ///< By frames. With mean pooling and a linear head, that is the result of pooling all frames.
    LogProbabilities, ///< The same, normalised again.
    Sum,
    Frames, ///< The head gives a row for each frame, and they follow each other.
};

/// The tensors of a further head have this and its name before their own.
constexpr std::string_view furtherHeadsPrefix = "heads.";

struct HeadLayout {
    TaskSettings task;
    std::vector<std::string> labels; ///< The classes, columns, speakers or tokens, in the order of the output.
    std::set<int> taps;              ///< Those of the selection that it reads.
    double dropout = 0;
    TensorId tapWeights = noTensor; ///< Absent with one tap.
    TensorId firstTensor = noTensor;
    TensorId endTensor = noTensor; ///< The one after its last.
    /// The first tensor that is of no use with other labels. So are all after it.
    TensorId firstBoundToLabels = noTensor;
    Joining joining = Joining::Mean;
    /// Its targets are the front end's own output at the masked frames, so held-out clips are masked too.
    bool isSelfSupervised = false;
    std::any parts; ///< What only its task reads.

    template <typename Parts>
    [[nodiscard]] const Parts& partsAs() const {
        return std::any_cast<const Parts&>(parts);
    }
};

} // namespace headroom
