#pragma once

#include <cstdint>
#include <filesystem>
#include <istream>
#include <map>
#include <string>
#include <vector>

namespace headroom {

using Shape = std::vector<std::int64_t>;
std::int64_t elementCount(const Shape& shape);

/// Where a tensor lies in a checkpoint.
struct StoredTensor {
    std::string name;
    std::string type; ///< As safetensors spells it: "F32", "F16", "BF16", ...
    Shape shape;
    std::filesystem::path file;
    std::int64_t offset = 0; ///< From the start of the file.
    std::int64_t bytes = 0;  ///< From its first element to the end of its last.
    Shape strides;           ///< In elements. Empty when they lie in order.

    /// `count` rows of its first dimension.
    [[nodiscard]] StoredTensor rows(std::int64_t first, std::int64_t count) const;
};

std::int64_t bitsPerElement(const std::string& type);

/// A checkpoint's bytes. Every read is checked against its size before anything is allocated.
class CheckpointBytes {
public:
    /// `file` names the stream, which must outlive it.
    CheckpointBytes(std::istream& stream, std::filesystem::path file);

    [[nodiscard]] const std::filesystem::path& file() const { return file_; }
    [[nodiscard]] std::int64_t size() const { return size_; }
    [[nodiscard]] std::string read(std::int64_t offset, std::int64_t count) const;
    /// Little-endian, of up to 8 bytes. It is never negative, and small enough to add a few.
    [[nodiscard]] std::int64_t number(std::int64_t offset, std::int64_t count) const;
    void require(bool holds, std::string_view fault) const;

private:
    std::istream& stream_;
    std::filesystem::path file_;
    std::int64_t size_;
};

/// The tensors of a safetensors file or one of torch.save, from its index alone. All lie within the file.
std::vector<StoredTensor> readCheckpointIndex(const CheckpointBytes& bytes);
std::vector<StoredTensor> readCheckpointIndex(const std::filesystem::path& file);

/// Copies a tensor's bytes to `destination`, which has room for them.
void readTensorBytes(const StoredTensor& tensor, void* destination);

using StoredByName = std::map<std::string, StoredTensor>;

} // namespace headroom
