#include "analysis/comparison.h"
#include "analysis/run_report.h"
#include "analysis/run_tables.h"
#include "cli/cli_driver.h"
#include "runs/wording.h"
#include "support/ranks.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

/// Several heads on one encoder. The tests share one run.
class HeadsTest : public QObject, CliDriver {
    Q_OBJECT

    Scratch scratch_;
    Experiment experiment_;
    fs::path run_ = scratch_ / "run";
    RunHistory history_;
    RunSummary summary_;

    [[nodiscard]] Experiment with(const std::vector<std::string>& assignments) const {
        Experiment changed = experiment_;
        for (const std::string& assignment : assignments) {
            applyAssignment(changed, assignment, {});
        }
        return changed;
    }

    [[nodiscard]] std::string refusalWith(const std::vector<std::string>& assignments) const {
        return refusalOf([&] { describeJob(with(assignments)); });
    }

    [[nodiscard]] std::string tableWith(const std::string& pattern, const std::string& replacement) const {
        QString table = QString::fromStdString(bytesOf(scratch_ / "clips.csv"));
        table.replace(QRegularExpression(QString::fromStdString(pattern)), QString::fromStdString(replacement));
        return "data.source=" + scratch_.write("changed.csv", table.toStdString()).string();
    }

private Q_SLOTS:
    void initTestCase() {
        experiment_ = headsExperiment(scratch_, {{"do_stable_layer_norm", true}});
        experiment_ =
            with({R"(heads.text={ kind = "ctc", weight = 0.1 })", "heads.arousal.loss=concordance",
                  "heads.voice.class_weights=balanced", "train.best=arousal.concordance", "train.learning_rate=1e-3"});
        summary_ = Watched().train(experiment_, run_);
        QCOMPARE(summary_.status, RunStatus::Finished);
        RunFolder(run_).readEvents([&](const Event& event) { history_.add(event); });
    }

    void eachHeadIsScoredOnTheClipsThatHaveItsTarget() {
        std::vector<std::pair<std::string, std::int64_t>> counts;
        double total = 0;
        for (const HeadScores& head : history_.end.value().test.value().heads) {
            counts.emplace_back(head.name, head.scores.clips);
            total += head.weight * head.scores.of("loss");
            const std::vector<ClipScores> tables = heldOutScoresOf(run_, "test", head.name).tables;
            const std::string metric = headlineMetric(head.task);
            VERIFY_AT_MOST(std::abs(pooledMetrics(tables).at(metric) - head.scores.of(metric)), 1e-4);
            QVERIFY(!heldOutScoresOf(run_, "validation", head.name).tables.at(0).clips.empty());
        }
        QVERIFY(counts == (decltype(counts){{"pitch", 5}, {"arousal", 4}, {"text", 2}, {"voice", 4}}));
        VERIFY_AT_MOST(std::abs(summary_.test.value().of("total_loss") - total), 1e-9);
        QCOMPARE(summary_.test.value().of("loss"), summary_.test.value().of("pitch.loss"));
        QVERIFY(summary_.taps == std::vector{2} && summary_.heads.at(1).tapWeights.size() == 2);
        VERIFY_AT_MOST(33 * std::abs(summary_.plannedPeakBytes - summary_.peakBytes), summary_.peakBytes);
    }

    void aStepsLossIsTheWeightedSumAndTheBestGoesByTheNamedHead() {
        for (const StepEvent& step : history_.steps) {
            double total = 0;
            for (std::size_t place = 0; const ColumnScores& head : step.heads) {
                const double weight = history_.start.value().heads.at(place++).weight;
                total += head.metrics.empty() ? 0 : weight * head.metrics.at("loss");
            }
            VERIFY_AT_MOST(std::abs(total - step.loss), 1e-9);
        }
        const auto concordanceOf = [](const EvaluationEvent& event) { return event.scores.of("arousal.concordance"); };
        QCOMPARE(summary_.bestStep, std::ranges::max(history_.validations, {}, concordanceOf).step);
    }

    void theUpdateIsTheSameHoweverAStepIsDivided() {
        const std::vector<std::pair<const char*, Experiment>> ways{
            {"cut", with({"memory.micro_batch_frames=1"})},
            {"plain", with({"memory.strategy=plain"})},
            {"replicas", onRanks(experiment_, 2)},
            {"stages", onRanks(experiment_, 2, Parallelism::Pipeline)}};
        for (const auto& [name, experiment] : ways) {
            const RunSummary summary = Watched().train(experiment, scratch_ / name);
            QVERIFY2(summary.status == RunStatus::Finished && gapBetween(scratch_ / name, run_) <= 1e-4, name);
            VERIFY_AT_MOST(std::abs(summary.test.value().of("total_loss") / summary_.test.value().of("total_loss") - 1),
                           1e-4);
        }
    }

