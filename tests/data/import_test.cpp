#include "audio/audio.h"
#include "base/format.h"
#include "data/fixes.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Tables, folders and manifests.
class ImportTest : public QObject {
    Q_OBJECT

    void touch(std::initializer_list<const char*> names) {
        std::ranges::for_each(names, [&](const char* name) { scratch_->write(name, ""); });
    }

    std::string opened(const fs::path& source, const DataSettings& settings = {}) {
        const Dataset dataset = listedFrom(*scratch_ / source, settings);
        return dataset.title() + "\n" + linesOf(dataset, *scratch_ / "");
    }

    std::unique_ptr<Scratch> scratch_;

private Q_SLOTS:
    void aRowNumberAloneIsAFileName() {
        const Dataset dataset = listedFrom(scratch_->write("t.csv", "path,label\n:row7,a\n1.wav,b\n"));
        QCOMPARE(dataset.clips.at(0).path, (*scratch_ / ":row7").string());
    }

    void aVideoElsewhereChangesNoLabel() {
        const Scratch scratch;
        for (const char* name : {"d/wav/angry/1.wav", "d/wav/sad/2.wav", "d/wav/calm/3.mp4", "d/raw/session.mp4"}) {
            scratch.write(name, "");
        }
        QCOMPARE(linesOf(listedFrom(scratch / "d"), scratch / "d/wav"),
                 "angry/1.wav angry\nsad/2.wav sad\ncalm/3.mp4 calm\n");
    }

    void init() { scratch_ = std::make_unique<Scratch>(); }

    void takesAnyColumnNames() {
        scratch_->write("t.csv", "n,wer,Stimmung,Datei\n1,p,froh,a.wav\n2,q,froh,b.wav\n3,r,wach,c.wav\n4,s,,d.wav\n");
        QCOMPARE(opened("t.csv"), "Table\na.wav froh\nb.wav froh\nc.wav wach\nd.wav no_label\n");
        QCOMPARE(opened("t.csv", {.label = "N", .group = "wer"}),
                 "Table\na.wav 1 p\nb.wav 2 q\nc.wav 3 r\nd.wav 4 s\n");
    }

    void findsSegmentsByTheirColumns() {
        for (const std::string table : {"path,onset,offset\na.wav,0.5,1\na.wav,1,2.5\n",
                                        "path,Start (ms),End (ms)\na.wav,500,1000\na.wav,1000,2500\n",
                                        "path,start_s,dur\na.wav,0.5,0.5\na.wav,1,1.5\n"}) {
            scratch_->write("t.csv", table);
            QCOMPARE(opened("t.csv"), "Table\na.wav@0.5-1\na.wav@1-2.5\n");
        }
        scratch_->write("t.csv", "path,start,end\na.wav,3,4\nb.wav,5,6\n");
        QCOMPARE(opened("t.csv"), "Table\na.wav\nb.wav\n");
        std::string pairs = "path,start,end\n"; // No sample of every nth row would meet a file twice.
        for (int row = 0; row < 50'000; ++row) {
            pairs += std::to_string(row / 2) + (row % 2 == 0 ? ".wav,0,1\n" : ".wav,1,2\n");
        }
        QCOMPARE(listedFrom(scratch_->write("t.csv", pairs)).clips.back().fileName(), "24999.wav@1-2");
    }

    void readsWhatRAndPandasWrite() {
        for (const char* table : {"\"path\" \"label\"\n\"1\" \"a b.wav\" \"joy\"\n\"2\" \"c.wav\" \"fear\"\n",
                                  "path\tlabel\n1\ta b.wav\tjoy\n2\tc.wav\tfear\n"}) {
            scratch_->write("t.txt", table);
            QCOMPARE(opened("t.txt"), "Table\na b.wav joy\nc.wav fear\n");
        }
        scratch_->write("t.json", R"({"path": {"0": "a.wav", "1": "b.wav"}, "label": {"0": "x", "1": "y"}})");
        VERIFY_CONTAINS(refusalOf([&] { opened("t.json"); }), "records");
    }

