#include "setup/system_report.h"
#include "setup/wheels.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class TorchBuildsTest : public QObject {
    Q_OBJECT

    static GpuFacts machineWith(int capability, int driverCuda) {
        return {.gpus = {{.name = "Card", .major = capability / 10, .minor = capability % 10}},
                .hasDriver = true,
                .driverCuda = driverCuda,
                .hasNvidiaHardware = true};
    }

private Q_SLOTS:
    void theBuildSuitsTheGpuAndTheDriver() {
        QCOMPARE(suitedBuild(machineWith(90, 13000)).name, "cu130");
        QCOMPARE(suitedBuild(machineWith(86, 12040)).name, "cu128");
        QCOMPARE(suitedBuild(machineWith(70, 13000)).name, "cu126"); // A V100.
        QCOMPARE(suitedBuild(machineWith(61, 12020)).name, "cu126"); // A GTX 1080 Ti.
        QCOMPARE(suitedBuild(machineWith(120, 12080)).name, "cu128");
        QCOMPARE(suitedBuild(machineWith(86, 11080)).name, "cpu");
        QCOMPARE(suitedBuild({}).name, "cpu");
        QCOMPARE(suitedBuild({.hasSlurm = true}).name, "cu126");
    }

    void followingTheAdviceBringsTheGpuIntoUse() {
        for (const int capability : {37, 50, 61, 70, 75, 80, 89, 90, 100, 120}) {
            for (const int driver : {11080, 12000, 12060, 12090, 13000, 13010}) {
                const GpuFacts facts = machineWith(capability, driver);
                const TorchBuild& suited = suitedBuild(facts);
                QCOMPARE(whyNoGpu(facts, suited.cuda).empty(), suited.cuda > 0);
                VERIFY_CONTAINS(whyNoGpu(facts, 0), suited.cuda > 0 ? "fetch --torch " + suited.name : "No build");
            }
        }
    }

    void aLoginNodeWantsCudaThoughItHasATorch() {
        SystemReport system{{.hasSlurm = true}, LibTorch{}};
        qunsetenv("HEADROOM_TORCH");
        QCOMPARE(system.wantedBuild().value().name, "cu126");
        system.torch = LibTorch{.cuda = 13000};
        QVERIFY(!system.wantedBuild());
        QVERIFY(!(SystemReport{{}, LibTorch{}}.wantedBuild()));
    }

    void anOldSecondGpuDoesNotKeepTheFirstFromTraining() {
        GpuFacts facts = machineWith(90, 13000);
        facts.gpus.push_back({.name = "Display", .major = 3, .minor = 5});
        QCOMPARE(suitedBuild(facts).name, "cu130");
        QVERIFY(whyNoGpu(facts, 13000).empty() && !(SystemReport{facts, LibTorch{.cuda = 13000}}.wantedBuild()));
    }

    void saysWhyNoGpuIsUsed() {
        VERIFY_CONTAINS(whyNoGpu({.hasDriver = true, .startError = 999, .visibleDevices = "0"}, 0), "CUDA error 999");
        VERIFY_CONTAINS(whyNoGpu({}, 0), "no NVIDIA GPU");
        VERIFY_CONTAINS(whyNoGpu({.hasAmdHardware = true}, 0), "AMD");
        VERIFY_CONTAINS(whyNoGpu({.hasSlurm = true}, 0), "srun --gpus=1");
        VERIFY_CONTAINS(whyNoGpu({.hasNvidiaHardware = true}, 0), "libcuda.so.1");
        VERIFY_CONTAINS(whyNoGpu({.hasDriver = true, .startError = 803}, 0), "Restart");
        VERIFY_CONTAINS(whyNoGpu({.hasDriver = true, .startError = 100, .visibleDevices = ""}, 0),
                        "CUDA_VISIBLE_DEVICES");
        VERIFY_CONTAINS(whyNoGpu(machineWith(70, 13000), 13000), "too new for the Card");
        VERIFY_CONTAINS(whyNoGpu(machineWith(80, 12040), 13000), "needs a driver for CUDA 13");
        VERIFY_CONTAINS(whyNoGpu(machineWith(80, 12040), std::nullopt), "not installed");
        VERIFY_CONTAINS(refusalOf([] { torchBuildNamed("cu999"); }), "cpu, cu126");
    }

    void readsWhichCudaLibrariesAWheelNeeds() {
        const std::string metadata =
            "Name: x\n"
            "Requires-Dist: sympy>=1.13\n"
            "Requires-Dist: triton==3.6.0\n"
            "Requires-Dist: cuda-toolkit[cublas,cudart]==13.0.2; platform_system == \"Linux\"\n"
            "Requires-Dist: nvidia-cublas (==13.1.0.3.*) ; extra == 'cublas'\n"
            "Requires-Dist: nvidia-npp==13.0.*; extra == \"npp\"\n";
        const auto needed = cudaRequirementsIn(metadata, {"cublas"});
        QCOMPARE(needed.size(), 2U);
        QVERIFY(needed[0].name == "cuda-toolkit" && needed[0].version == "13.0.2" && needed[0].extras.size() == 2);
        QVERIFY(needed[1].name == "nvidia-cublas" && needed[1].version == "13.1.0.3.*");
    }

    void takesTheNewestWheelForThisMachine() {
        const auto link = [](const std::string& file, const std::string& sum) {
            return "<a href=\"../../f/" + file + sum + "\">" + file + "</a>\n";
        };
        const std::string sum = "#sha256=" + std::string(64, 'a');
        const std::string page = link("p-1.2.9-py3-none-any.whl", sum) + link("p-1.2.10-py3-none-any.whl", sum) +
                                 link("p-1.2.11-py3-none-win_amd64.whl", sum) + link("p-1.2.12-py3-none-any.whl", "") +
                                 link("p-1.20-py3-none-any.whl", sum);
        QCOMPARE(wheelOnPage(page, "http://index.invalid/simple/p/", "1.2.*").value().url,
                 "http://index.invalid/f/p-1.2.12-py3-none-any.whl");
        QCOMPARE(wheelOnPage(page, "http://index.invalid/simple/p/", "1.2.10").value().sha256, std::string(64, 'a'));
        QVERIFY(!wheelOnPage(page, "http://index.invalid/simple/p/", "1.2.11"));
        QVERIFY(
            wheelOnPage(link("p-1-py3-none-any.whl", "#md5=ab"), "http://index.invalid/", "1").value().sha256.empty());
    }
};

HEADROOM_TEST(TorchBuildsTest)
#include "torch_builds_test.moc"
