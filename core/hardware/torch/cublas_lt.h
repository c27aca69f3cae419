#pragma once

// The cuBLASLt that LibTorch has loaded, with LibTorch's handle and workspace, so that it takes no more memory.

#include <c10/core/ScalarType.h>

#include <array>
#include <compare>
#include <memory>

namespace headroom {

/// The kernel that cuBLASLt picks for one shape of matmul, for use on similar ones. It belongs to the thread that made
/// it, and to the GPU and the stream that were current then.
class MatmulKernel {
public:
    /// In bytes, of every address and step.
    static constexpr std::int64_t alignment = 16;

    /// Its lines are dense. They are its rows, or its columns if it is transposed.
    struct Matrix {
        c10::ScalarType type;
        bool isTransposed;
        std::int64_t lineLength;
        std::int64_t lines;
        std::int64_t lineStep;
        std::int64_t batch;
        std::int64_t batchStep;

        auto operator<=>(const Matrix&) const = default; // NOLINT(modernize-use-nullptr): it has no pointer.
    };

    struct Shape {
        Matrix left;
        Matrix right;
        Matrix result;
        bool hasBias;

        auto operator<=>(const Shape&) const = default; // NOLINT(modernize-use-nullptr)
    };

    struct Addresses {
        const void* left;
        const void* right;
        const void* bias;
        void* result;
    };

    explicit MatmulKernel(const Shape& shape);

    /// On the thread's current stream, with sums in fp32. False if no kernel was found, or it does not serve `shape`.
    [[nodiscard]] bool run(const Shape& shape, const Addresses& addresses, bool adds, int gpu) const;

private:
    /// cublasLtMatmulHeuristicResult_t
    struct Choice {
        std::array<std::uint64_t, 8> algorithm;
        std::size_t workspaceBytes;
        std::array<int, 6> rest;
    };

    void* handle_ = nullptr;
    void* workspace_ = nullptr;
    std::size_t workspaceBytes_ = 0;
    std::shared_ptr<void> operation_;
    Choice choice_{};
    int choices_ = 0;
};

} // namespace headroom
