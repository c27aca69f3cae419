#include "forecast/device_choice.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class ThreadsTest : public QObject {
    Q_OBJECT

    static std::int64_t threadsFor(const ModelSpec& spec, const Experiment& experiment) {
        DeviceChoice device{.device = "cpu", .threads = 16};
        limitThreads(device, experiment, spec);
        return device.threads;
    }

private Q_SLOTS:
    void aSmallModelTakesOneUnlessTheyAreSet() {
        const ModelSpec tiny = readModelSpec({"config.json", tinyConfig()});
        Experiment experiment;
        QCOMPARE(threadsFor(tiny, experiment), 1);
        QCOMPARE(threadsFor(baseModelSpec(), experiment), 16);
        experiment.device.threads = 16;
        QCOMPARE(threadsFor(tiny, experiment), 16);
    }
};

HEADROOM_TEST(ThreadsTest)
#include "threads_test.moc"
