#include "analysis/calibration.h"
#include "base/random.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class CalibrationTest : public QObject {
    Q_OBJECT

    /// The truth is drawn from the probabilities that `temperature` makes of the model's.
    static std::vector<ScoredClip> clipsAt(double temperature, Answer answer, RandomKey key) {
        std::vector<ScoredClip> clips(800);
        for (ScoredClip& clip : clips) {
            key = key.with(1);
            const double own = 1 / (1 + std::exp(temperature * 8 * (key.with("logit").uniform() - 0.5)));
            Prediction prediction{.scores = {{"a", own}, {"b", 0.8 * (1 - own)}, {"c", 0.2 * (1 - own)}}};
            calibrate(prediction, answer, temperature);
            double drawn = key.uniform();
            if (answer == Answer::Tags) {
                clip.tags = {{static_cast<float>(own), drawn<prediction.probabilities[0], own> 0.5}};
                continue;
            }
            for (std::size_t place = 0; place < 3; drawn -= prediction.probabilities[place++]) {
                clip.probabilities.push_back(static_cast<float>(prediction.scores[place].second));
                clip.trueClass = drawn >= 0 ? place : clip.trueClass;
            }
        }
        return clips;
    }

private Q_SLOTS:
    void theTemperatureIsFoundAndLowersTheErrorOfOtherClips() {
        for (std::uint64_t seed = 0; seed < 4; ++seed) {
            const double truth = seed < 2 ? 3 : 0.4;
            const Answer answer = seed % 2 == 0 ? Answer::Class : Answer::Tags;
            const double fitted = fitTemperature(clipsAt(truth, answer, RandomKey(seed))).value_or(0);
            VERIFY_AT_MOST(std::abs(fitted / truth - 1), 0.15);
            const std::vector<ScoredClip> test = clipsAt(truth, answer, RandomKey(seed).with("test"));
            VERIFY_AT_MOST(expectedCalibrationError(decisionsOf(test, fitted)),
                           expectedCalibrationError(decisionsOf(test, 1)) / 2);
        }
    }

    void aFewRightAnswersProveNoCertainty() {
        std::vector<ScoredClip> clips(18, {.probabilities = {0.7F, 0.3F}});
        const double temperature = fitTemperature(clips).value_or(0);
        VERIFY_AT_MOST(std::abs(decisionsOf(clips, temperature)[0].confidence - 19.0 / 20), 1e-4);
        clips.resize(leastCalibrationClips - 1);
        QVERIFY(!fitTemperature(clips));
    }

    void theErrorWeighsEachBinByItsAnswers() {
        const std::vector<Decision> decisions{{1, true}, {0.9, false}, {0.95, true}, {0.55, true}};
        QCOMPARE(expectedCalibrationError(decisions), (std::abs(2.85 - 2) + 0.45) / 4);
    }

    void aHeldOutClipIsAsSureAsItsLeastCertainTag() {
        ScoredClip clip;
        clip.tags = {{.probability = 0.99F, .isTrue = true, .isPredicted = true},
                     {.probability = 0.45F, .isTrue = true}};
        const std::vector<Decision> answers = answersOf({&clip, 1}, 1);
        QVERIFY(answers.size() == 1 && std::abs(answers[0].confidence - 0.55) < 1e-6 && !answers[0].isRight);
    }

    void theLeastCertainTagIsTheConfidence() {
        Prediction prediction{.scores = {{"a", 1}, {"b", 0.2}, {"c", 0}}, .labels = {"a"}};
        calibrate(prediction, Answer::Tags, 2);
        QCOMPARE(prediction.confidence.value_or(0), 2.0 / 3);
        QVERIFY(prediction.isUnsure(0.7) && !prediction.isUnsure(0.6) && prediction.scores[1].second == 0.2);
    }
};

HEADROOM_TEST(CalibrationTest)
#include "calibration_test.moc"
