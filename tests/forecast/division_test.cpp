#include "base/units.h"
#include "batches/sampler.h"
#include "jobs/rank_place.h"
#include "memory/forecast/stated_clips.h"
#include "memory/planner/forecast.h"
#include "memory/planner/parallel_wording.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <QProcess>

using namespace headroom;
using namespace headroom::test;

class ParallelPlanTest : public QObject {
    Q_OBJECT

    /// Of wav2vec2 base, on GPUs with these budgets.
    static ParallelPlan divided(const std::string& clips, std::int64_t batch, const std::vector<double>& gibibytes,
                                Parallelism parallel = Parallelism::Data,
                                const std::vector<std::string>& freeze = {"cnn"}) {
        Experiment experiment;
        experiment.train.batch = batch;
        experiment.model.freeze = freeze;
        experiment.device.parallel = parallel;
        experiment.device.use.assign(gibibytes.size(), "cuda:0");
        for (const double budget : gibibytes) {
            experiment.device.budgets.push_back(std::llround(budget * gibibyte));
        }
        const ModelPlan model = planModel(experiment, baseModelSpec(), {"a", "b"});
        const StatedClips stated = parseStatedClips(clips, model.spec);
        auto devices = expectedDevices(experiment, gpuNamed("80GiB"));
        std::ranges::for_each(devices, [](DeviceChoice& device) { device.hostRoomBytes = 16 * gibibyte; });
        return planParallel(
            {experiment, model, stated.clips, stated.split, runLengthOf(experiment.train, stated.clips.size())},
            devices);
    }

    static std::optional<RankPlace> placeIn(const std::map<std::string, std::string>& variables) {
        return placeFromLauncher([&](const char* name) {
            return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
        });
    }

private Q_SLOTS:
    void theBatchIsSpelledOut() {
        const ParallelPlan parallelPlan = divided("48 x 10 s", 12, {15, 15, 15, 15});
        QCOMPARE(describeBatch(parallelPlan), "12 = 4 devices x 3");
        QVERIFY(parallelPlan.fits() && parallelPlan.recommended == Parallelism::Data &&
                !parallelPlan.ranks[0].plan.optimizerSharded);
        QCOMPARE(describeBatch(divided("48 x 10 s", 10, {15, 15, 15, 15})), "10 = 3 + 3 + 2 + 2");
    }

    void aDeviceThatGetsNoClipsIsPointedOut() {
        QVERIFY(adviceOnIdleRanks(divided("48 x 10 s", 4, {15, 15})).empty());
        const ParallelPlan ofOneClip = divided("48 x 10 s", 1, {15, 15});
        QVERIFY(ofOneClip.fits());
        VERIFY_CONTAINS(describeParallelPlan(ofOneClip), "a step. With fewer clips than devices");
        const ParallelPlan uneven = divided("48 x 4 s", 4, {15, 0.4});
        QCOMPARE(describeBatch(uneven), "4 = 4 + 0");
        VERIFY_CONTAINS(describeParallelPlan(uneven), "too slow to help");
    }

    void aClipTooLongForOneGpuGoesToAnother() {
        const ParallelPlan parallelPlan = divided("30 x 5 s, 2 x 300 s", 8, {15, 1});
        QVERIFY(parallelPlan.fits() && parallelPlan.ranks[1].peakBytes <= gibibyte);
        QVERIFY(parallelPlan.ranks[1].role.mostSamples() < 4'800'000);
        QVERIFY(!parallelPlan.ranks[1].plan.streams());
        QVERIFY(divided("30 x 5 s, 2 x 300 s", 8, {1, 1}).tightest().plan.streams());
    }

    void stagesFollowTimeAndThenMemory() {
        const auto endOf = [](const ParallelPlan& parallelPlan) { return parallelPlan.ranks[0].role.lastBlock(); };
        const ParallelPlan even = divided("64 x 5 s", 32, {40, 40}, Parallelism::Pipeline);
        QVERIFY(endOf(even) >= layerBlock(4) && endOf(even) <= layerBlock(6));
        QVERIFY(endOf(divided("64 x 5 s", 32, {40, 40}, Parallelism::Pipeline, {})) < endOf(even));
        const ParallelPlan lopsided = divided("64 x 5 s", 32, {40, 0.3}, Parallelism::Pipeline);
        QVERIFY(lopsided.fits() && endOf(lopsided) > endOf(even));
        QCOMPARE(lopsided.ranks[0].plan.microBatchFrames, lopsided.ranks[1].plan.microBatchFrames);
        QCOMPARE(divided("64 x 5 s", 32, {0.6, 0.6}).recommended, Parallelism::Pipeline);
        QVERIFY(divided("64 x 5 s", 32, std::vector(14, 40.0), Parallelism::Pipeline).fits());
        QVERIFY(refusalOf([] {
                    divided("64 x 5 s", 32, std::vector(15, 40.0), Parallelism::Pipeline);
                }).find("only 14 stages") != std::string::npos);
    }

