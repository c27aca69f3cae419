#include "base/pickle.h"
#include "base/random.h"
#include "base/units.h"
#include "fuzz/targets.h"
#include "memory/doctor/doctor.h"
#include "support/test_main.h"
#include "support/traces.h"

using namespace headroom;
using namespace headroom::test;
using namespace std::string_literals;

class SnapshotTest : public QObject {
    Q_OBJECT

    static std::string refusalOfPickle(const std::string& bytes) {
        return refusalOf([&] { readSnapshot(bytes, "s.pickle"); });
    }

private Q_SLOTS:
    void readsPlainValues() {
        const Pickle pickle(
            "\x80\x04}\x94(\x8c\x01nJ\xfe\xff\xff\xff\x8c\x01t\x88\x8a\x02\x00\xff\x86\x8c\x04selfh\x00u."s, "p");
        QCOMPARE(pickle.integer(pickle.field(pickle.root(), "n")), -2);
        const auto pair = pickle.items(pickle.field(pickle.root(), "t"));
        QVERIFY(pair.size() == 2 && pickle.integer(pair[0]) == 1 && pickle.integer(pair[1]) == -256);
        QCOMPARE(pickle.field(pickle.root(), "self"), pickle.root());
    }

    void refusesCodeLiesAndBombs() {
        VERIFY_CONTAINS(refusalOfPickle("\x80\x02"s + "cos\nsystem\n."), "s.pickle: asks for os.system before byte 13");
        VERIFY_CONTAINS(refusalOfPickle("\x80\x04\x8c\x02os\x8c\x03\x1b[m\x93."), "asks for os. [m");
        VERIFY_CONTAINS(refusalOfPickle("\x80\x02))R."), "0x52 builds no plain value");
        VERIFY_CONTAINS(refusalOfPickle("\x80\x04\x8d\xff\xff\xff\xff\xff\xff\xff\x7f."), "cut short");
        VERIFY_CONTAINS(refusalOfPickle("\x80\x02Nr\xff\xff\xff\xff."), "out of order");
        VERIFY_CONTAINS(refusalOfPickle("\x80\x02" + std::string(100'000, ']') + std::string(99'999, 'a') + "."),
                        "no memory snapshot");
        VERIFY_CONTAINS(refusalOfPickle(pickleOf({{"segments", Json::array()}})), "no memory in it");
        std::string again; // A list of 2,000 times one segment, whose blocks are that list.
        for (int i = 0; i < 2000; ++i) {
            again += "h\x01";
        }
        VERIFY_CONTAINS(refusalOfPickle("\x80\x04]\x94}\x94\x8c\x06"s + "blocksh\0s0("s + again + "e."),
                        "repeats its own records");
    }

    void playsAHistoryFromBeforeItsFirstEvent() {
        const Snapshot snapshot = readSnapshot(pickleOf(snapshotOf(3, 0)), "s");
        const Timeline& timeline = snapshot.timeline;
        QCOMPARE(timeline.header().device, "cuda:1");
        QCOMPARE(timeline.points().front().allocatedBytes, 64 * mebibyte);
        const MemorySample peak = timeline.detailOf(timeline.highest()).sample;
        QCOMPARE(peak.peakBytes, 972 * mebibyte);
        QVERIFY(peak.phase == Phase::Backward && peak.atPeak.of(TensorKind::Activations) == 900 * mebibyte);
        QCOMPARE(peak.atPeak.of(TensorKind::Weights), 64 * mebibyte);
        QCOMPARE(snapshot.largest.at(0).owner, "model.py:7 forward");
        const Diagnosis diagnosis = diagnoseSnapshot(snapshot);
        QCOMPARE(causeName(diagnosis.cause), "too-large");
        QVERIFY(diagnosis.figures == (Figures{gibibyte, {}, 964 * mebibyte, 1000 * mebibyte, 500 * mebibyte, 1}));
        VERIFY_CONTAINS(refusalOf([] { readSnapshot(pickleOf(snapshotOf(3, 0)), "s", 0); }), "Choose from: 1");
    }

    void namesTheLineThatLeaks() {
        const Diagnosis diagnosis = diagnoseSnapshot(readSnapshot(pickleOf(snapshotOf(40, mebibyte)), "s"));
        QCOMPARE(causeName(diagnosis.cause), "leak");
        VERIFY_CONTAINS(diagnosis.evidence.at(1).text, "pool.py:7 forward");
        QCOMPARE(causeName(diagnoseSnapshot(readSnapshot(pickleOf(snapshotOf(40, 0)), "s")).cause), "too-large");
    }

    void survivesSeededDamage() {
        const std::string pickle = pickleOf(snapshotOf(2, 512));
        const std::string trace = syntheticTimeline(20).chunks().at(0)->samples;
        for (std::uint64_t seed = 0; seed < 1000; ++seed) {
            const RandomKey key(seed);
            std::string bytes = seed % 2 == 0 ? pickle : trace;
            for (std::uint64_t i = 0; i < 1 + seed % 3; ++i) {
                bytes[key.with(i).bits() % bytes.size()] = bytes[key.with(i + 9).bits() % bytes.size()];
            }
            QVERIFY_THROWS_NO_EXCEPTION((seed % 2 == 0 ? fuzzPickle : fuzzTrace)(bytes));
        }
    }
};

HEADROOM_TEST(SnapshotTest)
#include "snapshot_test.moc"
