#include "cuda/direct_matmul.h"

#include "cuda/context.h"
#include "cuda/memory.h"
#include "cuda/settings.h"

#include <c10/util/BFloat16.h>
#include <c10/util/Half.h>
#include <dlfcn.h>

#include <vector>

namespace simulated_gpu {
namespace {

/// This library links neither cuBLASLt nor LibTorch, which has the BLAS.
template <typename Function>
Function* loaded(const char* name) {
    return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
}

template <typename Value>
Value attributeOf(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
    static auto* get = loaded<decltype(cublasLtMatrixLayoutGetAttribute)>("cublasLtMatrixLayoutGetAttribute");
    Value value{};
    get(layout, attribute, &value, sizeof(value), nullptr);
    return value;
}

template <typename Value>
Value attributeOf(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
    static auto* get = loaded<decltype(cublasLtMatmulDescGetAttribute)>("cublasLtMatmulDescGetAttribute");
    Value value{};
    get(operation, attribute, static_cast<void*>(&value), sizeof(Value), nullptr);
    return value;
}

struct Layout {
    cudaDataType type;
    int rows;
    int columns = 1;
    std::int64_t columnStep = 0;
    int batch = 1;
    std::int64_t batchStep = 0;

    static Layout of(cublasLtMatrixLayout_t layout) {
        return {attributeOf<cudaDataType>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
                static_cast<int>(attributeOf<std::uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
                static_cast<int>(attributeOf<std::uint64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
                attributeOf<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
                attributeOf<int>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
                attributeOf<std::int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)};
    }

    /// With each value of one matrix of the batch, and its place in a dense copy.
    template <typename Visit>
    void forEach(const void* values, int matrix, Visit visit) const {
        const auto ofType = [&](auto* first) {
            for (std::int64_t column = 0; column < columns; ++column) {
                for (int row = 0; row < rows; ++row) {
                    visit(first[matrix * batchStep + column * columnStep + row], column * rows + row);
                }
            }
        };
        void* own = const_cast<void*>(values);
        type == CUDA_R_32F   ? ofType(static_cast<float*>(own))
        : type == CUDA_R_16F ? ofType(static_cast<c10::Half*>(own))
                             : ofType(static_cast<c10::BFloat16*>(own));
    }

    [[nodiscard]] std::vector<float> read(const void* values, int matrix) const {
        std::vector<float> dense(static_cast<std::size_t>(rows) * columns);
        forEach(values, matrix, [&](auto value, std::int64_t place) { dense[place] = value; });
        return dense;
    }
};

} // namespace

void computeMatmul(cublasLtMatmulDesc_t operation, float alpha, Operand a, Operand b, float beta, Operand c, void* d,
                   cublasLtMatrixLayout_t ofD) {
    using Gemm = void(const char*, const char*, const int*, const int*, const int*, const float*, const float*,
                      const int*, const float*, const int*, const float*, float*, const int*);
    static auto* gemm = loaded<Gemm>("sgemm_");
    if (!deviceMappingAt(a.values) || !deviceMappingAt(b.values) || !deviceMappingAt(d)) {
        meetIllegalAddress();
        return;
    }
    const Layout ofA = Layout::of(a.layout);
    const Layout ofB = Layout::of(b.layout);
    const Layout result = Layout::of(ofD);
    const bool turnsA = attributeOf<cublasOperation_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N;
    const bool turnsB = attributeOf<cublasOperation_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N;
    const int depth = turnsA ? ofA.rows : ofA.columns;
    if (depth != (turnsB ? ofB.columns : ofB.rows) || result.rows != (turnsA ? ofA.columns : ofA.rows) ||
        result.columns != (turnsB ? ofB.rows : ofB.columns)) {
        giveUp("the shapes of a cuBLASLt matmul do not fit together.");
    }
    const auto bias =
        attributeOf<cublasLtEpilogue_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE) == CUBLASLT_EPILOGUE_BIAS
            ? Layout{result.type, result.rows}.read(attributeOf<void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER), 0)
            : std::vector<float>();
    for (int matrix = 0; matrix < result.batch; ++matrix) {
        std::vector<float> sums = Layout::of(c.layout).read(c.values, matrix); // With a beta of 0, BLAS ignores them.
        gemm(turnsA ? "T" : "N", turnsB ? "T" : "N", &result.rows, &result.columns, &depth, &alpha,
             ofA.read(a.values, matrix).data(), &ofA.rows, ofB.read(b.values, matrix).data(), &ofB.rows, &beta,
             sums.data(), &result.rows);
        result.forEach(d, matrix, [&](auto& value, std::int64_t place) {
            value = sums[place] + (bias.empty() ? 0 : bias[place % result.rows]);
        });
    }
}

} // namespace simulated_gpu
