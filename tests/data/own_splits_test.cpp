#include "base/format.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// The splits and speakers that a dataset brings, and the files of tables that give no full paths.
class OwnSplitsTest : public QObject {
    Q_OBJECT

    void touch(std::initializer_list<const char*> names) {
        std::ranges::for_each(names, [&](const char* name) { scratch_->write(name, ""); });
    }

    /// A table of one clip for each name: "0.wav", "1.wav" and so on.
    std::vector<std::string> tables(const std::vector<std::string>& names) {
        std::vector<std::string> files;
        files.reserve(names.size());
        for (const std::string& name : names) {
            files.push_back(scratch_->write(name, fmt::format("path\n{}.wav\n", files.size())));
        }
        return files;
    }

    /// Of each clip: its problem, its part or a dash.
    static std::string partsIn(const Dataset& dataset) {
        std::vector<std::string_view> parts;
        parts.reserve(dataset.clips.size());
        for (const Clip& clip : dataset.clips) {
            parts.push_back(clip.usable() ? (clip.part ? partName(*clip.part) : "-") : problemName(clip.problem));
        }
        return fmt::format("{}", fmt::join(parts, " "));
    }

    std::string opened(const fs::path& source, const DataSettings& settings = {}) {
        return linesOf(listedFrom(*scratch_ / source, settings), *scratch_ / "");
    }

    std::unique_ptr<Scratch> scratch_;

private Q_SLOTS:
    void init() { scratch_ = std::make_unique<Scratch>(); }

    void honoursTablesByTheirNames() {
        using Names = std::vector<std::string>;
        for (const Names& names : {Names{"a/train.csv", "a/dev.csv", "a/test.csv"},
                                   {"b/train_sent_emo.csv", "b/dev_sent_emo.csv", "b/test_sent_emo.csv"},
                                   {"c/cv-valid-train.csv", "c/cv-valid-dev.csv", "c/cv-valid-test.csv"},
                                   {"d/TrainSet.csv", "d/valset.csv", "d/my evaluation data.csv"}}) {
            const std::vector<std::string> files = tables(names);
            const fs::path folder = fs::path(files.front()).parent_path();
            QCOMPARE(partsIn(listClips({.sources = files})), "train validation test");
            QCOMPARE(partsIn(listedFrom(folder)), "train validation test");
            const Split split = divideClips(listedFrom(folder / "*.csv"), {});
            QVERIFY(split.train.size() == 1 && split.validation.size() == 1 && split.test.size() == 1);
        }
        QCOMPARE(partsIn(listClips({.sources = tables({"e/train/t.csv", "e/test/t.csv"})})), "train test");
        QCOMPARE(partsIn(listClips({.sources = tables({"clips.csv", "test.csv"})})), "- test");
        QCOMPARE(partsIn(listClips({.sources = tables({"dev.csv", "eval.csv"})})), "train test");
        QCOMPARE(partsIn(listClips({.sources = tables({"test_de.csv", "test_fr.csv"})})), "- -");
        QCOMPARE(partsIn(listClips({.sources = tables({"contest.csv", "device.csv"})})), "- -");
    }

    void honoursFoldersAndColumns() {
        touch({"a/train/x/5.wav", "a/test/x/6.wav", "b/audio_train/x/5.wav", "b/audio_test/x/6.wav"});
        QCOMPARE(opened("a/*"), "a/test/x/6.wav x test\na/train/x/5.wav x train\n");
        QCOMPARE(opened("b"), "b/audio_test/x/6.wav x test\nb/audio_train/x/5.wav x train\n");
        for (const char* table :
             {"path\nc/TRAIN/1.wav\nc/TEST/2.wav\n", "path,Usage\n1.wav,Training\n2.wav,PublicTest\n",
              "path,set\n1.wav,dev\n2.wav,test\n"}) {
            QCOMPARE(partsIn(listedFrom(scratch_->write("t.csv", table))), "train test");
        }
        QCOMPARE(partsIn(listedFrom(scratch_->write("t.csv", "path,split\n1.wav,train\n2.wav,test\n3.wav,other\n"))),
                 "train test no_split");
        QCOMPARE(partsIn(listedFrom(scratch_->write("t.csv", "path,label\ntrain/1.wav,train\nbus/2.wav,bus\n"))),
                 "- -");
    }

