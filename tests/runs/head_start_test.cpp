#include "audio/silence.h"
#include "runs/run_folder.h"
#include "support/predicted.h"
#include "support/pretrained.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/linear_probe.h"

using namespace headroom;
using namespace headroom::test;

class HeadStartTest : public QObject {
    Q_OBJECT

    static Experiment with(Experiment experiment, const std::vector<std::string>& assignments) {
        for (const std::string& assignment : assignments) {
            applyAssignment(experiment, assignment, ".");
        }
        return experiment;
    }

    static Json chosenIn(const Choices& choices) {
        Json values = Json::object();
        for (const Choice& choice : choices) {
            values[choice.key] = choice.value;
        }
        return values;
    }

    static Json chosenIn(const fs::path& run) { return chosenIn(choicesFromJson(RunFolder(run).record()["choices"])); }

    /// Of the validation clips, from pooled vectors alone.
    static Metrics metricsOfProbe(const Experiment& experiment) {
        const Job job = describeJob(experiment);
        const ProbeDesign design{viewOfHead(job.experiment.task, job.model.head().taps)};
        ClipIds all = job.split.train;
        all.insert(all.end(), job.split.validation.begin(), job.split.validation.end());
        PooledClips pooled;
        const LinearProbe probe(
            job, job.tasks.front(),
            pooled.read(job, all, {design.view}, engine::chooseDevice(experiment, job.model.spec), {}));
        const double scale = probe.calibrate(probe.heldOut(design, probeFolds(job, job.split.train), {})).scale;
        const ClipScores scores = parseClipScores(
            probe.tableOf(probe.predict(probe.fit(design, job.split.train), design.view, job.split.validation), scale),
            "");
        Metrics metrics = pooledMetrics({&scores, 1});
        for (const ScoredClip& clip : scores.clips) {
            metrics["mean loss"] += clip.loss / static_cast<double>(scores.clips.size());
        }
        return metrics;
    }

private Q_SLOTS:
    void stepZeroIsTheProbeWithEveryHead() {
        const Scratch scratch;
        const std::string preNorm = writeTinyModel(scratch, "pre", tinyConfig({{"do_stable_layer_norm", true}}));
        const std::vector<std::vector<std::string>> forms{
            {"model.taps=2"},
            {"model.taps=1-3", "task.pooling=statistics", "task.head=linear"},
            {"model.taps=1-2", "task.pooling=attention", "model.source=" + preNorm},
            {"model.taps=1", "task.pooling=max", "task.head=dense_tanh", "data.trim_silence=20"}};
        for (std::size_t turn = 0; turn < 12; ++turn) {
            const std::string kind = std::array{"classify", "regress", "multilabel"}.at(turn / 4);
            const Experiment experiment =
                with(with(pitchExperiment(scratch, kind), forms[turn % 4]), {"train.epochs=0"});
            const fs::path run = scratch / std::to_string(turn);
            const RunSummary summary = Watched().train(experiment, run);
            QVERIFY(summary.status == RunStatus::Finished && summary.steps == 0 && summary.test);
            const double loss = summary.validation.value().of(kind == "regress" ? "mean_squared_error" : "loss");
            VERIFY_AT_MOST(std::abs(loss / metricsOfProbe(experiment).at("mean loss") - 1),
                           turn % 4 == 3 ? 0.02 : 1e-3);
        }
    }

    void heldOutClipsChangeNeitherTheTapNorTheFit() {
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=0"});
        Watched().train(experiment, scratch / "first");
        const auto spoil = [&](std::size_t first, std::size_t end) {
            for (std::size_t clip = first; clip < end; clip += 3) {
                scratch.writeAudio("audio/low/" + std::to_string(clip) + ".wav", tone(1900, 4000, 16000, clip));
            }
        };
        spoil(48, 72);
        Watched().train(experiment, scratch / "second");
        QVERIFY(lastWeights(scratch / "first") == lastWeights(scratch / "second"));
        spoil(45, 48);
        Watched().train(experiment, scratch / "third");
        QVERIFY(lastWeights(scratch / "first") != lastWeights(scratch / "third"));
    }

