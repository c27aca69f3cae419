#include "base/text.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/ctc/vocabulary.h"

using namespace headroom;
using namespace headroom::test;

/// Each expected value is what Transformers' tokenizer gives. tests/peer compares the two on random cases.
class TokenizerTest : public QObject {
    Q_OBJECT

    using Ids = std::vector<std::int64_t>;

    static ModelFiles filesOf(const std::string& tokens, const Json& tokenizer, const Json& config = Json::object()) {
        ModelFiles files{"config.json", tinyConfig({{"architectures", {"Wav2Vec2ForCTC"}}})};
        for (const std::string& token : splitList(tokens, ' ')) {
            files.vocabulary.emplace(token, files.vocabulary.size());
        }
        files.config["vocab_size"] = files.vocabulary.size();
        files.config.update(config);
        files.tokenizer = tokenizer;
        return files;
    }

    /// As an export or a run stores it.
    static Vocabulary vocabularyOf(ModelFiles files) {
        const Tokenizer first = readTokenizer(files);
        describeTokenizer(files, first);
        const Tokenizer again = readTokenizer(files);
        return {again.tokens, again.blank, again.spec};
    }

    static std::string decoded(const ModelFiles& files, const std::vector<std::size_t>& frames) {
        const auto width = files.config["vocab_size"].get<std::size_t>();
        std::vector<float> scores(frames.size() * width);
        for (std::size_t frame = 0; frame < frames.size(); ++frame) {
            scores[frame * width + frames[frame]] = 1;
        }
        return vocabularyOf(files).decode(scores);
    }

    static Ids encoded(const ModelFiles& files, const std::string& text) {
        const Vocabulary vocabulary = vocabularyOf(files);
        return vocabulary.encode(vocabulary.tidy(text, TaskSettings().strip));
    }

private Q_SLOTS:
    void theBlankIsTheTokenizersPad() {
        ModelFiles files = filesOf("<pad> <s> | a", {{"pad_token", "<pad>"}}, {{"pad_token_id", 1}});
        QCOMPARE(decoded(files, {0, 3, 0, 3, 2, 1}), "aa <s>");
        files.tokenizer = {{"pad_token", {{"content", "<s>"}}}};
        QCOMPARE(readTokenizer(files).blank, 1);
    }

    void followsItsCaseAndDelimiter() {
        const ModelFiles files = filesOf("<pad> _ A B |", {{"do_lower_case", true}, {"word_delimiter_token", "_"}});
        QCOMPARE(decoded(files, {2, 1, 3, 4}), "a b|");
        QCOMPARE(encoded(files, "a B|"), (Ids{2, 1, 3, 4}));
        QCOMPARE(decoded(filesOf("<pad> | a .", {{"clean_up_tokenization_spaces", true}}), {2, 1, 3}), "a.");
        QCOMPARE(decoded(filesOf("<pad> | a", {{"replace_word_delimiter_char", "/"}}), {2, 1, 2}), "a/a");
    }

    void findsTokensOfSeveralCharacters() {
        const ModelFiles files = filesOf("[PAD] | s h sh iy d [UNK]", {{"pad_token", "[PAD]"}});
        QCOMPARE(encoded(files, "sh iy d s [UNK]"), (Ids{4, 5, 6, 1, 2, 7}));
        QCOMPARE(encoded(files, "SH, [UNK]"), (Ids{4, 7}));
        VERIFY_CONTAINS(refusalOf([&] { encoded(files, "s [PAD]"); }), R"(has "[PAD]")");
    }

    void phonemesStandApart() {
        const ModelFiles files =
            filesOf("<pad> t tʃ a a: ʃ", {{"tokenizer_class", "Wav2Vec2PhonemeCTCTokenizer"}, {"do_phonemize", false}});
        QCOMPARE(encoded(files, "tʃ a: t ʃ."), (Ids{2, 4, 1, 5}));
        QCOMPARE(decoded(files, {2, 2, 0, 3, 1}), "tʃ a t");
    }

