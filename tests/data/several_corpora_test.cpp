#include "base/format.h"
#include "data/caveats.h"
#include "data/label_synonyms.h"
#include "data/shared_groups.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Corpora that are opened together.
class SeveralCorporaTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Scratch> scratch_;
    std::size_t written_ = 0;

    /// Each speaker says each label once.
    std::string writeCorpus(const fs::path& table, const std::vector<std::string>& labels,
                            const std::vector<std::string>& speakers,
                            const std::string& header = "path,label,speaker") {
        std::string rows = header + "\n";
        for (const std::string& speaker : speakers) {
            for (const std::string& label : labels) {
                const std::string name = fmt::format("{}.wav", ++written_);
                scratch_->writeAudio(table.parent_path() / name, tone(300, 800 + written_));
                rows += fmt::format("{},{},{}\n", name, label, speaker);
            }
        }
        return scratch_->write(table, rows);
    }

    std::string corporaOf(std::initializer_list<const char*> tables) {
        DataSettings settings;
        for (const char* table : tables) {
            settings.sources.push_back(writeCorpus(table, {"a"}, {"p"}));
        }
        return fmt::format("{}", fmt::join(keysOf(summarize(listClips(settings).clips).corpora), " "));
    }

    static std::string kindsOf(const Caveats& caveats) {
        std::string kinds;
        std::ranges::for_each(caveats, [&](const Caveat& caveat) { kinds += caveat.kind + " "; });
        return kinds;
    }

    Experiment twoCorpora() {
        return {.data = {.sources = {writeCorpus("de/clips.csv", {"anger", "sadness", "boredom"}, {"1", "2", "3"}),
                                     writeCorpus("en/clips.csv", {"angry", "sad", "calm"}, {"1", "2", "9"},
                                                 "file,emotion,actor")}}};
    }

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        written_ = 0;
    }

    void aCorpusIsNamedByWhatTellsItApart() {
        QCOMPARE(corporaOf({"EmoDB/clips.csv", "x/CREMA-D/data/metadata.csv"}), "CREMA-D EmoDB");
        QCOMPARE(corporaOf({"de_train.csv", "de_test.csv", "en_train.csv"}), "de en");
        QCOMPARE(corporaOf({"de/emotion/all.csv", "en/emotion/all.csv"}), "de/emotion en/emotion");
        QCOMPARE(corporaOf({"cv/train.csv", "cv/dev.csv"}), "");
        QCOMPARE(corporaOf({"ls/train-clean-100/list.csv", "ls/dev-other/list.csv"}), "");
        QCOMPARE(corporaOf({"big/shard_01.csv", "big/shard_02.csv"}), "");
    }

    void aTableMayNameItsOwnCorpora() {
        const Dataset own =
            listedFrom(scratch_->write("t.csv", "path,label,speaker,Dataset\n1.wav,a,3,x\n2.wav,a,3,y\n"));
        QCOMPARE(own.corpusColumn, "Dataset");
        QCOMPARE(summarize(own.clips).groups, (Counts{{"x/3", 1}, {"y/3", 1}}));
        const Dataset slip =
            listedFrom(scratch_->write("t.csv", "path,label,speaker,corpus\n1.wav,a,3,en\n2.wav,a,3,EN\n"));
        QCOMPARE(summarize(slip.clips).groups, (Counts{{"3", 2}}));
        VERIFY_CONTAINS(slip.allNotices().at(0).message, R"("EN" and "en" count as two corpora)");
        QCOMPARE(listedFrom(scratch_->write("t.csv", "path,label,dataset\n1.wav,a,train\n2.wav,a,test\n")).corpusColumn,
                 "");
    }

    void eachCorpusKeepsItsOwnColumnsUnlessOneIsChosen() {
        Experiment experiment = twoCorpora();
        const DatasetSummary guessed = surveyOf(experiment).summary;
        QCOMPARE(guessed.corpora, (Counts{{"de", 9}, {"en", 9}}));
        QCOMPARE(guessed.labels.size(), 6U);
        experiment.data.label = "label"; // As a run stores it.
        experiment.data.group = "speaker";
        QCOMPARE(surveyOf(experiment).summary.labels, guessed.labels);
        experiment.data.label = "speaker";
        VERIFY_CONTAINS(refusalOf([&] { surveyOf(experiment); }), R"(no column "speaker" for data.label)");
    }

    void aPatternLeavesAnAddedCorpusAlone() {
        scratch_->write("digits/7_theo_1.wav", "");
        scratch_->write("x/emodb/03a01Wa.wav", "");
        const Dataset dataset =
            listClips({.sources = {*scratch_ / "digits", *scratch_ / "x/emodb"}, .pattern = "{label}_{speaker}_*"});
        QCOMPARE(linesOf(dataset, *scratch_ / ""), "digits/7_theo_1.wav 7 theo\nx/emodb/03a01Wa.wav anger 03\n");
    }

    void knownCorporaSideBySideAreNotClassesAndShareNoSpeaker() {
        for (const char* name :
             {"berlin/03a01Wa.wav", "speech/03-01-05-01-02-01-03.wav", "tunes/03-02-05-01-02-01-03.wav"}) {
            scratch_->write(name, "");
        }
        const Dataset dataset =
            listClips({.sources = {*scratch_ / "berlin", *scratch_ / "speech", *scratch_ / "tunes"}});
        QCOMPARE(summarize(dataset.clips).labels, (Counts{{"anger", 1}, {"angry", 2}}));
        QCOMPARE(summarize(dataset.clips).groups, (Counts{{"berlin/03", 1}, {"speech/03", 2}}));
        QVERIFY(dataset.idsPartedByGuess.empty());
        // A run of the first release took them for classes, and resumes that way.
        const Dataset then = listClips({.sources = {*scratch_ / "berlin", *scratch_ / "speech"}, .firstFormat = true});
        QCOMPARE(summarize(then.clips).labels, (Counts{{"berlin", 1}, {"speech", 1}}));
        QVERIFY(!mayBeOnePerson({"03", "/a/03a01Wa.wav"}, {"03", "/b/03-01-05-01-02-01-03.wav"}));
        QVERIFY(mayBeOnePerson({"berlin/03", "/a/03a01Wa.wav"}, {"03", "/b/1.wav"}));
        QVERIFY(!mayBeOnePerson({"de/3", "/a/1.wav"}, {"en/3", "/b/1.wav"}));
    }

    void equalIdsAreDifferentPeopleUntilTheUserSaysOtherwise() {
        Experiment experiment = twoCorpora();
        experiment.data.validation.groups = {"en/1"};
        const Survey guessed = surveyOf(experiment);
        QCOMPARE(keysOf(guessed.summary.groups), (std::vector<std::string>{"3", "9", "de/1", "de/2", "en/1", "en/2"}));
        QCOMPARE(kindsOf(caveatsOf(guessed.dataset, guessed.split)), "shared_ids ");
        const std::vector<Fix> fixes = guessed.findingsOfKind("group_in_two_corpora")[0]->fixes;

        applyFix(experiment, guessed.dataset, fixes[0]);
        const Survey confirmed = surveyOf(experiment);
        QCOMPARE(confirmed.summary.groups, guessed.summary.groups);
        QCOMPARE(kindsOf(caveatsOf(confirmed.dataset, confirmed.split)), "");
        experiment.data.validation.groups = {"1"};
        QCOMPARE(surveyOf(experiment).split.validation.size(), 6U);

        applyFix(experiment, guessed.dataset, fixes[1]);
        QCOMPARE(surveyOf(experiment).summary.groups.size(), 4U);
    }

    void everyCorpusGivesSpeakersForValidation() {
        Experiment experiment = twoCorpora();
        for (; experiment.data.splitSeed < 20; ++experiment.data.splitSeed) {
            const Dataset dataset = listClips(experiment.data);
            const ClipIds held = splitDataset(dataset, experiment.data).validation;
            QCOMPARE(bucketsByCorpus(dataset.clips, held).size(), 2U);
            QCOMPARE(held.size(), 6U);
        }
    }

    void aHeldOutSourceIsStillCheckedForTrainingSpeakers() {
        Experiment experiment = twoCorpora();
        experiment.data.test.source = writeCorpus("fr/clips.csv", {"anger"}, {"3"});
        QCOMPARE(surveyOf(experiment).findingsOfKind("group_in_two_splits")[0]->severity, Severity::Fault);
    }

    void synonymsAreMergedIntoTheFirstCorpusWords() {
        Experiment experiment = twoCorpora();
        const Survey before = surveyOf(experiment);
        const Finding& synonyms = *before.findingsOfKind("label_synonyms")[0];
        VERIFY_CONTAINS(synonyms.title, R"("anger" for "angry", "sadness" for "sad")");
        applyFix(experiment, before.dataset, synonyms.fixes[0]);
        const Survey merged = surveyOf(experiment);
        QCOMPARE(merged.summary.labels, (Counts{{"anger", 6}, {"boredom", 3}, {"calm", 3}, {"sadness", 6}}));
        applyFix(experiment, merged.dataset, merged.findingsOfKind("class_in_one_corpus")[0]->fixes[0]);
        QCOMPARE(surveyOf(experiment).summary.labels, (Counts{{"anger", 6}, {"sadness", 6}}));
        QCOMPARE(likeliestLabel("Fearful", {"anger", "fear"}), "fear");
        QCOMPARE(likeliestLabel("calm", {"anger", "fear"}), "");
    }

    void twoClassesOfOneCorpusAreNoSynonyms() {
        const Survey survey = surveyOf({.data = {.sources = {writeCorpus("a/t.csv", {"happy", "joy"}, {"1", "2"}),
                                                             writeCorpus("b/t.csv", {"happy", "joy"}, {"3", "4"})}}});
        QCOMPARE(std::ranges::count(survey.findings, "label_synonyms", &Finding::kind), 0);
    }

    void aHeldOutCorpusIsScoredOnTheClassesThatTheOthersHave() {
        Experiment experiment = twoCorpora();
        experiment.data.fixes.mergeLabels = {{"angry", "anger"}, {"sad", "sadness"}};
        experiment.data.folds = "corpus";
        experiment.data.validation.share = 0.4;
        for (const std::string fold : {"de", "en"}) {
            experiment.data.fold = fold;
            const Survey survey = surveyOf(experiment);
            QCOMPARE(keysOf(bucketsByCorpus(survey.dataset.clips, survey.split.test)), std::vector{fold});
            QVERIFY(!bucketsByCorpus(survey.dataset.clips, survey.split.train).contains(fold));
            QCOMPARE(survey.split.test.size(), 6U);
            QCOMPARE(survey.split.train.size(), 6U);
            QCOMPARE(survey.summary.leftOut, (Counts{{"unseen_class", 3}}));
            QCOMPARE(std::ranges::count(survey.findings, Severity::Fault, &Finding::severity), 0);
            VERIFY_CONTAINS(kindsOf(caveatsOf(survey.dataset, survey.split)), "unseen_classes");
        }
    }

    void onlyAChangedLabelOfAHeldOutClipIsACaveat() {
        Experiment experiment{.data = {.sources = {writeCorpus("t.csv", {"a", "b"}, {"p", "q", "r"})},
                                       .validation = {.groups = {"q"}},
                                       .test = {.groups = {"r"}}}};
        experiment.data.fixes.relabel = {{"1.wav", "b"}, {"3.wav", "a"}, {"5.wav", "b"}};
        const Survey survey = surveyOf(experiment);
        QCOMPARE(caveatsOf(survey.dataset, survey.split), Caveats{relabelledCaveat(1, 2, "test")});
    }
};

HEADROOM_TEST(SeveralCorporaTest)
#include "several_corpora_test.moc"
