#include "base/system.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "support/forecasts.h"
#include "support/setups.h"
#include "support/test_main.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

class AccuracyTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void theMomentsOfAWideFirstConvAreCounted() {
        for (int variant = 0; variant < 4; ++variant) {
            const Scratch scratch;
            Experiment experiment = toneExperiment(
                scratch,
                {{"conv_dim", {2}}, {"conv_kernel", {400}}, {"conv_stride", {320}}, {"feat_extract_norm", "group"}});
            experiment.model.freeze = variant % 2 == 0 ? std::vector<std::string>() : std::vector<std::string>{"cnn"};
            experiment.memory.strategy = variant < 2 ? Strategy::Auto : Strategy::Smallest;
            const Profile profile = profileExperiment(experiment, 1, {});
            VERIFY_AT_MOST(100 * std::abs(profile.plannedPeakBytes - profile.peakBytes), 3 * profile.peakBytes);
        }
    }

    void aPeakInTheContrastiveHeadIsCounted() {
        const Scratch scratch;
        // Spans of one frame never overlap, so the masks have their expected size.
        Experiment experiment = toneExperiment(scratch, {{"mask_time_length", 1}, {"proj_codevector_dim", 4096}});
        for (const char* assignment : {"task.kind=pretrain", "model.time_mask=0.9", "model.freeze=all"}) {
            applyAssignment(experiment, assignment, {});
        }
        const Profile profile = profileExperiment(experiment, 1, {});
        VERIFY_AT_MOST(100 * std::abs(profile.plannedPeakBytes - profile.peakBytes), 3 * profile.peakBytes);
    }

    /// HEADROOM_SETUPS names other seeds, as in "1000,1500".
    void theForecastMeetsTheAllocatorOverRandomSetUps() {
        const auto range = splitList(environment("HEADROOM_SETUPS").value_or("0,60"));
        const std::int64_t first = parseInteger(range.at(0)).value();
        const std::int64_t count = parseInteger(range.at(1)).value() - first;
        std::vector<double> errors;
        std::int64_t mostlyActivations = 0;
        std::int64_t recoveries = 0;
        for (std::int64_t seed = first; seed < first + count; ++seed) {
            const Scratch scratch;
            Experiment experiment = randomExperiment(scratch, static_cast<std::uint64_t>(seed));
            if (experiment.memory.strategy != Strategy::Plain) {
                const Job job = describeJob(experiment);
                std::vector<Notice> notices;
                const Forecast free = forecastOf(workloadOf(job), planRun(workloadOf(job), notices).device);
                const auto spare =
                    static_cast<double>(std::max<std::int64_t>(free.peak().bytes() - free.smallestBudget, 0));
                experiment.memory.budget = free.smallestBudget + std::llround(2 * spare * RandomKey(seed).uniform());
            }
            const Profile profile = profileExperiment(experiment, 2, {});
            const double error =
                static_cast<double>(profile.plannedPeakBytes) / static_cast<double>(profile.peakBytes) - 1;
            if (std::abs(error) > 0.02 || profile.oomRecoveries > 0) {
                qInfo("Set-up %ld: %s\n%s\n%s", seed, describeProfile(profile).c_str(),
                      bytesOf(experiment.model.source).c_str(), experimentText(experiment).c_str());
            }
            verifyForecast(profile.plannedPeakBytes, profile.peakBytes);
            errors.push_back(std::abs(error));
            recoveries += profile.oomRecoveries;
            mostlyActivations += 2 * profile.parts.activations > profile.peakBytes ? 1 : 0;
        }
        std::ranges::sort(errors);
        const auto within = std::ranges::count_if(errors, [](double error) { return error <= 0.03; });
        qInfo("%ld of %ld within 3%%, median %.2f%%, worst %.1f%%. Activations are most of the peak in %ld.", within,
              count, 100 * errors[errors.size() / 2], 100 * errors.back(), mostlyActivations);
        QCOMPARE(recoveries, 0);
        VERIFY_AT_MOST(20 * (count - within), count);
        QVERIFY(2 * mostlyActivations >= count || first > 0);
    }
};

HEADROOM_TEST(AccuracyTest)
#include "accuracy_test.moc"