    void aRunThatRuinsItsModelKeepsTheProbe() {
        const Scratch scratch;
        const Experiment experiment = pitchExperiment(scratch);
        const RunSummary probe = Watched().train(with(experiment, {"train.epochs=0"}), scratch / "probe");
        QVERIFY(probe.validation.value().of("unweighted_accuracy") > 0.6);
        const RunSummary ruined =
            Watched().train(with(experiment, {"train.epochs=4", "train.learning_rate=3"}), scratch / "run");
        QVERIFY(ruined.status == RunStatus::Finished && ruined.bestStep == 0 && ruined.hasBest());
        QCOMPARE(ruined.test.value().of("loss"), probe.test.value().of("loss"));
        QCOMPARE(fs::read_symlink(scratch / "run/checkpoints/best").string(), std::string("step-0"));
        const auto predict = [&](const char* run) {
            return predictClips({.model = {.source = scratch / run}, .device = experiment.device},
                                {scratch / "audio/low/0.wav"});
        };
        QVERIFY(predict("run").notices.empty() &&
                predict("run").clips.at(0).scores == predict("probe").clips.at(0).scores);
    }

    void anEpochMustBeatTheProbeByMoreThanLuck() {
        TrainerState state;
        const auto isBestWith = [&](double accuracy) {
            const bool best =
                state.recordValidation(Scores{100, {{"accuracy", accuracy}, {"loss", 1}}}, {.best = "accuracy"});
            ++state.summary.steps;
            return best;
        };
        QVERIFY(isBestWith(0.9) && !isBestWith(0.95) && isBestWith(0.97) && isBestWith(0.98));
    }

    void aRunStoppedAtAnyPointEndsTheSame() {
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=2"});
        const RunSummary whole = Watched().train(experiment, scratch / "whole");
        for (int turn = 0; turn < 3; ++turn) { // Before step 0 is saved, right after, and in an epoch.
            Watched run;
            run.react = [&](const Event& event) {
                const std::array reached{run.history.start.has_value(), std::holds_alternative<CheckpointEvent>(event),
                                         run.history.stepsDone() == 3};
                run.control.stop = run.control.stop || reached.at(turn);
            };
            const fs::path folder = scratch / std::to_string(turn);
            QVERIFY(run.train(experiment, folder).status == RunStatus::Stopped);
            QCOMPARE(RunFolder(folder).checkpointSteps().contains(0), turn > 0);
            const RunSummary resumed = Watched().trainOrResume(experiment, folder);
            QVERIFY(lastWeights(folder) == lastWeights(scratch / "whole") && resumed.bestStep == whole.bestStep);
        }
    }

    void twoRanksStartFromTheProbeOfOne() {
        const Scratch scratch;
        const Experiment experiment =
            with(pitchExperiment(scratch),
                 {"train.epochs=1", R"(model.freeze=["cnn", "projection", "positional", 1])", "data.trim_silence=20"});
        const RunSummary alone = Watched().train(experiment, scratch / "alone");
        for (const std::string parallel : {"data", "pipeline"}) {
            const RunSummary two =
                Watched().train(with(experiment, {R"(device.use=["cpu", "cpu"])", "train.head_start=probe",
                                                  "device.parallel=" + parallel}),
                                scratch / parallel);
            QVERIFY(two.status == RunStatus::Finished && two.taps == alone.taps);
            VERIFY_AT_MOST(std::abs(two.beforeTraining.value().of("loss") - alone.beforeTraining.value().of("loss")),
                           1e-4);
            VERIFY_AT_MOST(std::abs(two.trainLoss - alone.trainLoss), 1e-3);
        }
    }

