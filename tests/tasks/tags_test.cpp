#include "experiment/keys.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/tag_lists.h"
#include "tasks/task_fit.h"

using namespace headroom;
using namespace headroom::test;

/// Tags as people write them, and their arithmetic.
class TagsTest : public QObject {
    Q_OBJECT

    using Words = std::vector<std::string>;

    Scratch scratch_;
    Experiment tones_;

    /// `columns` and each of `rows` follow the path, behind tabs.
    Experiment withTable(const std::string& kind, const std::string& columns, const Words& rows,
                         const Words& targets = {}) {
        std::string table = "path\t" + columns + "\n";
        for (std::size_t clip = 0; const std::string& row : rows) {
            table += "audio/" + std::to_string(clip++) + ".wav\t" + row + "\n";
        }
        Experiment experiment = tones_;
        experiment.data = {.sources = {scratch_.write("tags.tsv", table)}, .validation = {.share = 0}};
        experiment.task.targets = targets;
        setKey(experiment, "task.kind", kind);
        return experiment;
    }

    static Words tagsOf(const Experiment& experiment) {
        Words texts;
        std::ranges::transform(describeJob(experiment).targets().byClip, std::back_inserter(texts), &Target::text);
        return texts;
    }

    static std::string whyRefused(const Experiment& experiment) {
        return refusalOf([&] { describeJob(experiment); });
    }

    static std::string saidOf(const Experiment& experiment) {
        std::string text;
        for (const Notice& notice : describeJob(experiment).notices) {
            text += notice.message + "\n";
        }
        return text;
    }

    /// Few probabilities, so that there are ties.
    static std::vector<TagOutcome> drawOutcomes(std::uint64_t seed) {
        std::vector<TagOutcome> outcomes(2 + seed % 23);
        for (std::uint32_t unit = 0; TagOutcome & outcome : outcomes) {
            const RandomKey key = RandomKey(seed).with(unit);
            outcome.probability = static_cast<float>(1 + key.with("probability").bits() % 9) / 10;
            outcome.isTrue = unit < 2 ? unit == 0 : key.with("truth").uniform() < outcome.probability;
            outcome.isPredicted = outcome.probability > 0.5F;
            outcome.unit = unit++;
        }
        return outcomes;
    }

    static double f1At(std::vector<TagOutcome> outcomes, double threshold) {
        std::ranges::for_each(outcomes, [&](TagOutcome& own) { own.isPredicted = own.probability > threshold; });
        return TagRanking(outcomes).scores(std::vector<double>(outcomes.size(), 1)).tally.f1();
    }

private Q_SLOTS:
    void initTestCase() { tones_ = toneExperiment(scratch_); }

    void listsAreReadHoweverTheyAreWritten() {
        const Words expected{"angry;loud", "angry", "", "angry;loud;sad"};
        for (const Words& rows : std::vector<Words>{{"angry;loud", "angry", "", "sad;loud;angry"},
                                                    {" loud ; angry; ", "Angry", " ", "sad;;angry;loud;sad"},
                                                    {"angry, loud", "angry", "", "sad, loud, ANGRY"},
                                                    {"angry|loud", "angry", "", "sad|loud|angry"},
                                                    {"angry+loud", "angry", "", "sad+loud+angry"},
                                                    {"['angry', 'loud']", "['angry']", "[]", "['sad' 'loud' 'angry']"},
                                                    {"[angry, loud]", "[angry]", "[ ]", "[sad, loud, angry]"}}) {
            QCOMPARE(tagsOf(withTable("multilabel", "tags", rows)), expected);
        }
        Experiment spaced = withTable("multilabel", "mood", {"angry loud", "angry", "", "sad  loud angry"});
        spaced.data.label = "mood";
        VERIFY_CONTAINS(saidOf(spaced), "No clip has two");
        setKey(spaced, "task.separator", "space");
        QCOMPARE(tagsOf(spaced), expected);
        QCOMPARE(tagsOf(withTable("multilabel", "tags", {"1,2", "10,2", "1"})), (Words{"1;2", "2;10", "1"}));
        QCOMPARE(describeJob(withTable("multilabel", "tags", {"Speech, male;Music", "Music"})).targets().labels,
                 (Words{"Music", "Speech, male"}));
    }

    void aDoubtfulListIsRefusedByItsRow() {
        VERIFY_CONTAINS(whyRefused(withTable("multilabel", "tags", {"a;b", "a", "NA"})), "tags.tsv:4");
        const Experiment mixed = withTable("multilabel", "tags", {"a;b", "a, b", "b"});
        VERIFY_CONTAINS(whyRefused(mixed), "tags.tsv:3");
        VERIFY_CONTAINS(whyRefused(mixed), "Use one separator");
        Experiment lost = withTable("multilabel", "tags", {"a;b", "a"});
        lost.data.root = scratch_ / "model";
        VERIFY_CONTAINS(whyRefused(lost), "No clip is left");
        VERIFY_CONTAINS(whyRefused(withTable("multilabel", "tags\tx", {"\t1", "\t2"})), "has 0 different tags");
        VERIFY_CONTAINS(whyRefused(withTable("multilabel", "a\tb", {"1\t0", "0\t1"})), "task.targets must name");
    }

