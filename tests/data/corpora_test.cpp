#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Labels and speakers from the names of files.
class CorporaTest : public QObject {
    Q_OBJECT

    /// The format's title, then each clip's line without its name.
    static std::string recognised(std::initializer_list<const char*> names, const DataSettings& settings = {}) {
        const Scratch scratch;
        std::ranges::for_each(names, [&](const char* name) { scratch.write(name, ""); });
        const Dataset dataset = listedFrom(scratch / "", settings);
        return dataset.title() + ":" +
               QString::fromStdString(linesOf(dataset, scratch / ""))
                   .replace(QRegularExpression(R"(.*\.(wav|mp3)(.*)\n)"), R"(\2,)")
                   .toStdString();
    }

private Q_SLOTS:
    void emoDbHasGermanInitials() {
        QCOMPARE(recognised({"03a01Fa.wav", "08a02Ab.wav", "09b01Ea.wav", "10a01La.wav", "11a01Na.wav", "12a01Ta.wav",
                             "13a01Wa.wav", "readme.wav"}),
                 "EmoDB: happiness 03, fear 08, disgust 09, boredom 10, neutral 11, sadness 12, anger 13, no_label,");
    }

    void ravdessFoldersAreActors() {
        QCOMPARE(recognised({"Actor_03/03-02-02-01-02-01-03.wav", "Actor_12/03-01-06-01-02-01-12.wav"}),
                 "RAVDESS: calm 03, fearful 12,");
    }

    void cremaDHasMp3Copies() {
        QCOMPARE(
            recognised({"AudioMP3/1028_IEO_ANG_LO.mp3", "AudioWAV/1028_IEO_ANG_LO.wav", "AudioWAV/1040_ITH_SAD_X.wav"}),
            "CREMA-D: anger 1028 copy, anger 1028, sad 1040,");
    }

    void aesddHasTheSpeakerInBrackets() {
        QCOMPARE(recognised({"anger/a03 (4).wav", "fear/f18 (5)b.wav", "sadness/s01 (6).wav"}),
                 "AESDD: anger 4, fear 5, sadness 6,");
    }

    void tessHasSlipsAndCopies() {
        QCOMPARE(recognised({"OAF_Fear/OAF_back_fear.wav", "OAF_neutral/OA_bite_neutral.wav",
                             "YAF_pleasant_surprised/YAF_bar_ps.wav", "tess again/OAF_Fear/OAF_back_fear.wav"}),
                 "TESS: fear OAF, neutral OAF, pleasant_surprise YAF, fear OAF copy,");
    }

    void saveeRepeatsNamesAcrossSpeakers() {
        const std::string expected = "SAVEE: sadness DC, surprise DC, sadness JE,";
        QCOMPARE(recognised({"DC/sa01.wav", "DC/su01.wav", "JE/sa01.wav"}), expected);
        QCOMPARE(recognised({"ALL/DC_sa01.wav", "ALL/DC_su01.wav", "ALL/JE_sa01.wav"}), expected);
    }

    void iemocapHasItsRatingsApart() {
        const Scratch scratch;
        for (std::uint64_t noise = 0; const char* name : {"Ses01F_impro01_M000", "Ses01F_impro01_F000",
                                                          "Ses01F_impro01_F001", "Ses01F_impro01_F002"}) {
            scratch.writeAudio(std::string("Session1/sentences/wav/Ses01F_impro01/") + name + ".wav",
                               tone(300, 800, 16000, ++noise));
        }
        scratch.write("Session1/dialog/wav/Ses01F_impro01.wav", "");
        scratch.write(
            "Session1/dialog/EmoEvaluation/Ses01F_impro01.txt",
            "% [START - END] TURN EMOTION [V, A, D]\n\n[6.2 - 8.2]\tSes01F_impro01_F000\texc\t[2.5, 3.0, 1.5]\n"
            "C-E2:\tAnger;\t()\n[9 - 10]\tSes01F_impro01_F001\txxx\t[1, 1, 1]\n"
            "[11 - 12]\tSes01F_impro01_F002\tfru\t[1, 1, 1]\n[1 - 2]\tSes01F_impro01_M000\tneu\t[1, 1, 1]\n");
        scratch.writeAudio("Session2/sentences/wav/Ses02M_script01_1/Ses02M_script01_1_F004.wav", tone(400, 800));
        scratch.write("Session2/dialog/EmoEvaluation/Ses02M_script01_1.txt",
                      "[1 - 2]\tSes02M_script01_1_F004\thap\t[4, 4, 4]\n");
        Experiment experiment{.data = {.sources = {scratch / ""}, .folds = "session", .fold = "2"}};
        const Survey before = surveyOf(experiment);
        QCOMPARE(before.summary.leftOut, (Counts{{"copy", 1}, {"unrated", 1}}));
        QCOMPARE(before.summary.groups, (Counts{{"Ses01F", 2}, {"Ses01M", 1}, {"Ses02F", 1}}));
        QCOMPARE(listedFrom(scratch / "", {.label = "activation"}).clips[1].label.str(), "3.0");
        applyFix(experiment, before.dataset, before.findingsOfKind("iemocap_protocol")[0]->fixes[0]);
        const Survey after = surveyOf(experiment);
        QCOMPARE(after.summary.labels, (Counts{{"hap", 2}, {"neu", 1}}));
        QCOMPARE(namesOf(after.dataset, after.split.test), "Ses02M_script01_1_F004.wav");
    }

    void aUsersOwnFoldersStayTheClasses() {
        QCOMPARE(recognised({"high/03a01Wa.wav", "low/08a01Ta.wav"}), "EmoDB: high 03, low 08,");
        QCOMPARE(recognised({"03a01Wa.wav"}, {.format = DataFormat::Folder}), "Folder:,");
    }

    void followsAPattern() {
        QCOMPARE(recognised({"7_théo_1.wav", "8_x_2_b.wav", "odd.wav"}, {.pattern = "{label}_{speaker}_*"}),
                 "Folder: 7 théo, 8 x, no_label,");
        QCOMPARE(recognised({"p/é1a.wav", "q/z2b.wav"}, {.pattern = "{speaker}/{label:2}*.wav"}),
                 "Folder: é1 p, z2 q,");
        const auto refusal = [](const char* pattern) {
            return refusalOf(
                [&] { recognised({"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.wav"}, {.pattern = pattern}); });
        };
        VERIFY_CONTAINS(refusal("{label"), "no partner");
        VERIFY_CONTAINS(refusal("{x}_{x}"), "twice");
        VERIFY_CONTAINS(refusal("*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a{label}b"), "fits no file's name");
    }

    void theRealEmoDbNeedsNoTable() {
        if (!fs::exists(sharedData("emodb"))) {
            QSKIP("The real recordings are not beside the checkout.");
        }
        const Survey survey = surveyOf({.data = {.sources = {sharedData("emodb/audio")}}});
        QCOMPARE(survey.summary.usable, 535);
        QCOMPARE(survey.summary.labels.size(), 7U);
        QCOMPARE(survey.summary.groups.size(), 10U);
        QCOMPARE(linesOf(survey.dataset, "/"), linesOf(listedFrom(sharedData("emodb/clips.tsv")), "/"));
    }
};

HEADROOM_TEST(CorporaTest)
#include "corpora_test.moc"
