#include "experiment/experiment_file.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/ctc/vocabulary.h"
#include "tasks/pretrain/pretrain.h"

#include <numeric>

using namespace headroom;
using namespace headroom::test;

/// What is settled about a task before any tensor exists.
class TaskPlanTest : public QObject {
    Q_OBJECT

    static std::string refusalWith(Experiment experiment, std::initializer_list<const char*> assignments) {
        return refusalOf([&] {
            std::ranges::for_each(assignments, [&](const char* one) { applyAssignment(experiment, one, "."); });
            describeJob(experiment);
        });
    }

    static void addRow(const Scratch& scratch, const std::string& row) {
        scratch.write("clips.csv", bytesOf(scratch / "clips.csv") + row + "\n");
    }

    static double powerOf(const Waveform& audio) {
        return std::inner_product(audio.begin(), audio.end(), audio.begin(), 0.0) / static_cast<double>(audio.size());
    }

private Q_SLOTS:
    void theSpeakerHeadRefusesAClipThatLeavesOneFrame() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(
            scratch, "speaker",
            {{"tdnn_dim", {8, 8, 8, 8, 8}}, {"tdnn_kernel", {5, 3, 3, 1, 1}}, {"tdnn_dilation", {1, 2, 3, 1, 1}}});
        scratch.writeAudio("audio/0.wav", tone(300, 5199));
        scratch.writeAudio("audio/1.wav", tone(300, 5200));
        VERIFY_CONTAINS(refusalWith(experiment, {}),
                        "0.wav: it has 5199 samples at 16000 Hz, and the model needs at least 5200");
        experiment.data.skipBadClips = true;
        QVERIFY(describeJob(experiment).dataset.clips[1].usable());
        VERIFY_CONTAINS(refusalWith(experiment, {"data.validation_groups=s4"}), "needs two speakers");
    }

    void aBadTargetIsReportedByItsRow() {
        const Scratch scratch;
        const Experiment experiment = taskExperiment(scratch, "regress");
        QCOMPARE(describeJob(experiment).targets().labels, (std::vector<std::string>{"arousal", "valence"}));
        VERIFY_CONTAINS(refusalWith(experiment, {"task.targets=arousel"}), "Did you mean \"arousal\"");
        addRow(scratch, "audio/1.wav,high,s1,NaN,-1,...");
        VERIFY_CONTAINS(refusalWith(experiment, {}), "clips.csv:26");
        VERIFY_CONTAINS(refusalWith(experiment, {"task.kind=ctc"}), "only what task.strip takes out");
        VERIFY_CONTAINS(refusalWith(experiment, {"task.kind=classify", "task.targets=valence"}), "set data.label");
    }

    void aCharacterOutsideTheCheckpointsVocabularyIsReported() {
        const Scratch scratch;
        Experiment experiment = taskExperiment(
            scratch, "ctc", {{"architectures", {"Wav2Vec2ForCTC"}}, {"vocab_size", 7}, {"pad_token_id", 6}});
        scratch.write("model/vocab.json", R"({"H": 0, "I": 1, "L": 2, "O": 3, "|": 4, "_": 6})");
        const Job job = describeJob(experiment);
        QCOMPARE(job.targets().byClip[0].tokens, (std::vector<std::int64_t>{2, 3, 4, 3, 3}));
        QCOMPARE(job.model.spec.blank, 6);
        addRow(scratch, "audio/1.wav,high,s1,1,1,h_i"); // The blank is in no target.
        VERIFY_CONTAINS(refusalWith(experiment, {}), "its transcript has \"_\"");
        experiment.task.vocabulary = VocabularySource::Data;
        const Job own = describeJob(experiment);
        QCOMPARE(own.targets().labels, (std::vector<std::string>{"<pad>", "<unk>", "|", "_", "h", "i", "l", "o"}));
        QCOMPARE(own.model.spec.blank, 0);
    }

    void aTranscriptThatCannotBeAlignedIsNamedAndSkipped() {
        const Scratch scratch;
        const Experiment experiment = taskExperiment(scratch, "ctc");
        scratch.writeAudio("five.wav", tone(300, 400 + 4 * 320));
        scratch.writeAudio("six.wav", tone(300, 400 + 5 * 320));
        addRow(scratch, "five.wav,low,s1,1,1,HELLO\nsix.wav,low,s1,1,1,HELLO");
        const Job job = describeJob(experiment);
        QCOMPARE(job.split.train.size(), 13U);
        QCOMPARE(job.split.train.back(), 25U);
        VERIFY_CONTAINS(job.notices.back().message, "five.wav: its transcript needs 6 frames, and it has 5");
        VERIFY_CONTAINS(refusalWith(experiment, {"data.max_clip_seconds=0.3"}), "a crop would not match");
    }

    void transcriptsAreTidiedInAnyScript() {
        QCOMPARE(Vocabulary({"<pad>", "|", "É", "Ж", "."}, 0).tidy(" e\u0301,\u00A0 ж.", ",."), "É Ж.");
        QCOMPARE(Vocabulary({}, 0).tidy("Straße «Ü»", "«»"), "straße ü");
    }

    void refusesSettingsThatATaskCannotFollow() {
        const Scratch scratch;
        const Experiment experiment = taskExperiment(scratch, "pretrain");
        VERIFY_CONTAINS(refusalWith(experiment, {"model.time_mask=0"}), "masks none");
        VERIFY_CONTAINS(refusalWith(experiment, {"model.taps=all"}), "one layer");
        VERIFY_CONTAINS(refusalWith(experiment, {"train.best=word_error_rate"}), "does not have");
        VERIFY_CONTAINS(refusalWith(experiment, {"model.lora=4"}), "model.lora has 4");
        VERIFY_CONTAINS(refusalWith(experiment, {"train.block_rates={ 2 = 0, '1-3' = 1 }"}), "Layer 2 two rates");
        VERIFY_CONTAINS(refusalWith(experiment, {"task.kind=regress", "task.loss=concordance", "train.batch=1"}),
                        "2 or more");
    }

    void ratesDecayDownwardsUnlessNamed() {
        const auto rates =
            learningRates({.learningRate = 8, .headLearningRate = 9, .blockRates = {{"cnn", 7}}, .layerDecay = 0.5},
                          baseModelSpec(), selectBlocks({.taps = {"2"}}, baseModelSpec()));
        QCOMPARE(rates, (std::map<Block, double>{{cnnBlock, 7},
                                                 {projectionBlock, 1},
                                                 {positionalBlock, 2},
                                                 {layerBlock(1), 4},
                                                 {layerBlock(2), 8},
                                                 {headBlock, 9}}));
        QCOMPARE(gumbelTemperature({.gumbelDecay = 0.5}, 2), 1.0);
        QCOMPARE(gumbelTemperature({.gumbelDecay = 0.5}, 9), 0.5);
    }

    void augmentationHasTheStatedSize() {
        ModelSpec spec = baseModelSpec();
        spec.normalize = false;
        const Waveform clean = tone(1000, 32000);
        const auto changed = [&](const AugmentSettings& settings) {
            return Augmenter(settings, spec)(clean, noLimit, RandomKey(1));
        };
        VERIFY_AT_MOST(std::abs(powerOf(changed({.gain = Range{20, 20}})) / powerOf(clean) - 100), 1e-3);
        Waveform noise = changed({.noise = Range{10, 10}});
        std::ranges::transform(noise, clean, noise.begin(), std::minus());
        VERIFY_AT_MOST(std::abs(powerOf(clean) / powerOf(noise) - 10), 0.3);
        const Waveform faster = changed({.speed = Range{1.25, 1.25}});
        QCOMPARE(faster.size(), 25600U);
        VERIFY_AT_MOST(std::abs(faster[10003] - tone(1250, 25600)[10003]), 1e-3);
        QVERIFY(changed({Range{0, 0}, Range{6, 6}, Range{2, 2}, 0}) == clean);

        const Augmenter any({.speed = Range{0.5, 2}, .share = 0.8}, spec);
        for (std::int64_t seed = 0; seed < 30; ++seed) {
            const std::int64_t samples = 400 + 37 * seed;
            const std::int64_t length =
                std::ssize(any(tone(300, static_cast<std::size_t>(samples)), noLimit, RandomKey(seed)));
            QCOMPARE(length, any.samplesOf(samples, RandomKey(seed)));
            QVERIFY(length >= std::max<std::int64_t>(any.shortestOf(samples), 400) && length <= any.longestOf(samples));
        }
    }
};

HEADROOM_TEST(TaskPlanTest)
#include "task_test.moc"
