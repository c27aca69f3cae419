#include "analysis/chance.h"
#include "analysis/run_report.h"
#include "analysis/verdict.h"
#include "analysis/workspace.h"
#include "base/format.h"
#include "base/random.h"
#include "cli/cli_driver.h"
#include "experiment/keys.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class VerdictTest : public QObject, CliDriver {
    Q_OBJECT

    Scratch scratch_;
    int runs_ = 0;

    /// Tones of three pitches, by six speakers who each shift them a little. The column `coin` ignores the audio.
    Experiment pitches(const std::string& task, int clips = 72) {
        std::string table = "path,pitch,height,tags,coin,speaker\n";
        for (int clip = 0; clip < clips; ++clip) {
            const int pitch = clip % 3;
            const int speaker = clip / 3 % 6;
            const auto key = static_cast<std::uint64_t>(clip);
            const std::string name = fmt::format("pitches/{}.wav", clip);
            if (!fs::exists(scratch_ / name)) {
                scratch_.writeAudio(name, tone(300 * std::pow(3, pitch) * (1 + 0.01 * speaker), 2400, 16000, key + 1));
            }
            table += fmt::format("{},p{},{},{},c{},s{}\n", name, pitch, pitch,
                                 std::array{"low", "low;high", "high"}.at(key % 3), RandomKey(7).with(key).bits() % 3,
                                 speaker);
        }
        const Json steady{{"layerdrop", 0}, {"mask_time_prob", 0}, {"mask_feature_prob", 0}, {"num_hidden_layers", 2}};
        Experiment experiment{
            .data = {.sources = {scratch_.write(fmt::format("pitches{}.csv", clips), table)},
                     .validation = {{"s4", "s5"}}},
            .model = {.source = scratch_.write("model/config.json", tinyConfig(steady).dump()), .freeze = {}},
            .train = {.batch = 8, .epochs = 10, .learningRate = 5e-3, .precision = Precision::Fp32},
            .device = {.use = {"cpu"}, .threads = 1}};
        setKey(experiment, "task.kind", task);
        setKey(experiment, task == "classify" ? "data.label" : "task.targets",
               task == "classify" ? "pitch" : (task == "regress" ? "height" : "tags"));
        return experiment;
    }

    struct Judged {
        Verdict last;
        std::string alarms; ///< Of any moment.
        fs::path folder;
    };

    Judged train(const Experiment& experiment) {
        Judged judged{.folder = scratch_ / fmt::format("run-{}", ++runs_)};
        Watched run;
        run.react = [&](const Event& event) {
            if (!std::holds_alternative<MemoryEvent>(event)) {
                judged.last = judgeRun(run.history, experiment);
                judged.alarms += judged.last.isAlarm() ? describeVerdict(judged.last) + "\n" : "";
            }
        };
        run.train(experiment, judged.folder);
        return judged;
    }

    static Experiment withFix(Experiment experiment, const Verdict& verdict) {
        for (const std::string& assignment : assignmentsOf(verdict.fix)) {
            applyAssignment(experiment, assignment, ".");
        }
        return experiment;
    }

    /// Of four equal classes.
    static Scores scoresOf(double accuracy, std::size_t clips, double loss = 1) {
        return {static_cast<std::int64_t>(clips),
                {{"loss", loss}, {"accuracy", accuracy}, {"unweighted_accuracy", accuracy}},
                {{"confusion", CountTable(4, {clips / 4})}}};
    }

    /// A finished run that fits its training clips, with a validation at step 0 and then one every 20 steps.
    static RunHistory fromProbe(const std::vector<double>& accuracies, std::size_t clips, bool frozen = false) {
        RunHistory history;
        history.add(StartEvent{.totalSteps = 20 * (std::ssize(accuracies) - 1),
                               .stepsPerEpoch = 20,
                               .labels = {"a", "b", "c", "d"},
                               .frozenEncoder = frozen});
        double best = -1;
        for (std::int64_t epoch = 0; const double accuracy : accuracies) {
            for (std::int64_t step = history.stepsDone() + 1; step <= 20 * epoch; ++step) {
                history.add(StepEvent{.step = step, .loss = 0.1, .metrics = {{"loss", 0.1}, {"accuracy", 1}}});
            }
            history.add(EvaluationEvent{"validation", 20 * epoch, epoch, scoresOf(accuracy, clips), accuracy > best});
            best = std::max(best, accuracy);
            ++epoch;
        }
        history.add(EndEvent{{.status = RunStatus::Finished}});
        return history;
    }

    static std::string kindOf(const RunHistory& history) {
        static const Experiment defaults;
        return std::string(verdictName(judgeRun(history, defaults).kind));
    }

    /// Its kind, and then its words for a failure to show.
    static std::string told(const Verdict& verdict) {
        return fmt::format("[{}] {}", verdictName(verdict.kind), describeVerdict(verdict));
    }

