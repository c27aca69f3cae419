#include "analysis/examination.h"
#include "base/units.h"
#include "memory/trace/overview.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// The shipped examples, with a tiny model and tones in place of theirs.
class ExamplesTest : public QObject {
    Q_OBJECT

    static Experiment scaledDown(const char* name, const Scratch& scratch, const Json& config = Json::object()) {
        Experiment example = loadExperiment(fs::path(HEADROOM_SOURCE_DIR) / "resources/examples" / name);
        const Experiment tones = toneExperiment(scratch, config);
        const auto mostSeconds = example.data.maxClipSeconds;
        example.data = tones.data;
        example.data.maxClipSeconds = mostSeconds;
        example.model.source = tones.model.source;
        example.device = tones.device;
        example.train.epochs = 4;
        example.train.precision = Precision::Fp32;
        example.memory.budget = example.memory.budget.value() / 1024;
        example.memory.microBatchFrames = 1000;
        return example;
    }

    static std::int64_t evaluationPeakOf(const Timeline& timeline) {
        const auto phases = overviewOf(timeline).phases;
        return std::ranges::find(phases, Phase::Evaluation, &PhaseTotals::phase)->peakBytes;
    }

private Q_SLOTS:
    void aSumOfLayersEvaluatesInFlatMemory() {
        const Scratch scratch;
        Experiment experiment =
            scaledDown("layer-sum.toml", scratch, {{"model_type", "unispeech-sat"}, {"use_weighted_layer_sum", true}});
        std::vector<std::int64_t> peaks;
        for (const int clips : {200, 600}) {
            experiment.data.test = {.source = repeatedClipTable(scratch, clips)};
            Watched run;
            QCOMPARE(run.train(experiment, scratch / std::to_string(clips)).test.value().clips, clips);
            QCOMPARE(run.history.end.value().tapWeights.size(), 4U);
            peaks.push_back(evaluationPeakOf(run.history.timeline));
        }
        QCOMPARE(peaks[1], peaks[0]);
    }

    void pretrainingReadsManyTablesAndItsRunIsAModel() {
        const Scratch scratch;
        const fs::path examples = fs::path(HEADROOM_SOURCE_DIR) / "resources/examples";
        const Json own = readJsonObject(examples / "pretraining-config.json");
        Experiment tuning = toneExperiment(scratch);
        scratch.write("pretraining-config.json",
                      tinyConfig({{"conv_kernel", own["conv_kernel"]}, {"conv_stride", own["conv_stride"]}}).dump());
        scratch.write("tables/de/train_10.tsv", "path\n0.wav\n1.wav\n2.wav\n");
        scratch.write("tables/fr/train_10.tsv", "path\n3.wav\n4.wav\n");
        scratch.write("tables/de/dev_10.tsv", "path\n5.wav\n");
        scratch.write("tables/fr/dev_10.tsv", "path\n7.wav\n");
        Experiment experiment = loadExperiment(scratch.write("e.toml", bytesOf(examples / "pretraining.toml")));
        experiment.device = tuning.device;
        experiment.train.epochs = 2;
        const RunSummary summary = Watched().train(experiment, scratch / "pre");
        QVERIFY(summary.status == RunStatus::Finished && summary.validation.value().clips == 2);
        QVERIFY(summary.validation.value().of("perplexity") > 2);

        experiment.model.source = tuning.model.source = scratch / "pre";
        QVERIFY(prepareJob(experiment).model.hasStoredHead());
        tuning.train.headStart = HeadStart::Random;
        const Job job = prepareJob(tuning);
        QCOMPARE(job.model.spec.framing().hop, 192);
        QCOMPARE(job.model.weights.leftOut.size(), 7U);
        QCOMPARE(job.model.weights.missing.size(), 4U);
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
