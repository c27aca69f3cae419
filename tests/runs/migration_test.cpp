#include "analysis/comparison.h"
#include "analysis/cross_validation.h"
#include "analysis/workspace.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "runs/stored_caveats.h"
#include "support/datasets.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

namespace {

/// Data that is read differently today. A name or a line with a # stands for six, with the digits 0 to 5.
struct FirstData {
    const char* title;
    const char* fingerprint; ///< As the first release gave it.
    std::vector<std::string> settings;
    std::vector<std::string> audio;
    std::map<std::string, std::vector<std::string>> texts;
    std::string truncated;
    std::string task = "classify";
};

std::vector<FirstData> firstData() {
    const std::vector<std::string> two{"d/a/a#.wav", "d/b/b#.wav"};
    const std::vector<std::string> four{"d/a/a#.wav", "d/b/b#.wav", "d/a/c#.wav", "d/b/d#.wav"};
    return {
        {"LJSpeech",
         "7878b556adf9826a",
         {"label=folder"},
         {"d/wavs/LJ001-000#.wav", "d/more/m#.wav"},
         {{"d/metadata.csv", {"LJ001-000#|Text|Text"}}}},
        {"MELD",
         "268b99784e9f25a6",
         {"label=folder"},
         {"d/joy/dia0_utt#.wav", "d/anger/dia1_utt#.wav"},
         {{"d/train_sent_emo.csv", {"Emotion,Dialogue_ID,Utterance_ID", "joy,0,#"}}}},
        {"classes named like splits",
         "591f97a600bd5013",
         {"label=folder"},
         {"d/blood_test/a#.wav", "d/steam_train/b#.wav"}},
        {"split folders below the classes",
         "84c36afd60b43819",
         {"label=folder", "source=d/*/*/*.wav"},
         {"d/a/my_train/a#.wav", "d/b/my_test/b#.wav"}},
        {"lists beside the classes",
         "0e208661730f9918",
         {"label=folder"},
         two,
         {{"d/testing_list.txt", {"a/a0.wav", "b/b0.wav"}}}},
        {"videos and newer kinds of audio",
         "0e208661730f9918",
         {"label=folder"},
         two,
         {{"d/a/0.mp4", {"x"}}, {"d/a/1.m4b", {"x"}}, {"d/0.3gp", {"x"}}, {"d/notes.json", {R"({"from": "0.wmv"})"}}}},
        {"a video in a glob",
         "24852506808d5ccd",
         {"label=folder", "source=d/*/*", "skip_bad_clips=true"},
         two,
         {{"d/a/0.mp4", {"x"}}}},
        {"IEMOCAP with four digits",
         "d1578740db9d17c5",
         {"label=folder"},
         {"d/a/Ses01F_impro01_F000#.wav", "d/b/Ses01F_impro01_M000#.wav"}},
        {"speakers in the names of a second source",
         "c482c0e7ed569093",
         {"label=emotion", "group=speaker", R"(source=["t.csv", "e"])"},
         {"d/a#.wav", "d/b#.wav", "e/x/p225_00#.wav", "e/y/p226_00#.wav"},
         {{"t.csv", {"path,emotion,speaker", "d/a#.wav,x,s#", "d/b#.wav,y,s#"}}}},
        {"a truncated file", "6f0a77008c750c47", {"label=folder"}, two, {}, "d/a/a1.wav"},
        {"a duration and no offset",
         "b04c7591e906f39a",
         {"label=label"},
         two,
         {{"d/t.jsonl",
           {R"({"audio_filepath": "a/a#.wav", "duration": 0.05, "label": "x"})",
            R"({"audio_filepath": "a/a#.wav", "offset": 0.05, "duration": 0.04, "label": "y"})"}}}},
        {"a bad byte",
         "4fdc9f923866b113",
         {"label=label"},
         two,
         {{"d/t.csv", {"path,label,note", "a/a#.wav,colère,", "b/b#.wav,été,", "a/a0.wav,colère,\xE9"}}}},
        {"a bad byte after a byte-order mark",
         "38b3e81979dc0b4b",
         {"label=ï»¿label"},
         two,
         {{"d/t.csv", {"\xEF\xBB\xBFlabel,path", "col\xE8re,a/a#.wav", "joie,b/b#.wav"}}}},
        {"another encoding",
         "5f0b7af7433987e1",
         {"label=label"},
         two,
         {{"d/t.csv", {"path,label", "a/a#.wav,\xD6\xD0\xC1\xA2", "b/b#.wav,\xC9\xFA\xC6\xF8"}}}},
        {"decimal commas",
         "768a0a068aee7d70",
         {"label=label", "filter=level != 0.5"},
         two,
         {{"d/t.csv", {"path;label;level", "a/a#.wav;1,2;#,5", "b/b#.wav;2,10;1"}}}},
        {"guarded and stray commas",
         "7ae8517922e26f36",
         {"label=label", "filter=level > 1"},
         four,
         {{"d/t.csv", {"path;label;level", "a/a#.wav;'1,2;1.5", "b/b#.wav;'2,10;2", "a/c#.wav;'1,2;1,5"}}}},
        {"a negative label",
         "8c1b02f2f637ef90",
         {"label=label"},
         two,
         {{"d/t.tsv", {"path\tlabel", "a/a#.wav\t-0,125", "b/b#.wav\t1"}}}},
        {"transcripts in capitals",
         "b4d303395a683866",
         {},
         two,
         {{"d/t.csv", {"path,text", "a/a#.wav,ΟΣ", "b/b#.wav,ΟΔΟΣ ΟΔΟΣ"}}},
         "",
         "ctc"},
        {"bare names",
         "a86888205258f865",
         {"label=label", "source=t.csv", "root=d", "skip_bad_clips=true"},
         {"d/more/a#.wav", "d/b#.wav", "d/c#.wav"},
         {{"t.csv", {"path,label", "a#.wav,x", "b#.wav,x", "c#.wav,y"}}}},
        {"a table that was passed over",
         "41973995988ad57e",
         {"label=label"},
         four,
         {{"d/train.csv", {"path,label", "a/a#.wav,x", "b/b#.wav,y"}},
          {"d/test.csv", {"path,label", "a/c0.wav,x", "b/d0.wav,y"}},
          {"d/DevSet.csv", {"path,label", "a/c1.wav,x", "b/d1.wav,y"}}}},
        {"tables without one for training",
         "068831335ab9f3fb",
         {"label=label"},
         four,
         {{"d/metadata.csv", {"path,label", "a/a#.wav,x", "b/b#.wav,y"}},
          {"d/dev.csv", {"path,label", "a/c#.wav,x"}},
          {"d/test.csv", {"path,label", "b/d#.wav,y"}}}},
        {"a column of other words for splits",
         "8758350294409339",
         {"label=label"},
         four,
         {{"d/t.csv", {"path,label,Usage", "a/a#.wav,x,Training", "b/b#.wav,y,Training", "a/c#.wav,x,PublicTest"}}}},
        {"such a column, named",
         "068831335ab9f3fb",
         {"label=label", "split_column=Usage", "skip_bad_clips=true"},
         four,
         {{"d/t.csv", {"path,label,Usage", "a/a#.wav,x,Training", "b/b#.wav,y,Training", "a/c#.wav,x,PublicTest"}}}},
        {"only dev and test",
         "068831335ab9f3fb",
         {"label=label"},
         two,
         {{"d/t.csv", {"path,label,set", "a/a#.wav,x,dev", "b/b#.wav,y,test"}}}},
        {"a test source beside the data's own",
         "62fbc3972f7aecc2",
         {"label=label", "test=t.csv"},
         four,
         {{"d/t.csv", {"path,label,split", "a/a#.wav,x,train", "b/b#.wav,y,train", "a/c#.wav,x,test"}},
          {"t.csv", {"path,label", "d/b/d#.wav,y"}}}}};
}

std::vector<std::string> withEachDigit(const std::vector<std::string>& forms) {
    std::vector<std::string> all;
    for (const std::string& form : forms) {
        for (char digit = '0'; digit <= (form.find('#') == std::string::npos ? '0' : '5'); ++digit) {
            std::ranges::replace(all.emplace_back(form), '#', digit);
        }
    }
    return all;
}

void writeFirstData(const Scratch& scratch, const FirstData& data, Experiment& settings) {
    for (std::size_t samples = 1600; const std::string& name : withEachDigit(data.audio)) {
        scratch.writeAudio(name, tone(300, samples += 160));
    }
    for (const auto& [name, lines] : data.texts) {
        std::string text;
        for (const std::string& line : withEachDigit(lines)) {
            text += line + "\n";
        }
        scratch.write(name, text);
    }
    if (!data.truncated.empty()) {
        fs::resize_file(scratch / data.truncated, 4000);
    }
    settings.data = {.sources = {scratch / "d"}, .group = "", .validation = {.share = 0.2}};
    applyAssignment(settings, "task.kind=" + data.task, {});
    applyAssignment(settings, "train.best=auto", {});
    for (const std::string& setting : data.settings) {
        applyAssignment(settings, "data." + setting, scratch / "");
    }
}

} // namespace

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

    void dataThatIsNowReadDifferentlyResumes_data() {
        QTest::addColumn<int>("place");
        for (int place = 0; const FirstData& data : firstData()) {
            QTest::newRow(data.title) << place++;
        }
    }

    void dataThatIsNowReadDifferentlyResumes() {
        QFETCH(int, place);
        const FirstData data = firstData().at(static_cast<std::size_t>(place));
        const Scratch scratch;
        Experiment settings = unpack(scratch, "run");
        writeFirstData(scratch, data, settings);
        const RunFolder folder(scratch / "run");
        writeAtomically(folder.experimentFile(), experimentText(settings));
        Json record = readJsonObject(folder.recordFile());
        record["data"]["fingerprint"] = data.fingerprint;
        writeJson(folder.recordFile(), record);

        const Watched run;
        QVERIFY(trainRun({settings, folder.root(), TrainRequest::Mode::Resume}, run.sink, run.control).status ==
                RunStatus::Finished);
        settings.data.keptClips = folder.clipsFile();
        QCOMPARE(describeJob(settings).dataFingerprint(), data.fingerprint);
    }

    void aTruncatedFileIsStillBadForANewRun() {
        const Scratch scratch;
        Experiment settings = unpack(scratch, "run");
        writeFirstData(scratch, {.audio = {"d/a/a#.wav"}, .truncated = "d/a/a1.wav"}, settings);
        letFilesSettle();
        settings.data.firstFormat = true;
        QCOMPARE(surveyOf(settings).summary.faulty, 0);
        settings.data.firstFormat = false;
        QCOMPARE(surveyOf(settings).summary.faulty, 1);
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
        // A bad byte, in a column that changes no fingerprint.
        scratch.write("clips.csv",
                      bytesOf(scratch / "clips.csv").insert(std::strlen("path,pitch,actor_id"), ",été,\xE9"));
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

#include <cstring>
