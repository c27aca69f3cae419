#include "hardware/torch/cublas_lt.h"

#include "hardware/torch/cuda_stream.h"

#include <algorithm>

namespace headroom {
namespace {

// From cublasLt.h, which the build does not need.
constexpr int computeInFp32 = 68;
constexpr int biasEpilogue = 4;
constexpr int reduceInComputeType = 2;
enum class OfOperation : std::uint8_t { TransposesA = 3, TransposesB = 4, Epilogue = 7, Bias = 8 };
enum class OfLayout : std::uint8_t { Batch = 5, BatchStep = 6 };
enum class OfPreference : std::uint8_t { Workspace = 1, Reductions = 3, AlignA = 5, AlignB, AlignC, AlignD };

int dataTypeOf(c10::ScalarType type) {
    constexpr int bf16 = 14;
    return type == c10::kFloat ? 0 : (type == c10::kHalf ? 2 : bf16);
}

/// Of those that the process has loaded. Null if there is none.
template <typename Signature>
Signature* functionNamed(const char* name) {
    return reinterpret_cast<Signature*>(VendorLibrary(nullptr).addressOf(name));
}

using SetAttribute = int(void*, int, const void*, std::size_t);

struct Functions {
    // Those of ATen/cuda/CUDAContextLight.h. The engine links no CUDA library.
    void* (*handle)() = functionNamed<void*()>("_ZN2at4cuda26getCurrentCUDABlasLtHandleEv");
    void* (*workspace)() = functionNamed<void*()>("_ZN2at4cuda22getCUDABlasLtWorkspaceEv");
    std::size_t (*workspaceBytes)() = functionNamed<std::size_t()>("_ZN2at4cuda26getCUDABlasLtWorkspaceSizeEv");

    using MakeLayout = int(void**, int, std::uint64_t, std::uint64_t, std::int64_t);
    using Matmul = int(void*, void*, const float*, const void*, void*, const void*, void*, const float*, const void*,
                       void*, void*, void*, const void*, void*, std::size_t, void*);
    MakeLayout* makeLayout = functionNamed<MakeLayout>("cublasLtMatrixLayoutCreate");
    SetAttribute* setOfLayout = functionNamed<SetAttribute>("cublasLtMatrixLayoutSetAttribute");
    int (*destroyLayout)(void*) = functionNamed<int(void*)>("cublasLtMatrixLayoutDestroy");
    SetAttribute* setOfOperation = functionNamed<SetAttribute>("cublasLtMatmulDescSetAttribute");
    Matmul* matmul = functionNamed<Matmul>("cublasLtMatmul");
};

const Functions& functions() {
    static const Functions all;
    return all;
}

template <typename Attribute, typename Value>
void set(SetAttribute* setter, void* object, Attribute attribute, const Value& value) {
    const int status = setter(object, static_cast<int>(attribute), static_cast<const void*>(&value), sizeof(Value));
    TORCH_CHECK(status == 0, "cuBLASLt refused the attribute ", static_cast<int>(attribute), " with status ", status);
}

/// False if cuBLASLt has no kernel for the matmul. Any other failure is thrown, under the name that LibTorch gives it.
bool isServed(int status) {
    constexpr std::array declines{7, 8, 15}; // An invalid value, another architecture, and not supported.
    TORCH_CHECK(status == 0 || std::ranges::count(declines, status) > 0,
                "CUDA error: ", functionNamed<const char*(int)>("cublasLtGetStatusName")(status),
                " in a planned matmul");
    return status == 0;
}

using Owned = std::unique_ptr<void, int (*)(void*)>;

/// cuBLAS takes dense lines as columns. So it sees each matrix transposed, and is given right x left.
Owned layoutOf(const MatmulKernel::Matrix& matrix) {
    void* made = nullptr;
    TORCH_CHECK(
        functions().makeLayout(&made, dataTypeOf(matrix.type), matrix.lineLength, matrix.lines, matrix.lineStep) == 0,
        "cuBLASLt could not describe a matrix");
    Owned layout(made, functions().destroyLayout);
    if (matrix.batch > 1) {
        set(functions().setOfLayout, made, OfLayout::Batch, static_cast<std::int32_t>(matrix.batch));
        set(functions().setOfLayout, made, OfLayout::BatchStep, matrix.batchStep);
    }
    return layout;
}

Owned preferenceFor(std::size_t workspaceBytes) {
    void* made = nullptr;
    TORCH_CHECK(VendorLibrary(nullptr).call("cublasLtMatmulPreferenceCreate", &made), "cuBLASLt could not search");
    Owned preference(made, functionNamed<int(void*)>("cublasLtMatmulPreferenceDestroy"));
    auto* setter = functionNamed<SetAttribute>("cublasLtMatmulPreferenceSetAttribute");
    using enum OfPreference;
    set(setter, made, Workspace, workspaceBytes);
    set(setter, made, Reductions, reduceInComputeType);
    for (const OfPreference operand : {AlignA, AlignB, AlignC, AlignD}) {
        set(setter, made, operand, static_cast<std::uint32_t>(MatmulKernel::alignment));
    }
    return preference;
}

} // namespace

MatmulKernel::MatmulKernel(const Shape& shape) {
    const Functions& own = functions();
    const VendorLibrary process(nullptr);
    void* operation = nullptr;
    if (own.handle == nullptr || own.workspace == nullptr || own.workspaceBytes == nullptr ||
        !process.call("cublasLtMatmulDescCreate", &operation, computeInFp32, dataTypeOf(c10::kFloat))) {
        return;
    }
    operation_ = Owned(operation, functionNamed<int(void*)>("cublasLtMatmulDescDestroy"));
    handle_ = own.handle();
    workspace_ = own.workspace();
    workspaceBytes_ = own.workspaceBytes();
    set(own.setOfOperation, operation, OfOperation::TransposesA, static_cast<int>(shape.right.isTransposed));
    set(own.setOfOperation, operation, OfOperation::TransposesB, static_cast<int>(shape.left.isTransposed));
    if (shape.hasBias) {
        set(own.setOfOperation, operation, OfOperation::Epilogue, biasEpilogue);
    }
    const Owned result = layoutOf(shape.result);
    if (!isServed(process.statusOf("cublasLtMatmulAlgoGetHeuristic", handle_, operation, layoutOf(shape.right).get(),
                                   layoutOf(shape.left).get(), result.get(), result.get(),
                                   preferenceFor(workspaceBytes_).get(), 1, &choice_, &choices_))) {
        choices_ = 0;
    }
}

bool MatmulKernel::run(const Shape& shape, const Addresses& addresses, bool adds, int gpu) const {
    if (choices_ == 0) {
        return false;
    }
    const Functions& own = functions();
    if (shape.hasBias) {
        set(own.setOfOperation, operation_.get(), OfOperation::Bias, addresses.bias);
    }
    const float one = 1;
    const float kept = adds ? 1 : 0;
    const Owned result = layoutOf(shape.result);
    return isServed(own.matmul(handle_, operation_.get(), &one, addresses.right, layoutOf(shape.right).get(),
                               addresses.left, layoutOf(shape.left).get(), &kept, addresses.result, result.get(),
                               addresses.result, result.get(), &choice_.algorithm, workspace_, workspaceBytes_,
                               currentCudaStream(gpu)));
}

} // namespace headroom
