#include "analysis/run_report.h"
#include "analysis/run_tables.h"
#include "analysis/sweep.h"
#include "analysis/workspace.h"
#include "base/system.h"
#include "data/table/table.h"
#include "jobs/run_trash.h"
#include "runs/folder_claim.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class WorkspaceTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    static constexpr const char* markup = R"(<script>alert("&")</script> 50% of_$x)";

    fs::path copyOfRun(const fs::path& name) {
        fs::create_directories((scratch_ / name).parent_path());
        fs::copy(scratch_ / "runs/plain", scratch_ / name,
                 fs::copy_options::recursive | fs::copy_options::copy_symlinks);
        return scratch_ / name;
    }

private Q_SLOTS:
    void initTestCase() {
        Experiment experiment = toneExperiment(scratch_);
        std::string table = bytesOf(scratch_ / "clips.csv");
        for (std::size_t at = 0; (at = table.find(",low,")) != std::string::npos;) {
            table.replace(at, 5, ",<img src=x>,");
        }
        scratch_.write("clips.csv", table);
        experiment.train.epochs = 1;
        Watched().train(experiment, scratch_ / "runs/plain");
        experiment.model.taps = {"1"};
        experiment.notes = markup;
        Watched().train(experiment, scratch_ / "runs/deep/<i>one");
    }

    void runsAreListedWithWhatDiffers() {
        const std::vector<RunEntry> runs = listRuns(scratch_ / "runs");
        QCOMPARE(runs.size(), 2U);
        const RunEntry& one = *std::ranges::find(runs, "deep/<i>one", &RunEntry::name);
        const Json summary = readJsonObject(one.folder / "run.json")["summary"];
        QVERIFY(one.state == RunState::Finished && one.notes == markup && one.peakBytes == summary["peak_bytes"]);
        QVERIFY(one.test.mean == summary["test"]["unweighted_accuracy"] && one.seconds > 0 && one.diskBytes > 10'000);
        QVERIFY(differingKeys(runs) == std::vector<std::string>{"model.taps"});
        QCOMPARE(curvesOf(one).loss.size(), 3U);
        QVERIFY(looksLikeWorkspace(scratch_ / "runs") && !looksLikeWorkspace(scratch_ / "") &&
                !looksLikeWorkspace(scratch_ / "audio"));
    }

    void aDamagedOrNewerRunIsListedWithItsReason() {
        for (const char* text :
             {"", "[]", R"({"format_version": 99})", R"({"format_version": 1, "total_steps": "x"})"}) {
            fs::remove_all(scratch_ / "bad");
            copyOfRun("bad/run");
            copyOfRun("bad/good");
            scratch_.write("bad/run/run.json", text);
            const std::vector<RunEntry> runs = listRuns(scratch_ / "bad");
            QVERIFY(runs.size() == 2 && std::ranges::count(runs, RunState::Finished, &RunEntry::state) == 1);
            VERIFY_CONTAINS(std::ranges::find(runs, "run", &RunEntry::name)->detail, "run.json");
        }
    }

    void aSlowRunIsNotTakenForADeadOne() {
        const fs::path run = copyOfRun("live/run");
        Json record = readJsonObject(run / "run.json");
        record["status"] = "running";
        writeJson(run / "run.json", record);
        const auto past = fs::file_time_type::clock::now() - std::chrono::minutes(10);
        fs::last_write_time(run / "events.jsonl", past);
        {
            const RunControl control;
            const FolderClaim claim(run, control, "this run");
            QVERIFY(readRunEntry(run, "").state == RunState::Running);
            VERIFY_CONTAINS(describeLife(run), "but slow");
            VERIFY_CONTAINS(refusalOf([&] { trashRun(run); }), "is being written");
            QVERIFY(requestStop(run));
            QTRY_VERIFY(control.stop);
        }
        QVERIFY(readRunEntry(run, "").state == RunState::Dead && !requestStop(run));
        // A machine whose locks this one cannot see.
        scratch_.write("live/run/.pulse", "node7 123 5\n");
        VERIFY_CONTAINS(readRunEntry(run, "").detail, "on node7");
        fs::last_write_time(run / ".pulse", past);
        QVERIFY(readRunEntry(run, "").state == RunState::Dead);
    }

    void notesChangeAndTheTrashKeepsEverything() {
        const fs::path run = copyOfRun("edited/a run");
        const std::vector<RunEntry> known = listRuns(scratch_ / "edited");
        setRunNotes(run, "two\nlines");
        QCOMPARE(listRuns(scratch_ / "edited", known).at(0).notes, "two\nlines");
        QVERIFY(resume(run).status == RunStatus::Finished);
        const fs::path place = trashRun(run);
        QVERIFY(!fs::exists(run) && lastWeights(place) == lastWeights(scratch_ / "runs/plain"));
        VERIFY_CONTAINS(bytesOf(place.parent_path() / "../info/a run.trashinfo"), "edited/a%20run\nDeletionDate=");
        QVERIFY(trashRun(copyOfRun("edited/a run")) != place);
        VERIFY_CONTAINS(refusalOf([&] { trashRun(scratch_ / "audio"); }), "audio");
        QVERIFY(fs::exists(scratch_ / "audio"));
    }

    void markupStaysTextInEveryReport() {
        const std::vector<RunEntry> runs = listRuns(scratch_ / "runs");
        for (const char* name : {"r.html", "r.csv", "r.tex", "r.html"}) {
            writeRunReport(runs, scratch_ / name);
        }
        const std::string page = bytesOf(scratch_ / "r.html");
        for (const char* part : {"<script", "<img", "<i>", "href=", "url(", "@import"}) {
            QVERIFY2(page.find(part) == std::string::npos, part);
        }
        for (const char* part :
             {"&#60;script&#62;", "&#60;img src=x&#62;", "deep/&#60;i&#62;one", "<svg", "Paired comparison"}) {
            VERIFY_CONTAINS(page, part);
        }
        const Table table = parseDelimited(bytesOf(scratch_ / "r.csv"), "r.csv");
        const std::size_t notes = table.find("notes").value();
        QVERIFY(table.rows() == 2 && (table.cell(0, notes) == markup || table.cell(1, notes) == markup));
        VERIFY_CONTAINS(bytesOf(scratch_ / "r.tex"), R"(deep/\textless{}i\textgreater{}one & )");
        VERIFY_CONTAINS(bytesOf(scratch_ / "r.tex"), R"(\% & )");
    }

    void valuesAreReadAsPeopleTypeThem() {
        const Experiment base = duplicateRun(scratch_ / "runs/plain");
        const auto namesOf = [&](const std::vector<std::string>& texts) {
            std::string names;
            for (const Variant& variant : variantsOf(base, parseVariations(texts), ".")) {
                names += variant.name + " ";
            }
            return names;
        };
        for (const char* text : {"train.seed=0,1", " train.seed = 0, 1, ", "train.seed=[0, 1]"}) {
            QCOMPARE(namesOf({text}), "seed=0 seed=1 ");
        }
        QCOMPARE(namesOf({"model.freeze=[cnn],[cnn,1-2]", "model.taps=3"}), "freeze=cnn,taps=3 freeze=cnn+1-2,taps=3 ");
        QCOMPARE(
            variantsOf(base, parseVariations({"model.freeze=[],[cnn,1-2]"}), ".").at(1).experiment.model.freeze.size(),
            2U);
        VERIFY_CONTAINS(refusalOf([&] { namesOf({"train.sed=1"}); }), "train.seed");
        VERIFY_CONTAINS(refusalOf([&] { namesOf({"train.seed=1,1"}); }), "twice");
        VERIFY_CONTAINS(refusalOf([&] { namesOf({"model.freeze=[cnn"}); }), "not closed");
        VERIFY_CONTAINS(refusalOf([&] { namesOf({"train.seed"}); }), "no values");
    }
};

HEADROOM_TEST(WorkspaceTest)
#include "workspace_test.moc"
