#include "base/random.h"
#include "base/units.h"
#include "memory/trace/watch.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class WatchTest : public QObject {
    Q_OBJECT

    static constexpr std::int64_t spare = 8 * gibibyte;

    /// A run of 100,000 steps on a 16 GiB GPU.
    static std::vector<Alarm> alarmsOf(std::int64_t steps, const std::function<void(StepMemory&)>& change) {
        const StepMemory calm{0,
                              gibibyte,
                              900,
                              6 * gibibyte,
                              14 * gibibyte,
                              0,
                              0,
                              0,
                              {15 * gibibyte, 0, 2 * gibibyte, 20 * gibibyte, 100 * gibibyte}};
        Watch watch({100'000, gibibyte, 4 * gibibyte}, calm);
        std::vector<Alarm> alarms;
        for (std::int64_t step = 1; step <= steps; ++step) {
            StepMemory now = calm;
            now.step = step;
            change(now);
            std::ranges::copy(watch.observe(now), std::back_inserter(alarms));
        }
        return alarms;
    }

private Q_SLOTS:
    void namesAnyLeakBeforeHalfOfTheSpareMemoryIsGone() {
        for (std::uint64_t seed = 0; seed < 60; ++seed) {
            const RandomKey key(seed);
            const auto lasts = static_cast<std::int64_t>(10 * std::pow(300, key.uniform())); // Steps until the end.
            const std::int64_t first = static_cast<std::int64_t>(key.with(1).bits() % 3 * 50);
            const std::int64_t period = seed % 3 == 0 ? std::max<std::int64_t>(lasts / 12, 1) : 1; // As once an epoch.
            std::int64_t leaked = 0;
            const auto alarms = alarmsOf(first + lasts, [&](StepMemory& now) {
                const double unevenness = seed % 3 == 1 ? 0.2 + 1.6 * key.with(now.step).uniform() : 1;
                if (now.step > first && (now.step - first) % period == 0) {
                    leaked +=
                        std::llround(unevenness * static_cast<double>(spare * period) / static_cast<double>(lasts));
                }
                now.restingBytes += leaked;
            });
            QCOMPARE(alarms.size(), 1U);
            QCOMPARE(alarms[0].kind, "leak");
            VERIFY_AT_MOST(2 * (alarms[0].step - first), lasts);
            const double foreseen =
                static_cast<double>(alarms[0].runsOutAtStep.value() - first) / static_cast<double>(lasts);
            QVERIFY2(std::abs(foreseen - 1) < (seed % 3 == 2 ? 0.25 : 0.8),
                     qPrintable(QString("%1: %2").arg(seed).arg(foreseen)));
        }
    }

    void staysQuietThroughWhatHealthyRunsDo() {
        const auto alarms = alarmsOf(3000, [](StepMemory& now) {
            const RandomKey key(now.step);
            now.restingBytes += (now.step > 40 ? 96 : 64) * mebibyte; // Libraries make their workspaces.
            now.plannedHostBytes = std::min<std::int64_t>(now.step, 1000) * 5 * mebibyte; // The cache fills.
            now.around.residentBytes += now.plannedHostBytes + std::llround(500 * mebibyte * key.uniform());
            now.around.diskFreeBytes -= std::min<std::int64_t>(now.step, 400) * 10 * mebibyte;
            now.around.otherProgramsBytes = std::llround(gibibyte * key.with(1).uniform());
            now.mostNonReleasableBytes = 5 * gibibyte;
        });
        QCOMPARE(alarms.empty() ? "" : alarms[0].message, "");
    }

    void warnsOfFragmentationOnceItCostsRetries() {
        const auto alarms = alarmsOf(20, [](StepMemory& now) {
            now.retries = now.step / 5;
            now.mostNonReleasableBytes = now.step > 7 ? 3 * gibibyte : 100 * mebibyte;
        });
        QVERIFY(alarms.size() == 1 && alarms[0].kind == "fragmentation" && alarms[0].step == 10);
    }

    void warnsOfEachVisitOfAnotherProgram() {
        const auto alarms =
            alarmsOf(39, [](StepMemory& now) { now.around.otherProgramsBytes = now.step / 10 % 2 * 5 * gibibyte; });
        QVERIFY(alarms.size() == 2 && alarms[1].kind == "other-process" && alarms[1].step == 30);
    }

    void warnsOfAFillingDiskAndOfGrowthInMainMemory() {
        const auto filling =
            alarmsOf(990, [](StepMemory& now) { now.around.diskFreeBytes -= now.step * gibibyte / 10; });
        QVERIFY(filling.size() == 1 && filling[0].kind == "disk" && filling[0].step < 300);
        VERIFY_AT_MOST(std::abs(filling[0].runsOutAtStep.value() - 990), 2);
        const auto full =
            alarmsOf(9, [](StepMemory& now) { now.around.diskFreeBytes = now.step < 5 ? 100 * gibibyte : mebibyte; });
        VERIFY_CONTAINS(full.at(0).message, "the next checkpoint needs 1.00 GiB");
        const auto growing = alarmsOf(2000, [](StepMemory& now) {
            now.around.residentBytes += now.step * 10 * mebibyte;
            now.around.hostFreeBytes -= now.step * 10 * mebibyte;
        });
        QVERIFY(growing.size() == 1 && growing[0].kind == "host-memory" && growing[0].step < 1024);
    }
};

HEADROOM_TEST(WatchTest)
#include "watch_test.moc"
