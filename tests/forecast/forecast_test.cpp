#include "base/units.h"
#include "experiment/keys.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast_wording.h"
#include "ops/kernel_choice.h"
#include "support/setups.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class ForecastTest : public QObject {
    Q_OBJECT

    static ModelSpec baseSpec() {
        return readModelSpec({"config.json", {{"model_type", "wav2vec2"}, {"layerdrop", 0}}});
    }

    using Change = std::function<void(Split&, DeviceChoice&)>;

    /// On a machine with 64 GiB to spare, whatever this one has.
    static Forecast stated(const std::string& clips, const Json& settings, const std::optional<Gpu>& gpu = {},
                           const Change& change = {}) {
        Experiment experiment{.train = {.batch = 32, .precision = Precision::Fp32},
                              .device = {.use = {"cpu"}, .threads = 2}};
        for (const auto& item : settings.items()) {
            setKey(experiment, item.key(), item.value());
        }
        const ModelSpec spec = baseSpec();
        const ModelPlan model = planModel(experiment, spec, spec.labels);
        StatedClips data = parseStatedClips(clips, spec);
        DeviceChoice device = expectedDevice(experiment, gpu);
        device.hostRoomBytes = device.diskRoomBytes = 64 * gibibyte;
        if (change) {
            change(data.split, device);
        }
        return forecastOf({experiment, model, data.clips, data.split, runLengthOf(experiment.train, data.clips.size())},
                          device);
    }

    static double inGibibytes(std::int64_t bytes) { return static_cast<double>(bytes) / gibibyte; }

