#include "hardware/torch/kernel_compiler.h"
#include "ops/torch/cuda/row_kernels.h"
#include "support/test_main.h"

#include <fstream>
#include <set>

using namespace headroom;

/// ctest hides the system's own libraries from it, as on a machine with no CUDA toolkit.
class KernelCompilerTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void initTestCase() {
        if (!fs::exists(HEADROOM_TORCH_DIR "/lib/libtorch_cuda.so")) {
            QSKIP("This LibTorch has no CUDA, and so no NVRTC.");
        }
        QVERIFY(::dlopen(HEADROOM_TORCH_DIR "/lib/libtorch_cuda.so", RTLD_LAZY | RTLD_GLOBAL) != nullptr);
    }

    void itNeedsOnlyWhatCameWithLibTorch() {
        QVERIFY(KernelCompiler::ofLibTorch().compile(rowKernelSource(), 86).starts_with("\177ELF"));
        std::set<fs::path> folders;
        std::ifstream mappings("/proc/self/maps");
        for (std::string line; std::getline(mappings, line);) {
            if (line.find("/libnvrtc") != std::string::npos) {
                folders.insert(fs::path(line.substr(line.find('/'))).parent_path());
            }
        }
        QCOMPARE(folders.size(), 1U);
        QVERIFY(folders.begin()->string().starts_with(fs::canonical(HEADROOM_TORCH_DIR).parent_path().string()));
    }

    void aFaultInTheSourceIsRefused() {
        QVERIFY_THROWS_EXCEPTION(c10::Error, std::ignore = KernelCompiler::ofLibTorch().compile("}", 86));
    }
};

HEADROOM_TEST(KernelCompilerTest)
#include "kernel_compiler_test.moc"
