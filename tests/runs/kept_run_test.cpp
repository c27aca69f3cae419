#include "analysis/comparison.h"
#include "analysis/examination.h"
#include "analysis/workspace.h"
#include "runs/run_folder.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// Each folder in tests/runs/kept is a run of toneExperiment() that was stopped in its second epoch, in a format that
/// was released. Add to them, and never change one.
class KeptRunTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void eachOpensAndResumes() {
        std::size_t formats = 0;
        for (const auto& kept : fs::directory_iterator(fs::path(HEADROOM_SOURCE_DIR) / "tests/runs/kept")) {
            const Scratch scratch;
            Experiment tones = toneExperiment(scratch);
            const fs::path folder = scratch / "run";
            fs::copy(kept.path(), folder, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
            const RunEntry entry = readRunEntry(folder, "");
            QVERIFY2(entry.state == RunState::Stopped && entry.steps == 4 && entry.notes == "Tones.",
                     entry.detail.c_str());
            RunHistory history;
            RunFolder::open(folder).readEvents([&](const Event& event) { history.add(event); });
            QVERIFY(history.steps.size() == 4 && history.end && !openTimeline(folder, std::nullopt, {}).isEmpty());
            const ClipScores stored = heldOutScoresOf(folder).tables.at(0);
            QCOMPARE(stored.clips.size(), 6U);

            // Its weights still mean what they meant.
            tones.model = {.source = folder};
            const ClipScores now = parseClipScores(evaluateModel(tones, {}, {}).table, "");
            for (const ScoredClip& clip : stored.clips) {
                VERIFY_AT_MOST(
                    std::abs(std::ranges::find(now.clips, clip.title(), &ScoredClip::title)->loss - clip.loss), 1e-4);
            }

            Experiment settings = duplicateRun(folder);
            settings.data.sources = tones.data.sources;
            const Watched run;
            const RunSummary summary = run.resume(settings, folder);
            QVERIFY(summary.status == RunStatus::Finished && summary.steps == 9 && run.history.start.value().step == 4);
            ++formats;
        }
        QVERIFY(formats >= runFormatVersion);
    }
};

HEADROOM_TEST(KeptRunTest)
#include "kept_run_test.moc"
