#pragma once

#include "base/json.h"
#include "hub/stored_tensor.h"

#include <optional>

namespace headroom {

struct TorchFile {
    /// Of the state dict, which may lie under "model", "state_dict" or the like.
    std::vector<StoredTensor> tensors;
    /// The numbers and texts under "cfg", as WavLM's authors save it, or under its "task" and "model", as fairseq does.
    Json settings = Json::object();
};

/// Reads what torch.save wrote, as a zip archive or in the format before PyTorch 1.6, and runs nothing in it. Gives
/// nothing for any other file.
std::optional<TorchFile> readTorchFile(const CheckpointBytes& bytes);

} // namespace headroom
