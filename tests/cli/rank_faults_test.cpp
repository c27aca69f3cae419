#include "cli_driver.h"
#include "engine/distributed/group/file_store.h"
#include "support/ranks.h"
#include "support/test_main.h"
#include "support/workers.h"

#include <csignal>
#include <fstream>

using namespace headroom;
using namespace headroom::test;

class RankFaultsTest : public QObject, CliDriver {
    Q_OBJECT

    std::unique_ptr<Scratch> scratch_;
    Experiment experiment_;

    [[nodiscard]] fs::path run() const { return *scratch_ / "run"; }

    void start(QProcess& process, const Experiment& experiment, const QStringList& variables = {}) const {
        static int count = 0;
        const fs::path file = *scratch_ / (std::to_string(count++) + ".toml");
        saveExperiment(file, experiment);
        process.setEnvironment(QProcess::systemEnvironment() + variables +
                               QStringList{"TMPDIR=" + QString::fromStdString(*scratch_ / "")});
        launch(process, {"train", file, "--out", run()});
    }

    [[nodiscard]] std::int64_t stepsDone() const {
        RunHistory history;
        if (RunFolder(run()).exists()) {
            RunFolder(run()).readEvents([&](const Event& event) { history.add(event); });
        }
        return history.stepsDone();
    }

    /// The other ranks of a process that has started them.
    [[nodiscard]] std::vector<int> ranksStarted() const { return workersNamed("rank-", *scratch_ / ""); }

    static void verifyNames(const Json& report, const std::string& part) {
        const std::string message = report["error"]["message"];
        QVERIFY2(message.find(part) != std::string::npos, message.c_str());
    }