    void aNestedVocabularyNeedsItsLanguage() {
        ModelFiles files = filesOf("<pad> | a", {{"target_lang", "tur"}});
        files.vocabulary = {{"eng", {{"<pad>", 0}, {"x", 2}}}, {"tur", files.vocabulary}};
        QCOMPARE(decoded(files, {2, 1, 2}), "a a");
        files.tokenizer = Json::object();
        VERIFY_CONTAINS(refusalOf([&] { readTokenizer(files); }), "target_lang must name one of");
    }

    void aRowWithNoTokenIsAddedOrUnknown() {
        const Json added{{"4", {{"content", "[hm]"}}}};
        const ModelFiles files = filesOf("<pad> <unk> | a", {{"added_tokens_decoder", added}}, {{"vocab_size", 9}});
        QCOMPARE(decoded(files, {4, 5, 6, 7, 8}), "[hm]<s></s><unk>");
        QCOMPARE(encoded(files, "a [hm]"), (Ids{3, 2, 4}));
    }

    void changesCaseAsPythonDoes() {
        QCOMPARE(encoded(filesOf("<pad> | ο δ σ ς", {}), "ΟΔΟΣ ΣΟΣ."), (Ids{2, 3, 2, 5, 1, 4, 2, 5}));
        QCOMPARE(encoded(filesOf("<pad> | ο σ", {}), "ΟΣ"), (Ids{2, 3}));
        QCOMPARE(encoded(filesOf("<pad> | A S", {}), "aß"), (Ids{2, 3, 3}));
        QCOMPARE(encoded(filesOf("<pad> | i \u0307", {}), "İ"), (Ids{2, 3}));
        QCOMPARE(encoded(filesOf("<pad> | e \u0301", {}), "É"), (Ids{2, 3}));
    }

    void aRunThatStoredNoTokenizerKeepsItsTargets() {
        const Tokenizer own = readTokenizer(
            filesOf("<pad> <s> | ο σ ς οσ", nullptr, {{"pad_token_id", 1}, {"headroom", {{"task.kind", "ctc"}}}}));
        const Vocabulary vocabulary(own.tokens, own.blank, own.spec);
        QCOMPARE(own.blank, 1);
        QCOMPARE(vocabulary.encode(vocabulary.tidy("ΟΣ", "")), (Ids{3, 4}));
    }

    void olderFilesHoldAPartOfIt() {
        const Scratch scratch;
        const Json config = tinyConfig({{"architectures", {"Wav2Vec2ForCTC"}}, {"vocab_size", 4}});
        scratch.write("vocab.json", R"({"a": 0, "|": 1, "[PAD]": 2})");
        scratch.write("special_tokens_map.json", R"({"pad_token": "[PAD]"})");
        scratch.write("added_tokens.json", R"({"b": 3})");
        const ModelSpec spec =
            readModelSpec(locateModel(scratch.write("config.json", config.dump()), ModelPart::Description));
        QVERIFY(spec.blank == 2 && spec.labels.back() == "b");
    }

    void whatCannotBeFollowedIsRefusedByName() {
        const Scratch scratch;
        Experiment experiment =
            taskExperiment(scratch, "ctc", {{"architectures", {"Wav2Vec2ForCTC"}}, {"vocab_size", 6}});
        scratch.write("model/vocab.json", R"({"<pad>": 0, "h": 1, "i": 2, "l": 3, "o": 4, "|": 5})");
        for (const auto& [settings, name] :
             {std::pair{R"({"tokenizer_class": "BertTokenizer"})", "tokenizer_class"},
              {R"({"tokenizer_class": "Wav2Vec2PhonemeCTCTokenizer"})", "do_phonemize"},
              {R"({"added_tokens_decoder": {"1": {"content": "h", "single_word": true}}})", "single_word"},
              {R"({"target_lang": "tur"})", "target_lang"}}) {
            scratch.write("model/tokenizer_config.json", settings);
            VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }), name);
        }
        experiment.task.vocabulary = VocabularySource::Data;
        QCOMPARE(describeJob(experiment).targets().labels.size(), 7U);
    }
};

HEADROOM_TEST(TokenizerTest)
#include "tokenizer_test.moc"
