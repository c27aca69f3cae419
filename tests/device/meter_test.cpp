#include "base/system.h"
#include "engine/device/meter.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <ATen/ops/empty.h>

using namespace headroom;
using namespace headroom::test;

class MeterTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void countsToTheByteAndHoldsTheBudget() {
        auto meter = makeMeter({.device = "cpu", .budgetBytes = 10000});
        const at::Tensor kept = at::empty({1000});
        at::empty({1500});
        QVERIFY_THROWS_EXCEPTION(c10::OutOfMemoryError, at::empty({1501}));
        const MemoryStats first = statsOf(meter->sample(), false);
        QCOMPARE(first.allocatedBytes, 4000);
        QCOMPARE(first.recentPeakBytes, 10000);
        QCOMPARE(first.outOfMemoryErrors, 1);
        const MemoryStats second = statsOf(meter->sample(), false);
        QCOMPARE(second.recentPeakBytes, 4000);
        QCOMPARE(second.peakBytes, 10000);
        meter.reset();
        QCOMPARE(at::empty({100000}).numel(), 100000);
    }

    /// As on a GPU, whose allocator goes on past the budget.
    void theFirstAllocationOverALimitIsRemembered() {
        Inventory inventory;
        inventory.setLimit(1000);
        for (Owner owner = 1; owner <= 4; ++owner) {
            const Tagged tagged(AllocationTag{TensorKind::Activations, owner});
            inventory.add(owner, 400);
        }
        for (std::uintptr_t address = 1; address <= 4; ++address) {
            inventory.remove(address);
        }
        MemorySample sample;
        inventory.read(sample.live, sample.atPeak);
        QVERIFY(sample.live.total() == 0 && sample.atPeak.total() == 1600);
        const OomSnapshot snapshot = inventory.takeOomSnapshot().value();
        QVERIFY(snapshot.owner == 3 && snapshot.requestedBytes == 400 && snapshot.live.total() == 800 &&
                snapshot.largest.size() == 2);
        QVERIFY(!inventory.takeOomSnapshot());
    }

    void refusesWhatTheMachineDoesNotHave() {
        const auto meter = makeMeter({.device = "cpu", .budgetBytes = noLimit});
        // Linux would grant this, as it is less than the installed memory. It is never touched.
        QVERIFY_THROWS_EXCEPTION(c10::OutOfMemoryError, at::empty({availableHostBytes() + (32 << 20)}, at::kByte));
    }
};

HEADROOM_TEST(MeterTest)
#include "meter_test.moc"
