#include "hardware/device_choice.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <QProcess>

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

    void theOpenMpThatIsLoadedSpinsBriefly() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch);
        QProcessEnvironment variables = QProcessEnvironment::systemEnvironment();
        variables.remove("GOMP_SPINCOUNT");
        variables.remove("OMP_WAIT_POLICY");
        variables.insert("OMP_DISPLAY_ENV", "verbose");
        QProcess process;
        process.setProcessEnvironment(variables);
        process.start(QCoreApplication::applicationDirPath() + "/headroom-cli",
                      {"features", experiment.model.source.c_str(), (scratch / "audio/0.wav").c_str(), "--out",
                       (scratch / "f.safetensors").c_str()});
        QVERIFY(process.waitForFinished(-1));
        const std::string shown = process.readAllStandardError().toStdString();
        VERIFY_CONTAINS(shown.substr(shown.rfind("GOMP_SPINCOUNT")), "= '300'\n");
    }
};

HEADROOM_TEST(ThreadsTest)
#include "threads_test.moc"