    void anEmptySplitMeansTrainingOnlyIfNoRowSaysSo() {
        scratch_->write("t.csv", "path,split\na.wav,\nb.wav,test\n");
        QVERIFY(listedFrom(*scratch_ / "t.csv").clips[0].usable());
        scratch_->write("t.csv", "path,split\na.wav,\nb.wav,test\nc.wav,train\n");
        QVERIFY(listedFrom(*scratch_ / "t.csv").clips[0].problem == Problem::NoSplit);
    }

    void readsAGlobOfTablesUnderOneRoot() {
        scratch_->write("lists/de.tsv", "path\tlabel\nde/1.ogg\tx\n");
        scratch_->write("lists/fr.tsv", "Label;Path\ny;fr/1.ogg\n");
        QCOMPARE(opened("lists/*.tsv", {.root = *scratch_ / "audio"}),
                 "Table (2 parts)\naudio/de/1.ogg x\naudio/fr/1.ogg y\n");
        scratch_->write("lists/it.tsv", "path\nit/1.ogg\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("lists/*.tsv"); }), "it.tsv: there is no column \"label\"");
        VERIFY_CONTAINS(refusalOf([&] { opened("lists/*.csv"); }), "matches nothing");
    }

    void findsTheTableOfClipsInAFolder() {
        scratch_->write("set/notes.csv", "author,score\nx.author,0.5\n");
        scratch_->write("set/clips.csv", "path,emotion\na.b.AIFF,joy\n");
        QCOMPARE(opened("set"), "Table\nset/a.b.AIFF joy\n");
        scratch_->write("set/old.csv", "path,emotion\nb.wav,joy\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("set"); }), "several tables (clips.csv, old.csv)");
    }

    void takesFoldersAsClassesOrSplits() {
        touch({"a/joy/1.WAV", "a/joy/._1.wav", "a/fear/deep/2.flac", "a/fear/notes.txt", "a/stray.wav",
               "b/train/joy/1.wav", "b/test/joy/2.wav", "c/joy/1.wav", "c/fear/1.m4a"});
        fs::create_directory_symlink("..", *scratch_ / "a/joy/loop");
        QCOMPARE(opened("a"), "Folder\na/fear/deep/2.flac fear\na/joy/1.WAV joy\na/stray.wav no_label\n");
        QCOMPARE(opened("b"), "Folder\nb/test/joy/2.wav joy test\nb/train/joy/1.wav joy train\n");
        for (const char* pattern : {"c/*", "c/*/1.*"}) {
            QCOMPARE(opened(pattern), "Folder\nc/fear/1.m4a fear\nc/joy/1.wav joy\n");
        }
    }

    void listsVideosThatAreNoCopies() {
        touch({"v/joy/1.mp4", "v/joy/1.wav", "v/fear/2.mp4"});
        QCOMPARE(opened("v"), "Folder\nv/joy/1.wav joy\nv/fear/2.mp4 fear\n");
    }

    void opensUnlabelledAudio() {
        touch({"d/2.wav", "d/1.mp3"});
        QCOMPARE(opened("d"), "Folder\nd/1.mp3\nd/2.wav\n");
        VERIFY_CONTAINS(listedFrom(*scratch_ / "d").whyUnlabelled, "data.pattern");
    }

    void readsAnAudioFolder() {
        scratch_->write("h/train/metadata.csv", "file_name,text,label\nx/1.wav,\"Well, \"\"yes\"\"\",joy\n");
        scratch_->write("h/test/metadata.jsonl", R"({"file_name": "2.wav", "label": "fear"})");
        QCOMPARE(opened("h"),
                 "Hugging Face audiofolder (2 parts)\nh/train/x/1.wav joy train\nh/test/2.wav fear test\n");
        QCOMPARE(listedFrom(*scratch_ / "h").sheets[0]->table.cell(0, 1), "Well, \"yes\"");
    }

    void readsCommonVoice() {
        const std::string header = "client_id\tpath\tsentence\tgender\n";
        const std::string train = "u1\t1.mp3\t\"He said\tmale\nu1\t2.mp3\tno\"\tmale\n";
        const std::string dev = "u2\t3.mp3\t\"A \"\"b\"\"\"\tfemale\n";
        scratch_->write("cv/train.tsv", header + train);
        scratch_->write("cv/dev.tsv", header + dev);
        scratch_->write("cv/validated.tsv", header + train + dev);
        touch({"cv/clips/1.mp3", "cv/clips/3.mp3"});
        QCOMPARE(opened("cv"), "Common Voice (2 parts)\ncv/clips/1.mp3 u1 train\ncv/clips/2.mp3 u1 train\n"
                               "cv/clips/3.mp3 u2 validation\n");
        const Dataset dataset = listedFrom(*scratch_ / "cv", {.label = "sentence"});
        QCOMPARE(dataset.clips[0].label.str() + dataset.clips[2].label.str(), "\"He saidA \"b\"");
        VERIFY_CONTAINS(dataset.allNotices().at(0).message, "not read: validated.tsv");
    }

