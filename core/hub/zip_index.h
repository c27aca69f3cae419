#pragma once

#include "hub/stored_tensor.h"

#include <map>

namespace headroom {

struct ByteRange {
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
};

/// Where each member of an uncompressed zip archive lies, so that tensors are read in place.
/// libzip does not tell that, minizip 1.1 cannot open a member that torch.save put beyond 4 GiB, and libarchive brings
/// 36 MiB of libraries.
std::map<std::string, ByteRange> readZipIndex(const CheckpointBytes& bytes);

} // namespace headroom
