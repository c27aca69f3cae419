#include "fuzz/targets.h"

#include "architectures/wav2vec2/wav2vec2.h"
#include "base/error.h"

#include <sstream>

namespace headroom::test {

void fuzzCheckpoint(std::string_view bytes) {
    std::istringstream stream{std::string(bytes)};
    std::vector<StoredTensor> tensors;
    try {
        tensors = readCheckpointIndex(CheckpointBytes(stream, "input"));
    } catch (const Error& refusal) {
        promise(refusal.kind() == ErrorKind::BadInput && std::string_view(refusal.what()).starts_with("input: "),
                "a refusal names the file");
        return;
    }
    for (const StoredTensor& tensor : tensors) {
        promise(tensor.offset >= 0 && tensor.bytes >= 0 && tensor.offset + tensor.bytes <= std::ssize(bytes),
                "a tensor lies in the file");
        promise(wav2vec2().canonicalName(tensor.name).size() <= tensor.name.size() * 8 + 100,
                "any name can be looked up");
        if (tensor.bytes == 0) {
            continue;
        }
        std::int64_t span = tensor.strides.empty() ? elementCount(tensor.shape) : 1;
        for (std::size_t axis = 0; axis < tensor.strides.size(); ++axis) {
            span += (tensor.shape[axis] - 1) * tensor.strides[axis];
        }
        promise(span * bitsPerElement(tensor.type) / 8 == tensor.bytes, "its bytes are those of its elements");
    }
}

} // namespace headroom::test