    void readsVoxPopuli() {
        const char* table = "id\traw_text\tnormalized_text\tspeaker_id\tsplit\tgender\n"
                            "20180314-0900-en_20180314-17:15:24_3\t\"So\t\t96\ttrain\tmale\n";
        scratch_->write("v/asr_train.tsv", table);
        touch({"v/2018/20180314-0900-en_20180314-17:15:24_3.ogg", "w/part_0/20180314-0900-en_20180314-17_15_24_3.wav"});
        QCOMPARE(opened("v", {.label = "gender"}),
                 "VoxPopuli\nv/2018/20180314-0900-en_20180314-17:15:24_3.ogg male 96 train\n");
        scratch_->write("w/asr_train.tsv", table);
        QCOMPARE(opened("w"), "VoxPopuli\nw/part_0/20180314-0900-en_20180314-17_15_24_3.wav 96 train\n");
        scratch_->write("v/raw.txt",
                        "id_|session_id|normed_text|speaker_id\nen_20180314-17:15:24_3|20180314-0900|so|96\n");
        QCOMPARE(opened("v/raw.txt"), "VoxPopuli\nv/2018/20180314-0900-en_20180314-17:15:24_3.ogg 96\n");
    }

    void readsFairseq() {
        const std::string audio = bytesOf(scratch_->writeAudio("f/a/1.wav", tone(300, 800)));
        scratch_->write("f/x.zip", "prefix" + audio + "suffix");
        const std::string range = "x.zip:6:" + std::to_string(audio.size());
        scratch_->write("f/train.tsv", "/another/machine\na/1.wav\t800\n" + range + "\t800\n");
        scratch_->write("f/train.wrd", "YES\nNO\n");
        QCOMPARE(opened("f/train.tsv", {.label = "wrd"}), "fairseq manifest\nf/a/1.wav YES\nf/" + range + " NO\n");
        QVERIFY(readMono(listedFrom(*scratch_ / "f/train.tsv").clips[1].source(), 16000) == tone(300, 800));
        scratch_->write("f/train.wrd", "YES\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("f/train.tsv"); }), "train.wrd: has 1 line, and train.tsv lists 2");
    }

    void readsNemo() {
        scratch_->write("n/m.json", R"({"audio_filepath": "a.wav", "offset": 1.5, "duration": 2, "label": "x"})"
                                    "\n"
                                    R"({"audio_filepath": "a.wav", "offset": 0, "duration": 1, "label": "y"})"
                                    "\n"
                                    R"({"audio_filepath": "b.wav", "duration": 3.1, "label": "y"})");
        QCOMPARE(opened("n/m.json"), "NeMo manifest\nn/a.wav@1.5-3.5 x\nn/a.wav@0-1 y\nn/b.wav y\n");
        scratch_->write("n/m.json", R"([{"audio_filepath": "a.wav", "duration": 1},)"
                                    R"({"audio_filepath": "a.wav", "offset": 1, "duration": 2}])");
        QCOMPARE(opened("n/m.json"), "NeMo manifest\nn/a.wav@0-1\nn/a.wav@1-3\n");
        scratch_->write("n/m.json", "// exported\n{\"audio_filepath\": \"a.wav\"}\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("n/m.json"); }), "m.json:1: is not valid JSON");
    }

    void readsSpeechBrain() {
        const std::vector<float> whole = tone(300, 4000, 8000, 1);
        scratch_->writeAudio("s/a.wav", whole, 8000);
        scratch_->write("s/t.csv", "ID, duration, wav, start, stop, spk_id, emo\n"
                                   "u1, 0.1, $any_name/a.wav, 800, 1600, p, joy\nu2, 0.5, a.wav, 0, 0, q, joy\n");
        scratch_->write("s/t.json",
                        R"({"u1": {"wav": {"file": "{data_root}/a.wav", "start": 800, "stop": 1600},)"
                        R"("spk_id": "p", "emo": "joy"}, "u2": {"wav": "a.wav", "spk_id": "q", "emo": "joy"}})");
        for (const char* name : {"s/t.csv", "s/t.json"}) {
            QCOMPARE(opened(name), "SpeechBrain manifest\ns/a.wav@800-1600samples joy p\ns/a.wav joy q\n");
            QVERIFY(readMono(listedFrom(*scratch_ / name).clips[0].source(), 8000) ==
                    std::vector(whole.begin() + 800, whole.begin() + 1600));
        }
    }

    void readsKaldiAndRunsNothing() {
        const fs::path mark = *scratch_ / "ran";
        scratch_->writeAudio("k/a b.wav", tone(300, 64000, 16000, 1), 16000, 2);
        scratch_->write("k/data/train/wav.scp", "r1 a b.wav\nr2 touch " + mark.string() + " |\n");
        scratch_->write("k/data/train/segments",
                        "u1 r1 0 0.5\nu2 r1 0.5 -1 1\nu3 r1 1.5 2.4\nu4 r1 1.5 2.6\nu5 r2 0 1\nu6 r3 0 1\n");
        scratch_->write("k/data/train/utt2spk", "u1 p\nu2 p\nu3 q\nu4 q\nu5 q\nu6 q\n");
        scratch_->write("k/data/train/spk2gender", "p f\nq m\n");
        const Dataset dataset = surveyOf({.data = {.sources = {*scratch_ / "k/data/train"}}}).dataset;
        QCOMPARE(linesOf(dataset, *scratch_ / "k"), "a b.wav@0-0.5 f p\na b.wav@0.5-@ch1 f p\na b.wav@1.5-2.4 m q\n"
                                                    "a b.wav@1.5-2.6 m q bad_segment\n? m q command\n? m q missing\n");
        QVERIFY(dataset.clips[1].audio == (AudioInfo{16000, 1, 24000}) && dataset.clips[2].audio.frames == 8000);
        VERIFY_CONTAINS(dataset.clips[4].problemMessage(), "segments:5");
        QVERIFY(!fs::exists(mark));
        scratch_->write("k/data/train/text", "u1 yes\nu7 no\n");
        VERIFY_CONTAINS(listedFrom(*scratch_ / "k/data/train").clips.at(6).problemMessage(),
                        "lacks the utterance \"u7\"");
        scratch_->write("k/data/train/utt2spk", "u1 p\nu1 q\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("k"); }), "utt2spk:2: the id \"u1\" is on line 1 too");
    }

    void findsFilesFromAnotherMachine() {
        scratch_->writeAudio("disk/x/corpus/a/1.wav", tone(300, 800));
        scratch_->writeAudio("disk/x/corpus/b/1.wav", tone(400, 800));
        scratch_->writeAudio("disk/decoy/1.wav", tone(500, 800));
        for (const std::string old : {"/home/old/corpus/", "D:\\Data\\", ""}) {
            Experiment experiment{
                .data = {.sources = {scratch_->write("far/away/lists/t.csv",
                                                     fmt::format("path\n{0}a/1.wav\n{0}b\\1.wav\n", old))}}};
            const Survey lost = surveyOf(experiment);
            QCOMPARE(lost.summary.faulty, 2);
            VERIFY_CONTAINS(refusalOf([&] { findFilesUnder(lost.dataset, *scratch_ / "far"); }), "holds no file");
            applyFix(experiment, lost.dataset, findFilesUnder(lost.dataset, *scratch_ / "disk"));
            QCOMPARE(linesOf(surveyOf(experiment).dataset, *scratch_ / "disk/x/corpus"), "a/1.wav\nb/1.wav\n");
        }
        Experiment beside{.data = {.sources = {scratch_->write("disk/x/t.csv", "path\n/old/a/1.wav\n")}}};
        const Survey lost = surveyOf(beside);
        applyFix(beside, lost.dataset, lost.findingsOfKind("missing")[0]->fixes[0]);
        QCOMPARE(surveyOf(beside).summary.usable, 1);
    }
};

HEADROOM_TEST(ImportTest)
#include "import_test.moc"
