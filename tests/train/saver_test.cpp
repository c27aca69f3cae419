#include "engine/train/checkpoint_saver.h"
#include "support/fixtures.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

/// Checkpoints that are written while training goes on.
class SaverTest : public QObject {
    Q_OBJECT

    struct Run {
        Scratch scratch;
        Job job = prepareJob(toneExperiment(scratch));
        Learner learner{job, {}};
        RunControl control;
        RunWriter writer{RunFolder(scratch / "run"), [](const Event&) {}, control, scratch / "cache"};
        CheckpointSaver saver{
            job, writer, [this](TensorId id, CheckpointPart what) { return checkpointTensorsOf(learner, id, what); }};

        [[nodiscard]] NamedTensors weight() const { return {learner.parameters().trained().front()}; }

        /// The weight holds the step's number as it is saved, and something else right afterwards.
        void saveAsBest(std::int64_t step) {
            TrainerState state;
            state.summary.steps = state.summary.bestStep = step;
            weight().front().second.detach().fill_(step);
            saver.saveInBackground(state, {});
            weight().front().second.detach().fill_(-1);
        }

        void verifySaved(const std::set<std::int64_t>& steps) const {
            QVERIFY(writer.folder().checkpointSteps() == steps);
            for (const std::int64_t step : steps) {
                const fs::path folder = writer.folder().checkpointOf(step);
                QCOMPARE(whyDamaged(folder, {folder / RunFolder::weightsName, folder / RunFolder::optimizerName}), "");
                readTensorsInto(weight(), folder / RunFolder::weightsName);
                QVERIFY(weight().front().second.eq(step).all().item<bool>());
            }
            QVERIFY(!fs::exists(writer.folder().checkpoints() / ".partial-next"));
        }
    };

private Q_SLOTS:
    void aNewBestTakesThePlaceOfOneThatStillWaits() {
        Run run;
        for (const std::int64_t step : {1, 2, 3}) {
            run.saveAsBest(step);
        }
        QVERIFY(!run.saver.saveInBackground({.summary = {.steps = 4, .bestStep = 3}}, {}));
        QVERIFY(run.saver.isBusy() && run.writer.folder().checkpointSteps().empty());
        run.saver.finish(3);
        run.verifySaved({1, 3});
    }

    void oneThatWaitsIsDroppedOnceItIsNoLongerTheBest() {
        Run run;
        run.saveAsBest(1);
        run.saveAsBest(2);
        run.saver.finish(3);
        run.verifySaved({1});
    }

    void aWriteThatFailsInTheBackgroundIsRepeatedFromTheCopy() {
        Run run;
        writeAtomically(run.writer.folder().checkpoints() / ".partial-next", "A file is in the folder's way.");
        run.saveAsBest(1);
        run.saver.finish(1);
        run.verifySaved({1});
    }

    void aSaveThatHasFailedIsNotForgotten() {
        Run run;
        const fs::path obstacle = run.writer.folder().checkpointOf(1);
        writeAtomically(obstacle, "A file is in the checkpoint's way.");
        run.saveAsBest(1);
        QVERIFY_THROWS_EXCEPTION(Error, run.saver.finish(1));
        fs::remove(obstacle);
        run.saver.finish(1);
        run.verifySaved({1});
    }

    void aChecksumDoesNotDependOnThePiecesThatWereWritten() {
        for (std::uint64_t seed = 0; seed < 20; ++seed) {
            const std::size_t size = seed % 4 * mebibyte + (seed < 4 ? 0 : RandomKey(seed).bits() % mebibyte);
            std::string bytes(size, ' ');
            std::ranges::generate(bytes, [next = seed]() mutable { return static_cast<char>(next++ % 251); });
            Digest byMebibyte;
            for (std::size_t first = 0; first < size; first += mebibyte) {
                byMebibyte = byMebibyte.with(std::string_view(bytes).substr(first, mebibyte));
            }
            Checksum checksum;
            for (std::string_view rest = bytes; !rest.empty();) {
                const std::string_view piece =
                    rest.substr(0, RandomKey(seed).with(rest.size()).bits() % (2 * mebibyte) + 1);
                checksum.add(piece);
                rest.remove_prefix(piece.size());
            }
            QCOMPARE(checksum.text(), byMebibyte.text());
        }
    }
};

HEADROOM_TEST(SaverTest)
#include "saver_test.moc"
