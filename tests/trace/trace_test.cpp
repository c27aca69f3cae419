#include "analysis/examination.h"
#include "base/random.h"
#include "base/text.h"
#include "base/units.h"
#include "memory/trace/trace_export.h"
#include "memory/trace/trace_file.h"
#include "memory/trace/trace_wording.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "support/traces.h"

using namespace headroom;
using namespace headroom::test;

class TraceTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void anySamplesReadBack() {
        RandomKey key(1);
        const auto draw = [&](unsigned bits) {
            return static_cast<std::int64_t>((key = key.with(1)).bits() >> (64 - bits));
        };
        std::vector<MemorySample> samples(200);
        ChunkEncoder encoder;
        for (MemorySample& sample : samples) {
            sample = {draw(40),
                      draw(20),
                      allPhases[draw(2)],
                      static_cast<Owner>(draw(5)),
                      draw(3) - 1,
                      draw(1) == 0,
                      static_cast<float>(draw(9)) / 7};
            sample.around = {draw(40), -1, draw(30), draw(35), -1};
            for (int i = 0; i < 20; ++i) {
                sample.summary.at(summaryRows()[draw(8) % summaryRowCount].row,
                                  allPools[draw(8) % 3]) = {draw(37), draw(37), draw(55), draw(55)};
                (draw(1) == 0 ? sample.live : sample.atPeak)
                    .at(static_cast<Owner>(draw(5)), allTensorKinds[draw(8) % 7]) = draw(36) - 5;
            }
            encoder.add(sample);
        }
        std::size_t same = 0;
        decodeSamples(encoder.take(), [&](const MemorySample& read) {
            const MemorySample& written = samples.at(same);
            bool equal = read.summary == written.summary && read.around == written.around &&
                         read.loss == written.loss &&
                         std::tie(read.microseconds, read.step, read.phase, read.owner, read.pass, read.failed) ==
                             std::tie(written.microseconds, written.step, written.phase, written.owner, written.pass,
                                      written.failed);
            for (Owner owner = 0; owner < 33; ++owner) {
                for (const TensorKind kind : allTensorKinds) {
                    equal = equal && read.live.of(owner, kind) == written.live.of(owner, kind) &&
                            read.atPeak.of(owner, kind) == written.atPeak.of(owner, kind);
                }
            }
            same += equal ? 1 : 0;
            return equal;
        });
        QCOMPARE(same, samples.size());
    }

    void thinningLosesNoPeakAtAnyZoom() {
        const std::vector<std::size_t> spikes{0, 777, 778, 9001, 19999};
        const Timeline timeline = syntheticTimeline(20000, spikes);
        for (std::uint64_t seed = 0; seed < 100; ++seed) {
            const double from = seed == 0 ? 0 : 20 * RandomKey(seed).uniform();
            const double to = seed == 0 ? 20 : from + 20 * std::pow(RandomKey(seed).with(1).uniform(), 4);
            const auto columns = thinned(timeline, from, to, 300);
            VERIFY_AT_MOST(columns.size(), 2 * 300 + 2);
            std::size_t next = timeline.pointAt(from);
            for (const TimelineColumn& column : columns) {
                QCOMPARE(column.highest, timeline.highestIn({next, column.last + 1}));
                next = column.last + 1;
            }
            QCOMPARE(next, timeline.pointAt(to) + 1);
        }
    }

    void findsAStepWithItsClipsAndItsPeak() {
        const Timeline timeline = syntheticTimeline(1400, {14 * 49 + 8});
        const Timeline::Range step = timeline.rangeOfStep(50).value();
        QCOMPARE(step.first, 14U * 49);
        QCOMPARE(step.end, 14U * 50);
        QCOMPARE(describePoint(timeline, timeline.highest()), "Step 50, backward, Head, at 0.695 s");
        QCOMPARE(timeline.detailOf(timeline.highest()).pass.clips.at(0), "clip 50.wav");
        QCOMPARE(timeline.passes().size(), 100U);
        QCOMPARE(highestPasses(timeline, 1).at(0).point, timeline.highest());
        QVERIFY(!timeline.rangeOfStep(101));
    }

    void aFileSurvivesATornLineAndContinuesAfterAResume() {
        const Scratch scratch;
        writeTrace(scratch / "a.jsonl", syntheticTimeline(1400));
        const std::string whole = bytesOf(scratch / "a.jsonl");
        const Timeline twice =
            openTimeline(scratch.write("b.jsonl", whole + "{\"moments\": 3}\n" + whole + whole.substr(0, 40)));
        QCOMPARE(twice.points().size(), 2800U);
        QCOMPARE(twice.seconds(), 2.8);
        QCOMPARE(twice.rangeOfStep(1).value().first, 1400U);
        VERIFY_CONTAINS(refusalOf([&] { openTimeline(scratch.write("c", "{\"trace_version\":2}\n")); }),
                        "newer Headroom");
        VERIFY_CONTAINS(refusalOf([&] { openTimeline(scratch.write("d", "loss 3")); }), "has no memory timeline");
    }

    void exportsFiguresAndANestedTrace() {
        const Scratch scratch;
        Timeline timeline = syntheticTimeline(140);
        timeline.add({TraceHeader{"cpu", "", {"", std::string("=A1&") + '"' + 'x' + '"', "Layer 1", "Head"}}});
        exportCsv(scratch / "m.csv", timeline, timeline.rangeOfStep(2).value());
        const auto rows = splitList(bytesOf(scratch / "m.csv"), '\n');
        QCOMPARE(rows.size(), 15U);
        VERIFY_CONTAINS(QString::fromStdString(rows[2]).replace('"', '`').toStdString(),
                        "0.016000,2,forward,`'=A1&``x```,0,,1,");
        QCOMPARE(std::ranges::count(rows[2], ','), std::ranges::count(rows[0], ','));

        exportPerfetto(scratch / "m.json", timeline, timeline.rangeOfStep(2).value());
        std::vector<Json> open;
        std::vector<Json> phases;
        const Json trace = Json::parse(bytesOf(scratch / "m.json"));
        for (const Json& event : trace["traceEvents"]) {
            if (event["ph"] == "B") {
                phases.insert(phases.end(), open.empty() ? 1 : 0, event["name"]);
                open.push_back(event);
            } else if (event["ph"] == "E") {
                QVERIFY(open.back()["name"] == event["name"] && open.back()["ts"] < event["ts"]);
                open.pop_back();
            }
        }
        QVERIFY(open.empty());
        QCOMPARE(Json(phases).dump(), R"(["load","forward","backward","optimizer"])");
    }

    void comparesTwoTracesAndTwoSamples() {
        const Timeline spiked = syntheticTimeline(140, {20});
        const auto contrasts = compareTraces(syntheticTimeline(140), spiked);
        QCOMPARE(contrasts.at(0).second, static_cast<double>(gibibyte + 20));
        const auto weights = std::ranges::find(contrasts, "  Weights", &Contrast::name);
        QVERIFY(weights != contrasts.end() && weights->first == 100 * mebibyte && weights->second == weights->first);

        const TextTable change =
            summaryDifferenceTable(spiked.detailOf(0).sample.summary, spiked.detailOf(6).sample.summary);
        QCOMPARE(change.rows.size(), 31U);
        QCOMPARE(change.rows[0].cells[3], "+" + formatBytes(spiked.points()[6].allocatedBytes - 100 * mebibyte));
        QVERIFY(std::ranges::none_of(change.rows, [](const TextTable::Row& row) { return row.meaning.empty(); }));
    }
};

HEADROOM_TEST(TraceTest)
#include "trace_test.moc"