    void everyClipIsAssignedOnceAndTheLoadsAreEven() {
        const Experiment experiment;
        ModelPlan model = planModel(experiment, baseModelSpec(), {"a", "b"});
        const StatedClips stated = parseStatedClips("20 x 1 s, 20 x 3 s, 10 x 7 s, 5 x 12 s", model.spec);
        const DistributedSampler sampler(experiment, model, stated.clips);
        for (std::uint64_t seed = 0; seed < 200; ++seed) {
            const RandomKey key(seed);
            model.role.ranks = static_cast<int>(1 + key.bits() % 6);
            model.role.replicaShares.clear();
            for (int rank = 0; rank < model.role.ranks; ++rank) {
                model.role.replicaShares.push_back({1 + key.with(rank).uniform()});
            }
            ClipIds clips = stated.split.train;
            key.shuffle(clips);
            clips.resize(1 + key.with("size").bits() % 40);
            ClipIds dealt;
            std::vector<double> seconds;
            for (const ClipIds& share : sampler.assign(clips)) {
                dealt.insert(dealt.end(), share.begin(), share.end());
                const double speed = model.role.replicaShares[seconds.size()].speed;
                double& own = seconds.emplace_back();
                std::ranges::for_each(share,
                                      [&](std::size_t clip) { own += stated.clips[clip].audio.seconds() / speed; });
            }
            QVERIFY(std::ranges::is_permutation(dealt, clips));
            QVERIFY(std::ranges::max(seconds) - std::ranges::min(seconds) <= 12);
        }
    }

    void aLaunchersVariablesGiveThePlace() {
        QVERIFY(!placeIn({}) && !placeIn({{"RANK", "0"}, {"WORLD_SIZE", "1"}}));
        const RankPlace run = placeIn({{"RANK", "5"},
                                       {"WORLD_SIZE", "8"},
                                       {"LOCAL_RANK", "1"},
                                       {"MASTER_ADDR", "a"},
                                       {"MASTER_PORT", "99"},
                                       {"TORCHELASTIC_USE_AGENT_STORE", "True"}})
                                  .value();
        QVERIFY(run.rank == 5 && run.ranks == 8 && run.localRank == 1 && run.address == "a" && run.port == 99 &&
                run.launcherHoldsStore);
        QCOMPARE(deviceOfRank({}, run, 4), "cuda:1");
        QCOMPARE(deviceOfRank({}, run, 1), "cuda:0");
        QCOMPARE(deviceOfRank({}, run, 0), "cpu");
        QCOMPARE(deviceOfRank({{"cuda:2", "cuda:3"}}, run, 4), "cuda:3");

        std::map<std::string, std::string> slurm{{"SLURM_PROCID", "3"},
                                                 {"SLURM_NTASKS", "4"},
                                                 {"SLURM_LOCALID", "1"},
                                                 {"SLURM_JOB_ID", "12"},
                                                 {"SLURM_STEP_NODELIST", "r2-gpu[03-05,7],other"}};
        QVERIFY(!placeIn(slurm)); // The batch script itself.
        slurm["SLURM_STEP_ID"] = "4294967290";
        QVERIFY(!placeIn(slurm));
        slurm["SLURM_STEP_ID"] = "0";
        QVERIFY(placeIn(slurm).value().address == "r2-gpu03" && placeIn(slurm).value().rank == 3);
        QVERIFY(refusalOf([] {
                    placeIn({{"RANK", "2"}, {"WORLD_SIZE", "2"}});
                }).starts_with("The variable RANK is \"2\", and must be a number from 0 to 1"));
        QVERIFY(refusalOf([] {
                    placeIn({{"RANK", "1"}, {"WORLD_SIZE", "2"}});
                }).find("MASTER_ADDR") != std::string::npos);
    }

    void mainMemoryIsThatOfTheTightestControlGroup() {
        const Scratch root;
        root.write("proc/meminfo", "MemAvailable: 1000 kB\n");
        QCOMPARE(availableHostBytes(root / ""), 1024000);
        root.write("proc/self/cgroup", "0::/job/step\n");
        root.write("sys/fs/cgroup/job/step/memory.max", "max\n");
        root.write("sys/fs/cgroup/job/memory.max", "9000\n");
        root.write("sys/fs/cgroup/job/memory.stat", "anon 1000\nfile 5000\n");
        QCOMPARE(availableHostBytes(root / ""), 8000);
        root.write("sys/fs/cgroup/job/step/memory.high", "6000\n");
        root.write("sys/fs/cgroup/job/step/memory.stat", "anon 1000\nshmem 300\n");
        QCOMPARE(availableHostBytes(root / ""), 4700);
        root.write("proc/self/cgroup", "5:cpu:/x\n4:memory:/slurm/job\n");
        root.write("sys/fs/cgroup/memory/slurm/job/memory.limit_in_bytes", "7000\n");
        root.write("sys/fs/cgroup/memory/slurm/job/memory.stat", "rss 10\ntotal_rss 500\n");
        QCOMPARE(availableHostBytes(root / ""), 6500);
    }

    void coresAreThoseOfTheTightestQuota() {
        const Scratch root;
        root.write("proc/self/cgroup", "0::/job/step\n");
        root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
        QVERIFY(!coreQuota(root / ""));
        root.write("sys/fs/cgroup/job/cpu.max", "250000 100000\n");
        QCOMPARE(coreQuota(root / ""), 3);
    }

    void aShellFromSrunIsOneProcess() {
        std::map<std::string, std::string> slurm{
            {"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "4"}, {"SLURM_STEP_NODELIST", "gpu"}, {"SLURM_PTY_PORT", "4000"}};
        const auto variables = [&](const char* name) {
            return slurm.contains(name) ? std::optional(slurm[name]) : std::nullopt;
        };
        QVERIFY(!placeFromLauncher(variables));
        QProcess task; // Of another srun, from that shell.
        task.start("cat", QStringList());
        QVERIFY(task.waitForStarted());
        slurm["SLURM_TASK_PID"] = std::to_string(task.processId());
        QCOMPARE(placeFromLauncher(variables).value().ranks, 4);
        task.closeWriteChannel();
        task.waitForFinished();
    }
};

HEADROOM_TEST(ParallelPlanTest)
#include "division_test.moc"
