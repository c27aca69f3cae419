#include "base/system.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast.h"
#include "memory/planner/model_fit.h"
#include "support/predicted.h"
#include "support/ranks.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// What holds for wav2vec2 holds for the encoders with other front ends, layers and adapters.
class EncodersTest : public QObject {
    Q_OBJECT

    using Settings = std::vector<std::string>;

    static void addEncoder(const char* name, const Json& config, const std::string& kind, const Settings& settings) {
        QTest::newRow(name) << config.dump() << kind << settings;
    }

    /// Whisper's window is half a second here, so the longer clips are cropped, and evaluated in windows.
    static void addEncoders() {
        QTest::addColumn<std::string>("config");
        QTest::addColumn<std::string>("kind");
        QTest::addColumn<Settings>("settings");
        const Json whisper{{"model_type", "whisper"}, {"max_source_positions", 25}, {"dropout", 0.1}};
        Json masked = whisper;
        masked["apply_spec_augment"] = true;
        addEncoder("w2v-BERT", {{"model_type", "wav2vec2-bert"}, {"attention_dropout", 0.1}}, "ctc",
                   {"model.output_adapter=true"});
        addEncoder("Whisper", whisper, "classify",
                   {"model.freeze=cnn,1", "heads.arousal.kind=regress", "heads.arousal.taps=1"});
        addEncoder("padded Whisper", masked, "regress", {"model.pad_to_window=true", "model.lora=2"});
        addEncoder("conformer", {{"model_type", "wav2vec2-conformer"}}, "classify", {"model.freeze=cnn"});
        addEncoder("MMS", {{"do_stable_layer_norm", true}, {"adapter_attn_dim", 4}}, "ctc",
                   {"model.freeze=all", "model.adapters=2-3"});
        addEncoder("data2vec", {{"model_type", "data2vec-audio"}, {"num_conv_pos_embeddings", 2}}, "speaker", {});
    }

    static Experiment experimentOfRow(const Scratch& scratch) {
        QFETCH(std::string, config);
        QFETCH(std::string, kind);
        QFETCH(Settings, settings);
        Experiment experiment = taskExperiment(scratch, kind, Json::parse(config));
        experiment.train.learningRate = 1e-4;
        experiment.train.epochs = 2;
        for (const std::string& assignment : settings) {
            applyAssignment(experiment, assignment, {});
        }
        return experiment;
    }

private Q_SLOTS:
    void noPlanCacheResumptionOrExportChangesTheResult_data() { addEncoders(); }
    void noPlanCacheResumptionOrExportChangesTheResult() {
        const Scratch scratch;
        Experiment experiment = experimentOfRow(scratch);
        const RunSummary whole = Watched().train(experiment, scratch / "whole");
        QVERIFY2(whole.status == RunStatus::Finished, whole.error.value_or(Failure()).message.c_str());
        Watched broken;
        broken.react = [&](const Event&) { broken.control.stop = broken.history.stepsDone() == 4; };
        QCOMPARE(broken.train(experiment, scratch / "broken").status, RunStatus::Stopped);
        QCOMPARE(resume(scratch / "broken").status, RunStatus::Finished);
        QVERIFY(lastWeights(scratch / "broken") == lastWeights(scratch / "whole"));

        experiment.memory.cache = CachePlace::Off;
        for (const auto& [strategy, name] : {std::pair{Strategy::Smallest, "smallest"}, {Strategy::Plain, "plain"}}) {
            experiment.memory.strategy = strategy;
            Watched().train(experiment, scratch / name);
            VERIFY_AT_MOST(gapBetween(scratch / name, scratch / "whole"), 2e-5);
        }

        exportModel(scratch / "whole", scratch / "export");
        const std::vector<std::string> clip{scratch / "audio/7.wav"};
        const Prediction own = predictClips({.model = {.source = scratch / "whole"}}, clip, {}).clips.at(0);
        const Prediction again = predictClips({.model = {.source = scratch / "export"}}, clip, {}).clips.at(0);
        QCOMPARE(again.label, own.label);
        for (std::size_t place = 0; place < own.scores.size(); ++place) {
            VERIFY_AT_MOST(std::abs(again.scores.at(place).second - own.scores[place].second), 1e-5);
        }
    }

