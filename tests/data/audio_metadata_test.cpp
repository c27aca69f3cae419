#include "base/system.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class AudioMetadataTest : public QObject {
    Q_OBJECT

    std::size_t filesOpened(Depth depth) {
        const Dataset dataset = listClips(experiment_.data);
        return dataset.metadata->scan(dataset.clips, depth, {});
    }

    std::unique_ptr<Scratch> scratch_;
    Experiment experiment_;

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        experiment_ = toneExperiment(*scratch_);
        letFilesSettle();
    }

    void aSecondOpeningReadsOnlyWhatChanged() {
        QCOMPARE(filesOpened(Depth::Header), 24U);
        QCOMPARE(filesOpened(Depth::Header), 0U);
        QCOMPARE(filesOpened(Depth::Decoded), 24U);
        QCOMPARE(filesOpened(Depth::Header) + filesOpened(Depth::Decoded), 0U);

        // The same size and time of modification, as after cp -p.
        const fs::path changed = *scratch_ / "audio/0.wav";
        const auto modified = fs::last_write_time(changed);
        scratch_->writeAudio("audio/0.wav", std::vector<float>(3000));
        fs::last_write_time(changed, modified);
        fs::remove(*scratch_ / "audio/1.wav");
        letFilesSettle();
        QCOMPARE(filesOpened(Depth::Decoded), 1U);
        const Survey survey = surveyOf(experiment_);
        QCOMPARE(survey.findings.at(0).kind + " " + survey.findings.at(1).kind, "missing silent");
    }

    void aDamagedCacheOnlyCostsTime() {
        const double seconds = surveyOf(experiment_).summary.seconds;
        for (const auto& cache : fs::directory_iterator(userCacheFolder() / "headroom/soundings")) {
            std::string bytes = bytesOf(cache);
            bytes[bytes.size() / 2] ^= 1;
            writeAtomically(cache, bytes);
        }
        QCOMPARE(filesOpened(Depth::Decoded), 24U);
        QCOMPARE(surveyOf(experiment_).summary.seconds, seconds);
    }

    void aStoppedScanKeepsWhatItRead() {
        const Dataset dataset = listClips(experiment_.data);
        std::atomic<int> asked = 0;
        const Monitor impatient{{}, [&] { return ++asked > 16; }};
        VERIFY_CONTAINS(refusalOf([&] { dataset.metadata->scan(dataset.clips, Depth::Decoded, impatient); },
                                  ErrorKind::Interrupted),
                        "Stopped");
        const std::size_t rest = filesOpened(Depth::Decoded);
        QVERIFY(rest > 0 && rest < 24);
    }
};

HEADROOM_TEST(AudioMetadataTest)
#include "audio_metadata_test.moc"
