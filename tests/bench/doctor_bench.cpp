#include "analysis/examination.h"
#include "base/system.h"
#include "base/units.h"
#include "support/fixtures.h"
#include "support/logs.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Logs of 100 MB, each of one thing that is costly to read, with a failure at the end.
class DoctorBench : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void longLogs() {
        const Scratch scratch;
        const GpuState full{0.25, 16, 14, 14.5, 0};
        for (const auto& [name, piece] : std::vector<std::pair<const char*, std::string>>{
                 {"training lines",
                  "2026-03-01 12:00:01 INFO {'loss': 0.4312, 'learning_rate': 9.1e-05, 'epoch': 1.25}\n"},
                 {"progress bars", "\x1b[32m 43%|████      | 120/280 [00:31<00:41, 3.85it/s]\x1b[0m\r"},
                 {"tables", summaryText(900, 700, 9000)},
                 {"failures", tracebackThrough({{"a.py", "forward"}}) + newMessage(full)},
                 {"one line", "batch_size=4 in forward "}}) {
            OutputFile file(scratch / "log", OutputFile::Mode::Replace);
            std::string block;
            while (std::ssize(block) < 1'000'000) {
                block += piece;
            }
            for (int i = 0; i < 100; ++i) {
                file.write(block);
            }
            file.write("\n" + newMessage(full));
            const Stopwatch watch;
            QCOMPARE(causeName(examine(scratch / "log").diagnosis.cause), "too-large");
            qInfo("%s: %.1f s; the process has had at most %s", name, watch.seconds(),
                  formatBytes(peakResidentBytes()).c_str());
        }
    }
};

HEADROOM_TEST(DoctorBench)
#include "doctor_bench.moc"