    /// With one clip a step, some steps have no target for the head on the top layer.
    void aStepWithNoTargetForAHeadIsTheSameUnderAnyPlan() {
        Experiment experiment = with({"heads.arousal.loss=mse", "train.batch=1", "train.epochs=1"});
        Watched run;
        run.train(experiment, scratch_ / "single");
        QVERIFY(std::ranges::any_of(run.history.steps,
                                    [](const StepEvent& step) { return step.heads.at(1).metrics.empty(); }));
        experiment.memory.strategy = Strategy::Plain;
        Watched().train(experiment, scratch_ / "single plain");
        VERIFY_AT_MOST(gapBetween(scratch_ / "single plain", scratch_ / "single"), 1e-4);
    }

    void theFrozenCacheHoldsEveryHeadsTaps() {
        Experiment experiment = with({"model.freeze=all", "model.time_mask=0", "memory.cache=memory"});
        experiment.model.source = scratch_.write("calm/config.json", tinyConfig({{"mask_feature_prob", 0}}).dump());
        QCOMPARE(describeJob(experiment).model.cacheablePrefix().value(), layerBlock(3));
        QVERIFY(Watched().train(experiment, scratch_ / "cached").hostPeakBytes > 0);
        experiment.memory.cache = CachePlace::Off;
        Watched().train(experiment, scratch_ / "uncached");
        VERIFY_AT_MOST(gapBetween(scratch_ / "cached", scratch_ / "uncached"), 1e-4);
    }

    void aStoppedRunResumesUnlessAHeadOrItsTargetsChanged() {
        Watched stopped;
        stopped.react = [&](const Event&) { stopped.control.stop = stopped.history.stepsDone() >= 4; };
        const fs::path folder = scratch_ / "stopped";
        QCOMPARE(stopped.train(experiment_, folder).status, RunStatus::Stopped);
        VERIFY_CONTAINS(refusalOf([&] { resume(folder, "heads.voice.weight=2"); }), "heads cannot change");
        VERIFY_CONTAINS(refusalOf([&] { resume(folder, tableWith("s1,2,deep", "s1,2,thin")); }), "voice: thin");
        QVERIFY(resume(folder).heads.at(1).tapWeights == summary_.heads.at(1).tapWeights);
        QVERIFY(lastWeights(folder) == lastWeights(run_));
        QCOMPARE(bytesOf(folder / "scores/validation.voice.tsv"), bytesOf(run_ / "scores/validation.voice.tsv"));
    }

    void classWeightsCountTheTrainingClipsThatHaveTheTarget() {
        // Clip 0 is deep, and has too few frames for that transcript.
        const Job job = describeJob(with({tableWith("(audio/0.wav.*)lo o", "\\1lo lo lo lo lo lo")}));
        QCOMPARE(job.split.train.size(), 11U);
        QCOMPARE(job.tasks.at(3).classWeights, (std::vector{7.0 / (2 * 3), 7.0 / (2 * 4)}));
        QCOMPARE(job.tasks.at(0).classWeights, (std::vector{1.0, 1.0}));
    }

    void aNewRunKeepsTheHeadsThatAreTheSame() {
        const Job job = prepareJob(with({"model.source=" + run_.string(), "heads.text=", "heads.voice.taps=3"}));
        QCOMPARE(job.model.weights.missing,
                 (std::vector<std::string>{"heads.voice.classifier.weight", "heads.voice.classifier.bias"}));
        QVERIFY(job.model.warnings().empty());
    }

    void evaluateScoresEachHeadThatTheDataHasAColumnFor() {
        const std::string model = "model.source=" + run_.string();
        const Evaluation all = evaluateModel(with({model, "data.filter=speaker = s4"}), {}, {});
        VERIFY_AT_MOST(std::abs(all.scores.of("total_loss") - summary_.test.value().of("total_loss")), 1e-5);

        Experiment renamed = with({model, "data.filter=speaker = s4", "heads=", tableWith(",voice,", ",timbre,")});
        VERIFY_CONTAINS(listScores(all.scores, " (best)"), " (best)\n  pitch: loss ");
        VERIFY_CONTAINS(listScores(all.scores), "\n  voice");
        const Evaluation some = evaluateModel(renamed, {}, {});
        QCOMPARE(some.scores.heads.size(), 3U);
        VERIFY_CONTAINS(some.notices.back().message, "heads.voice.targets: the data has no column");
        applyAssignment(renamed, "heads.voice.targets=timbre", {});
        const Evaluation one = evaluateModel(renamed, {{"thin", "deep"}, {"deep", "thin"}}, {}, {}, false, "voice");
        QCOMPARE(one.scores.of("accuracy"), 1 - summary_.test.value().of("voice.accuracy"));
        VERIFY_CONTAINS(refusalOf([&] { evaluateModel(renamed, {}, {}, {}, false, "vioce"); }), "The heads are: pitch");
    }

