// cuBLAS and cuBLASLt. A matmul counts as one launch, and its operator is computed on the CPU like any other.
// One that Headroom launches itself is computed by direct_matmul.cpp.

#include "cuda/context.h"
#include "cuda/direct_matmul.h"
#include "cuda/operator_scope.h"

#include <cublasLt.h>
#include <cublas_v2.h>

#include <string>

using namespace simulated_gpu;

struct cublasContext {
    cublasMath_t math = CUBLAS_DEFAULT_MATH;
    cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST;
};

namespace {

cublasStatus_t failedLaunch() {
    lastError() = cudaSuccess; // cuBLAS has a runtime of its own.
    return CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t launchProduct(const std::string& what) {
    return launchUnrun(what) ? CUBLAS_STATUS_SUCCESS : failedLaunch();
}

cublasStatus_t launchGemm(int m, int n, int k, int batch = 1) {
    return launchProduct("gemm m=" + std::to_string(m) + " n=" + std::to_string(n) + " k=" + std::to_string(k) +
                         " batch=" + std::to_string(batch));
}

} // namespace

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
    *handle = new cublasContext;
    return enter(Call::Other, "cublasCreate") == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    delete handle;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t) {
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t, void*, std::size_t) {
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    handle->math = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
    *mode = handle->math;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
    handle->pointers = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
    *mode = handle->pointers;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k, const void*,
                            const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                            cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t) {
    return launchGemm(m, n, k);
}

cublasStatus_t cublasSgemmEx(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k, const float*,
                             const void*, cudaDataType, int, const void*, cudaDataType, int, const float*, void*,
                             cudaDataType, int) {
    return launchGemm(m, n, k);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k,
                                          const void*, const void*, cudaDataType, int, long long, const void*,
                                          cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                          long long, int batch, cublasComputeType_t, cublasGemmAlgo_t) {
    return launchGemm(m, n, k, batch);
}

cublasStatus_t cublasDotEx(cublasHandle_t, int n, const void*, cudaDataType, int, const void*, cudaDataType, int, void*,
                           cudaDataType, cudaDataType) {
    return launchGemm(1, 1, n);
}

// NOLINTBEGIN(bugprone-macro-parentheses): `Real` is a type.
#define PRODUCTS_OF(letter, Real)                                                                                      \
    cublasStatus_t cublas##letter##gemm(cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k,     \
                                        const Real*, const Real*, int, const Real*, int, const Real*, Real*, int) {    \
        return launchGemm(m, n, k);                                                                                    \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##gemmStridedBatched(                                                                 \
        cublasHandle_t, cublasOperation_t, cublasOperation_t, int m, int n, int k, const Real*, const Real*, int,      \
        long long, const Real*, int, long long, const Real*, Real*, int, long long, int batch) {                       \
        return launchGemm(m, n, k, batch);                                                                             \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##gemv(cublasHandle_t, cublasOperation_t, int m, int n, const Real*, const Real*,     \
                                        int, const Real*, int, const Real*, Real*, int) {                              \
        return launchGemm(m, 1, n);                                                                                    \
    }                                                                                                                  \
    cublasStatus_t cublas##letter##dot(cublasHandle_t, int n, const Real*, int, const Real*, int, Real*) {             \
        return launchGemm(1, 1, n);                                                                                    \
    }
// NOLINTEND(bugprone-macro-parentheses)

PRODUCTS_OF(S, float)
PRODUCTS_OF(D, double)

// cuBLASLt's own functions make and fill its descriptors, which needs no GPU.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t results[], int* count) {
    results[0] = {};
    *count = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t operation, const void* alpha, const void* a,
                              cublasLtMatrixLayout_t ofA, const void* b, cublasLtMatrixLayout_t ofB, const void* beta,
                              const void* c, cublasLtMatrixLayout_t ofC, void* d, cublasLtMatrixLayout_t ofD,
                              const cublasLtMatmulAlgo_t*, void*, std::size_t, cudaStream_t) {
    if (OperatorScope::isOpen()) {
        return launchProduct("cublasLtMatmul");
    }
    if (enter(Call::Launch, "cublasLtMatmul") != cudaSuccess) {
        return failedLaunch();
    }
    if (hasValues()) {
        computeMatmul(operation, *static_cast<const float*>(alpha), {a, ofA}, {b, ofB},
                      *static_cast<const float*>(beta), {c, ofC}, d, ofD);
    }
    return CUBLAS_STATUS_SUCCESS;
}