    void columnsOfYesOrNoAreTags() {
        for (const Words& rows : std::vector<Words>{{"1\t1", "0\t1", "0\t0"},
                                                    {"1.0\t1,0", "0.0\t1,0", "0.0\t0,0"},
                                                    {"Yes\t y", "no\tY", "NO\tn"},
                                                    {"TRUE\tWAHR", "False\tWAHR", "false\tFALSCH"},
                                                    {"x\t1", "\t1", "\t"}}) {
            QCOMPARE(tagsOf(withTable("multilabel", "loud\tAngry", rows, {"loud", "angry"})),
                     (Words{"loud;Angry", "Angry", ""}));
        }
        QCOMPARE(tagsOf(withTable("multilabel", "loud", {"1", "0"}, {"loud"})), (Words{"loud", ""}));
        VERIFY_CONTAINS(whyRefused(withTable("multilabel", "a\tb", {"1\t0", "0\t0.6"}, {"a", "b"})), R"("b" is "0.6")");
        VERIFY_CONTAINS(whyRefused(withTable("multilabel", "a\tb", {"1\t0", "0\t"}, {"a", "b"})),
                        R"("b" cell is empty)");
    }

    void aClassifierRefusesPlainLists() {
        for (const Words& rows : std::vector<Words>{{"angry", "angry;loud"},
                                                    {"a|b", "b|c"},
                                                    {"sad", "Sad, loud"},
                                                    {"['a']", "['a', 'b']"},
                                                    {"1", "1;2"}}) {
            VERIFY_CONTAINS(whyRefused(withTable("classify", "label", rows)), R"(task.kind = "multilabel")");
        }
        Experiment experiment = withTable("classify", "label", {"angry", "angry;loud"});
        VERIFY_CONTAINS(whyRefused(experiment), "tags.tsv:3");
        VERIFY_CONTAINS(surveyForTask(listClips(experiment.data), experiment, baseModelSpec()).taskRefusal,
                        "list of tags");
        setKey(experiment, "task.separator", "none");
        QCOMPARE(tagsOf(experiment), (Words{"angry", "angry;loud"}));
        VERIFY_CONTAINS(saidOf(withTable("classify", "label", {"sad", "angry;loud"})), "may be a list of tags");
        QVERIFY(!findTagList({"1,2", "1,3", "1", "2,10"}, "auto") && !findTagList({"Smith, Anna", "Lee, Bo"}, "auto"));
        QVERIFY(!findTagList({"Smith, Anna", "Smith, Bo"}, "auto").value_or(TagList{.isPlain = true}).isPlain);
    }

    void noThresholdBeatsTheChosenOne() {
        for (std::uint64_t seed = 0; seed < 200; ++seed) {
            const std::vector<TagOutcome> outcomes = drawOutcomes(seed);
            const double chosen = TagRanking(outcomes).bestThreshold();
            for (int tenth = 0; tenth < 10; ++tenth) {
                VERIFY_AT_MOST(f1At(outcomes, 0.05 + tenth / 10.0), f1At(outcomes, chosen));
            }
            QVERIFY(chosen == usualThreshold || f1At(outcomes, usualThreshold) < f1At(outcomes, chosen));
        }
        QCOMPARE(TagRanking({{0.1F, true}, {0.2F, true}}).bestThreshold(), usualThreshold);
        QCOMPARE(TagRanking({{0.9F, false}}).bestThreshold(), usualThreshold);
    }

    void aWeightCountsAsSoManyCopies() {
        for (std::uint64_t seed = 0; seed < 200; ++seed) {
            std::vector<double> weights;
            std::vector<TagOutcome> copies;
            const std::vector<TagOutcome> outcomes = drawOutcomes(seed);
            for (const TagOutcome& outcome : outcomes) {
                const std::size_t count = outcome.unit == 0 ? 1 : RandomKey(seed).with(outcome.unit).bits() % 3;
                weights.push_back(static_cast<double>(count));
                copies.insert(copies.end(), count, outcome);
            }
            const TagScores weighted = TagRanking(outcomes).scores(weights);
            const TagScores copied = TagRanking(copies).scores(std::vector<double>(outcomes.size(), 1));
            QCOMPARE(weighted.averagePrecision, copied.averagePrecision);
            QCOMPARE(weighted.tally.f1(), copied.tally.f1());
        }
    }
};

HEADROOM_TEST(TagsTest)
#include "tags_test.moc"
