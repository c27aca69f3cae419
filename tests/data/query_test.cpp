#include "data/query.h"
#include "memory/planner/length_cost.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// What the table, the charts and the length slider show.
class QueryTest : public QObject {
    Q_OBJECT

    std::string found(const ClipQuery& query) {
        return namesOf(survey_.dataset, queryClips(survey_.dataset, survey_.split, query));
    }

    Scratch scratch_;
    Experiment experiment_;
    Survey survey_;

private Q_SLOTS:
    void initTestCase() {
        for (const auto& [name, seconds] : {std::pair{"10.wav", 1}, {"2.wav", 4}, {"3.wav", 2}}) {
            scratch_.writeAudio(name, tone(300, static_cast<std::size_t>(seconds) * 8000), 8000);
        }
        experiment_.data = {
            .sources = {scratch_.write("t.csv", "path,label,age,text\n10.wav,joy,9,Once in a while\n"
                                                "2.wav,fear,,\"ÉTÉ; non\"\n3.wav,joy,30,\n4.wav,joy,10,\n")},
            .validation = {.share = 0}};
        survey_ = surveyOf(experiment_);
    }

    void searchesAndFilters() {
        QCOMPARE(found({}), "4.wav 10.wav 2.wav 3.wav");
        QCOMPARE(found({"once in a WHILE"}), "10.wav");
        QCOMPARE(found({"\"été; non\""}), "2.wav");
        QCOMPARE(found({"label = joy; seconds > 1"}), "3.wav");
        QCOMPARE(found({"Age <= 10"}), "4.wav 10.wav");
        QCOMPARE(found({"label not in joy, x"}), "2.wav");
        QCOMPARE(found({"problem = missing"}), "4.wav");
        QCOMPARE(found({.search = "joy", .among = ClipIds{1, 2}}), "3.wav");
        VERIFY_CONTAINS(refusalOf([&] { found({"lable = joy"}); }), "Did you mean \"label\"");
        VERIFY_CONTAINS(refusalOf([&] { found({"seconds > 5 s"}); }), "no number");
    }

    void aFilterMeansWhatIsMeasuredBeforeAColumn() {
        const auto kept = [&](const std::string& filter) {
            const Dataset dataset =
                surveyOf({.data = {.sources = {scratch_.write("u.csv", "path,seconds\n10.wav,7\n2.wav,0\n")},
                                   .filters = {filter}}})
                    .dataset;
            return namesOf(dataset, usableClips(dataset.clips));
        };
        QCOMPARE(kept("seconds > 2"), "2.wav");
        QCOMPARE(kept("source_seconds > 2"), "10.wav");
        VERIFY_CONTAINS(refusalOf([&] { kept("split = test"); }), "settled after the filters");
    }

    void sortsNumbersByValueAndBlanksLast() {
        const std::size_t age = shownFields(survey_.dataset, survey_.split).size() - 2;
        QCOMPARE(found({.sortField = 0}), "2.wav 3.wav 4.wav 10.wav");
        QCOMPARE(found({.sortField = age}), "10.wav 4.wav 3.wav 2.wav");
        QCOMPARE(found({.sortField = age, .descending = true}), "3.wav 4.wav 10.wav 2.wav");
    }

    void aLimitCutsClipsAndSavesMemory() {
        const auto cuts = LengthIndex(survey_.dataset.clips).cutsAt(1.5);
        QCOMPARE(cuts.size(), 3U);
        QVERIFY(cuts[0].clips == 3 && cuts[0].longer == 2 && cuts[0].longerSeconds == 6 && cuts[0].beyondSeconds == 3);
        QVERIFY(cuts[2].label == "joy" && cuts[2].longer == 1 && cuts[2].beyondSeconds == 0.5);
        QCOMPARE(LengthIndex(survey_.dataset.clips).cutsAt(2).front().longer, 1);
        Experiment limited = experiment_;
        applyFix(limited, survey_.dataset, droppingLongerThan(1.5, limited.data));
        QCOMPARE(surveyOf(limited).summary.leftOut, (Counts{{"filtered", 2}}));

        const LengthCost brief = costOfLength(1, {}, baseModelSpec());
        const LengthCost lengthy = costOfLength(60, {}, baseModelSpec());
        QCOMPARE(brief.frames, 49);
        QVERIFY(lengthy.activationBytes > 50 * brief.activationBytes && lengthy.smallestBudget > brief.smallestBudget);
        QVERIFY(lengthy.plainBatchBytes > lengthy.smallestBudget);
    }
};

HEADROOM_TEST(QueryTest)
#include "query_test.moc"
