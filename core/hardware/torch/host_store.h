#pragma once

#include "hardware/torch/compute.h"

#include <ATen/core/Tensor.h>

#include <filesystem>

namespace headroom {

/// Makes the tensors that a plan keeps off the device, in RAM or in files. They bypass the allocator, so that on the
/// CPU too they are outside the budget.
class HostStore {
public:
    explicit HostStore(Compute compute) : compute_(std::move(compute)) {}

    /// Flat, in fp32. A lack of RAM is an out-of-memory error, and one of disk is ErrorKind::DiskFull.
    [[nodiscard]] at::Tensor zeros(std::int64_t count, bool inFile) const;
    /// What those that are still alive take.
    [[nodiscard]] OffDevice held() const { return *held_; }

private:
    Compute compute_;
    std::shared_ptr<OffDevice> held_ = std::make_shared<OffDevice>();
};

/// A tensor where it lies in a file, which must not be written to. Undefined if the file cannot be mapped.
at::Tensor mappedTensor(const std::filesystem::path& file, std::int64_t offset, at::IntArrayRef shape,
                        at::ScalarType type);

[[nodiscard]] bool isInFile(const at::Tensor& tensor);
/// After use: takes a contiguous tensor in a file out of resident memory. Any other is left alone.
void dropPages(const at::Tensor& tensor);

} // namespace headroom
