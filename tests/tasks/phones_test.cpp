#include "analysis/word_errors.h"
#include "base/text.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Vocabularies of phones, and the errors of any recogniser.
class PhonesTest : public QObject {
    Q_OBJECT

    using Words = std::vector<std::string>;

    static std::string drawSentence(RandomKey key) {
        std::string text;
        for (std::uint64_t word = 0; word < key.bits() % 12; ++word) {
            text += " w" + std::to_string(key.with(word).bits() % 4);
        }
        return text;
    }

private Q_SLOTS:
    void aNewVocabularyKeepsCaseAndMarks() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "phones");
        experiment.data.validation = {.share = 0};
        experiment.data.test = {};
        scratch.write("clips.csv", "path,text,phones\naudio/0.wav,x,tʃ  a:\u00A0E\naudio/1.wav,y,e ? e\u0301 <unk>\n");
        const Job job = describeJob(experiment);
        QCOMPARE(job.targets().labels, (Words{"<pad>", "<unk>", "?", "E", "a:", "e", "tʃ", "é"}));
        QCOMPARE(job.targets().byClip[0].tokens, (std::vector<std::int64_t>{6, 4, 3}));
        QCOMPARE(job.targets().byClip[1].text, "e ? é <unk>");
        experiment.task.vocabulary = VocabularySource::Checkpoint;
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), "has no phoneme tokenizer");
        experiment.task = {.kind = "ctc", .targets = {"phones"}};
        QVERIFY(std::ranges::any_of(describeJob(experiment).notices, [](const Notice& notice) {
            return notice.warning && notice.message.ends_with(R"(set task.kind = "phones".)");
        }));
    }

    void aCheckpointsPhonemesAreKept() {
        const Scratch scratch;
        const Experiment experiment =
            taskExperiment(scratch, "phones", {{"architectures", {"Wav2Vec2ForCTC"}}, {"vocab_size", 4}});
        scratch.write("model/vocab.json", R"({"oo": 0, "<pad>": 1, "lo": 2, "Hi!": 3})");
        scratch.write("model/tokenizer_config.json", R"({"tokenizer_class": "Wav2Vec2PhonemeCTCTokenizer"})");
        const Job job = describeJob(experiment);
        QCOMPARE(job.targets().byClip[0].tokens, (std::vector<std::int64_t>{2, 0}));
        QVERIFY(job.model.spec.blank == 1 && job.model.spec.stored.task.kind == "phones");
        scratch.write("clips.csv", bytesOf(scratch / "clips.csv") + "audio/1.wav,high,s1,1,1,lo o\n");
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), R"(its transcript has "o")");
    }

    void anAlignmentHasBothTextsAndTheFewestEdits() {
        for (std::uint64_t seed = 0; seed < 500; ++seed) {
            const std::string truth = drawSentence(RandomKey(seed));
            const std::string prediction = drawSentence(RandomKey(seed).with("prediction"));
            std::string truths;
            std::string predictions;
            std::size_t edits = 0;
            for (const AlignedWord& word : alignWords(truth, prediction)) {
                truths += word.truth.empty() ? "" : " " + word.truth;
                predictions += word.prediction.empty() ? "" : " " + word.prediction;
                edits += word.edit() == Edit::Hit ? 0 : 1;
            }
            QCOMPARE(truths, truth);
            QCOMPARE(predictions, prediction);
            QCOMPARE(edits, editDistance(splitList(truth, ' '), splitList(prediction, ' ')));
        }
    }

    void errorsAreSpeltOutAndRanked() {
        const std::vector<ScoredClip> clips{{.truth = "the cat sat on my mat", .prediction = "the hat sat my mat too"},
                                            {.truth = "cat", .prediction = "hat"}};
        QCOMPARE(describeDifferences(alignWords(clips[0].truth, clips[0].prediction)),
                 "the [cat → hat] sat [-on] my mat [+too]");
        const WordErrors errors = wordErrorsOf(clips);
        QCOMPARE(editTable(errors).rows.at(0).cells, (Words{"Substitutions", "2", "28.6%"}));
        QCOMPARE(commonErrorTable(errors, 1).rows.at(0).cells, (Words{"substitution", "cat", "hat", "2"}));
    }
};

HEADROOM_TEST(PhonesTest)
#include "phones_test.moc"
