#include "base/units.h"
#include "run/examination.h"
#include "run/planning.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "trace/overview.h"

using namespace headroom;
using namespace headroom::test;

/// The shipped examples, with a tiny model and tones in place of theirs.
class ExamplesTest : public QObject {
    Q_OBJECT

    static Experiment scaledDown(const char* name, const Scratch& scratch) {
        Experiment example = loadExperiment(fs::path(HEADROOM_SOURCE_DIR) / "resources/examples" / name);
        const Experiment tones = toneExperiment(scratch);
        const auto mostSeconds = example.data.maxClipSeconds;
        example.data = tones.data;
        example.data.maxClipSeconds = mostSeconds;
        example.model.source = tones.model.source;
        example.device = tones.device;
        example.train.epochs = 4;
        example.train.precision = Precision::Fp32;
        example.memory.budget = example.memory.budget.value() / 1024;
        return example;
    }

    static std::int64_t evaluationPeakOf(const Timeline& timeline) {
        const auto phases = overviewOf(timeline).phases;
        return std::ranges::find(phases, Phase::Evaluation, &PhaseTotals::phase)->peakBytes;
    }

private Q_SLOTS:
    void aSumOfLayersEvaluatesInFlatMemory() {
        const Scratch scratch;
        Experiment experiment = scaledDown("layer-sum.toml", scratch);
        std::vector<std::int64_t> peaks;
        for (const int clips : {200, 600}) {
            experiment.data.test = {.source = repeatedClipTable(scratch, clips)};
            Watched run;
            QCOMPARE(run.train(experiment, scratch / std::to_string(clips)).test.value().clips, clips);
            peaks.push_back(evaluationPeakOf(run.history.timeline));
        }
        QCOMPARE(peaks[1], peaks[0]);
    }

    void statisticsPoolingKeepsNothingFromEpochToEpoch() {
        const Scratch scratch;
        Watched run;
        QCOMPARE(run.train(scaledDown("short-clips.toml", scratch), scratch / "run").status, RunStatus::Finished);
        std::set<std::int64_t> resting;
        for (const Timeline::Point& point : run.history.timeline.points()) {
            if (point.phase == Phase::Optimizer) {
                resting.insert(point.allocatedBytes);
            }
        }
        QVERIFY(resting.size() == 1 && run.history.alarms.empty());
    }

    void unevenClipsAllTrainWithinTheForecastDisk() {
        const Scratch scratch;
        const Experiment experiment = scaledDown("uneven-clips.toml", scratch);
        scratch.writeAudio("audio/7.wav", tone(300, 480'000, 16000, 1));
        Watched run;
        QCOMPARE(run.train(experiment, scratch / "run").status, RunStatus::Finished);
        QCOMPARE(run.history.steps.at(0).clips, 12);
        const Timeline& timeline = run.history.timeline;
        QCOMPARE(timeline.detailOf(highestPasses(timeline, 1).at(0).point).pass.clips,
                 std::vector<std::string>{"7.wav"});
        std::uintmax_t written = 0;
        for (const auto& entry : fs::recursive_directory_iterator(scratch / "run")) {
            written += entry.is_regular_file() ? entry.file_size() : 0;
        }
        VERIFY_AT_MOST(written, runFolderBytes(workloadOf(describeJob(experiment))));
    }
};

HEADROOM_TEST(ExamplesTest)
#include "examples_test.moc"