private Q_SLOTS:
    void twentyHealthyRunsGetNoAlarmAtAnyMoment() {
        int undecided = 0;
        for (int seed = 0; seed < 20; ++seed) {
            const auto place = static_cast<std::size_t>(seed);
            Experiment experiment =
                pitches(std::array{"classify", "regress", "classify", "multilabel"}.at(place % 4), 54 + seed % 3 * 18);
            experiment.train.seed = seed;
            experiment.train.epochs.reset();
            experiment.train.maxSteps = 80;
            experiment.train.batch = 4 + seed % 5;
            experiment.train.learningRate = seed % 3 == 0 ? 5e-3 : 1e-2;
            const Judged judged = train(experiment);
            QVERIFY2(judged.alarms.empty(), fmt::format("seed {}: {}", seed, judged.alarms).c_str());
            undecided += judged.last.kind == VerdictKind::Undecided ? 1 : 0;
        }
        VERIFY_AT_MOST(undecided, 5); // Some have only 18 validation clips.
    }

    void aRunThatUnderfitsIsToldAndItsFixMendsIt() {
        for (const char* task : {"classify", "regress", "multilabel"}) {
            Experiment experiment = pitches(task);
            experiment.train.learningRate = 1e-6;
            const Verdict verdict = train(experiment).last;
            VERIFY_CONTAINS(told(verdict), "[not_learning]");
            VERIFY_CONTAINS(verdict.fix.cause, "too low");
            VERIFY_CONTAINS(told(train(withFix(experiment, verdict)).last), "[healthy]");
        }
    }

    void aRunThatDivergesIsToldAndItsFixMendsIt() {
        for (const auto& [task, rate] :
             {std::pair{"classify", 3.0}, {"regress", 3.0}, {"multilabel", 10.0}, {"classify", 1e9}}) {
            Experiment experiment = pitches(task);
            experiment.train.learningRate = rate;
            const Verdict verdict = train(experiment).last;
            VERIFY_CONTAINS(told(verdict), "[diverging]");
            VERIFY_CONTAINS(told(train(withFix(experiment, verdict)).last), "[healthy]");
        }
    }

    void aRunThatOverfitsIsTold() {
        Experiment experiment = pitches("classify");
        experiment.data.label = "coin";
        experiment.data.validation.groups = {"s2", "s3", "s4", "s5"};
        experiment.model.dropout = 0;
        experiment.train.epochs = 20;
        experiment.train.batch = 4;
        experiment.train.learningRate = 1e-2;
        const Verdict verdict = train(experiment).last;
        VERIFY_CONTAINS(told(verdict), "[overfitting]");
        QVERIFY(withFix(experiment, verdict).augment.isOn());
    }

    void theTerminalAndTheReportTellIt() {
        Experiment experiment = pitches("classify");
        experiment.train.learningRate = 1e-6;
        experiment.train.epochs = 14;
        saveExperiment(scratch_ / "slow.toml", experiment);
        QProcess process;
        launch(process, {"train", scratch_ / "slow.toml", "--out", scratch_ / "slow"});
        const Json verdict = finish(process).json["verdict"];
        QVERIFY(verdict["kind"] == "not_learning" && verdict["alarm"] == true);
        QVERIFY(verdict["settings"]["train.learning_rate"] == 2e-3);
        const std::string log = process.readAllStandardError().toStdString();
        VERIFY_CONTAINS(log.substr(0, log.find("Epoch 14")), "--set train.learning_rate=0.002");
        QVERIFY(cli({"scores", scratch_ / "slow"}).json["verdict"] == verdict);
        QVERIFY(cli({"scores", scratch_ / "slow/scores/validation.tsv"}).json.at("verdict").is_null());
        writeRunReport({readRunEntry(scratch_ / "slow", "slow")}, scratch_ / "report.html", {});
        VERIFY_CONTAINS(bytesOf(scratch_ / "report.html"), "Verdict: Not learning.");
    }

    void scoringCanBeLimitedToTheClassesOfTheData() {
        Experiment experiment = pitches("classify");
        experiment.model.source = train(experiment).folder;
        experiment.data.filters = {"pitch in p0, p2"};
        // The clips of p0 pass for p1, so the model is sure of a class that the data lacks.
        const auto scoreOf = [&](bool limited) {
            return evaluateModel(experiment, {{"p0", "p1"}}, {}, {}, false, {}, limited);
        };
        const Evaluation all = scoreOf(false);
        const Evaluation limited = scoreOf(true);
        QCOMPARE(limited.labels, (std::vector<std::string>{"p1", "p2"}));
        QVERIFY(limited.scores.of("accuracy") >= all.scores.of("accuracy") &&
                limited.scores.of("loss") < all.scores.of("loss"));
        for (const ScoredClip& clip : parseClipScores(limited.table, "").clips) {
            QVERIFY(clip.prediction != "p0" && (clip.prediction == clip.truth) == (clip.loss < std::log(2)));
        }
        experiment.data.filters = {"pitch = p0"};
        VERIFY_CONTAINS(refusalOf([&] { scoreOf(true); }), "cannot be wrong");
    }

    void aRunIsSetAgainstItsProbe() {
        QCOMPARE(kindOf(fromProbe({0.8, 0.82, 0.86}, 200)), "healthy");
        QCOMPARE(kindOf(fromProbe({0.8, 0.78, 0.79}, 200)), "probe_kept");
        QCOMPARE(kindOf(fromProbe({0.8, 0.6, 0.62}, 200)), "below_probe");
        QCOMPARE(kindOf(fromProbe({0.8, 0.6, 0.62}, 20)), "probe_kept");
        QCOMPARE(kindOf(fromProbe({0.8, 0.6, 0.62}, 200, true)), "healthy");
        QCOMPARE(kindOf(fromProbe({0.27, 0.26, 0.25}, 200, true)), "near_chance");
        QCOMPARE(kindOf(fromProbe({0.25, 0.25, 0.25}, 4, true)), "undecided");
    }

    void theLuckOfFewClipsSeldomRaisesAnAlarm() {
        int alarms = 0;
        for (std::uint64_t seed = 0; seed < 400; ++seed) {
            const std::size_t clips = 4 << (seed % 5);
            std::vector<double> accuracies(8);
            for (std::uint64_t draw = 0; draw < clips * accuracies.size(); ++draw) {
                accuracies[draw / clips] +=
                    RandomKey(seed).with(draw).uniform() < 0.7 ? 1 / static_cast<double>(clips) : 0;
            }
            static const Experiment defaults;
            alarms += judgeRun(fromProbe(accuracies, clips), defaults).isAlarm() ? 1 : 0;
        }
        VERIFY_AT_MOST(alarms, 6);
    }

    void chanceIsWhatARandomRankingScores() {
        constexpr std::uint64_t clips = 20;
        constexpr std::uint64_t tagged = 4;
        constexpr std::uint64_t draws = 2000;
        double mean = 0;
        for (std::uint64_t draw = 0; draw < draws; ++draw) {
            std::vector<TagOutcome> outcomes(clips);
            for (std::uint64_t clip = 0; clip < clips; ++clip) {
                outcomes[clip] = {static_cast<float>(RandomKey(draw).with(clip).uniform()), clip < tagged};
            }
            mean += TagRanking(outcomes).scores(std::array{1.0}).averagePrecision / draws;
        }
        const Scores tags{.clips = clips, .tables = {{"tag_clips", CountTable{{tagged}, {0}}}}};
        VERIFY_AT_MOST(std::abs(chanceOf("mean_average_precision", tags) - mean), 0.01);
        const Scores classes{.clips = 10, .tables = {{"confusion", CountTable{{7, 1, 0}, {0, 0, 0}, {1, 0, 1}}}}};
        QCOMPARE(chanceOf("unweighted_accuracy", classes), 0.5);
        QCOMPARE(chanceOf("accuracy", classes), 0.8);
    }
};

HEADROOM_TEST(VerdictTest)
#include "verdict_test.moc"
