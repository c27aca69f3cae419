#pragma once

// The values of a cuBLASLt matmul that no operator of LibTorch launched.

#include <cublasLt.h>

namespace simulated_gpu {

struct Operand {
    const void* values;
    cublasLtMatrixLayout_t layout;
};

/// d = alpha a b + beta c + the bias, in fp32.
void computeMatmul(cublasLtMatmulDesc_t operation, float alpha, Operand a, Operand b, float beta, Operand c, void* d,
                   cublasLtMatrixLayout_t ofD);

} // namespace simulated_gpu
