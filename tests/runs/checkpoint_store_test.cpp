#include "runs/run_folder.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

using namespace headroom;
using namespace headroom::test;

namespace {

/// The calls that succeed before the disk is full. Negative: all.
std::atomic<int> callsBeforeFullDisk = -1;

template <typename... Arguments>
int unlessDiskIsFull(long call, Arguments... arguments) {
    if (callsBeforeFullDisk == 0) {
        errno = ENOSPC;
        return -1;
    }
    callsBeforeFullDisk -= callsBeforeFullDisk > 0 ? 1 : 0;
    return static_cast<int>(::syscall(call, arguments...));
}

} // namespace

// These stand in for the C library's, in this program and in the engine.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int fsync(int file) {
    return unlessDiskIsFull(SYS_fsync, file);
}

extern "C" int rename(const char* from, const char* to) noexcept {
    return unlessDiskIsFull(SYS_renameat2, AT_FDCWD, from, AT_FDCWD, to, 0);
}

extern "C" int symlink(const char* target, const char* link) noexcept {
    return unlessDiskIsFull(SYS_symlinkat, target, AT_FDCWD, link);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

class CheckpointStoreTest : public QObject {
    Q_OBJECT

    Scratch scratch_;
    Experiment experiment_ = toneExperiment(scratch_);
    RunSummary unbroken_;

    [[nodiscard]] bool endsAsUnbroken(const fs::path& run) const {
        return lastWeights(run) == lastWeights(scratch_ / "unbroken");
    }

    fs::path stoppedAt(std::int64_t step, const std::string& name) {
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() == step; };
        run.train(experiment_, scratch_ / name);
        return scratch_ / name;
    }

    void flipABit(const fs::path& file) const {
        std::string bytes = bytesOf(file);
        bytes[file.extension() == ".json" ? bytes.find("\"steps\": ") + 9 : bytes.size() - 4] ^= 1;
        scratch_.write(file, bytes);
    }

    static bool isSaveOf(const Event& event, std::int64_t step) {
        return std::holds_alternative<CheckpointEvent>(event) && std::get<CheckpointEvent>(event).step == step;
    }

private Q_SLOTS:
    void initTestCase() {
        experiment_.model.freeze = {"cnn"};
        experiment_.memory = {.cache = CachePlace::Disk, .cacheFolder = scratch_ / "cache"};
        unbroken_ = Watched().train(experiment_, scratch_ / "unbroken");
    }

    void cleanup() { callsBeforeFullDisk = -1; }

    void savesWithinAnEpochAndKeepsTwoWithTheirBest() {
        for (const CheckpointSettings& settings : {CheckpointSettings{0, 1}, CheckpointSettings{1e-9}}) {
            Experiment experiment = experiment_;
            experiment.checkpoint = settings;
            const RunFolder folder(nextNumbered(scratch_ / "", "periodic"));
            Watched run;
            std::int64_t saves = 0;
            run.react = [&](const Event& event) {
                if (const auto* saved = std::get_if<CheckpointEvent>(&event)) {
                    std::set expected{saved->step, ++saves - 1};
                    for (const std::int64_t step : std::set(expected)) {
                        expected.insert(step > 0 ? RunFolder::readState(folder.checkpointOf(step)).summary.bestStep
                                                 : 0);
                    }
                    expected.erase(0);
                    QCOMPARE(folder.checkpointSteps(), expected);
                }
            };
            run.train(experiment, folder.root());
            QVERIFY(saves == 9 && endsAsUnbroken(folder.root()));
        }
    }

    void aFullDiskAtAnyStageOfASaveLeavesAGoodCheckpoint() {
        int stage = 0;
        for (bool failed = true; failed; ++stage) {
            const fs::path folder = scratch_ / ("full-" + std::to_string(stage));
            Watched run;
            run.react = [&](const Event& event) {
                if (isSaveOf(event, 6) || isSaveOf(event, 9)) {
                    callsBeforeFullDisk = isSaveOf(event, 6) ? stage : -1;
                }
            };
            const RunSummary summary = run.train(experiment_, folder);
            callsBeforeFullDisk = -1;
            failed = summary.status != RunStatus::Finished;
            QVERIFY(!failed || summary.error.value().kind == ErrorKind::DiskFull);
            QCOMPARE(predictClips({.model = {.source = folder / "checkpoints/last"}}, {scratch_ / "audio/0.wav"})
                         .clips.size(),
                     1);
            QCOMPARE(resume(folder).test.value().of("loss"), unbroken_.test.value().of("loss"));
            QVERIFY(endsAsUnbroken(folder));
        }
        QVERIFY(stage > 12);
    }

    void itsOwnCacheMakesRoomFirst() {
        Watched run;
        run.react = [&](const Event& event) {
            if (isSaveOf(event, 3) || fs::is_empty(scratch_ / "cache")) {
                callsBeforeFullDisk = isSaveOf(event, 3) ? 0 : -1;
            }
        };
        QCOMPARE(run.train(experiment_, scratch_ / "cramped").status, RunStatus::Finished);
        QVERIFY(endsAsUnbroken(scratch_ / "cramped") && fs::is_empty(scratch_ / "cache"));
        VERIFY_CONTAINS(bytesOf(scratch_ / "cramped/events.jsonl"), "The disk is full. The frozen cache");
    }

    void aRunThatMayWaitContinuesOrStops() {
        for (const bool freed : {true, false}) {
            const fs::path folder = scratch_ / (freed ? "waited" : "gave-up");
            Watched run;
            run.control.waitsForDisk = true;
            run.react = [&](const Event& event) {
                if (isSaveOf(event, 6) || run.history.paused) {
                    callsBeforeFullDisk = run.history.paused && freed ? -1 : 0;
                    run.control.stop = run.history.paused && !freed;
                }
            };
            const RunSummary summary = run.train(experiment_, folder);
            callsBeforeFullDisk = -1;
            QVERIFY(freed ? summary.status == RunStatus::Finished : summary.error.value().kind == ErrorKind::DiskFull);
            QVERIFY(freed || resume(folder).status == RunStatus::Finished);
            QVERIFY(endsAsUnbroken(folder));
        }
    }

    void aDamagedCheckpointGivesWayToTheOneBefore() {
        for (const char* name : {RunFolder::weightsName, RunFolder::optimizerName, RunFolder::stateName}) {
            for (const std::int64_t step : {2, 7}) {
                const fs::path run = stoppedAt(step, name + std::to_string(step));
                flipABit(run / "checkpoints/last" / name);
                QCOMPARE(resume(run).test.value().of("loss"), unbroken_.test.value().of("loss"));
                const std::string events = bytesOf(run / "events.jsonl");
                VERIFY_CONTAINS(events, name + std::string(" does not match its checksum"));
                VERIFY_CONTAINS(events.substr(events.rfind(R"("event":"start")")),
                                step == 2 ? R"("start","step":0,)" : R"("start","step":6,)");
                QVERIFY(endsAsUnbroken(run) && fs::exists(run / "checkpoints/damaged-1" / name));
            }
        }
    }

    void damagedWeightsAreNeverUsed() {
        const fs::path run = stoppedAt(4, "best");
        const auto predict = [&] { predictClips({.model = {.source = run}}, {scratch_ / "audio/0.wav"}); };
        for (const std::string name : {"frozen.safetensors", "config.json"}) {
            const std::string sound = bytesOf(run / "checkpoints" / name);
            scratch_.write(run / "checkpoints" / name, sound + " ");
            VERIFY_CONTAINS(refusalOf(predict), name + " does not match");
            VERIFY_CONTAINS(refusalOf([&] { resume(run); }), "every checkpoint needs it");
            scratch_.write(run / "checkpoints" / name, sound);
        }
        flipABit(run / "checkpoints/best/model.safetensors");
        VERIFY_CONTAINS(refusalOf(predict), "step-3/model.safetensors does not match");
        QVERIFY(resume(run).bestStep > 3 && endsAsUnbroken(run));
    }

    void aResumeTakesAwayNothingThatIsOfUse() {
        const fs::path run = stoppedAt(4, "careful");
        fs::remove(run / "checkpoints/best/optimizer.safetensors");
        fs::copy(run, scratch_ / "followed", fs::copy_options::recursive);
        QCOMPARE(resume(run).bestStep, unbroken_.bestStep);
        QVERIFY(!fs::exists(run / "checkpoints/damaged-1"));

        fs::remove(run / "checkpoints/last/optimizer.safetensors");
        const std::string events = bytesOf(run / "events.jsonl");
        QCOMPARE(resume(run).test.value().of("loss"), unbroken_.test.value().of("loss"));
        QVERIFY(bytesOf(run / "events.jsonl") == events && endsAsUnbroken(run));

        const fs::path copy = scratch_ / "followed/checkpoints";
        const std::string best = bytesOf(copy / "best/model.safetensors");
        flipABit(copy / "step-3/model.safetensors");
        VERIFY_CONTAINS(refusalOf([&] { resume(copy.parent_path(), "data.source=/absent.csv"); }), "absent.csv");
        QVERIFY(fs::exists(copy / "step-3"));
        resume(copy.parent_path());
        QVERIFY(bytesOf(copy / "former-best-1/model.safetensors") == best);
    }

    void aCheckpointWithoutChecksumsResumes() {
        const fs::path run = stoppedAt(3, "unchecked");
        Json state = readJsonObject(run / "checkpoints/last/state.json");
        state.erase("checksum");
        state.erase("checksums");
        writeJson(run / "checkpoints/last/state.json", state);
        resume(run);
        QVERIFY(endsAsUnbroken(run) && !fs::exists(run / "checkpoints/damaged-1"));
    }

    void aRunResumesWhereItAndItsDataHaveMoved() {
        const Scratch here;
        Watched run;
        run.react = [&](const Event&) { run.control.stop = run.history.stepsDone() == 4; };
        {
            const Scratch gone;
            Experiment experiment = toneExperiment(gone);
            experiment.model.freeze = experiment_.model.freeze;
            run.train(experiment, gone / "run");
            fs::copy(gone / "run", here / "run", fs::copy_options::recursive);
        }
        QCOMPARE(resume(here / "run", "data.source=" + experiment_.data.sources.front()).status, RunStatus::Finished);
        QVERIFY(endsAsUnbroken(here / "run"));
    }
};

HEADROOM_TEST(CheckpointStoreTest)
#include "checkpoint_store_test.moc"