    void theUsersOwnSplitsStand() {
        const std::vector<std::string> files = tables({"train.csv", "dev.csv", "test.csv"});
        const std::string other = scratch_->write("other.csv", "path\n9.wav\n");
        QCOMPARE(partsIn(listClips({.sources = files, .validation = {.share = 0.5}})), "train - test");
        QCOMPARE(partsIn(listClips({.sources = files, .validation = {.source = other}})), "train - test validation");
        QCOMPARE(partsIn(listClips({.sources = files, .test = {.source = other}})), "train validation filtered test");
        QCOMPARE(partsIn(listClips({.sources = files, .validation = {.source = files[2]}})), "train - copy validation");
        QCOMPARE(partsIn(listClips({.sources = files, .splitColumn = ""})), "- - -");
        QCOMPARE(partsIn(listClips({.sources = files, .test = {.source = files[2]}, .firstFormat = true})),
                 "- - - test");
    }

    void readsTheListsAndSpeakersOfSpeechCommands() {
        touch({"sc/v2/no/0a000001_nohash_0.wav", "sc/v2/yes/0a000002_nohash_0.wav", "sc/v2/yes/0a000003_nohash_1.wav",
               "sc/v2/_background_noise_/tap.wav"});
        scratch_->write("sc/v2/validation_list.txt", "yes/0a000002_nohash_0.wav\r\n");
        scratch_->write("sc/v2/testing_list.txt", "./yes/0a000003_nohash_1.wav\n");
        for (const char* source : {"sc", "sc/v2", "sc/v2/*/*.wav"}) {
            QCOMPARE(opened(source), "sc/v2/_background_noise_/tap.wav _background_noise_ train\n"
                                     "sc/v2/no/0a000001_nohash_0.wav no 0a000001 train\n"
                                     "sc/v2/yes/0a000002_nohash_0.wav yes 0a000002 validation\n"
                                     "sc/v2/yes/0a000003_nohash_1.wav yes 0a000003 test\n");
        }
    }

    void findsTheSpeakerColumn() {
        const auto groupColumn = [&](const std::string& name) {
            return listedFrom(scratch_->write("t.csv", "path,label," + name + "\n1.wav,x,p\n2.wav,y,q\n")).groupColumn;
        };
        for (const char* name :
             {"actor_id", "ActorID", "Speaker No.", "spkid", "reader_id", "patient", "user_id", "original_speaker_id",
              "meta.speaker", "VoxCeleb1 ID", "Sprecher", "说话人", "speaker \u200B"}) {
            QCOMPARE(groupColumn(name), name);
        }
        for (const char* name : {"num_speakers", "speaker_gender", "native_speaker", "voice", "utterance_id", "id"}) {
            QCOMPARE(groupColumn(name), "");
        }
        scratch_->write("t.csv", "path,label,actor_id\n1.wav,p,p\n2.wav,q,q\n");
        QCOMPARE(opened("t.csv"), "1.wav p\n2.wav q\n");
        scratch_->write("two/a.csv", "path,label,actor_id\n1.wav,x,p\n");
        scratch_->write("two/b.csv", "path,label,spk\n2.wav,x,q\n");
        QCOMPARE(opened("two/*.csv"), "two/1.wav x p\ntwo/2.wav x q\n");
    }

    void takesSpeakersFromKnownNamesInATable() {
        scratch_->write("t.csv", "file,mood\nSes01F_impro01_M000.wav,a\nx/03a01Fa.wav,a\nDC\\sa01.wav,b\nodd.wav,b\n");
        QCOMPARE(opened("t.csv"),
                 "Ses01F_impro01_M000.wav a Ses01M\nx/03a01Fa.wav a 03\nDC/sa01.wav b DC\nodd.wav b\n");
        QCOMPARE(listedFrom(*scratch_ / "t.csv", {.group = ""}).groupColumn, "");
    }

