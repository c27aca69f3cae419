#include "engine/device/fast_path_checks.h"
#include "engine/engine.h"
#include "engine/train/passes.h"
#include "memory/planner/admission.h"
#include "support/forecasts.h"
#include "support/setups.h"
#include "support/tensors.h"
#include "support/test_main.h"
#include "worker/jobs.h"

#include <ATen/core/grad_mode.h>

using namespace headroom;
using namespace headroom::test;

/// What a GPU runs, as far as the CPU can stand in for it.
class FastPathsTest : public QObject {
    Q_OBJECT

    static DeviceChoice cpuWith(const FastPaths& fastPaths) {
        return {.device = "cpu", .name = "this CPU", .precision = "fp32", .threads = 1, .fastPaths = fastPaths};
    }

    static constexpr FastPaths joinedPaths{.joinedFrontEnd = true};

private Q_SLOTS:
    void cleanup() { activate(cpuWith({})); }

    void aFastPathThatFailsItsCheckIsTurnedOffWithAWarning() {
        DeviceChoice device = cpuWith({.fusedDropout = true, .joinedFrontEnd = true, .fusedLayers = true});
        checkFastPaths(device, baseModelSpec(), {});
        std::vector<Notice> notices;
        device.warnOfFallbacks(notices);
        QCOMPARE(notices.size(), 1U); // Its kernels need a GPU.
        VERIFY_CONTAINS(notices[0].message, "The fused layer failed its check on this CPU: ");
        QVERIFY((device.fastPaths == FastPaths{.fusedDropout = true, .joinedFrontEnd = true}));
    }

    void aGpuHasThemUnlessTheyAreTurnedOff() {
        Experiment experiment;
        const Gpu gpu = gpuNamed("3060");
        QVERIFY(expectedDevice(experiment, gpu).fastPaths == FastPaths::all());
        experiment.device.fastPaths = false;
        QVERIFY(expectedDevice(experiment, gpu).fastPaths == FastPaths());
    }

    void tf32IsWarnedOfWhereItDoesNothing() {
        Experiment experiment;
        experiment.device.tf32 = true;
        QVERIFY(expectedDevice(experiment, gpuNamed("3060")).tf32);
        VERIFY_CONTAINS(expectedDevice(experiment, gpuNamed("T4")).fallbacks.at(0), "device.tf32 has no effect on T4");
    }

    void joinedClipsGiveWhatEachGivesAlone() {
        for (std::uint64_t seed = 0; seed < 12; ++seed) {
            const Scratch scratch;
            const Job job =
                prepareJob(toneExperiment(scratch, {{"feat_extract_norm", seed % 2 == 0 ? "group" : "layer"},
                                                    {"conv_bias", seed % 3 == 0},
                                                    {"num_conv_pos_embeddings", 13 + seed}}));
            const Model model(job.model, {}, 0);
            std::vector<Waveform> audio{tone(300, 400, 16000, 1), tone(900, 640, 16000, 2)};
            for (std::uint64_t clip = 0; clip < 4; ++clip) {
                const double share = RandomKey(seed).with(clip).uniform();
                audio.push_back(tone(200 + 3000 * share, static_cast<std::size_t>(400 + 20000 * share), 16000, 3));
            }
            RandomKey(seed).shuffle(audio);
            const at::NoGradGuard noGradients;
            const auto topWith = [&](const FastPaths& fastPaths) {
                activate(cpuWith(fastPaths));
                return encode(model, audio, {{.sliceFrames = seed < 6 ? 0 : 7}}).flow.state;
            };
            VERIFY_AT_MOST(relativeGap(topWith(joinedPaths), topWith({})), 1e-5);
        }
    }

    void noJobsSmallestBudgetRisesByTheFusedKernels() {
        for (std::uint64_t seed = 0; seed < 300; ++seed) {
            const RandomKey key(seed);
            const auto pick = [&]<typename Item>(const char* what, std::initializer_list<Item> items) {
                return items.begin()[key.with(what).bits() % items.size()];
            };
            const int heads = pick("heads", {1, 4, 12, 16, 20});
            const Json config{{"model_type", pick("family", {"wav2vec2", "wavlm"})},
                              {"hidden_size", 64 * heads},
                              {"num_attention_heads", heads},
                              {"intermediate_size", 256 * heads},
                              {"do_stable_layer_norm", pick("norm", {false, true})}};
            Experiment experiment{
                .model = {.freeze = {pick("freeze", {"cnn", "1", "all"})}, .taps = {pick("tap", {"1", "3", "12"})}},
                .task = {.kind = pick("task", {"classify", "classify", "ctc", "speaker"})}};
            experiment.model.lora.resize(pick("adapters", {0U, 0U, 1U}), "all");
            experiment.train.precision = pick("precision", {Precision::Auto, Precision::Auto, Precision::Fp32});
            const ModelPlan model = planModel(experiment, readModelSpec({.config = config}), {"a", "b", "c"});
            const std::int64_t samples = pick("samples", {8000, 48000, 160000, 400000, 9600000});
            DeviceChoice device = expectedDevice(experiment, gpuNamed(pick("gpu", {"T4", "3060"})));
            const std::int64_t fused = lowestPeak(PeakModel(model, device, {}), samples, samples);
            device.fastPaths = {.pinnedCopies = true, .fusedDropout = true, .joinedFrontEnd = true};
            const std::int64_t unfused = lowestPeak(PeakModel(model, device, {}), samples, samples);
            QVERIFY2(fused <= unfused, c10::str("set-up ", seed, ": ", fused, " against ", unfused).c_str());
        }
    }

    void theForecastKnowsTheJoinedPaths() {
        int within = 0;
        constexpr int count = 20;
        for (std::uint64_t seed = 0; seed < count; ++seed) {
            const Scratch scratch;
            Experiment experiment = randomExperiment(scratch, seed);
            experiment.memory.strategy = Strategy::Auto;
            experiment.memory.cache = CachePlace::Memory;
            experiment.train.unfreezeAt = 1;
            experiment.train.precision = Precision::Fp32;
            Job job = prepareJob(experiment);
            job.split.test.clear();
            DeviceChoice device = choiceOfCpu(experiment);
            device.fastPaths = joinedPaths;
            const RunPlan plan = planRank(workloadOf(job), device);
            const Planner planner(workloadOf(job), device);
            const MemoryPlan& top = plan.options.front().plan;
            const Planner::WorstStep worst = planner.worstStep(top);
            const std::int64_t planned = std::max(worst.peakBytes, planner.peakOf(top, false).bytes());
            const RunSummary summary = engine::profile(job, plan, worst.number, 2, [](const Event&) {}, {});
            const double error = static_cast<double>(planned) / static_cast<double>(summary.peakBytes) - 1;
            qInfo("Set-up %lu: %+.1f%%", seed, 100 * error);
            verifyForecast(planned, summary.peakBytes);
            within += error <= 0.03 ? 1 : 0;
        }
        VERIFY_AT_MOST(20 * (count - within), count);
    }
};

HEADROOM_TEST(FastPathsTest)
#include "fast_paths_test.moc"
