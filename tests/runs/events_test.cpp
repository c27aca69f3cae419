
#include "runs/event_json.h"
#include "runs/history.h"
#include "runs/run_folder.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <cmath>

using namespace headroom;
using namespace headroom::test;

class EventsTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void everyEventReadsBack() {
        const Scores scores{3,
                            {{"loss", 0.5}, {"accuracy", 0.25}, {"unweighted_accuracy", 0.75}},
                            {{"confusion", CountTable{{1, 2}, {0, 0}}}},
                            {{"valence", {{"concordance", 0.5}}}}};
        for (const Event& event :
             std::vector<Event>{StartEvent{1, 2, 3, {"cuda:0", "card", "bf16", 4, 5, 6}, {"a"}},
                                StepEvent{1, 2, notANumber, 0.5, 1e-4}, EvaluationEvent{"test", 1, 2, scores, true},
                                MemoryEvent{1.5, "forward", {.peakBytes = 7, .largePool = MemoryPool{1, 2, 3}}},
                                FailureEvent{{.step = 1,
                                .clipsInFlight = {{"a"}, {2}},
                                .report = {Cause::Leak,
                                           "h",
                                           {1, 2},
                                           3,
                                           {{"e"}},
                                           {{"r", 4, "k", "v", true}},
                                           {"w"},
                                           {"c"},
                                           "",
                                           {{5, TensorKind::LeftOver, "CNN"}}}}},
                                Alarm{1, "leak", "m", 9}, CheckpointEvent{1, 2}, PauseEvent{true}, Notice{"text", true},
                                EndEvent{{.status = RunStatus::Failed,
                                .test = scores,
                                .epochs = {{1, 2}},
                                .error = Failure{ErrorKind::DiskFull, "full"}}}}) {
            const std::string line = dumpJson(toJson(event));
            QCOMPARE(dumpJson(toJson(eventFromJson(Json::parse(line)).value())), line);
        }
    }

    void aRunThatNamesNoTaskClassifies() {
        QCOMPARE(std::get<StartEvent>(parseEventLine(R"({"event": "start"})").value()).task, "classify");
    }

    void aLaterAccountOfAStepWins() {
        const Scratch scratch;
        std::string lines;
        for (const Event& event : std::vector<Event>{StartEvent{0, 9, 3}, StepEvent{1, 1, 10}, StepEvent{2, 1, 20},
                                                     StartEvent{1, 9, 3}, StepEvent{2, 1, 21}}) {
            lines += dumpJson(toJson(event)) + "\n";
        }
        scratch.write("events.jsonl", lines + "{\"event\": \"from the future\"}\n{\"event\": \"st");
        RunHistory history;
        RunFolder(scratch / "").readEvents([&](const Event& event) { history.add(event); });
        QCOMPARE(history.steps.size(), 2U);
        QCOMPARE(history.steps.back().loss, 21.0);
    }

    void theTimeLeftCountsTheFillingOfTheCacheOnce() {
        // A clip takes 1 s to get through the frozen encoder, 0.03 s to train on after that, and 0.01 s to score.
        const StartEvent start{.totalSteps = 200, .stepsPerEpoch = 20, .validationClips = 30, .testClips = 10};
        RunHistory history;
        history.add(start);
        double left = (80 + 30 + 10) + 200 * 0.12 + (10 * 30 + 10) * 0.01;
        for (std::int64_t step = 1; step < 200; ++step) {
            const double fill = step <= 20 ? 4 : 0;
            history.add(StepEvent{.step = step, .clips = 4, .seconds = fill + 0.12, .cacheFillSeconds = fill});
            left -= fill + 0.12;
            if (step % 20 == 0) {
                const double seconds = step == 20 ? 30.3 : 0.3;
                history.add(EvaluationEvent{.split = "validation", .step = step, .scores = {30}, .seconds = seconds});
                left -= seconds;
            }
            VERIFY_AT_MOST(std::abs(history.secondsLeft().value() - left), 1e-6);
        }
    }

    void patienceCountsFromTheBest() {
        TrainerState state;
        const auto record = [&](double loss) {
            ++state.summary.steps;
            return state.recordValidation(Scores{1, std::isfinite(loss) ? Metrics{{"loss", loss}} : Metrics()},
                                          {.best = "loss", .patience = 2});
        };
        QVERIFY(!record(notANumber) && record(2) && !record(3) && record(1) && !record(1));
        QVERIFY(!state.summary.stoppedEarly);
        QVERIFY(!record(5) && state.summary.stoppedEarly);
        QCOMPARE(state.summary.bestStep, 4);
    }
};

HEADROOM_TEST(EventsTest)
#include "events_test.moc"
