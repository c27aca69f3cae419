#include "memory/cache/blob_cache.h"
#include "support/test_main.h"
#include "support/watched_run.h"

using namespace headroom;
using namespace headroom::test;

class CacheTest : public QObject {
    Q_OBJECT

    static Experiment frozenExperiment(const Scratch& scratch, CachePlace place) {
        Experiment experiment = toneExperiment(scratch, {{"mask_time_prob", 0}, {"mask_feature_prob", 0}});
        experiment.model.freeze = {"cnn", "projection", "positional", "1-2"};
        experiment.model.taps = {"1", "3"};
        experiment.memory = {.cache = place, .cacheFolder = place == CachePlace::Disk ? scratch / "cache" : ""};
        return experiment;
    }

    static std::int64_t bytesIn(const fs::path& folder) {
        std::int64_t bytes = 0;
        for (const CacheFile& file : listCacheFiles(folder)) {
            bytes += file.bytes;
        }
        return bytes;
    }

private Q_SLOTS:
    void aRunIsTheSameWithAnyCacheWholePartOrDamaged() {
        const Scratch scratch;
        const RunSummary without = Watched().train(frozenExperiment(scratch, CachePlace::Off), scratch / "off");
        const Experiment inMemory = frozenExperiment(scratch, CachePlace::Auto);
        const RunSummary with = Watched().train(inMemory, scratch / "memory");
        VERIFY_AT_MOST(std::abs(with.test.value().of("loss") - without.test.value().of("loss")), 1e-5);
        const Job job = describeJob(inMemory);
        QCOMPARE(with.hostPeakBytes, planCache(workloadOf(job), expectedDevice(inMemory)).bytes());
        QCOMPARE(without.hostPeakBytes, 0);

        Experiment limited = inMemory;
        limited.memory.cacheLimit = with.hostPeakBytes / 3;
        const RunSummary part = Watched().train(limited, scratch / "part");
        QVERIFY(part.hostPeakBytes > 0 && part.hostPeakBytes <= limited.memory.cacheLimit);

        const Experiment onDisk = frozenExperiment(scratch, CachePlace::Disk);
        QCOMPARE(Watched().train(onDisk, scratch / "cold").hostPeakBytes, 0);
        const auto files = listCacheFiles(scratch / "cache");
        QCOMPARE(bytesIn(scratch / "cache"), with.hostPeakBytes + 24 * cacheHeaderBytes);
        fs::resize_file(files[0].path, 10);
        fs::resize_file(files[1].path, 100);
        scratch.write(files[2].path, bytesOf(files[2].path).replace(200, 4, "junk"));
        Watched().train(onDisk, scratch / "warm");
        for (const char* run : {"part", "cold", "warm"}) {
            QVERIFY2(lastWeights(scratch / run) == lastWeights(scratch / "memory"), run);
        }
    }

    void aStepTellsWhatItSpentOnClipsThatTheCacheKept() {
        const Scratch scratch;
        Experiment experiment = frozenExperiment(scratch, CachePlace::Memory);
        Watched roomy;
        roomy.train(experiment, scratch / "roomy");
        experiment.memory.cacheLimit = 1;
        Watched full;
        full.train(experiment, scratch / "full");
        QVERIFY(roomy.history.steps.back().epoch > 1);
        for (std::size_t place = 0; const StepEvent& step : roomy.history.steps) {
            QCOMPARE(step.cacheFillSeconds > 0, step.epoch == 1);
            QCOMPARE(full.history.steps.at(place++).cacheFillSeconds, 0.0);
        }
    }

    void theRateFinderUsesTheCacheAndFindsTheSame() {
        const Scratch scratch;
        Experiment experiment = frozenExperiment(scratch, CachePlace::Auto);
        scratch.write("model/config.json", tinyConfig({{"conv_dim", std::vector(7, 128)}}).dump());
        const auto timed = [&] {
            const std::clock_t before = std::clock(); // Of this process alone, so a busy machine does not matter.
            const double loss = findLearningRate(experiment, {1e-4, 1e-2, 12}).points.back().loss;
            return std::pair(loss, std::clock() - before);
        };
        const auto [loss, ticks] = timed();
        experiment.memory.cache = CachePlace::Off;
        const auto [lossWithout, ticksWithout] = timed();
        VERIFY_AT_MOST(std::abs(loss - lossWithout), 1e-4);
        VERIFY_AT_MOST(2 * ticks, ticksWithout);
    }

    void entriesAreKeyedByAudioWeightsAndSettings() {
        const Scratch scratch;
        Experiment experiment = frozenExperiment(scratch, CachePlace::Disk);
        experiment.train.epochs = 1;
        std::size_t before = 0;
        int runs = 0;
        const auto newEntries = [&] {
            Watched().train(experiment, scratch / std::to_string(++runs));
            const std::size_t now = listCacheFiles(scratch / "cache").size();
            return now - std::exchange(before, now);
        };
        QCOMPARE(newEntries(), 24U);
        experiment.train.learningRate = experiment.train.rate() / 2;
        QCOMPARE(newEntries(), 0U);
        scratch.writeAudio("audio/0.wav", tone(310, 3000));
        QCOMPARE(newEntries(), 1U);
        experiment.train.seed = 1; // The weights are random.
        QCOMPARE(newEntries(), 24U);
        experiment.train.precision = Precision::Bf16;
        QCOMPARE(newEntries(), 24U);
        experiment.model.taps = {"0", "3"};
        QCOMPARE(newEntries(), 24U);
    }

    void aFullCacheDropsOnlyItsOwnFilesOfEarlierRuns() {
        const Scratch scratch;
        const CachePlan plan{CachePlace::Disk, cnnBlock, 0, 3 * (100 + cacheHeaderBytes), scratch / "cache"};
        const fs::path foreign = scratch.write("cache/notes.frames", std::string(5000, 'x'));
        const auto storeAll = [](BlobCache& cache, std::string_view names) {
            for (const char name : names) {
                cache.store(Digest().with({&name, 1}), 100, [&](std::string& blob) { blob[0] = name; });
            }
        };
        storeAll(*openBlobCache(plan, {}), "abc");
        for (const CacheFile& file : listCacheFiles(plan.folder)) {
            fs::last_write_time(file.path, file.used - std::chrono::hours(1));
        }
        const auto cache = openBlobCache(plan, {});
        QVERIFY(cache->find(Digest().with("b")));
        storeAll(*cache, "def");
        std::string kept;
        for (const char name : std::string_view("abcdef")) {
            const auto blob = cache->find(Digest().with({&name, 1}));
            kept += blob ? blob->substr(0, 1) : "";
        }
        QCOMPARE(kept, "bde");
        QVERIFY(fs::exists(foreign));
    }

    void aCacheThatCannotBeWrittenCostsOnlyAWarning() {
        const Scratch scratch;
        scratch.write("cache", "a file where the folder should be");
        Experiment experiment = frozenExperiment(scratch, CachePlace::Disk);
        experiment.memory.cache = CachePlace::Auto; // Naming a folder is enough.
        QCOMPARE(Watched().train(experiment, scratch / "run").status, RunStatus::Finished);
        VERIFY_CONTAINS(bytesOf(scratch / "run/events.jsonl"), "The frozen cache takes no more clips");
    }
};

HEADROOM_TEST(CacheTest)
#include "cache_test.moc"
