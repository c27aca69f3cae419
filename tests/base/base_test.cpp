#include "base/cell_text.h"
#include "base/encoding.h"
#include "base/random.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <numeric>

using namespace headroom;
using namespace headroom::test;

class BaseTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void aNegativeSizeIsRoundedAsAPositiveOneIs() { QCOMPARE(formatBytes(-324 * mebibyte), "-324 MiB"); }

    void textFromAFileIsMadeSafeToShow() {
        QCOMPARE(printable("\xC3\xA9\x1B[2J\xC2\x9B\xFF"), "\xC3\xA9 [2J \xEF\xBF\xBD");
    }

    void readsSizes() {
        QCOMPARE(parseBytes("2GiB"), 2 * gibibyte);
        QCOMPARE(parseBytes(" 16 GB "), 16000000000);
        QCOMPARE(parseBytes("1.5g"), 1536 * mebibyte);
        for (const char* bad : {"", "GiB", "-1GiB", "2 GiBs", "1,5 GB", "nan", "1e30"}) {
            QVERIFY2(!parseBytes(bad), bad);
        }
    }

    void writesFigures() {
        QCOMPARE(formatBytes(1213000000), "1.13 GiB");
        QCOMPARE(formatCount(94400000), "94.4 M");
        QCOMPARE(formatDuration(59.7), "1 min 00 s");
    }

    void decodesTextAsItIsSaved() {
        using namespace std::string_literals;
        for (const std::string& bytes :
             {"\xC3\xA9\n"s, "\xEF\xBB\xBF\xC3\xA9\r\n"s, "\xE9\r"s, "\xFF\xFE\xE9\0\n\0"s, "\xFE\xFF\0\xE9\0\n"s}) {
            QCOMPARE(decodeText(bytes, "t").text, "\xC3\xA9\n");
        }
        VERIFY_CONTAINS(refusalOf([] { decodeText("PK\3\4\0\0"s, "t"); }), "not a text file");
    }

    void shufflesEvenly() {
        std::vector<int> timesFirst(5);
        for (int seed = 0; seed < 5000; ++seed) {
            std::vector<std::size_t> items{0, 1, 2, 3, 4};
            RandomKey(seed).shuffle(items);
            QCOMPARE(std::accumulate(items.begin(), items.end(), std::size_t{0}), 10U);
            ++timesFirst[items.front()];
        }
        for (const int count : timesFirst) {
            VERIFY_AT_MOST(std::abs(count - 1000), 120);
        }
        QVERIFY(RandomKey(1).with(2).with(3).bits() != RandomKey(1).with(3).with(2).bits());
    }

    void anAbandonedWriteKeepsTheOldFile() {
        const Scratch scratch;
        const fs::path file = scratch.write("folder/file", "old");
        AtomicFile(file).write("new");
        QCOMPARE(bytesOf(file), "old");
        QCOMPARE(std::distance(fs::directory_iterator(scratch / "folder"), {}), 1);
    }

    void namesAFullDisk() {
        const auto write = [] { OutputFile("/dev/full", OutputFile::Mode::Append).write("x"); };
        VERIFY_CONTAINS(refusalOf(write, ErrorKind::DiskFull), "/dev/full");
    }

    void resolvesPathsThroughLinks() {
        const Scratch scratch;
        scratch.write("real/inner/file", "");
        fs::create_directory_symlink(scratch / "real/inner", scratch / "link");
        QCOMPARE(resolvePath("link/../x", scratch / ""), fs::canonical(scratch / "real") / "x");
        QCOMPARE(resolvePath("./real//inner/../x/", scratch / ""), scratch / "real/x");
    }

    void aCarriageReturnStartsNoRowOfItsOwn() { QCOMPARE(spellCell("a\r=1+1"), "\"'a\r=1+1\""); }
};

HEADROOM_TEST(BaseTest)
#include "base_test.moc"
