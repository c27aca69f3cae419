#include "runs/trainer_state.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/ctc/ctc.h"
#include "tasks/scorer.h"
#include "tasks/speaker/speaker.h"

using namespace headroom;
using namespace headroom::test;

class ScorerTest : public QObject {
    Q_OBJECT

    static Scores scored(const std::string& kind, const Targets& targets,
                         const std::vector<std::vector<float>>& outputs) {
        const ModelPlan model =
            planModel({.task = {kind}}, readModelSpec({"config.json", tinyConfig()}), targets.labels);
        const std::vector<Clip> clips(outputs.size());
        const auto scorer = makeScorer({model, clips, targets}, Scoring::HeldOut);
        for (std::size_t clip = 0; clip < outputs.size(); ++clip) {
            scorer->add(clip, outputs[clip]);
        }
        return scorer->totals();
    }

private Q_SLOTS:
    void unweightedAccuracyIsTheMeanRecallOfClassesPresent() {
        const std::vector saysA{std::log(0.5F), std::log(0.25F), std::log(0.25F)};
        const Scores scores = scored("classify", {{"a", "b", "absent"}, {{}, {}, {}, {.label = 1}}}, {4, saysA});
        QCOMPARE(scores.of("accuracy"), 0.75);
        QCOMPARE(scores.of("unweighted_accuracy"), 0.5);
        VERIFY_AT_MOST(std::abs(scores.of("loss") - 1.25 * std::log(2)), 1e-6);
        QVERIFY(!scored("classify", {{"a", "b"}, {{}}}, {{0, NAN}}).isFinite());
    }

    void anUnknownTaskIsRefused() {
        VERIFY_CONTAINS(refusalOf([] { taskNamed("translate"); }), R"(no task "translate")");
        QCOMPARE(taskNamed("").info().name, "classify");
    }

    void concordancePaysForAnOffset() {
        const Targets targets{{"x", "y"}, {{.values = {1, 1}}, {.values = {2, 2}}, {.values = {3, 3}}}};
        const Scores scores = scored("regress", targets, {{1, 2}, {2, 3}, {3, 4}});
        QCOMPARE(scores.columns.at(0).metrics.at("concordance"), 1.0);
        QCOMPARE(scores.columns.at(1).metrics.at("concordance"), 4.0 / 7);
        QCOMPARE(scores.of("loss"), 0.5);
    }

    void theEqualErrorRateIsWhereTheRatesCross() {
        QCOMPARE(equalErrorRate({3, 4}, {1, 2}) + 1, 1.0);
        QCOMPARE(equalErrorRate({1, 2}, {3, 4}), 1.0);
        QCOMPARE(equalErrorRate({1, 1}, {1, 1, 1}), 0.5);
        QCOMPARE(equalErrorRate({2, 6, 7, 8}, {1, 3, 4, 9}), 0.25);
    }

    void manyEmbeddingsAreSampledToTheSameRate() {
        const auto rateOf = [](std::uint64_t clips) {
            Targets targets{{"a", "b"}};
            std::vector<std::vector<float>> embeddings;
            for (std::uint64_t clip = 0; clip < clips; ++clip) {
                const double angle =
                    static_cast<double>(clip % 3) +
                    1.5 * static_cast<double>(clip) / static_cast<double>(clips); // Neighbours are alike.
                targets.byClip.push_back({std::to_string(clip % 3)});
                embeddings.push_back({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))});
            }
            return scored("speaker", targets, embeddings).of("equal_error_rate");
        };
        const double whole = rateOf(400);
        QVERIFY(whole > 0.1 && whole < 0.4);
        VERIFY_AT_MOST(std::abs(rateOf(3600) - whole), 0.01);
    }

    void ctcsLossSumsEveryAlignment() {
        const std::vector<float> even(9, std::log(1.0F / 3)); // Three frames of a blank and two tokens.
        VERIFY_AT_MOST(std::abs(ctcLoss(even, 3, {1, 2}, 0) + std::log(5.0 / 27)), 1e-6);
        VERIFY_AT_MOST(std::abs(ctcLoss(even, 3, {1, 1}, 2) + std::log(1.0 / 27)), 1e-6);
        QVERIFY(std::isinf(ctcLoss(even, 3, {1, 1, 2}, 0)));
    }

    void errorRatesCountEditsOverTheTruth() {
        std::vector<float> frames;
        for (const std::size_t token : {2, 2, 0, 2, 1, 1, 3}) { // "aa b"
            frames.resize(frames.size() + 4, -9);
            frames[frames.size() - 4 + token] = 0;
        }
        const Scores scores =
            scored("ctc", {{"<pad>", "|", "a", "b"}, {{.text = "a b a", .tokens = {2, 1, 3, 1, 2}}}}, {frames});
        QCOMPARE(scores.of("word_error_rate"), 2.0 / 3);
        QCOMPARE(scores.of("character_error_rate"), 3.0 / 5);
    }

    void aCollapsedCodebookIsNeverTheBest() {
        const Targets one{{}, {{}}};
        const Scores spread = scored("pretrain", one, {{100, 150, 20, 30, 20, 20, 20, 20, 20, 20, 20, 20, 20, 20}});
        const Scores collapsed = scored("pretrain", one, {{100, 0, 100, 100, 100, 0, 0, 0, 0, 0, 100, 0, 0, 0}});
        QCOMPARE(spread.of("perplexity"), 10.0);
        QCOMPARE(collapsed.of("perplexity"), 2.0);
        TrainerState state;
        QVERIFY(state.recordValidation(spread, {.best = "cosine_similarity"}));
        QVERIFY(!state.recordValidation(collapsed, {.best = "cosine_similarity"}));
        QVERIFY(scored("pretrain", one, {{4, 0, 4, 4, 4, 0, 0, 0, 0, 0, 4, 0, 0, 0}}).collapsed);
        QVERIFY(!scored("pretrain", one, {{4, 3, 1, 1, 2, 2, 0, 0, 0, 0, 1, 1, 2, 0}}).collapsed);
    }
};

HEADROOM_TEST(ScorerTest)
#include "scorer_test.moc"
