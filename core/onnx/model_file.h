#pragma once

#include "base/files.h"
#include "onnx/graph.h"

namespace headroom {

/// Protocol Buffers read no message of 2 GiB.
constexpr std::int64_t mostOnnxFileBytes = 2'000'000'000;

struct OnnxModelFile {
    std::string description;
    OnnxEntries metadata;
    /// Where the file would be larger, the weights go beside it, into one with ".data" after its name.
    std::int64_t mostBytes = mostOnnxFileBytes;

    /// It holds one weight at a time.
    void write(const fs::path& file, const OnnxGraph& graph, const std::function<std::vector<float>(int id)>& read,
               const Monitor& monitor) const;
};

} // namespace headroom