    void twoRanksTakeTheStepsOfOne_data() { addEncoders(); }
    void twoRanksTakeTheStepsOfOne() {
        if (!environment("HEADROOM_FULL") && QTest::currentDataTag() != std::string_view("w2v-BERT")) {
            QSKIP("Ranks are slow to start, so the other encoders are among the full checks.");
        }
        const Scratch scratch;
        const Experiment experiment = experimentOfRow(scratch);
        Watched().train(experiment, scratch / "alone");
        for (const auto& [parallel, name] : {std::pair{Parallelism::Data, "data"}, {Parallelism::Pipeline, "stages"}}) {
            const RunSummary summary = Watched().train(onRanks(experiment, 2, parallel), scratch / name);
            QVERIFY2(summary.status == RunStatus::Finished, summary.error.value_or(Failure()).message.c_str());
            VERIFY_AT_MOST(gapBetween(scratch / name, scratch / "alone"), 2e-5);
        }
    }

    void aSettingThatTheModelCannotFollowIsRefusedByName() {
        const Scratch scratch;
        const auto refusal = [&](const Json& config, const char* assignment) {
            Experiment experiment = taskExperiment(scratch, "ctc", config);
            applyAssignment(experiment, assignment, {});
            return refusalOf([&] { describeJob(experiment); });
        };
        VERIFY_CONTAINS(refusal({{"model_type", "hubert"}}, "model.output_adapter=true"), "HuBERT has none");
        VERIFY_CONTAINS(refusal(Json::object(), "model.adapters=all"), "no adapter layers");
        VERIFY_CONTAINS(refusal(Json::object(), "model.language=fra"), "no adapters for several languages");
        VERIFY_CONTAINS(refusal({{"model_type", "wav2vec2-bert"}}, "model.freeze=cnn"), "which w2v-BERT lacks");
        VERIFY_CONTAINS(refusal({{"model_type", "whisper"}, {"max_source_positions", 25}}, "train.seed=0"),
                        "that Whisper takes");
    }

    void aPaddedRunStaysPaddedAsASource() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"model_type", "whisper"}, {"max_source_positions", 50}});
        QVERIFY(!describeJob(experiment).model.spec.padsToWindow());
        experiment.model.padToWindow = true;
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        experiment.model.source = scratch / "run";
        experiment.model.padToWindow.reset();
        QVERIFY(prepareJob(experiment).model.hasStoredFrames());
        experiment.model.padToWindow = false;
        QVERIFY(!prepareJob(experiment).model.hasStoredFrames());
    }

    void whisperInTransformersIsForecastPadded() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"model_type", "whisper"}});
        const auto forecast = [&] {
            const Job job = describeJob(experiment);
            return forecastOf(workloadOf(job), expectedDevice(experiment));
        };
        const Forecast own = forecast();
        experiment.model.padToWindow = true;
        const Forecast padded = forecast();
        QCOMPARE(padded.training.frames, 1500);
        VERIFY_AT_MOST(own.training.frames, 5 * 40); // A batch of clips under 0.8 s.
        QCOMPARE(own.transformers.peakBytes, padded.transformers.peakBytes);
    }

    void aWellKnownModelsFitIsThePlannersOwn() {
        Experiment experiment;
        const DeviceChoice device = expectedDevice(experiment, gpuNamed("4GiB"));
        std::set<std::string_view> verdicts;
        for (const ModelFit& fit : fitKnownModels(device)) {
            verdicts.insert(fit.verdict());
            const ModelSpec spec = readModelSpec(fit.model->description());
            const ModelPlan model = planModel(experiment, spec, {"a", "b"});
            const StatedClips stated = parseStatedClips("8 clips of 10 s", spec);
            const Planner planner({experiment, model, stated.clips, stated.split, runLengthOf(experiment.train, 8)},
                                  device);
            QCOMPARE(fit.fineTuneBytes, planner.smallestBudget());
            QCOMPARE(fit.residentBytes, planner.residentBudget());
        }
        QCOMPARE(verdicts, (std::set<std::string_view>{"streamed", "yes"}));
    }
};

HEADROOM_TEST(EncodersTest)
#include "encoders_test.moc"
