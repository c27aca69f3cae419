#pragma once

#include "base/json.h"
#include "hub/stored_tensor.h"

namespace headroom {

bool isTorchFile(const CheckpointBytes& bytes);

/// The tensors of a state dict that torch.save wrote, as a zip archive or in the format before PyTorch 1.6. It may lie
/// under "model", "state_dict" or the like. Nothing in the file is run.
std::vector<StoredTensor> readTorchIndex(const CheckpointBytes& bytes);

/// The numbers and texts under "cfg" in such a file, as WavLM's authors save it, or under its "task" and "model", as
/// fairseq does. Empty for any other file.
Json readTorchSettings(const CheckpointBytes& bytes);

} // namespace headroom
