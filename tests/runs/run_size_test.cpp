#include "analysis/workspace.h"
#include "base/format.h"
#include "base/units.h"
#include "runs/event_json.h"
#include "runs/run_folder.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "tasks/clip_scores.h"

using namespace headroom;
using namespace headroom::test;

class RunSizeTest : public QObject {
    Q_OBJECT

    /// A clip of each class to train on, six to validate on and six to test on, and rows whose files are missing.
    static Experiment largeExperiment(const Scratch& scratch, std::size_t classes, std::size_t missing) {
        Experiment experiment = toneExperiment(scratch);
        std::string table = "path,label,speaker\n";
        for (std::size_t clip = 0; clip < classes + 12 + missing; ++clip) {
            const std::string name = fmt::format("many/{}.wav", clip);
            const bool isHeldOut = clip >= classes && clip < classes + 12;
            if (clip < classes + 12) {
                scratch.writeAudio(name, tone(300, 1600, 16000, clip + 1));
            }
            table += fmt::format("{},c{},s{}\n", name, clip % classes, isHeldOut ? 3 + clip % 2 : 1);
        }
        scratch.write("clips.csv", table);
        experiment.data.skipBadClips = true;
        applyAssignment(experiment, "train.max_steps=1", ".");
        return experiment;
    }

private Q_SLOTS:
    void manyClassesAndSkippedClipsTakeLinearSpace() {
        const bool full = qEnvironmentVariableIsSet("HEADROOM_FULL");
        const std::size_t classes = full ? 10'000 : 400;
        const std::size_t missing = full ? 200'000 : 1100;
        const Scratch scratch;
        const RunFolder run(scratch / "run");
        const Experiment experiment = largeExperiment(scratch, classes, missing);
        const Scores test = Watched().train(experiment, run.root()).test.value();
        QVERIFY(!test.tables.contains("confusion"));
        std::size_t counted = 0;
        for (const auto& cell : test.tables.at("confusion_cells")) {
            counted += cell.at(2);
        }
        QCOMPARE(counted, 6U);
        VERIFY_AT_MOST(fs::file_size(run.recordFile()), 400'000 + 30 * classes);
        VERIFY_AT_MOST(fs::file_size(run.eventsFile()), 50'000 + 30 * classes);
        VERIFY_AT_MOST(fs::file_size(run.scoresFile("test")), 2000U);
        QVERIFY(readJsonObject(run.recordFile())["data"]["skipped_count"] == missing);
        QCOMPARE(static_cast<std::size_t>(std::ranges::count(bytesOf(run.skippedFile()), '\n')), missing);
        QCOMPARE(readClipScores(run.scoresFile("test")).clips.size(), 6U);
        QCOMPARE(resume(run.root()).test.value().tables, test.tables);
    }

    void aStoredRecordOfWholeMatricesAndListsOpens() {
        if (!qEnvironmentVariableIsSet("HEADROOM_FULL")) {
            QSKIP("It parses over 64 MiB, so it is among the full checks.");
        }
        const Scratch scratch;
        const RunFolder run(scratch / "run");
        RunSummary summary = Watched().train(toneExperiment(scratch), run.root());
        summary.test.value().tables["confusion"].assign(1700, std::vector<std::size_t>(1700));
        summary.validation = summary.test;
        Json record = readJsonObject(run.recordFile());
        record["summary"] = toJson(summary);
        record["data"]["skipped_clips"] = Json(200'000, Json{{"kind", "missing"}, {"path", "a.wav"}});
        writeJson(run.recordFile(), record);
        QVERIFY(fs::file_size(run.recordFile()) > 64 * mebibyte);
        QCOMPARE(readRunEntry(run.root(), "run").state, RunState::Finished);
    }

    void aStoredTableWithAColumnForEachOfManyClassesOpens() {
        std::string header = "path\tsegment\tgroup\tlabel\tprediction";
        std::string row = "a.wav\t\ts1\t\"'=c\"\tc2";
        for (int label = 0; label < 5000; ++label) {
            header += fmt::format("\tp(c{})", label);
            row += "\t0.0002";
        }
        const ScoredClip clip = parseClipScores(header + "\tloss\n" + row + "\t8.5\n", "test.tsv").clips.at(0);
        QVERIFY(clip.group == "s1" && clip.truth == "=c" && clip.prediction == "c2" && clip.loss == 8.5);
    }
};

HEADROOM_TEST(RunSizeTest)
#include "run_size_test.moc"
