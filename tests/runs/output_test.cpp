#include "runs/output.h"

#include "runs/run_folder.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <future>
#include <random>
#include <sys/stat.h>

using namespace headroom;
using namespace headroom::test;

class OutputTest : public QObject {
    Q_OBJECT

    static bool writes(const fs::path& file, OutputKind kind, bool force, const std::string& bytes) {
        try {
            Output(file, kind, force).write([&](const fs::path& path) { writeAtomically(path, bytes); });
            return true;
        } catch (const Error&) {
            return false;
        }
    }

private Q_SLOTS:
    /// Commands and a user take seeded turns at one file. The user's edits keep its size.
    void replacesOnlyWhatItMay_data() {
        QTest::addColumn<std::string>("name");
        QTest::addColumn<bool>("mayBeWeights");
        QTest::newRow("a table") << std::string("out.csv") << false;
        QTest::newRow("tensors") << std::string("out.safetensors") << true;
    }

    void replacesOnlyWhatItMay() {
        QFETCH(std::string, name);
        QFETCH(bool, mayBeWeights);
        const Scratch scratch;
        std::mt19937 draw(7);
        std::string author; // Empty while there is nothing to lose.
        std::string content;
        scratch.write(name, content);
        for (int turn = 1000; turn < 1200; ++turn) {
            const std::string bytes = std::to_string(turn) + name;
            if (const auto move = draw() % 6; move < 2) {
                author = move == 0 ? "user" : "";
                scratch.write(name, content = move == 0 ? bytes : "");
                continue;
            }
            const std::string kind = draw() % 2 == 0 ? "split" : "report";
            const bool force = draw() % 3 == 0;
            const bool allowed = author.empty() || author == kind || (force && !mayBeWeights);
            QCOMPARE(writes(scratch / name, kind == "split" ? OutputKind::Split : OutputKind::Report, force, bytes),
                     allowed);
            if (allowed) {
                author = kind;
                content = bytes;
            }
            QCOMPARE(bytesOf(scratch / name), content);
        }
    }

    void neverGoesOverARunsFiles() {
        const Scratch scratch;
        scratch.write("run/run.json", "{}");
        scratch.write("run/scores/validation.tsv", "path");
        fs::create_directory_symlink(scratch / "run/scores", scratch / "link");
        for (const char* name : {"run/run.json", "run/scores/validation.tsv", "run/scores/test.tsv", "link/test.tsv",
                                 "run/scores/../memory.jsonl", "run/checkpoints/step-1/state.json"}) {
            VERIFY_CONTAINS(refusalOf([&] { Output(scratch / name, OutputKind::Evaluation, true); }),
                            "the files of the run");
        }
        QVERIFY(writes(scratch / "run/scores/other.tsv", OutputKind::Evaluation, false, "path"));
    }

    void aPipeOrADescriptorIsWrittenAndNotReplaced() {
        const Scratch scratch;
        QCOMPARE(::mkfifo((scratch / "pipe").c_str(), 0600), 0);
        auto heard = std::async([&] { return bytesOf(scratch / "pipe"); });
        QVERIFY(writes(scratch / "pipe", OutputKind::Split, false, "rows"));
        QVERIFY(fs::is_fifo(scratch / "pipe"));
        QCOMPARE(heard.get(), "rows");

        QFile opened(scratch.write("redirected", "").c_str());
        QVERIFY(opened.open(QIODevice::WriteOnly));
        fs::create_symlink("/proc/self/fd/" + std::to_string(opened.handle()), scratch / "stdout");
        QVERIFY(writes(scratch / "stdout", OutputKind::Split, false, "rows"));
        QVERIFY(fs::is_symlink(scratch / "stdout"));
        QCOMPARE(bytesOf(scratch / "redirected"), "rows");
    }

    void aReplacedFileKeepsItsPermissions() {
        const Scratch scratch;
        const fs::perms own = fs::perms::owner_read | fs::perms::owner_write;
        fs::permissions(scratch.write("e.toml", "old"), own);
        writeAtomically(scratch / "e.toml", "new");
        QCOMPARE(fs::status(scratch / "e.toml").permissions(), own);
    }
};

HEADROOM_TEST(OutputTest)
#include "output_test.moc"