private Q_SLOTS:
    void aPlainScriptNeedsWhatWasTraced() {
        // Traced with torchaudio on fake tensors: batch, top tap, GiB.
        for (const auto& [batch, tap, traced] :
             {std::tuple{32, 12, 112.9}, {32, 10, 94.5}, {20, 10, 59.4}, {1, 12, 4.45}}) {
            const Forecast forecast = stated("32 x 400000 samples", {{"train.batch", batch}, {"model.taps", tap}});
            VERIFY_AT_MOST(std::abs(inGibibytes(forecast.plain.bytes()) / traced - 1), 0.05);
        }
    }

    void longClipsFitInTwoGibibytesAndAttentionIsNamedAsTheCost() {
        const Forecast forecast = stated("32 clips of 25 s", {{"model.taps", 10}, {"memory.budget", "2GiB"}});
        QVERIFY(forecast.fits && forecast.plan.recomputedLayers == 0 && !forecast.plan.optimizerOnHost);
        VERIFY_AT_MOST(forecast.smallestBudget, gibibyte);
        const Parts& parts = forecast.training.parts;
        VERIFY_AT_MOST(std::abs(inGibibytes(2 * parts.gradients + parts.optimizer) - 1.13), 0.01);
        VERIFY_CONTAINS(describePlainScript(forecast),
                        "Attention matrices are 66.9 GiB of it; the outputs of all layers are 1.37 GiB");
        QCOMPARE(std::ranges::max(forecast.remedies, {}, &Remedy::savesBytes).name, "lean_attention");
        VERIFY_AT_MOST(std::abs(inGibibytes(forecast.uncutPlainBytes) / 112.9 - 1), 0.05);
    }

    void oneLongClipDoesNotSlowTheOthers() {
        const Json settings{{"model.taps", 10}, {"memory.budget", "2GiB"}, {"memory.micro_batch_frames", 1000}};
        const MemoryPlan plan = stated("63 x 3 s, 1 x 60 s", settings).plan;
        QVERIFY(plan.recomputedLayers > 0 && plan.recomputedLayers < 9);
        QCOMPARE(plan.microBatchFrames, 1000);
        QCOMPARE(plan.methodFor(1000, false).recomputedLayers, 0);
    }

    void aLongClipThatIsOnlyEvaluatedDoesNotSlowTraining() {
        const Json settings{{"memory.budget", "2.2GiB"}, {"memory.micro_batch_frames", 1000}};
        const auto holdOutTheLast = [](Split& split, DeviceChoice&) { split.train.pop_back(); };
        const MemoryPlan plan = stated("64 x 10 s, 1 x 240 s", settings, {}, holdOutTheLast).plan;
        QVERIFY(plan.microBatchFrames == 1000 && plan.recomputedLayers == 0 && !plan.optimizerOnHost &&
                plan.sliceFrames > 0);
    }

    void theOptimizerMovesOnlyToAHostThatHasRoom() {
        const auto shortOfMainMemory = [](Split&, DeviceChoice& device) {
            device.hostRoomBytes = device.diskRoomBytes = 400 * mebibyte;
        };
        const Forecast smallest =
            stated("32 x 25 s", {{"memory.strategy", "smallest"}}, gpuNamed("T4"), shortOfMainMemory);
        QVERIFY(smallest.fits && !smallest.plan.optimizerOnHost);
        const Forecast tight = stated("32 x 25 s", {{"memory.budget", "1.1GiB"}}, gpuNamed("T4"), shortOfMainMemory);
        QVERIFY(!tight.fits && stated("32 x 25 s", {{"memory.budget", "1.1GiB"}}, gpuNamed("T4")).fits);
        VERIFY_CONTAINS(describeShortfall(tight), "There is not enough RAM or disk");
        const auto withDisk = [](Split&, DeviceChoice& device) { device.hostRoomBytes = 400 * mebibyte; };
        const MemoryPlan filed = stated("32 x 25 s", {{"memory.budget", "1.1GiB"}}, gpuNamed("T4"), withDisk).plan;
        QVERIFY(filed.optimizerOnHost && filed.kindsInFiles == 1 && !filed.streams());
        QVERIFY(!stated("2 x 4 h", {{"data.max_clip_seconds", 10}}, gpuNamed("T4"), shortOfMainMemory).fits);
    }

    void anyBudgetFromTheSmallestUpGetsAPlanThatKeepsToIt() {
        for (std::uint64_t seed = 0; seed < 40; ++seed) {
            const Scratch scratch;
            Job job = describeJob(randomExperiment(scratch, seed));
            job.experiment.memory.strategy = Strategy::Auto;
            DeviceChoice device =
                expectedDevice(job.experiment, seed % 2 == 0 ? std::optional(gpuNamed("L4")) : std::nullopt);
            const Planner planner(workloadOf(job), device);
            QVERIFY(!planner.fastestWithin(planner.smallestBudget() - 1));
            for (std::int64_t spare = 0; spare < 64 * mebibyte; spare = 3 * spare + 10000) {
                device.budgetBytes = planner.smallestBudget() + spare;
                const Forecast forecast = forecastOf(workloadOf(job), device);
                QVERIFY(forecast.fits);
                VERIFY_AT_MOST(withMargin(forecast.peak().bytes()), device.budgetBytes);
                std::int64_t saved = 0;
                for (const Remedy& remedy : forecast.remedies) {
                    QVERIFY(remedy.savesBytes >= 0);
                    saved += remedy.savesBytes;
                }
                QCOMPARE(saved, std::max<std::int64_t>(forecast.plain.bytes() - forecast.peak().bytes(), 0));
                const auto options = planner.optionsFrom(forecast.plan);
                QVERIFY(std::ranges::is_sorted(options, std::greater(), &PlanOption::peakBytes));
                VERIFY_AT_MOST(options.back().peakBytes, planner.smallestBudget());
            }
        }
    }

    void eachOptionSavesWhatItSays() {
        const Json settings{{"model.taps", 10}, {"memory.budget", "1GiB"}};
        const Forecast forecast = stated("4 x 10 s, 1 x 10 min", settings, gpuNamed("3060"));
        QVERIFY(!forecast.fits);
        QCOMPARE(forecast.limitingSeconds, 600.0);
        QCOMPARE(forecast.options.size(), 3U);
        for (const Option& option : forecast.options) {
            Json changed = settings;
            changed[option.key] = option.value;
            const Forecast after = stated("4 x 10 s, 1 x 10 min", changed, gpuNamed("3060"));
            QCOMPARE(after.smallestBudget, forecast.smallestBudget - option.savesBytes);
            VERIFY_CONTAINS(describeRefusal(forecast), option.key);
            QVERIFY(after.fits || option.name != "max_clip_seconds");
        }
    }

    void theSmallestBudgetCanBeTypedAndOptionsCombine() {
        Json settings{{"memory.budget", "20MiB"}};
        const Forecast forecast = stated("32 x 25 s", settings);
        VERIFY_CONTAINS(describeRefusal(forecast), "All of them together");
        QVERIFY(stated("32 x 25 s", {{"memory.budget", budgetToType(forecast.smallestBudget)}}).fits);
        for (const Option& option : forecast.options) {
            settings[option.key] = option.value;
        }
        VERIFY_AT_MOST(
            std::abs(inGibibytes(stated("32 x 25 s", settings).smallestBudget - forecast.smallestBudgetWithAllOptions)),
            0.005);
    }

    void aGpusBudgetLeavesOutItsContextAndOtherPrograms() {
        Gpu gpu = gpuNamed("8 GiB");
        const Forecast alone = stated("32 x 25 s", Json::object(), gpu);
        gpu.otherProgramsBytes = 5 * gibibyte;
        const Forecast sharing = stated("32 x 25 s", Json::object(), gpu);
        VERIFY_AT_MOST(alone.device.budgetBytes, gpu.totalBytes - alone.device.contextBytes);
        VERIFY_AT_MOST(sharing.device.budgetBytes, 3 * gibibyte - alone.device.contextBytes);
        QVERIFY(sharing.fits && sharing.peak().bytes() < alone.peak().bytes());
        QVERIFY(alone.training.parts.weights % cudaBlockGranule == 0 &&
                alone.evaluation.parts.workspace > 16 * mebibyte);
        QVERIFY(alone.transformers.batch > sharing.transformers.batch);
        QCOMPARE(alone.transformers.batch * alone.transformers.accumulation, 32);
    }

    void kernelsThatAGpuLacksOrGetsWrongAreNotUsed() {
        VERIFY_CONTAINS(refusalOf([] { stated("1 x 1 s", {{"train.precision", "bf16"}}, gpuNamed("V100")); }), "lacks");
        const auto kernelOnT4 = [](const std::vector<std::int64_t>& frames, double dropoutRate) {
            return AttentionCase{true, true, false, 12, 64, dropoutRate, false, true, frames}.kernel(
                FastPaths::all(false));
        };
        QCOMPARE(kernelOnT4({13000}, 0.1), AttentionKernel::FusedByClip);
        QCOMPARE(kernelOnT4({14000}, 0.1), AttentionKernel::Blockwise);
        QCOMPARE(kernelOnT4({100, 200}, 0), AttentionKernel::Efficient);
        QCOMPARE(kernelOnT4({100, 200}, 0.1), AttentionKernel::Batched);
    }

    void aGpuThatOthersHaveFilledIsNamedAsTheCause() {
        Gpu gpu = gpuNamed("T4");
        gpu.otherProgramsBytes = gpu.totalBytes - 600 * mebibyte;
        VERIFY_CONTAINS(describeShortfall(stated("8 x 5 s", {}, gpu)), "Other programs hold 14.0 GiB of the GPU");
    }

    void gpusAreFoundByPartOfTheirName() {
        QCOMPARE(gpuNamed("rtx-4090").name, "RTX 4090 24 GB");
        QCOMPARE(gpuNamed("RTX 3050 8 GB").totalBytes, 8 * gibibyte * 95 / 100);
        QCOMPARE(gpuNamed("16GB").totalBytes, 16'000'000'000);
        VERIFY_CONTAINS(refusalOf([] { gpuNamed("A100"); }),
                        "ambiguous. Give a size such as 16GiB, or one of: A100 40 GB");
        VERIFY_CONTAINS(refusalOf([] { gpuNamed("Voodoo"); }), "not known");
    }

    void lengthsAreReadAsPeopleWriteThem() {
        const ModelSpec spec = baseSpec();
        for (const char* text : {"32 clips of 25 s", "32x25s", " 32 × 25.0 Seconds each", "32 of 400,000 samples",
                                 "30 x 25 s and 2 x 25000 ms", "31*25s, 1 clip of 25 sec,"}) {
            const StatedClips data = parseStatedClips(text, spec);
            QCOMPARE(data.split.train.size(), 32U);
            QCOMPARE(data.clips.back().audio.frames, 400000);
        }
        QCOMPARE(parseStatedClips("20 s", spec).clips.at(0).audio.frames, 320000);
        for (const char* text : {"", "32", "32 x 25", "0 x 5 s", "1.5 x 5 s", "3 x -5 s", "3 x 1.2.3 s", "3 x 5 s 4",
                                 "3 x 2,5 s", "3 x 5 months"}) {
            VERIFY_CONTAINS(refusalOf([&] { parseStatedClips(text, spec); }), "cannot be read");
        }
        VERIFY_CONTAINS(refusalOf([&] { parseStatedClips("2 x 399 samples", spec); }), "from 400 samples");
        VERIFY_CONTAINS(refusalOf([&] { parseStatedClips("99999999999999999999 x 1 s", spec); }), "State fewer");
    }
};

HEADROOM_TEST(ForecastTest)
#include "forecast_test.moc"