    /// For a few steps more, beside an unbroken run.
    void verifyResumes(std::size_t ranks) const {
        const auto stopAt = [last = stepsDone() + 3](Watched& watched) {
            watched.react = [&watched, last](const Event&) {
                watched.control.stop = watched.history.stepsDone() >= last;
            };
        };
        Watched unbroken;
        Watched resumed;
        stopAt(unbroken);
        stopAt(resumed);
        unbroken.train(experiment_, *scratch_ / "unbroken");
        QCOMPARE(resumed.resume(onRanks(loadExperiment(run() / "experiment.toml"), ranks), run()).status,
                 RunStatus::Stopped);
        QVERIFY(resumed.history.start.value().step > 0);
        QVERIFY(gapBetween(run(), *scratch_ / "unbroken") <= 1e-4);
    }

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        experiment_ = toneExperiment(*scratch_);
        experiment_.train.epochs = 100'000;
        experiment_.train.learningRate = 1e-4;
    }

    void aRankThatIsKilledIsNamedAndTheRunResumesOnMore() {
        QProcess process;
        start(process, onRanks(experiment_, 2, Parallelism::Pipeline));
        QTRY_VERIFY(stepsDone() > 4);
        const int rank = ranksStarted().at(0);
        ::kill(rank, SIGKILL);
        const auto [status, report] = finish(process);
        QCOMPARE(status, 1);
        verifyNames(report, "Rank 1 (cpu, process " + std::to_string(rank));
        verifyNames(report, "signal 9");
        verifyNames(report, "The run's last checkpoint is of step");
        verifyResumes(3);
    }

    void aRankThatStallsIsNamedAndEnded() {
        experiment_.device.timeoutSeconds = 4;
        QProcess process;
        start(process, onRanks(experiment_, 3));
        QTRY_VERIFY(stepsDone() > 4);
        const int rank = ranksStarted().at(1);
        ::kill(rank, SIGSTOP);
        const Json report = finish(process).json;
        verifyNames(report, "process " + std::to_string(rank));
        verifyNames(report, "has stalled");
        QVERIFY(ranksStarted().empty());
        verifyResumes(1);
    }

    void aFirstRankThatWasFrozenTakesTheBlame() {
        experiment_.device.timeoutSeconds = 3;
        QProcess process;
        start(process, onRanks(experiment_, 2));
        QTRY_VERIFY(stepsDone() > 0);
        const int first = workersNamed("train", *scratch_ / "").at(0);
        ::kill(first, SIGSTOP);
        QTRY_VERIFY_WITH_TIMEOUT(ranksStarted().empty(), 60000);
        ::kill(first, SIGCONT);
        const Json report = finish(process).json;
        verifyNames(report, "Rank 0 (cpu");
        verifyNames(report, "has stalled");
    }

    void signsOfLifeTakeNoNewRoom() {
        const fs::path folder = *scratch_ / "";
        QVERIFY(!readSlot(folder, "beat"));
        const auto room = fs::file_size(folder / "beat");
        for (const std::string& text : {std::string(900, 'a'), std::string("short"), std::string()}) {
            writeSlot(folder, "beat", text);
            QCOMPARE(readSlot(folder, "beat").value(), text);
            QCOMPARE(fs::file_size(folder / "beat"), room);
        }
    }

    void noRankOutlivesTheFirst() {
        QProcess process;
        start(process, onRanks(experiment_, 2));
        QTRY_VERIFY(stepsDone() > 0);
        QCOMPARE(ranksStarted().size(), 1);
        process.kill();
        process.waitForFinished(-1);
        QTRY_VERIFY_WITH_TIMEOUT(ranksStarted().empty(), 60000);
    }

    void underALauncherADeathOrASignalEndsAll_data() {
        QTest::addColumn<int>("victim");
        QTest::addColumn<int>("signal");
        QTest::newRow("rank 0 dies") << 0 << SIGKILL;
        QTest::newRow("rank 1 dies") << 1 << SIGKILL;
        QTest::newRow("rank 1 is told to stop") << 1 << SIGUSR1;
    }

    void underALauncherADeathOrASignalEndsAll() {
        QFETCH(int, victim);
        QFETCH(int, signal);
        const TwoRanks launcher;
        std::array<QProcess, 2> ranks;
        start(ranks[0], experiment_, launcher.variables(0));
        start(ranks[1], experiment_, launcher.variables(1));
        QTRY_VERIFY(stepsDone() > 4);
        ::kill(static_cast<int>(ranks[victim].processId()), signal);
        QVERIFY(ranks[0].waitForFinished(60000) && ranks[1].waitForFinished(60000));
        QProcess& other = ranks[1 - victim];
        QCOMPARE(other.exitCode(), signal == SIGKILL ? 1 : 130);
        const QString said = other.readAllStandardError();
        QVERIFY2(signal != SIGKILL || (said.contains(QString("Rank %1 (cpu").arg(victim)) && said.contains("is gone")),
                 qPrintable(said));
        QVERIFY(ranks[1].readAllStandardOutput().isEmpty());
        if (signal != SIGKILL) {
            QCOMPARE(ranks[1].exitCode(), 130);
            QVERIFY(!said.contains("c10d") && !ranks[1].readAllStandardError().contains("c10d"));
            QCOMPARE(*RunFolder(run()).checkpointSteps().rbegin(), stepsDone());
        }
    }

    void ranksWithAnotherJobAreRefusedBeforeAStep() {
        Experiment faster = experiment_;
        faster.train.learningRate = 0.5;
        Experiment piped = experiment_;
        piped.device.parallel = Parallelism::Pipeline;
        Experiment relabelled = experiment_;
        std::string table = bytesOf(*scratch_ / "clips.csv");
        relabelled.data.sources = {scratch_->write("copy.csv", table.replace(table.find(",low,"), 5, ",high,"))};
        for (const auto& [other, complaint] : {std::pair{faster, "Rank 1 has train.learning_rate = 0.5"},
                                               {piped, "Rank 1 has device.parallel"},
                                               {relabelled, "Rank 1 has other data"}}) {
            const TwoRanks launcher;
            std::array<QProcess, 2> ranks;
            start(ranks[0], experiment_, launcher.variables(0));
            start(ranks[1], other, launcher.variables(1));
            verifyNames(finish(ranks[0]).json, complaint);
            QVERIFY(ranks[1].waitForFinished(60000));
            QVERIFY(ranks[0].exitCode() == 2 && ranks[1].exitCode() == 2 && !fs::exists(run()));
        }
    }

    void anSbatchScriptTrainsItsOwnVariantUnderSrun() {
        experiment_.train.epochs = 1;
        saveExperiment(*scratch_ / "it's.toml", experiment_);
        const fs::path script = *scratch_ / "a job.sbatch";
        const std::vector<std::string> words{
            "sbatch",      *scratch_ / "it's.toml", "--nodes", "2", "--gpus", "0", "--vary", "train.seed=4,5",
            "--workspace", *scratch_ / "my runs",   "--out"};
        const auto writeTo = [&](const fs::path& file) {
            auto all = words;
            all.push_back(file);
            return cli(all).status;
        };
        QCOMPARE(writeTo(*scratch_ / "clips.csv"), 2);
        for (const char* unfit : {"--vary=model.taps=1,99", "--vary=device.use=cpu,cuda:0",
                                  "--set=memory.strategy=plain", "--set=device.budgets=1GiB"}) {
            QCOMPARE(cli({"sbatch", *scratch_ / "it's.toml", "--gpus=2", unfit, "--out", script}).status, 2);
        }
        QCOMPARE(writeTo(script), 0);
        QVERIFY(bytesOf(script).find("#SBATCH --nodes=2\n") != std::string::npos &&
                bytesOf(script).find("--array=0-1") != std::string::npos);
        // It stands in for Slurm's, with the variables that each task gets.
        fs::permissions(scratch_->write("bin/srun",
                                        "#!/bin/bash\nshift\nexport SLURM_STEP_ID=0 SLURM_NTASKS=2 SLURM_LOCALID=0\n"
                                        "SLURM_PROCID=1 \"$@\" &\nSLURM_PROCID=0 \"$@\" && wait $!\n"),
                        fs::perms::owner_all);
        QProcess job;
        job.setEnvironment(QProcess::systemEnvironment() +
                           QStringList{"PATH=" + QString::fromStdString(*scratch_ / "bin") + ":/usr/bin:/bin",
                                       "SLURM_JOB_ID=7", "SLURM_ARRAY_TASK_ID=1", "SLURM_STEP_NODELIST=127.0.0.[1-2]",
                                       TwoRanks().variables(0).back()});
        job.start("bash", {QString::fromStdString(script)});
        job.waitForFinished(-1);
        QVERIFY2(job.exitCode() == 0, job.readAllStandardError());
        QCOMPARE(readJsonObject(*scratch_ / "my runs/a-job/seed=5/run.json")["devices"].size(), 2);
        QCOMPARE(loadExperiment(*scratch_ / "my runs/a-job/seed=5/experiment.toml").train.seed, 5);
    }
};

HEADROOM_TEST(RankFaultsTest)
#include "rank_faults_test.moc"