    void choicesAreRecordedAndYieldToSettings() {
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=1"});
        const Job planned = describeJob(experiment);
        QVERIFY(planned.model.selection.topTap() == 3 && chosenIn(planned.choices).at("model.taps").is_null());
        Watched().train(experiment, scratch / "run");
        const Json chosen = chosenIn(scratch / "run");
        const Experiment stored = RunFolder(scratch / "run").experiment();
        QVERIFY(chosen.size() == 6 && chosen["train.head_start"] == "probe");
        QVERIFY(stored.model.taps == std::vector{chosen["model.taps"].dump()});
        QVERIFY(stored.train.learningRate == chosen["train.learning_rate"].get<double>() &&
                stored.train.headLearningRate == chosen["train.head_learning_rate"].get<double>());
        const auto choicesWith = [&](const std::vector<std::string>& own) {
            return chosenIn(describeJob(with(experiment, own)).choices);
        };
        QVERIFY(choicesWith(
                    {"model.taps=2", "train.learning_rate=1e-3", "train.head_start=probe", "model.frozen_dropout=true"})
                    .empty());
        QCOMPARE(choicesWith({"train.head_start=random"}).dump(), std::string(R"({"train.learning_rate":0.0001})"));
        QVERIFY(choicesWith({"model.source=" + (scratch / "run").string()})["train.head_start"] == "random");
        QVERIFY(choicesWith({"task.pooling=max"})["train.head_start"] == "random");
        VERIFY_CONTAINS(refusalOf([&] {
                            choicesWith({"task.pooling=max", "train.head_start=probe"});
                        }),
                        "task.head = ");
        VERIFY_CONTAINS(refusalOf([&] {
                            choicesWith({"train.epochs=0", "train.head_start=random"});
                        }),
                        "keeps a probe");
        QVERIFY(tapsToChooseFrom(with(experiment, {"model.freeze=all", "model.lora=1-2"}), planned.model.spec) ==
                (std::vector{2, 3}));
    }

    void stepZeroIsNoCheckpointWhileAnotherHeadIsRandom() {
        const Scratch scratch;
        Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=1", "heads.height.kind=regress"});
        QVERIFY(Watched().train(experiment, scratch / "fitted").keptStart);
        experiment = with(experiment, {"heads.words.kind=ctc", "heads.words.targets=pitch"});
        const RunSummary summary = Watched().train(experiment, scratch / "mixed");
        QVERIFY(!summary.keptStart && summary.bestStep > 0);
    }

    void aWhollyFrozenEncoderIsCached() {
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"model.freeze=all", "model.taps=2"});
        const auto prefixOf = [](const Job& job) { return cachedPrefixOf(job.experiment, job.model, job.length); };
        QVERIFY(prefixOf(describeJob(experiment)) == layerBlock(2));
        QVERIFY(prefixOf(describeJob(with(experiment, {"model.time_mask=0.1"}))) < layerBlock(1));
    }

    void aRunThatNamesNoStartResumesWithARandomHead() {
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=1", "train.head_start=random"});
        Watched().train(experiment, scratch / "whole");
        Watched early;
        early.react = [&](const Event&) { early.control.stop = early.history.start.has_value(); };
        early.train(experiment, scratch / "run");
        saveExperiment(scratch / "run/experiment.toml",
                       with(RunFolder(scratch / "run").experiment(), {"train.head_start="}));
        resume(scratch / "run");
        QVERIFY(lastWeights(scratch / "run") == lastWeights(scratch / "whole"));
    }

    void trimmingKeepsTheSoundAndAModelTrimsWhatItPredicts() {
        for (std::uint64_t seed = 1; seed <= 100; ++seed) {
            const auto draw = [&](int turn) {
                return static_cast<std::size_t>(4000 * RandomKey(seed).with(turn).uniform());
            };
            const std::vector<float> sound = tone(440, 50 + draw(0), 16000, seed);
            std::vector<float> clip(draw(1), 1e-4F);
            clip.insert(clip.end(), sound.begin(), sound.end());
            clip.resize(clip.size() + 400 + draw(2));
            trimSilence(clip, 50, {});
            QVERIFY(std::search(clip.begin(), clip.end(), sound.begin(), sound.end()) != clip.end() &&
                    clip.size() >= 400);
            VERIFY_AT_MOST(clip.size(), sound.size() + 960);
        }
        const Scratch scratch;
        const Experiment experiment = with(pitchExperiment(scratch), {"train.epochs=0", "data.trim_silence=30"});
        Watched().train(experiment, scratch / "run");
        std::vector<std::string> files;
        for (const std::size_t pause : {1600, 16000}) {
            std::vector<float> clip = tone(900, 4000, 16000, 1);
            clip.resize(clip.size() + pause);
            files.push_back(scratch.writeAudio(std::to_string(pause) + ".wav", clip));
        }
        for (const fs::path& model : {scratch / "run", exportModel(scratch / "run", scratch / "export").folder}) {
            const auto clips = predictClips({.model = {.source = model}, .device = experiment.device}, files).clips;
            VERIFY_AT_MOST(std::abs(clips.at(0).scores.at(0).second - clips.at(1).scores.at(0).second), 1e-5);
        }
    }
};

HEADROOM_TEST(HeadStartTest)
#include "head_start_test.moc"
