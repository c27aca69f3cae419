#include "runs/folder_claim.h"

#include "runs/run_folder.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class FolderClaimTest : public QObject {
    Q_OBJECT

    static std::map<fs::path, std::string> filesIn(const fs::path& folder) {
        std::map<fs::path, std::string> files;
        for (const auto& entry : fs::recursive_directory_iterator(folder)) {
            files[entry.path()] = entry.is_regular_file() ? bytesOf(entry.path()) : "";
        }
        return files;
    }

private Q_SLOTS:
    void aRunWritesNothingToAFolderThatTookItsName() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        Watched().train(experiment, scratch / "other");
        ++experiment.train.seed;
        const std::vector<std::function<bool(const Event&)>> moments{
            [](const Event& event) { return std::holds_alternative<StartEvent>(event); },
            [](const Event& event) { return std::holds_alternative<StepEvent>(event); },
            [](const Event& event) {
                const auto* progress = std::get_if<Progress>(&event);
                return progress != nullptr && progress->activity == "Saving a checkpoint";
            },
            [](const Event& event) {
                const auto* scored = std::get_if<EvaluationEvent>(&event);
                return scored != nullptr && scored->split == "test";
            }};
        for (const auto& isMoment : moments) {
            const fs::path folder = nextNumbered(scratch / "", "run");
            std::map<fs::path, std::string> successor;
            Watched run;
            run.react = [&](const Event& event) {
                if (successor.empty() && isMoment(event)) {
                    fs::rename(folder, nextNumbered(scratch / "", "moved"));
                    fs::copy(scratch / "other", folder, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
                    scratch.write(folder / heartbeatName, "another 1 1\n");
                    successor = filesIn(folder);
                }
            };
            VERIFY_CONTAINS(run.train(experiment, folder).error.value().message, "deleted or moved");
            QVERIFY(filesIn(folder) == successor);
        }
        QCOMPARE(resume(scratch / "moved-3").status, RunStatus::Finished);
    }

    void aLostClaimStopsItsWorkAndSparesItsSuccessor() {
        const Scratch scratch;
        const RunControl first;
        const RunControl second;
        auto lost = std::make_unique<FolderClaim>(scratch / "run", first, "this run");
        QVERIFY(lost->isHeld());
        fs::remove_all(scratch / "run");
        const FolderClaim successor(scratch / "run", second, "this run");
        QVERIFY(!lost->isHeld());
        QTRY_VERIFY(first.stop.load());
        lost.reset();
        QVERIFY(successor.isHeld() && !second.stop && fs::exists(scratch / "run" / heartbeatName));
    }
};

HEADROOM_TEST(FolderClaimTest)
#include "folder_claim_test.moc"
