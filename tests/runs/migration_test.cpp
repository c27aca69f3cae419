#include "analysis/comparison.h"
#include "analysis/cross_validation.h"
#include "analysis/workspace.h"
#include "base/text.h"
#include "runs/stored_caveats.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// tests/runs/first_format has the records of a run and a cross-validation of the first release, without their
/// checkpoints and without the second fold's run. scored.txt has the clips that it scored in each. That release cut
/// these MP3s short, and took actor_id for no speaker column.
class MigrationTest : public QObject {
    Q_OBJECT

    /// Returns the settings of `name`, with the data's new place.
    static Experiment unpack(const Scratch& scratch, const std::string& name) {
        fs::copy(fs::path(HEADROOM_SOURCE_DIR) / "tests/runs/first_format", scratch / "", fs::copy_options::recursive);
        for (const char* folder : {"run", "folds", "folds/fold-1-seed-0"}) { // With no checkpoint, the model is needed.
            const fs::path file = scratch / folder / "experiment.toml";
            const QString text = QString::fromStdString(bytesOf(file));
            scratch.write(
                file,
                QString(text).replace("/data/pitches/config.json", (scratch / "config.json").c_str()).toStdString());
        }
        Experiment settings = loadExperiment(scratch / name / "experiment.toml");
        settings.data.sources = {scratch / "clips.csv"};
        return settings;
    }

    static std::string scoredLine(const Scratch& scratch, const std::string& run, const std::string& split) {
        std::string line = run + " " + split;
        for (const ScoredClip& clip : readClipScores(RunFolder(scratch / run).scoresFile(split)).clips) {
            line += " " + clip.title();
        }
        return line + "\n";
    }

private Q_SLOTS:
    void aRunKeepsItsSplitsAndIsMigratedOnce() {
        const Scratch scratch;
        Experiment settings = unpack(scratch, "run");
        QCOMPARE(storedCaveats(RunFolder(scratch / "run"), "test").back().kind, "split_unchecked");
        const Watched run;
        QVERIFY(run.resume(settings, scratch / "run").status == RunStatus::Finished);
        for (const char* split : {"validation", "test"}) {
            VERIFY_CONTAINS(bytesOf(scratch / "scored.txt"), scoredLine(scratch, "run", split));
        }
        const auto written = fs::last_write_time(scratch / "run/splits.jsonl");
        run.resume(settings, scratch / "run");
        QVERIFY(fs::last_write_time(scratch / "run/splits.jsonl") == written);
        QCOMPARE(heldOutScoresOf(scratch / "run").caveats.back().kind, "no_speakers");

        Experiment today = settings;
        today.data.group.reset();
        const Job job = describeJob(today);
        QVERIFY(job.dataset.groupColumn == "actor_id" && job.dataset.clips.at(0).audio.seconds() >= 0.5);
        today.model = {.source = scratch / "run"};
        QCOMPARE(evaluateModel(today, {}, {}).trainedClips, 8U);
    }

    void changedDataIsNotTakenForTheRuns() {
        const Scratch scratch;
        const Experiment settings = unpack(scratch, "run");
        scratch.write("clips.csv", bytesOf(scratch / "clips.csv") + "audio/0.mp3,low,a1\n");
        const Watched run;
        VERIFY_CONTAINS(refusalOf([&] { run.resume(settings, scratch / "run"); }), "has changed");
        QVERIFY(!fs::exists(scratch / "run/splits.jsonl"));
    }

    void aCrossValidationsLaterRunsGetItsFolds() {
        const Scratch scratch;
        const Experiment settings = unpack(scratch, "folds");
        const Watched run;
        const Json record =
            crossValidate(settings, foldDesignOf(scratch / "folds"), scratch / "folds", run.sink, run.control);
        for (const char* fold : {"folds/fold-1-seed-0", "folds/fold-2-seed-0"}) {
            for (const char* split : {"validation", "test"}) {
                VERIFY_CONTAINS(bytesOf(scratch / "scored.txt"), scoredLine(scratch, fold, split));
            }
        }
        QVERIFY(record["caveats"].at(0)["kind"] == "shared_speakers");
    }
};

HEADROOM_TEST(MigrationTest)
#include "migration_test.moc"