    void offersToPartTheSpeakersOfTwoCorpora() {
        for (int clip = 0; clip < 3; ++clip) {
            scratch_->writeAudio(fmt::format("{}.wav", clip), tone(300 + 100 * clip, 800));
        }
        scratch_->write("lists/de.csv", "path,label,speaker\n../0.wav,x,03\n../1.wav,x,08\n");
        scratch_->write("lists/en.csv", "path,label,speaker\n../2.wav,x,03\n");
        scratch_->write("one.csv", "path,label,speaker,db\n0.wav,x,03,de\n1.wav,x,08,de\n2.wav,x,03,en\n");
        for (const char* source : {"lists/*.csv", "one.csv"}) {
            Experiment experiment{.data = {.sources = {*scratch_ / source}}};
            const Survey before = surveyOf(experiment);
            QCOMPARE(before.split.parts[0], before.split.parts[2]);
            applyFix(experiment, before.dataset, before.findingsOfKind("group_in_two_corpora")[0]->fixes[0]);
            QCOMPARE(surveyOf(experiment).summary.groups, (Counts{{"08", 1}, {"de/03", 1}, {"en/03", 1}}));
            undoFix(experiment, "data.group_within");
            QCOMPARE(surveyOf(experiment).summary.groups.size(), 2U);
        }
    }

    void findsBareNamesInSeveralFolders() {
        touch({"u/audio/fold1/0.wav", "u/audio/fold2/1.wav"});
        for (const char* table : {"u/t.csv", "u/metadata/t.csv"}) {
            scratch_->write(table, "slice_file_name,fold,class\n0.wav,1,a\n1.wav,2,b\n");
            QCOMPARE(opened(table), "u/audio/fold1/0.wav a\nu/audio/fold2/1.wav b\n");
        }
        scratch_->write("u/t.csv", "utt,class\n1,b\n0,a\n");
        QCOMPARE(opened("u/t.csv"), "u/audio/fold2/1.wav b\nu/audio/fold1/0.wav a\n");
    }

    void takesNoOtherClipsFileOfTheSameName() {
        touch({"s/p/1.wav", "s/p/2.wav", "s/q/1.wav", "s/q/3.wav"});
        scratch_->write("s/t.csv", "file,speaker\n1.wav,p\n2.wav,p\n1.wav,q\n2.wav,q\n3.wav,q\n");
        QCOMPARE(opened("s/t.csv"), "s/p/1.wav p\ns/p/2.wav p\ns/q/1.wav q\ns/2.wav q\ns/q/3.wav q\n");
        VERIFY_CONTAINS(listedFrom(scratch_->write("s/t.csv", "file\n1.wav\n")).clips[0].problemMessage(),
                        "2 files have its name");
    }

    void makesPathsOfColumns() {
        touch({"m/train_splits/dia0_utt0.mp4", "m/train_splits/dia0_utt1.mp4", "m/dev_splits_complete/dia0_utt0.mp4"});
        const std::string header = "Emotion,Dialogue_ID,Utterance_ID\n";
        scratch_->write("m/train_sent_emo.csv", header + "joy,0,0\nfear,0,1\n");
        scratch_->write("m/dev_sent_emo.csv", header + "joy,0,0\nfear,0,1\n");
        QCOMPARE(opened("m"), "m/train_splits/dia0_utt0.mp4 joy train\nm/train_splits/dia0_utt1.mp4 fear train\n"
                              "m/dev_splits_complete/dia0_utt0.mp4 joy validation\nm/dia0_utt1 fear validation\n");
        scratch_->write("t.csv", "a,b,label\n1,2,x\n");
        QCOMPARE(opened("t.csv", {.pathColumn = "f{a}/{B}.wav"}), "f1/2.wav x\n");
        VERIFY_CONTAINS(refusalOf([&] { opened("t.csv", {.pathColumn = "{c}.wav"}); }), "no column \"c\"");
        VERIFY_CONTAINS(refusalOf([&] { opened("t.csv", {.pathColumn = "{a.wav"}); }), "no partner");
    }

    void readsLjSpeech() {
        touch({"lj/wavs/a1.wav", "lj/wavs/a2.wav"});
        scratch_->write("lj/metadata.csv", "a1|\"One, two|\"One, two\na2|three\"|three\"\n");
        QCOMPARE(opened("lj", {.label = "text"}), "lj/wavs/a1.wav \"One, two\nlj/wavs/a2.wav three\"\n");
        VERIFY_CONTAINS(refusalOf([&] { listedFrom(scratch_->write("lj/t.csv", "a1,x\na2,y\n")); }),
                        "header line is missing");
    }
};

HEADROOM_TEST(OwnSplitsTest)
#include "own_splits_test.moc"
