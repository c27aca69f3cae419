#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

class AudioFaultsTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    Experiment settings_{.model = {.source = scratch_ / "run"}, .device = {.use = {"cpu"}, .threads = 1}};

private Q_SLOTS:
    void initTestCase() { Watched().train(toneExperiment(scratch_), scratch_ / "run"); }

    void aReplacedClipStopsTheRunAndACopyDoesNot() {
        for (const Verification verify : {Verification::Decode, Verification::Headers}) {
            const Scratch scratch;
            Experiment experiment = toneExperiment(scratch);
            experiment.data.verify = verify;
            const std::string original = bytesOf(scratch / "audio/12.wav"); // Read anew for each validation.
            Watched run;
            run.react = [&](const Event& event) {
                const auto* step = std::get_if<StepEvent>(&event);
                if (step != nullptr && step->step == 1) {
                    writeAtomically(scratch / "audio/12.wav", original);
                } else if (step != nullptr && step->step == 4) {
                    scratch.writeAudio("audio/12.wav", tone(3000, 3000, 16000, 99));
                }
            };
            const RunSummary stopped = run.train(experiment, scratch / "run");
            VERIFY_CONTAINS(stopped.error.value_or(Failure()).message, "12.wav: it has changed");
            QCOMPARE(stopped.steps, 6);
            scratch.write("audio/12.wav", original);
            QCOMPARE(resume(scratch / "run").steps, 9);
            QVERIFY(lastWeights(scratch / "run") == lastWeights(scratch_ / "run"));
        }
    }

    void predictsTheRestAndNamesABadFile() {
        const fs::path good = scratch_.writeAudio("new/good.wav", tone(300, 8000));
        const fs::path cut = scratch_.write("new/cut.wav", bytesOf(good).substr(0, 16000));
        const Predicted predictions = predictClips(settings_, {scratch_ / "new"});
        QVERIFY(predictions.clips.size() == 1 && predictions.rows[0].source.file == good);
        QVERIFY(predictions.skipped.size() == 1 && !predictions.skipped[0].wasNamed);
        VERIFY_CONTAINS(predictions.notices.back().message, "cut.wav: the file ends before");
        QVERIFY(predictClips(settings_, {cut, good}).skipped.at(0).wasNamed);
        VERIFY_CONTAINS(refusalOf([&] { predictClips(settings_, {cut}); }), "cut.wav");
        VERIFY_CONTAINS(refusalOf([&] { extractFeatures(settings_, {scratch_ / "new"}, scratch_ / "f"); }), "cut.wav");
    }

    void predictsALongRecordingInWindows() {
        const std::vector<std::string> audio{scratch_.writeAudio("long.wav", tone(300, 121UL * 8000, 8000, 1), 8000)};
        Experiment windowed = settings_;
        windowed.data.maxClipSeconds = 30;
        QVERIFY(predictClips(settings_, audio).clips.at(0).scores == predictClips(windowed, audio).clips.at(0).scores);
    }

    void aPredictionStopsBetweenLayers() {
        int reports = 0;
        int questions = 0;
        const Monitor monitor{[&](const Progress& progress) { reports += progress.activity == "Predicting" ? 1 : 0; },
                              [&] { return reports > 0 && ++questions > 1; }};
        VERIFY_CONTAINS(
            refusalOf([&] { predictClips(settings_, {scratch_ / "audio/0.wav"}, monitor); }, ErrorKind::Interrupted),
            "Stopped");
        QCOMPARE(reports, 1);
    }
};

HEADROOM_TEST(AudioFaultsTest)
#include "audio_faults_test.moc"
