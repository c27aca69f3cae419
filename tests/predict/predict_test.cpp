#include "analysis/calibration.h"
#include "base/text.h"
#include "cli/cli_driver.h"
#include "data/annotations/annotations.h"
#include "predict/prediction_file.h"
#include "runs/stored_model.h"
#include "support/predicted.h"
#include "support/pretrained.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class PredictTest : public QObject, CliDriver {
    Q_OBJECT

    Scratch scratch_;
    std::string run_ = scratch_ / "run";
    std::string talk_ = scratch_ / "talk.wav";
    Experiment settings_{.model = {.source = run_}, .device = {.use = {"cpu"}, .threads = 1}};

    std::vector<std::string> saved(const Predicted& predicted, const fs::path& name, double unsureBelow = 0) const {
        const auto file = PredictionFile::open(scratch_ / name, false, unsureBelow);
        file->add(predicted);
        std::ranges::for_each(predicted.rows, [&](const PredictionRow& row) { file->add(row); });
        return file->finish(true);
    }

    [[nodiscard]] Table tableIn(const fs::path& name) const {
        return parseDelimited(readText(scratch_ / name, mebibyte), name);
    }

private Q_SLOTS:
    void initTestCase() {
        Experiment experiment = pitchExperiment(scratch_);
        setKey(experiment, "train.epochs", 0);
        QCOMPARE(Watched().train(experiment, run_).status, RunStatus::Finished);
        std::vector<float> samples; // A low tone from 1 to 3.5 s, and a high one from 4.5 to 7 s.
        for (const double hertz : {900, 1950}) {
            samples.resize(samples.size() + 16000);
            std::ranges::copy(tone(hertz, 40000, 16000, 1), std::back_inserter(samples));
        }
        scratch_.writeAudio(talk_, samples);
    }

    void aTableKeepsTheColumnsOfItsSource() {
        const std::string source = scratch_.write(
            "new.csv", "path,label,low,note\naudio/low/0.wav,x,-1,=1+1\naudio/high/2.wav,,2,\"a,\"\"b\"\"\"\n");
        const Json json = cli({"predict", run_, source, "--out", scratch_ / "out/a.csv", "--unsure-below", "1"}).json;
        const Table table = tableIn("out/a.csv");
        QCOMPARE(table.columns,
                 splitList("path,label,confidence,unsure,high,low,middle,source_path,source_label,source_low,note"));
        QVERIFY(table.rows() == 2 && table.cell(1, 1) == "high" && table.cell(1, 3) == "true");
        QVERIFY(table.cell(0, 7) == "audio/low/0.wav" && table.cell(0, 9) == "-1" && table.cell(1, 10) == R"(a,"b")");
        VERIFY_CONTAINS(bytesOf(scratch_ / "out/a.csv"), "'=1+1");
        const Json& first = json["predictions"][0];
        VERIFY_AT_MOST(std::abs(std::stod(std::string(table.cell(0, 5))) - first["probabilities"]["low"].get<double>()),
                       1e-6);

        saved(predictClips(settings_, {source}), "a.jsonl");
        const Json line = Json::parse(splitList(bytesOf(scratch_ / "a.jsonl"), '\n').at(0));
        QVERIFY(line["label"] == "low" && line["source_label"] == "x" && line["low"] == "-1" && line["note"] == "=1+1");
        VERIFY_CONTAINS(cli({"predict", run_, source, "--out", source, "--force"}).json.dump(),
                        "the data is read from");
    }

    void probabilitiesAreCalibratedAndScoresAreNot() {
        const Json report = cli({"scores", run_}).json["calibration"];
        const double temperature = report["temperature"];
        QVERIFY(report["fitted_clips"] == 12 && report["split"] == "test" && std::abs(temperature - 1) > 0.01);
        const ScoredClip clip = readClipScores(RunFolder(run_).scoresFile("test")).clips.at(0);
        exportModel(run_, scratch_ / "export");
        for (const std::string& model : {run_, (scratch_ / "export").string()}) {
            const Prediction own =
                predictClips({.model = {.source = model}, .device = settings_.device}, {clip.source.file}).clips.at(0);
            VERIFY_AT_MOST(std::abs(own.scores[1].second - clip.probabilities[1]), 1e-4);
            VERIFY_AT_MOST(std::abs(std::log(own.probabilities[1] / own.probabilities[2]) * temperature -
                                    std::log(own.scores[1].second / own.scores[2].second)),
                           1e-6);
        }
    }

    void windowsSkipSilenceAndHearOnlyThemselves() {
        const Json rows = cli({"predict", run_, talk_, "--every", "1"}).json["predictions"];
        std::string summary;
        for (const Json& row : rows) {
            summary.append(row["start"].dump()).append("-").append(row["end"].dump()).append(row["label"].dump());
        }
        QCOMPARE(summary, R"(1.0-2.0"low"2.0-3.0"low"3.0-3.5"low"4.5-5.5"high"5.5-6.5"high"6.5-7.0"high")");
        const std::string parts = scratch_.write("parts.csv", "path,start,end\ntalk.wav,2,3\ntalk.wav,4,7\n");
        VERIFY_AT_MOST(std::abs(predictClips(settings_, {parts}).clips.at(0).scores[1].second -
                                rows[1]["scores"]["low"].get<double>()),
                       1e-5);
        QCOMPARE(predictClips(settings_, {parts}, {}, {0}).rows.at(1).span, TimeSpan({4.5, 7}));
        QCOMPARE(predictClips(settings_, {talk_}, {}, {0, 2, true}).rows.size(), 4U);
    }

    void aShortWindowIsHeardAtTheLengthOfTheTrainingClips() {
        const auto scoresWith = [&](std::optional<double> context) {
            return predictClips(settings_, {talk_}, {}, {0, 0.1, false, context}).clips.at(5).scores;
        };
        QVERIFY(scoresWith({}) == scoresWith(4200.0 / 16000) && scoresWith({}) != scoresWith(0));
        const Predicted whole = predictClips(settings_, {talk_}, {}, {0, 1, false, 3});
        QVERIFY(whole.rows.size() == 6 && whole.clips[0].scores == whole.clips[2].scores);
    }

    void annotationsAreReadBackAsTheyWereMeant() {
        Predicted predicted = predictClips(settings_, {talk_}, {}, {0});
        const std::string label = R"(<"Ärger"> & Wut)";
        predicted.rows.at(0).heads[0].label = label;
        predicted.rows[0].heads[0].confidence = 0.1;
        const auto text = [&](const char* name) { return bytesOf(saved(predicted, name, 0.2).at(0)); };
        QCOMPARE(text("a.txt"), "1.000000\t3.500000\t" + label + "?\n4.500000\t7.000000\thigh\n");
        VERIFY_CONTAINS(text("a.srt"), "?\n\n2\n00:00:04,500 --> 00:00:07,000\nhigh\n\n");
        predicted.rows.push_back(predicted.rows[1]); // As from a second channel.
        for (const Annotations& read : {parseTextGrid(text("a.TextGrid"), "a"), parseElan(text("a.eaf"), "a")}) {
            QVERIFY(read.tiers.size() == 3 && read.tiers[1].name == "label 2" && read.tiers[2].spans.size() == 1);
            QCOMPARE(read.tiers[0].spans.at(0).text, label);
            QVERIFY(read.tiers[0].spans.at(1).start == 4.5 && read.tiers[0].spans[1].end == 7);
        }
    }

    void eachRecordingGetsAnAnnotationOfItsOwn() {
        const std::string quiet = scratch_.writeAudio("quiet.wav", std::vector<float>(8000));
        Predicted predicted = predictClips(settings_, {talk_, quiet}, {}, {0});
        VERIFY_CONTAINS(predicted.notices.back().message, "quiet.wav: it is silent throughout");
        VERIFY_CONTAINS(refusalOf([&] { saved(predicted, "both.TextGrid"); }), "put {name} in its name");
        QCOMPARE(saved(predicted, "grids/{name}.TextGrid").size(), 2U);
        VERIFY_CONTAINS(bytesOf(scratch_ / "grids/quiet.TextGrid"), "xmax = 0.5 ");
        predicted.recordings[1].path = "other/talk.flac";
        VERIFY_CONTAINS(refusalOf([&] { saved(predicted, "grids/{name}.eaf"); }), "would be the file of both");
        VERIFY_CONTAINS(refusalOf([&] { saved(predicted, "a.xlsx"); }), "must be one of .csv (CSV)");
    }

    void aModelsGuessesAreNotItsFoldersLabelsUntilTheyAreEdited() {
        const fs::path folder = scratch_ / "talks";
        fs::create_directory(folder);
        for (const char* name : {"a.wav", "b.wav"}) {
            fs::copy_file(talk_, folder / name);
        }
        saved(predictClips(settings_, {folder / "a.wav"}), folder / "a-predictions.csv");
        QVERIFY(bytesOf(folder / "a-predictions.csv").starts_with("\xEF\xBB\xBFpath,"));
        saved(predictClips(settings_, {folder}, {}, {0}), folder / "{name}.TextGrid");
        const Predicted again = predictClips(settings_, {folder});
        QVERIFY(again.rows.size() == 2 && again.rows[1].span.length() == 7);
        VERIFY_CONTAINS(again.notices.at(0).message, "2 annotation files are left out");
        for (const char* name : {"a.TextGrid", "b.TextGrid"}) {
            scratch_.write(folder / name, bytesOf(folder / name) + "\n");
        }
        QCOMPARE(predictClips(settings_, {folder}).rows.size(), 4U);
        VERIFY_CONTAINS(cli({"predict", run_, folder, "--out", folder / "{name}.TextGrid", "--force"}).json.dump(),
                        "the data is read from");
    }

    void aSilentClipIsUnsureAndAnOddNameLeavesTheTableUnicode() {
        const std::string quiet = scratch_ / "caf\xE9.wav";
        fs::rename(scratch_.writeAudio("zeros.wav", std::vector<float>(8000)), quiet);
        const Predicted predicted = predictClips(settings_, {quiet, talk_});
        QVERIFY(predicted.clips.at(0).confidence == 0 && predicted.clips.at(1).confidence > 0.3);
        VERIFY_CONTAINS(predicted.notices.back().message, "it is silent");
        VERIFY_CONTAINS(bytesOf(saved(predicted, "odd.csv").at(0)), "caf\uFFFD.wav");
        VERIFY_CONTAINS(refusalOf([&] { saved(predicted, "{name}.csv"); }), "one table holds all recordings");
    }

    void whatIsNoModelIsNamed() {
        QVERIFY(cli({"export", run_, scratch_ / "mine.onnx"}).json["format"] == "onnx");
        VERIFY_CONTAINS(bytesOf(scratch_ / "mine.onnx/README.md"), "On 12 test clips");
        VERIFY_CONTAINS(cli({"predict", scratch_ / "mine.onnx/model.onnx", talk_}).json.dump(), "is an ONNX model");
        VERIFY_CONTAINS(cli({"predict", scratch_ / "mine.onnx", talk_}).json.dump(), "is an ONNX model");
        VERIFY_CONTAINS(cli({"predict", talk_, run_}).json.dump(), "is audio, and a model belongs here");
    }

    void aMistypedRunIsNotLookedUpOnTheHub() {
        fs::create_directory(scratch_ / "runs");
        fs::create_directory_symlink(run_, scratch_ / "runs/first");
        const fs::path before = fs::current_path();
        fs::current_path(scratch_ / "");
        const std::string refusal = refusalOf([] { locateSource({.source = "runs/frist"}, ModelPart::Description); });
        fs::current_path(before);
        QCOMPARE(refusal, "runs/frist: there is no such run. runs has first.");
    }

    void aRecordingThatATableComesBackToKeepsAllItsRows() {
        fs::copy_file(talk_, scratch_ / "other.wav");
        const std::string parts =
            scratch_.write("turns.csv", "path,start,end\ntalk.wav,1,3\nother.wav,1,3\ntalk.wav,5,7\n");
        const Predicted predicted = predictClips(settings_, {parts}, {}, {0});
        QCOMPARE(splitList(bytesOf(saved(predicted, "turns/{name}.txt").at(0)), '\n').size(), 2U);
    }

    void wordsKeepTheirTimesWhenSilenceIsTrimmed() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "ctc");
        experiment.model.taps = {"0"};
        experiment.data.trimDecibels = 30;
        experiment.train = {.maxSteps = 1, .learningRate = 0};
        Watched().train(experiment, scratch / "run");
        const auto words =
            predictClips({.model = {.source = scratch / "run"}, .device = settings_.device}, {talk_}).clips.at(0).words;
        QVERIFY(!words.empty() && words.front().span.start >= 0.97 && words.back().span.end > 6.8);
    }

    void rowsAreOnTheDiskAsTheyComeAndAFailureLosesNone() {
        const Predicted predicted = predictClips(settings_, {scratch_ / "audio/low"});
        const fs::path name = saved(predicted, "rows.tsv").at(0);
        auto file = PredictionFile::open(name, false, 0);
        file->add(predicted);
        QVERIFY(file->finish(false).empty() && tableIn(name).rows() == 24);
        file = PredictionFile::open(name, false, 0);
        file->add(predicted);
        file->add(predicted.rows[0]);
        QCOMPARE(tableIn(name).rows(), 1U);
        QCOMPARE(file->finish(false).size(), 1U);
        QCOMPARE(saved(predicted, name).size(), 1U);
        scratch_.write(name, "mine");
        VERIFY_CONTAINS(refusalOf([&] { saved(predicted, name); }), "--force");
    }

    /// Its frames depend on a few neighbours alone, so pieces must give just what the whole clip does.
    void aTranscriptInPiecesIsThatOfTheWholeClip() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(scratch, "ctc", {{"feat_extract_norm", "layer"}});
        experiment.model.taps = {"0"}; // Random layers give the same letter at every frame.
        scratch.write("model/preprocessor_config.json", R"({"do_normalize": false})");
        experiment.train = {.maxSteps = 1, .learningRate = 0};
        Watched().train(experiment, scratch / "run");
        Experiment settings{.model = {.source = scratch / "run"}, .device = settings_.device};
        const std::string audio = scratch.writeAudio("long.wav", tone(310, 150000, 16000, 1));
        const std::string whole = predictClips(settings, {audio}).clips.at(0).label;
        QVERIFY(whole.size() > 100);
        settings.data.maxClipSeconds = 2;
        QCOMPARE(predictClips(settings, {audio}).clips.at(0).label, whole);
        std::vector<TimedText> words;
        const Predicted timed = predictClips(settings, {audio}, {}, {0, 1});
        for (const Prediction& window : timed.clips) {
            words.insert(words.end(), window.words.begin(), window.words.end());
        }
        QCOMPARE(timed.clips.size(), 10U);
        QCOMPARE(splitList(joinWords(words), ' '), splitList(whole, ' '));
    }

    void everyHeadHasItsColumnsAndTiers() {
        const Scratch scratch;
        Experiment experiment = headsExperiment(scratch);
        experiment.train.maxSteps = 1;
        Watched().train(experiment, scratch / "run");
        const Predicted predicted =
            predictClips({.model = {.source = scratch / "run"}, .device = settings_.device}, {talk_}, {}, {0});
        const Table table = tableIn(saved(predicted, "heads.csv").at(0));
        QCOMPARE(table.rows(), 2U);
        QCOMPARE(std::stof(std::string(table.cell(1, table.find("arousal.arousal").value_or(0)))),
                 static_cast<float>(predicted.rows[1].heads.at(1).scores.at(0).second));
        VERIFY_CONTAINS(bytesOf(saved(predicted, "heads.eaf").at(0)), R"(TIER_ID="arousal.arousal")");
    }
};

HEADROOM_TEST(PredictTest)
#include "base/units.h"
#include "predict_test.moc"
