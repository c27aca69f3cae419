#include "hub/stored_tensor.h"

#include "base/format.h"
#include "base/text.h"
#include "hub/safetensors.h"
#include "hub/torch_file.h"

#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>

namespace headroom {
namespace {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

[[noreturn]] void refuseDamaged(const std::filesystem::path& file, std::string_view cause) {
    refuse("{}: the checkpoint is truncated or damaged: {}. Replace it with a whole copy.", file, printable(cause));
}

} // namespace

std::int64_t elementCount(const Shape& shape) {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

/// The bits in a type's name are its size: F32, BF16, I64, U8, F8_E4M3.
std::int64_t bitsPerElement(const std::string& type) {
    const std::size_t digits = type.find_first_of("123456789");
    return digits == std::string::npos ? 8 : std::stoi(type.substr(digits, 2));
}

StoredTensor StoredTensor::rows(std::int64_t first, std::int64_t count) const {
    const std::int64_t step =
        bitsPerElement(type) / 8 * (strides.empty() ? elementCount(shape) / shape.front() : strides.front());
    StoredTensor part = *this;
    part.offset += first * step;
    part.bytes -= (shape.front() - count) * step;
    part.shape.front() = count;
    return part;
}

CheckpointBytes::CheckpointBytes(std::istream& stream, std::filesystem::path file)
    : stream_(stream), file_(std::move(file)), size_(stream.seekg(0, std::ios::end).tellg()) {
    if (size_ < 0) {
        refuse("{}: cannot be opened. Check that it is there, and its permissions.", file_);
    }
}

std::string CheckpointBytes::read(std::int64_t offset, std::int64_t count) const {
    if (offset < 0 || count < 0 || count > size_ - offset) {
        refuseDamaged(file_, fmt::format("it has {} bytes, and points to {} at byte {}", size_, count, offset));
    }
    std::string bytes(static_cast<std::size_t>(count), '\0');
    require(stream_.seekg(offset).read(bytes.data(), count).good(), "it cannot be read");
    return bytes;
}

std::int64_t CheckpointBytes::number(std::int64_t offset, std::int64_t count) const {
    std::uint64_t value = 0;
    std::ranges::copy(read(offset, count), reinterpret_cast<char*>(&value));
    return static_cast<std::int64_t>(std::min(value, std::uint64_t{1} << 56U));
}

void CheckpointBytes::require(bool holds, std::string_view fault) const {
    if (!holds) {
        refuseDamaged(file_, fault);
    }
}

std::vector<StoredTensor> readCheckpointIndex(const CheckpointBytes& bytes) {
    const std::string head = bytes.read(0, std::min<std::int64_t>(bytes.size(), 9));
    if (head.starts_with("version ")) {
        refuse("{}: is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.", bytes.file());
    }
    auto torchFile = readTorchFile(bytes);
    std::vector<StoredTensor> tensors = torchFile ? std::move(torchFile->tensors) : readSafetensorsIndex(bytes);
    for (const StoredTensor& tensor : tensors) {
        bytes.require(tensor.offset + tensor.bytes <= bytes.size(),
                      fmt::format("{} ends at byte {}, and the file has {}", tensor.name, tensor.offset + tensor.bytes,
                                  bytes.size()));
    }
    return tensors;
}

std::vector<StoredTensor> readCheckpointIndex(const std::filesystem::path& file) {
    std::ifstream stream(file, std::ios::binary);
    return readCheckpointIndex(CheckpointBytes(stream, file));
}

void readTensorBytes(const StoredTensor& tensor, void* destination) {
    std::ifstream stream(tensor.file, std::ios::binary);
    if (!stream.seekg(tensor.offset).read(static_cast<char*>(destination), tensor.bytes)) {
        refuseDamaged(tensor.file, fmt::format("{} cannot be read in full", tensor.name));
    }
}

} // namespace headroom
