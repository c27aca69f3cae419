#include "analysis/comparison.h"
#include "analysis/score_sheet.h"
#include "base/random.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class EstimateTest : public QObject {
    Q_OBJECT

    /// Each speaker has an accuracy of their own, even between 0.5 and 0.9 before the `gain`.
    static ClipScores drawSpeakers(RandomKey key, std::uint64_t speakers, double gain = 0) {
        ClipScores scores;
        for (std::uint64_t speaker = 0; speaker < speakers; ++speaker) {
            const double accuracy = 0.5 + 0.4 * key.with(speaker).uniform() + gain;
            for (std::uint64_t clip = 0; clip < 30; ++clip) {
                const bool right = key.with(speaker).with(clip).uniform() < accuracy;
                scores.clips.push_back({{std::to_string(clip)},
                                        std::to_string(speaker),
                                        clip % 2 == 0 ? "a" : "b",
                                        (clip % 2 == 0) == right ? "a" : "b"});
            }
        }
        return scores;
    }

    static Estimate accuracyIn(const ClipScores& scores) {
        return estimateScores({&scores, 1}).byMetric.at("accuracy");
    }

    static constexpr const char* heading = "path,segment,group,label,prediction,a,b,loss\n";

private Q_SLOTS:
    void studentsFactorIsThatOfTheTables() {
        for (const auto& [freedom, factor] :
             {std::pair{1U, 12.706}, {2U, 4.303}, {4U, 2.776}, {9U, 2.262}, {30U, 2.042}, {1000U, 1.962}}) {
            VERIFY_AT_MOST(std::abs(studentFactor(freedom) - factor), 0.002);
        }
    }

    void nineteenIntervalsInTwentyHoldTheTruth() {
        for (const std::uint64_t speakers : {4U, 10U}) {
            int held = 0;
            for (std::uint64_t trial = 0; trial < 300; ++trial) {
                const Estimate estimate = accuracyIn(drawSpeakers(RandomKey(trial), speakers));
                held += estimate.low <= 0.7 && 0.7 <= estimate.high ? 1 : 0;
            }
            qInfo("With %lu speakers, %d of 300 held.", speakers, held);
            QVERIFY(held >= 273 && held <= 296);
        }
    }

    void pairingFindsAGainThatTheSeparateIntervalsHide() {
        const ClipScores first = drawSpeakers(RandomKey(1), 10);
        const ClipScores second = drawSpeakers(RandomKey(1), 10, 0.06);
        QVERIFY(accuracyIn(second).low < accuracyIn(first).high);
        const Estimate gain = estimateScores({&second, 1}, {&first, 1}).byMetric.at("accuracy");
        QVERIFY(gain.low > 0 && std::abs(gain.mean - (accuracyIn(second).mean - accuracyIn(first).mean)) < 1e-12);
        const Estimate none = estimateScores({&first, 1}, {&first, 1}).byMetric.at("accuracy");
        QVERIFY(none.low == 0 && none.high == 0);
    }

    void repeatingTheSameScoresNarrowsNothing() {
        const ClipScores once = drawSpeakers(RandomKey(2), 6);
        const Estimate thrice = estimateScores(std::vector{once, once, once}).byMetric.at("accuracy");
        VERIFY_AT_MOST(std::abs(thrice.low - accuracyIn(once).low), 1e-3);
    }

    void aSheetLeadsFromACellToItsClips() {
        const ClipScores scores =
            parseClipScores(std::string(heading) + "/d/1.wav,,s1,a,a,.9,.1,0.1\n/d/2.wav,@1.5-3@ch1,s1,a,b,.1,.9,2.3\n/"
                                                   "d/3.wav,,s2,b,b,.2,.8,0.2\n/d/4.wav,,s2,a,b,.4,.6,0.9\n",
                            "t.csv");
        const ScoreSheet sheet = scoreSheetOf({&scores, 1});
        const std::vector<std::size_t> cell = sheet.clipsOfCell("a", "b");
        QCOMPARE(cell.size(), 2U);
        QCOMPARE(sheet.clips[cell[0]].title(), "2.wav@1.5-3@ch1");
        QVERIFY(sheet.clips[cell[0]].source.segment.start == 1.5 && sheet.clipsOfCell("b", "a").empty());
        QCOMPARE(sheet.worstClips(2), cell);
        QCOMPARE(sheet.groups.at(1).metrics.at("accuracy"), 0.5);
        VERIFY_CONTAINS(refusalOf([&] { std::ignore = sheet.clipsOfCell("c", "a"); }), "They have: a, b");
    }

    void aTableMayNameCorporaAndRelabelledClips() {
        const ClipScores scores =
            parseClipScores("path,segment,group,corpus,relabelled,label,prediction,p(a),p(b),loss\n"
                            "/d/1.wav,,s1,de,,a,a,.9,.1,0.1\n/d/2.wav,,s1,de,yes,a,b,.1,.9,2.3\n"
                            "/e/3.wav,,s2,en,,b,b,.2,.8,0.2\n",
                            "t.csv");
        const ScoreSheet sheet = scoreSheetOf({&scores, 1});
        QVERIFY(scores.clips[1].isRelabelled && !scores.clips[0].isRelabelled);
        QCOMPARE(breakdownToJson(sheet)["corpora"][0]["accuracy"].get<double>(), 0.5);
        QCOMPARE(corpusTable(sheet).rows.at(1).cells.front(), "en");
        QCOMPARE(confusionTable(sheet).rows.at(0).cells, (std::vector<std::string>{"a", "50% (1)", "50% (1)"}));
    }

    void onlyAGoodModelBlamesTheLabels() {
        const auto headingWith = [](int errors) {
            std::string rows = heading;
            for (int clip = 0; clip < 40; ++clip) {
                const char* truth = clip % 2 == 0 ? ",,s,a," : ",,s,b,";
                const char* said = (clip % 2 == 0) == (clip >= errors) ? "a,.5,.5," : "b,.5,.5,";
                rows += "/d/" + std::to_string(clip) + ".wav" + truth + said + (clip < 2 ? "5\n" : "0.7\n");
            }
            const ClipScores scores = parseClipScores(rows, "t.csv");
            return describeWorstClips(scoreSheetOf({&scores, 1}), 10);
        };
        QCOMPARE(headingWith(4), "Highest loss: the first 2 are likely labelling errors");
        QCOMPARE(headingWith(10), "Highest loss first");
        QCOMPARE(headingWith(0), "Highest loss first");
    }

    void aSegmentIsReadBackFromItsName() {
        for (std::uint64_t seed = 0; seed < 200; ++seed) {
            const auto draw = [&](const char* name, std::uint64_t most) {
                return static_cast<int>(RandomKey(seed).with(name).bits() % most);
            };
            Segment segment;
            segment.channel = draw("channel", 3) - 1;
            segment.byteOffset = draw("offset", 2) * 1000L;
            segment.byteLength = segment.byteOffset > 0 ? draw("length", 2) * 77L : 0;
            segment.start = draw("start", 4) * 0.25;
            segment.end = draw("ends", 2) == 1 ? segment.start + 16000 : segment.end;
            segment.inSamples = segment.end > 0 && draw("unit", 2) == 1;
            QCOMPARE(Segment::ofSuffix(segment.suffix()).suffix(), segment.suffix());
        }
    }

    void filesOfOneNameAreDifferentClips() {
        const Scratch scratch;
        const fs::path file =
            scratch.write("1.csv", heading + std::string("/x/s1/a/1.wav,,,a,a,0,1,1\n/x/s2/a/1.wav,,,a,b,0,1,1\n"));
        QCOMPARE(compareScores(file, file).clips, 2U);
    }

    void onlyClipsInCommonAreCompared() {
        const Scratch scratch;
        const auto table = [&](const char* name, const std::string& rows) {
            return scratch.write(name, heading + rows);
        };
        const fs::path first =
            table("1.csv", "/x/d/1.wav,,s1,a,b,0,1,1\n/x/d/2.wav,,s2,b,b,0,1,1\n/x/d/3.wav,,s2,b,a,0,1,1\n");
        const PairedComparison comparison =
            compareScores(first, table("2.csv", "/y/d/1.wav,,s1,a,a,0,1,1\n/y/d/2.wav,,s2,b,b,0,1,1\n"));
        QVERIFY(comparison.clips == 2 && comparison.difference.byMetric.at("accuracy").mean == 0.5);
        VERIFY_CONTAINS(describeVerdict(comparison, "1", "2"), "could be chance");
        VERIFY_CONTAINS(describeVerdict(comparison, "1", "2"), "Only the 2 in common");
        VERIFY_CONTAINS(refusalOf([&] { compareScores(first, table("3.csv", "/x/d/9.wav,,s9,a,a,0,1,1\n")); }),
                        "no clip in common");
        VERIFY_CONTAINS(refusalOf([&] { readClipScores(table("4.csv", "1.wav,,s,a,a,0,1,big\n")); }),
                        "4.csv:2: loss is \"big\"");
        VERIFY_CONTAINS(refusalOf([&] {
                            parseClipScores("path,segment,group,label,prediction,p(a),loss\n1.wav,,s,A,a,1,0\n",
                                            "4.csv");
                        }),
                        "4.csv:2: label is \"A\"");
        VERIFY_CONTAINS(refusalOf([&] { readClipScores(scratch.write("5.csv", "path,label\n1.wav,a\n")); }),
                        "5.csv: is not a table of scores");
    }
};

HEADROOM_TEST(EstimateTest)
#include "estimate_test.moc"
