#include "analysis/probe.h"
#include "analysis/rate_finder.h"
#include "base/random.h"
#include "base/system.h"
#include "jobs/worker_process.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

class ProbeTest : public QObject {
    Q_OBJECT

    static Json scoresOf(const LayerProbe& probe) {
        Json taps;
        std::ranges::transform(probe.taps, std::back_inserter(taps), [](const Estimates& own) { return toJson(own); });
        return taps;
    }

    static std::map<fs::path, std::string> filesUnder(const fs::path& folder) {
        std::map<fs::path, std::string> files;
        for (const auto& entry : fs::recursive_directory_iterator(folder)) {
            files[entry.path()] = entry.is_regular_file() ? bytesOf(entry.path()) : "";
        }
        return files;
    }

private Q_SLOTS:
    void theTestClipsChangeNothing() {
        const Scratch scratch;
        const Experiment experiment = toneExperiment(scratch);
        const LayerProbe probe = probeLayers(experiment);
        QVERIFY(probe.taps.size() == 4 && probe.clips == 18 && probe.folds == 3);
        QVERIFY(probe.scoreOf(probe.bestTap).mean > 0.9);
        const auto swapPitches = [&](std::size_t first) {
            for (std::size_t clip = first; clip < first + 6; ++clip) {
                scratch.writeAudio("audio/" + std::to_string(clip) + ".wav",
                                   tone(clip % 2 == 1 ? 300 : 3000, 5000, 16000, clip));
            }
        };
        swapPitches(18);
        QVERIFY(scoresOf(probeLayers(experiment)) == scoresOf(probe));
        swapPitches(12);
        QVERIFY(scoresOf(probeLayers(experiment)) != scoresOf(probe));
    }

    void aLabelThatOnlyTheSpeakerGivesAwayIsNotLearned() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        // The two speakers use the two pitches for opposite classes.
        std::string table = "path,kind,speaker\n";
        for (int clip = 0; clip < 24; ++clip) {
            table += "audio/" + std::to_string(clip) + ((clip % 2 == 0) == (clip < 12) ? ".wav,a," : ".wav,b,") +
                     (clip < 12 ? "s1\n" : "s2\n");
        }
        experiment.data = {.sources = {scratch.write("crossed.csv", table)}, .label = "kind"};
        VERIFY_AT_MOST(probeLayers(experiment).scoreOf(0).mean, 0.2);
    }

    void otherTasksAreProbedOrRefusedWithAWayOut() {
        const Scratch scratch;
        const LayerProbe numbers = probeLayers(taskExperiment(scratch, "regress"));
        QVERIFY(numbers.metric == "concordance" && numbers.scoreOf(numbers.bestTap).mean > 0.5);
        QVERIFY(probeLayers(taskExperiment(scratch, "speaker"), {}, 16).clips == 16);
        VERIFY_CONTAINS(refusalOf([&] { probeLayers(taskExperiment(scratch, "ctc")); }), "set task.kind");
    }

    void aTapsPeakIsThatOfItsRun() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 1;
        const std::vector<TapCost> costs = runJob(TapTimesRequest{experiment}, Monitor());
        QVERIFY(costs.size() == 4 &&
                std::ranges::all_of(costs, [](const TapCost& cost) { return cost.fits && cost.seconds > 0; }));
        QVERIFY(costs[0].peakBytes < costs[3].peakBytes);
        experiment.model.taps = {"2"};
        QCOMPARE(costs[2].peakBytes, Watched().train(experiment, scratch / "run").plannedPeakBytes);
    }

    void theRateFinderLeavesNoTrace() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.train.epochs = 1;
        Watched().train(experiment, scratch / "before");
        const auto files = filesUnder(scratch / "");
        const RateCurve curve = findLearningRate(experiment, {1e-5, 10, 50});
        QVERIFY(filesUnder(scratch / "") == files);
        VERIFY_AT_MOST(std::abs(curve.points.front().rate / 1e-5 - 1), 1e-6);
        VERIFY_AT_MOST(std::abs(curve.points.at(7).rate / (1e-5 * std::pow(1e6, 7.0 / 49)) - 1), 1e-6);
        QVERIFY2(curve.suggested > 1e-4 && curve.suggested < 0.1, describeRates(curve).c_str());
        Watched().train(experiment, scratch / "after");
        QVERIFY(lastWeights(scratch / "after") == lastWeights(scratch / "before"));
        VERIFY_CONTAINS(refusalOf([&] { findLearningRate(experiment, {1, 0.1}); }), "cannot rise");
    }

    void noiseAloneSeldomGetsASuggestion() {
        int suggestions = 0;
        for (std::uint64_t seed = 0; seed < 100; ++seed) {
            RateCurve flat;
            RateCurve dipping;
            for (std::uint64_t step = 0; step < 60; ++step) {
                const auto place = static_cast<double>(step);
                const double loss = 2 + 0.3 * RandomKey(seed).with(step).uniform();
                flat.points.push_back({std::pow(10, place / 10 - 7), loss});
                dipping.points.push_back(
                    {flat.points.back().rate, loss - std::max(0.0, 1 - std::abs(place - 40) / 10)});
            }
            judgeRates(flat);
            judgeRates(dipping);
            suggestions += flat.suggested ? 1 : 0;
            QVERIFY(dipping.suggested > 5e-5 && dipping.suggested < 2e-4);
        }
        VERIFY_AT_MOST(suggestions, 10);
        const auto keys = rateSettings({.learningRate = 1e-4, .headLearningRate = 1e-3}, 3e-5);
        QVERIFY(keys.size() == 2 && keys[1].second == 3e-4);
    }
};

HEADROOM_TEST(ProbeTest)
#include "probe_test.moc"
