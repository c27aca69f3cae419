#include "data/dataset.h"
#include "engine/engine.h"
#include "support/no_symlinks.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

#include <csignal>
#include <sys/resource.h>

#include <future>

using namespace headroom;
using namespace headroom::test;

class TrainingTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void loadsCudaKernelsWhereLibTorchHasThem() {
        engine::load();
        if (!fs::exists(fs::path(HEADROOM_TORCH_DIR) / "lib/libtorch_cuda.so")) {
            QSKIP("This LibTorch is a CPU build.");
        }
        QVERIFY(bytesOf("/proc/self/maps").find("libtorch_cuda.so") != std::string::npos);
        VERIFY_CONTAINS(refusalOf([&] { engine::chooseDevice({.device = {.use = {"cuda:99"}}}, {}); }),
                        "device.use is cuda:99");
    }

    void aSegmentCountsAsTheSameSamplesInAFile() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.maxSteps = 3;
        const double ofFiles = Watched().train(experiment, scratch / "files").trainLoss;
        const Dataset dataset = listClips(experiment.data);
        std::vector<float> talk;
        std::string table = "path,pitch,speaker,start_sample,end_sample\n";
        for (const Clip& clip : dataset.clips) {
            const std::size_t start = talk.size();
            std::ranges::copy(readMono(clip.source(), 16000), std::back_inserter(talk));
            table += "talk.wav," + clip.label.str() + "," + clip.group.str() + "," + std::to_string(start) + "," +
                     std::to_string(talk.size()) + "\n";
        }
        scratch.writeAudio("talk.wav", talk);
        experiment.data.sources = {scratch.write("talk.csv", table)};
        QCOMPARE(Watched().train(experiment, scratch / "segments").trainLoss, ofFiles);

        const Experiment settings{.data = {.filters = {"speaker = s1"}}, .model = {.source = scratch / "segments"}};
        const Predicted cut = predictClips(settings, {scratch / "talk.csv"});
        QCOMPARE(cut.clips.size(), 6U);
        QVERIFY(cut.clips[1].scores == predictClips(settings, {scratch / "clips.csv"}).clips[1].scores);
        VERIFY_CONTAINS(cut.notices.at(0).message, "18 filtered");
        const FeatureFile features = extractFeatures(settings, {scratch / "talk.csv"}, scratch / "f.safetensors");
        VERIFY_CONTAINS(bytesOf(scratch / "f.safetensors"), features.clips.at(1).name());
    }

    void learnsInEveryPrecisionAndPredictsTheSame() {
        for (const Precision precision : {Precision::Fp32, Precision::Bf16, Precision::Fp16}) {
            const Scratch scratch;
            Experiment experiment = toneExperiment(scratch);
            experiment.train.epochs = 12;
            experiment.train.precision = precision;
            experiment.task.pooling = Pooling::Statistics;
            experiment.model.taps = {"0", "2"};
            const RunSummary summary = Watched().train(experiment, scratch / "run");
            QCOMPARE(summary.error.value_or(Failure()).message, "");
            QCOMPARE(summary.test.value().of("accuracy"), 1.0);
            QCOMPARE(summary.epochs.size(), 12U);
            QCOMPARE(fs::read_symlink(scratch / "run/checkpoints/last"), "step-36");
            QCOMPARE(fs::read_symlink(scratch / "run/checkpoints/best"), "step-" + std::to_string(summary.bestStep));
            fs::remove_all(scratch / "model"); // A run needs nothing outside its folder to predict.
            const auto predictions = predictClips({.model = {.source = scratch / "run"}},
                                                  {scratch / "audio/22.wav", scratch / "audio/23.wav"});
            QCOMPARE(predictions.clips.at(0).label + predictions.clips.at(1).label, "lowhigh");
        }
    }

    void aRunStoppedAtAnyEventResumesBitForBit() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.model.freeze = {"cnn", "projection"}; // A resumed run starts with an empty cache.
        experiment.memory.microBatchFrames = 50;
        const RunSummary unbroken = Watched().train(experiment, scratch / "unbroken");
        int stopped = 0;
        for (int moment = 0; moment < 44; moment += 2) {
            const fs::path folder = scratch / std::to_string(moment);
            Watched run;
            int seen = 0;
            run.react = [&](const Event&) { run.control.stop = !run.history.memory.empty() && seen++ >= moment; };
            stopped += run.train(experiment, folder).status == RunStatus::Stopped ? 1 : 0;
            const RunSummary resumed = resume(folder);
            QVERIFY2(lastWeights(folder) == lastWeights(scratch / "unbroken"), folder.c_str());
            QCOMPARE(resumed.bestStep, unbroken.bestStep);
            QCOMPARE(resumed.test.value().of("loss"), unbroken.test.value().of("loss"));
        }
        QVERIFY(stopped > 15);
    }

    void resumesACopyWhoseLinksOrLastLineAreBroken() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch);
        Watched().train(experiment, scratch / "unbroken");
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() == 4; };
        run.train(experiment, scratch / "run");
        fs::copy(scratch / "run", scratch / "followed", fs::copy_options::recursive);
        fs::copy(scratch / "run", scratch / "dropped", fs::copy_options::recursive | fs::copy_options::skip_symlinks);
        for (const fs::path& copy : {scratch / "followed", scratch / "dropped"}) {
            const std::string events = bytesOf(copy / "events.jsonl");
            scratch.write(copy / "events.jsonl", events + "{\"ev");
            resume(copy);
            QVERIFY(bytesOf(copy / "events.jsonl").starts_with(events + "{\"event\":\"start\",\"step\":4,"));
            QVERIFY(lastWeights(copy) == lastWeights(scratch / "unbroken"));
        }
    }

    void stopsEarlyWhenNothingImproves() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.learningRate = 0;
        experiment.train.epochs = 10;
        experiment.train.patience = 2;
        const RunSummary summary = Watched().train(experiment, scratch / "run");
        QVERIFY(summary.status == RunStatus::Finished && summary.stoppedEarly);
        QCOMPARE(summary.steps, 9);
    }

    void neverOverwritesARunOrMixesTwo() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch);
        Watched run;
        std::string meanwhile;
        run.react = [&](const Event& event) {
            if (std::holds_alternative<CheckpointEvent>(event)) {
                meanwhile = refusalOf([&] { resume(scratch / "run"); });
            }
        };
        run.train(experiment, scratch / "run");
        VERIFY_CONTAINS(meanwhile, "another process");
        VERIFY_CONTAINS(refusalOf([&] { Watched().train(experiment, scratch / "run"); }), "never overwritten");
        VERIFY_CONTAINS(refusalOf([&] { resume(scratch / "run", "train.batch=2"); }), "train.batch cannot change");
        scratch.writeAudio("audio/1.wav", tone(300, 999));
        VERIFY_CONTAINS(refusalOf([&] { resume(scratch / "run"); }), "data has changed");
    }

    void aLossThatIsNotFiniteIsShownAndNeverTrainedOn() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"conv_bias", true}});
        scratch.write("model/preprocessor_config.json", "{\"do_normalize\": false}");
        scratch.writeAudio("audio/1.wav", std::vector<float>(4000, 3e38F));
        Watched run;
        const RunSummary summary = run.train(experiment, scratch / "once");
        QCOMPARE(summary.status, RunStatus::Finished);
        QCOMPARE(summary.skippedSteps, 3);
        VERIFY_CONTAINS(bytesOf(scratch / "once/events.jsonl"), "the loss is not finite on");

        experiment.train.batch = 12;
        experiment.train.epochs = 20;
        const RunSummary hopeless = Watched().train(experiment, scratch / "always");
        QCOMPARE(hopeless.steps, 5);
        VERIFY_CONTAINS(hopeless.error.value().message, "not finite in each of the last 5 steps");
    }

    void aFailedSaveKeepsTheCheckpointBeforeIt() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch, {{"intermediate_size", 512}});
        Watched().train(experiment, scratch / "unbroken");
        rlimit limit{};
        getrlimit(RLIMIT_FSIZE, &limit);
        QVERIFY(std::signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
        Watched run;
        run.react = [&](const Event& event) {
            if (std::holds_alternative<CheckpointEvent>(event)) {
                const rlimit tight{lastWeights(scratch / "run").size() * 3 / 2, limit.rlim_max};
                setrlimit(RLIMIT_FSIZE, &tight);
            }
        };
        const RunSummary summary = run.train(experiment, scratch / "run");
        setrlimit(RLIMIT_FSIZE, &limit);
        QCOMPARE(summary.error.value().kind, ErrorKind::DiskFull);
        QCOMPARE(fs::read_symlink(scratch / "run/checkpoints/last"), "step-3");
        QVERIFY(!fs::exists(scratch / "run/checkpoints/.partial"));
        resume(scratch / "run");
        QVERIFY(lastWeights(scratch / "run") == lastWeights(scratch / "unbroken"));
    }

    void evaluationMemoryDoesNotGrowWithTheSplit() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.model.taps = {"all"};
        experiment.train.epochs = 1;
        experiment.memory.microBatchFrames = 40;
        std::vector<std::int64_t> peaks;
        for (const int clips : {100, 1000}) {
            experiment.data.test = {.source = repeatedClipTable(scratch, clips)};
            Watched run;
            run.react = [&](const Event& event) {
                if (std::holds_alternative<CheckpointEvent>(event)) {
                    run.history.memory.clear(); // Only the test split's samples follow.
                }
            };
            QCOMPARE(run.train(experiment, scratch / std::to_string(clips)).test.value().clips, clips);
            const auto peakOf = [](const MemoryEvent& sample) { return sample.stats.recentPeakBytes; };
            peaks.push_back(peakOf(std::ranges::max(run.history.memory, {}, peakOf)));
        }
        QCOMPARE(peaks[1], peaks[0]);
    }

    void trainsOnADiskWithoutLinks() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 3;
        experiment.checkpoint.steps = 1;
        const RunSummary summary = std::async(std::launch::async, [&] {
                                       forbidSymlinksOnThisThread();
                                       return Watched().train(experiment, scratch / "run");
                                   }).get();
        QCOMPARE(summary.status, RunStatus::Finished);
        const RunFolder run(scratch / "run");
        QVERIFY(!fs::is_symlink(run.checkpoints() / "last"));
        QCOMPARE(run.bestCheckpoint(), run.checkpointOf(summary.bestStep));
    }
};

HEADROOM_TEST(TrainingTest)
#include "training_test.moc"
