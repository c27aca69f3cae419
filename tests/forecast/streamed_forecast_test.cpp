#include "experiment/keys.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast_wording.h"
#include "models/known_models.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class StreamedForecastTest : public QObject {
    Q_OBJECT

    /// A well-known model with its feature encoder frozen, on a machine with 64 GiB of RAM and of disk to spare.
    struct Stated {
        Stated(std::string_view name, const std::string& clips, const std::vector<std::string>& taps = {})
            : spec(readModelSpec(std::ranges::find(knownModels(), name, &KnownModel::name)->description())),
              experiment{.model = {.freeze = {"cnn"}, .taps = taps},
                         .train = {.batch = 32},
                         .device = {.use = {"cpu"}, .threads = 2}},
              model(planModel(experiment, spec, {"first", "second"})), data(parseStatedClips(clips, spec)) {}

        [[nodiscard]] Workload workload() const {
            return {experiment, model, data.clips, data.split, runLengthOf(experiment.train, data.clips.size())};
        }

        [[nodiscard]] DeviceChoice on(const std::string& gpu, double budgetGibibytes) const {
            DeviceChoice device = expectedDevice(experiment, gpu.empty() ? std::nullopt : std::optional(gpuNamed(gpu)));
            device.precision = gpu.empty() ? "fp32" : device.precision;
            device.hostRoomBytes = device.diskRoomBytes = 64 * gibibyte;
            device.budgetBytes = std::llround(budgetGibibytes * gibibyte);
            return device;
        }

        ModelSpec spec;
        Experiment experiment;
        ModelPlan model;
        StatedClips data;
    };

    static constexpr const char* billion = "facebook/wav2vec2-xls-r-1b";

private Q_SLOTS:
    void largeModelsFitInLittle() {
        const auto verifyFit = [](const Stated& job, double gibibytes) {
            for (const char* gpu : {"", "T4", "H100"}) {
                const Planner planner(job.workload(), job.on(gpu, gibibytes));
                VERIFY_AT_MOST(planner.smallestBudget(), planner.peaks().device().budgetBytes);
                QVERIFY(planner.choose(Strategy::Auto).value().streams());
            }
        };
        verifyFit({"facebook/wav2vec2-base", "32 x 25 s", {"10"}}, 0.3);
        verifyFit({"facebook/wav2vec2-xls-r-300m", "32 x 20 s"}, 0.6);
        verifyFit({billion, "32 x 20 s"}, 1);
        verifyFit({"facebook/wav2vec2-xls-r-2b", "32 x 20 s"}, 1.5);
        verifyFit({"openai/whisper-large-v3", "32 x 20 s"}, 1.5);
    }

    void timeRisesSmoothlyAsTheBudgetFalls() {
        const Stated job(billion, "32 x 20 s");
        const Planner planner(job.workload(), job.on("3090", 16));
        double before = planner.stepSecondsOf(planner.fastestWithin(16 * gibibyte).value());
        std::set<int> blocks;
        for (std::int64_t budget = 16 * gibibyte; budget >= planner.smallestBudget(); budget -= 900 * mebibyte) {
            const PlanOption option = planner.optionOf(planner.fastestWithin(budget).value());
            VERIFY_AT_MOST(withMargin(option.peakBytes), budget);
            VERIFY_AT_MOST(std::abs(option.stepSeconds / before - 1), 0.15);
            blocks.insert(option.plan.streamedBlocks);
            before = option.stepSeconds;
        }
        QVERIFY(blocks.size() >= 8);
    }

    void theHeadlineHasRamAndDiskAndTheTimeIsAnEstimate() {
        const Stated job(billion, "32 x 20 s");
        DeviceChoice device = job.on("3060", 1);
        const Forecast inRam = forecastOf(job.workload(), device);
        QVERIFY(inRam.plan.kindsInFiles == 0 && inRam.hostBytes() > 16 * job.model.weightCount(true) * 9 / 10);
        VERIFY_CONTAINS(describeVerdict(inRam),
                        formatBytes(inRam.hostBytes()) + " of RAM and " + formatBytes(inRam.diskBytes()) + " of disk");
        VERIFY_CONTAINS(describeEstimatedTime(inRam), "RTX 3060 12 GB, and has not been measured");
        QVERIFY(inRam.remedies.back().name == "streaming" && inRam.remedies.back().savesBytes > 6 * gibibyte);

        device.hostRoomBytes = 4 * gibibyte;
        const Forecast inFiles = forecastOf(job.workload(), device);
        QVERIFY(inFiles.fits && inFiles.hostBytes() < 4 * gibibyte &&
                inFiles.diskBytes() > inRam.diskBytes() + 16 * gibibyte);
        QVERIFY(inFiles.plans.front().stepSeconds > inRam.plans.front().stepSeconds);
        QVERIFY(forecastOf(job.workload(), job.on("4090", 1)).plans.front().stepSeconds <
                inRam.plans.front().stepSeconds / 2);
        device.diskRoomBytes = 8 * gibibyte;
        VERIFY_CONTAINS(describeRefusal(forecastOf(job.workload(), device)), "There is not enough RAM or disk");
    }

    void aGpuIsKnownByItsNameOrElseTakenByItsSize() {
        QCOMPARE(ratesOf({"NVIDIA A100-SXM4-80GB", 81000 * mebibyte}).source, "A100 80 GB");
        QCOMPARE(ratesOf({"NVIDIA GeForce RTX 3060 Laptop GPU", 6 * gibibyte}).source, "RTX 3060 12 GB");
        QCOMPARE(ratesOf({"Tesla T4", 15 * gibibyte, 7}).source, "T4 16 GB");
        QCOMPARE(ratesOf({"NVIDIA L40S", 45 * gibibyte}).source, "RTX A6000 48 GB");
        QCOMPARE(ratesOf(gpuNamed("16GiB")).source, "RTX 4080 16 GB");
    }
};

HEADROOM_TEST(StreamedForecastTest)
#include "streamed_forecast_test.moc"