    void theCommandsAndTheReportShowEveryHead() {
        const Json first = cli({"scores", run_}).json;
        const Json arousal = cli({"scores", run_, "--head", "arousal"}).json;
        QVERIFY(first["task"] == "classify" && first["heads"].size() == 4 && arousal["task"] == "regress");
        const Json row =
            cli({"predict", run_, scratch_ / "audio/19.wav", "--set", "device.use=cpu"}).json["predictions"][0];
        QVERIFY(row["heads"].size() == 4 && row["heads"]["pitch"]["scores"] == row["scores"]);
        const std::vector<ScoredClip> scored = heldOutScoresOf(run_, "test", "arousal").tables.at(0).clips;
        VERIFY_AT_MOST(std::abs(row["heads"]["arousal"]["scores"]["arousal"].get<double>() - scored.at(0).terms.at(0)),
                       1e-4);
        writeRunReport({readRunEntry(run_, "run")}, scratch_ / "report.html", {});
        VERIFY_CONTAINS(bytesOf(scratch_ / "report.html"), "<h3>Head: voice</h3>");
        VERIFY_CONTAINS(bytesOf(scratch_ / "report.html"), "heads.arousal.weight");
    }

    void tagsAndPhonesServeAsFurtherHeads() {
        // An empty cell of tags is a clip with none, and only NA is unknown.
        const std::string table = tableWith("(s[13],[^,]*),thin,", "\\1,thin;deep,");
        VERIFY_CONTAINS(refusalWith({table}), "set heads.voice.kind = \"multilabel\"");
        Experiment experiment = with({table, "heads.voice.kind=multilabel", "heads.text.kind=phones"});
        const fs::path folder = scratch_ / "tagged";
        const RunSummary summary = Watched().train(experiment, folder);
        const Job job = describeJob(experiment);
        QCOMPARE(job.tasks.at(3).targets.among(job.split.train).size(), 12U);
        QCOMPARE(job.tasks.at(2).targets.labels, (std::vector<std::string>{"<pad>", "<unk>", "hi", "lo", "o"}));
        const Scores& chosen = summary.validation.value().heads.at(3).scores;
        const Scores& test = summary.test.value();
        QVERIFY(chosen.clips == 4 && chosen.thresholds.size() == 2 &&
                test.heads.at(3).scores.thresholds == chosen.thresholds);

        exportModel(folder, scratch_ / "tagged export");
        experiment.data.filters = {"speaker = s4"};
        for (const fs::path& source : {folder, scratch_ / "tagged export"}) {
            experiment.model.source = source;
            const Scores again = evaluateModel(experiment, {}, {}).scores;
            QVERIFY(again.heads.at(3).scores.thresholds == chosen.thresholds);
            QCOMPARE(again.of("text.phone_error_rate"), test.of("text.phone_error_rate"));
            VERIFY_AT_MOST(std::abs(again.of("total_loss") - test.of("total_loss")), 1e-5);
        }
    }

    void whatMakesNoSenseIsRefused() {
        const std::vector<std::pair<std::vector<std::string>, const char*>> cases{
            {{"heads.vioce.weight=1"}, "heads.vioce.targets: the data has no column \"vioce\""},
            {{"heads.voice.taps=9"}, "heads.voice.taps has 9"},
            {{"heads.voice.kind=pretrain"}, "Run it alone first"},
            {{"heads.voice.kind=ctc"}, "one tokenizer"},
            {{"heads.text.vocabulary=checkpoint"}, "only the first head"},
            {{"heads.pitch.weight=1"}, "name of the first head"},
            {{"heads.voice.class_weights={ thick = 2 }"}, "heads.voice.class_weights names \"thick\""},
            {{"train.best=age.loss"}, "no such head"},
            {{"train.best=voice.concordance"}, "Set it to \"voice.auto\""},
            {{"heads=", "train.best=total_loss"}, "no further heads"},
            {{"heads={ voice = { weight = 0 } }", "task.weight=0"}, "nothing would train"},
            {{"train.batch=1"}, "The head \"arousal\": Concordance"}};
        for (const auto& [assignments, expected] : cases) {
            VERIFY_CONTAINS(refusalWith(assignments), expected);
        }
        VERIFY_CONTAINS(refusalWith({tableWith(",low,s1,,deep,lo o", ",,s1,,,")}), "no target for any head");
        VERIFY_CONTAINS(refusalWith({tableWith("s1,2,", "s1,much,")}), "not a number");
        VERIFY_CONTAINS(refusalWith({tableWith("(s[12],[^,]*),(deep|thin)", "\\1,")}), "No training clip has a target");
        VERIFY_CONTAINS(refusalWith({tableWith("s3,[^,]*", "s3,")}), "which train.best goes by");
    }
};

HEADROOM_TEST(HeadsTest)
#include "heads_test.moc"
