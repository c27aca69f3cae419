#include "engine/device/meter.h"

#include "engine/train/learner.h"
#include "support/fixtures.h"
#include "support/tensors.h"
#include "support/test_main.h"
#include "tasks/pretrain/pretrain.h"
#include "tasks/speaker/speaker.h"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>

using namespace headroom;
using namespace headroom::test;

class StepTest : public QObject {
    Q_OBJECT

    static AudioLoader loaderOf(const Job& job, const ClipIds& clips) {
        return {[&job, clips, next = std::size_t{0}]() mutable {
                    return job.dataset.clips[clips[next++ % clips.size()]].source();
                },
                job.model.spec.audioFormat(), 100000};
    }

    /// All gradients, end to end; zeros where a tensor got none.
    static at::Tensor gradientOf(const Job& job, const ClipIds& clips, const MemoryPlan& plan, std::int64_t step) {
        const Model model(job.model, {}, 0);
        AudioLoader loader = loaderOf(job, clips);
        accumulateGradients(
            model, job, {stepKey(0, step), microBatches(clips, job.dataset.clips, job.model.spec, plan), plan}, loader);
        std::vector<at::Tensor> parts;
        for (const auto& [name, weight] : model.parameters.trained()) {
            parts.push_back(weight.grad().defined() ? weight.grad().flatten() : weight.new_zeros(weight.numel()));
        }
        return at::cat(parts);
    }

    static at::Tensor joined(const NamedTensors& tensors, std::string_view containing = "") {
        std::vector<at::Tensor> parts;
        for (const auto& [name, tensor] : tensors) {
            if (name.find(containing) != std::string::npos) {
                parts.push_back(tensor.detach().flatten());
            }
        }
        return at::cat(parts);
    }

    /// One of the 16 mixes of CNN norm, layer norm, pooling and freeze set.
    static Job variant(const Scratch& scratch, unsigned number) {
        Experiment experiment = toneExperiment(scratch, {{"feat_extract_norm", (number & 1U) != 0 ? "layer" : "group"},
                                                         {"do_stable_layer_norm", (number & 2U) != 0}});
        experiment.task.pooling = (number & 4U) != 0 ? Pooling::Statistics : Pooling::Mean;
        if ((number & 8U) != 0) {
            experiment.model.freeze = {"cnn", "projection", "2"};
            experiment.model.taps = {"1", "3"};
        }
        experiment.train.classWeights.byLabel = {{"low", 3}};
        scratch.writeAudio("audio/2.wav", tone(300, 400, 16000, 1));
        scratch.writeAudio("audio/3.wav", tone(3000, 80000, 16000, 2));
        return prepareJob(experiment);
    }

private Q_SLOTS:
    void initTestCase() { at::set_num_threads(1); }

    void aStepHasTheSameGradientUnderEveryPlanAndAsAPlainScript() {
        for (unsigned number = 0; number < 16; ++number) {
            const Scratch scratch;
            const Job job = variant(scratch, number);
            ClipIds clips{0, 1, 2, 3, 4, 5, 6};
            const at::Tensor whole = gradientOf(job, clips, {}, number + 1);
            for (const MemoryPlan& plan :
                 {MemoryPlan{1}, {45}, {270, 3}, {100, 1, 32, 100}, {noLimit, 0, 7}, plainPlan(7), plainPlan(1)}) {
                RandomKey(plan.microBatchFrames).with(number).shuffle(clips);
                VERIFY_AT_MOST(relativeGap(gradientOf(job, clips, plan, number + 1), whole), 1e-5);
            }
            QVERIFY(relativeGap(gradientOf(job, clips, {}, number + 100), whole) > 1e-2); // The draws do matter.
        }
    }

    void soDoesEveryTaskEncoderAndOption() {
        for (unsigned number = 0; number < 15; ++number) {
            const Scratch scratch;
            Experiment experiment =
                taskExperiment(scratch, allTasks[number % 5],
                               {{"model_type", std::array{"wavlm", "hubert", "unispeech-sat"}[number % 3]},
                                {"feat_proj_layer_norm", false},
                                {"do_stable_layer_norm", number % 2 == 1},
                                {"num_buckets", 16},
                                {"max_bucket_distance", 40},
                                {"feat_quantizer_dropout", 0.1}});
            experiment.task.pooling = number < 5 ? Pooling::Attention : Pooling::Max;
            experiment.task.head = number < 10 ? HeadForm::DenseTanh : HeadForm::Linear;
            experiment.task.loss = number < 10 ? RegressionLoss::Concordance : RegressionLoss::SquaredError;
            experiment.task.labelSmoothing = 0.1;
            if (number >= 8) {
                experiment.model.freeze = {"cnn", "1"};
                experiment.model.lora = {"2-3"};
                experiment.model.frozenDropout = true;
                experiment.augment = {Range{10, 30}, Range{-6, 6}, Range{0.9, 1.1}};
            }
            scratch.writeAudio("audio/3.wav", tone(3000, 50000, 16000, 2)); // Over a block of queries.
            const Job job = prepareJob(experiment);
            ClipIds clips{0, 1, 2, 3, 6, 7};
            const at::Tensor whole = gradientOf(job, clips, {}, 1);
            for (const MemoryPlan& plan : {MemoryPlan{1}, {60, 2, 32}, plainPlan(6), plainPlan(4)}) {
                RandomKey(plan.microBatchFrames).with(number).shuffle(clips);
                VERIFY_AT_MOST(relativeGap(gradientOf(job, clips, plan, 1), whole), 1e-5);
            }
        }
    }

    void aSpeakersEmbeddingIsItsOwnAndAConstantFeatureIsHarmless() {
        const Scratch scratch;
        const Job job = prepareJob(taskExperiment(scratch, "speaker"));
        const Model model(job.model, {}, 0);
        const std::vector<Waveform> audio{tone(300, 9000, 16000, 1), tone(500, 2000, 16000, 2),
                                          tone(900, 5000, 16000, 3)};
        const at::Tensor alone = runHeads(encode(model, std::span(audio).subspan(1, 1), {}))[0].values[0];
        for (const Kernels& kernels : {Kernels(), plainKernels}) {
            VERIFY_AT_MOST(relativeGap(runHeads(encode(model, audio, {{kernels}}))[0].values[1], alone), 1e-5);
        }
        const Affine last = job.model.head().partsAs<XVectorHead>().delays.back();
        model.parameters[last.weight].detach().zero_();
        model.parameters[last.bias].detach().fill_(1);
        runHeads(encode(model, audio, {}))[0].values.sum().backward();
        QVERIFY(model.parameters[last.weight].grad().isfinite().all().item<bool>());
    }

    void wavlmKeepsItsFirstLayer() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"model_type", "wavlm"}, {"layerdrop", 1}});
        experiment.model.taps = {"all"};
        const Job job = prepareJob(experiment);
        const Model model(job.model, {}, 0);
        const auto taps =
            encode(model, std::vector<Waveform>{tone(300, 4000)}, {{}, Draws{RandomKey(0), {RandomKey(0)}}}).flow.taps;
        QVERIFY(taps.size() == 4 && !taps[1].equal(taps[0]) && taps[3].equal(taps[1]));
    }

    void frozenBlocksDropOutOnlyIfAsked() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"apply_spec_augment", false}});
        experiment.model.freeze = {"all"};
        for (const bool asked : {false, true}) {
            experiment.model.frozenDropout = asked;
            const Job job = prepareJob(experiment);
            QCOMPARE(gradientOf(job, {0, 1}, {}, 1).equal(gradientOf(job, {0, 1}, {}, 2)), !asked);
            QCOMPARE(job.model.cacheablePrefix().value(), asked ? cnnBlock : layerBlock(3));
        }
    }

    void theEncoderLearnsFromTheStepThatUnfreezesIt() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"do_stable_layer_norm", true}});
        experiment.train.unfreezeAt = 3;
        const Job job = prepareJob(experiment);
        Learner learner(job, {});
        AudioLoader loader = loaderOf(job, {0, 1});
        LossScale scale;
        for (const std::int64_t step : {1, 2, 3}) {
            const NamedTensors weights = learner.parameters().trained();
            const at::Tensor encoder = joined(weights, "wav2vec2.");
            const at::Tensor head = joined(weights, "classifier");
            learner.step(step, {{0, 1}}, {noLimit, 2, 8}, scale, loader);
            QCOMPARE(joined(weights, "wav2vec2.").equal(encoder), step < 3);
            QVERIFY(!joined(weights, "classifier").equal(head));
        }
    }

    void oneCodeForEveryFrameLooksPerfectAndIsACollapse() {
        const Scratch scratch;
        const Job job = prepareJob(taskExperiment(scratch, "pretrain", {{"mask_time_prob", 0.6}}));
        Learner learner(job, {});
        learner.parameters()[job.model.head().partsAs<ContrastiveHead>().codeScores.bias]
            .detach()
            .view({2, 5})
            .select(1, 0)
            .fill_(1e3);
        AudioLoader loader = loaderOf(job, {1, 2, 4, 7});
        LossScale scale;
        const Learner::Outcome outcome = learner.step(1, {{1, 2}, {4, 7}}, {}, scale, loader);
        QVERIFY(outcome.collapsed && !outcome.event.skipped);
        QVERIFY(outcome.event.metrics.at("contrastive_loss") == 0 && outcome.event.metrics.at("perplexity") == 2);
    }

    void aClipWithUnderTwoMaskedFramesAddsNoLoss() {
        const Scratch scratch;
        const Experiment experiment = taskExperiment(scratch, "pretrain", {{"mask_time_length", 1}});
        scratch.writeAudio("audio/0.wav", tone(300, 400, 16000, 1));
        const Job job = prepareJob(experiment);
        VERIFY_AT_MOST(relativeGap(gradientOf(job, {0, 7}, {}, 1), gradientOf(job, {7}, {}, 1)), 1e-5);
        QVERIFY(!gradientOf(job, {0}, {}, 1).any().item<bool>());
    }

    void aClipScoresTheSameAloneAndInAnyBatch() {
        for (unsigned number = 0; number < 16; ++number) {
            const Scratch scratch;
            const Job job = variant(scratch, number);
            const Model model(job.model, {}, number);
            std::map<std::size_t, at::Tensor> alone;
            ClipIds clips{0, 1, 2, 3, 4, 5, 6};
            double gap = 0;
            for (const std::int64_t frames : {1, 60, 100000}) {
                RandomKey(frames).shuffle(clips);
                for (const ClipIds& batch : microBatches(clips, job.dataset.clips, job.model.spec, {frames})) {
                    std::vector<Waveform> audio;
                    for (const std::size_t clip : batch) {
                        audio.push_back(loadWaveform(job.dataset.clips[clip].source(), job.model.spec.audioFormat()));
                    }
                    const auto scores = runHeads(encode(model, audio, {}))[0].values.exp().unbind();
                    for (std::size_t row = 0; row < batch.size(); ++row) {
                        const at::Tensor& first = alone.try_emplace(batch[row], scores[row]).first->second;
                        gap += scores[row].sub(first).abs().max().item<double>();
                    }
                }
            }
            VERIFY_AT_MOST(gap, 1e-5);
        }
    }

    void eachRandomFeatureActsInTrainingOnly() {
        const Json calm{{"feat_proj_dropout", 0},  {"hidden_dropout", 0}, {"attention_dropout", 0},
                        {"activation_dropout", 0}, {"layerdrop", 0},      {"mask_time_prob", 0},
                        {"mask_feature_prob", 0}};
        const auto actsWith = [&](const std::string& key, const std::vector<std::string>& freeze) {
            const Scratch scratch;
            Json config = calm;
            config[key] = 0.9;
            Experiment experiment = toneExperiment(scratch, config);
            experiment.model.freeze = freeze;
            experiment.model.timeMask = config["mask_time_prob"].get<double>();
            const Job job = prepareJob(experiment);
            const Model model(job.model, {}, 0);
            const auto top = [&](const std::optional<Draws>& draws) {
                return encode(model, std::vector<Waveform>{tone(300, 9000, 16000, 1)}, {{}, draws}).flow.taps.back();
            };
            return !top(Draws{RandomKey(1), {RandomKey(2)}}).equal(top(std::nullopt));
        };
        QVERIFY(!actsWith("final_dropout", {}));
        for (const auto& item : calm.items()) {
            QVERIFY2(actsWith(item.key(), {}), item.key().c_str());
            QCOMPARE(actsWith(item.key(), {"all"}), item.key().starts_with("mask")); // A frozen prefix is only masked.
        }
    }

    void aDroppedLayerIsLeftAloneAndRepeatsItsInput() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"layerdrop", 1}});
        experiment.model.taps = {"all"};
        experiment.train.weightDecay = 0.5;
        const Job job = prepareJob(experiment);
        Learner learner(job, {});
        const NamedTensors weights = learner.parameters().trained();
        const at::Tensor layers = joined(weights, "encoder.layers");
        const at::Tensor all = joined(weights);
        AudioLoader loader = loaderOf(job, {0, 1});
        LossScale scale;
        learner.step(1, {{0, 1}}, {}, scale, loader);
        QVERIFY(joined(weights, "encoder.layers").equal(layers) && !joined(weights).equal(all));
        QVERIFY(!joined(learner.optimizer().state(), "encoder.layers").any().item<bool>());
        const Model model(job.model, {}, 0);
        const auto taps =
            encode(model, std::vector<Waveform>{tone(300, 4000)}, {{}, Draws{RandomKey(0), {RandomKey(0)}}}).flow.taps;
        QVERIFY(taps.size() == 4 && taps[3].equal(taps[0]));
    }

    void anOverflowInFp16SkipsTheUpdateAndLowersTheScale() {
        const Scratch scratch;
        const Job job = prepareJob(toneExperiment(scratch));
        Learner learner(job, {c10::kCPU, at::kHalf});
        const at::Tensor before = joined(learner.parameters().trained());
        AudioLoader loader = loaderOf(job, {0, 1});
        LossScale scale{1e12};
        QVERIFY(learner.step(1, {{0, 1}}, {}, scale, loader).event.skipped);
        QCOMPARE(scale.scale, 5e11);
        QVERIFY(joined(learner.parameters().trained()).equal(before));
        QVERIFY(!joined(learner.optimizer().state()).any().item<bool>());

        scale.scale = 64;
        const double scaled = learner.step(1, {{0, 1}}, {}, scale, loader).event.gradientNorm;
        VERIFY_AT_MOST(std::abs(scaled / gradientOf(job, {0, 1}, {}, 1).norm().item<double>() - 1), 2e-2);
    }

    void aStepThatRunsOutOfMemoryAnywhereChangesNothing() {
        const Scratch scratch;
        const Job job = prepareJob(toneExperiment(scratch));
        const auto baseline = makeMeter({.device = "cpu", .budgetBytes = 1 << 30})->allocatedBytes();
        int failures = 0;
        {
            Learner learner(job, {});
            const at::Tensor before = joined(learner.parameters().trained());
            const auto idle = makeMeter({.device = "cpu", .budgetBytes = 1 << 30})->allocatedBytes();
            for (std::int64_t room = 100;; room += room / 8, ++failures) {
                try {
                    const auto meter = makeMeter({.device = "cpu", .budgetBytes = idle + room});
                    AudioLoader loader = loaderOf(job, {0, 1});
                    LossScale scale;
                    learner.step(1, {{0}, {1}}, {}, scale, loader);
                    break;
                } catch (const c10::OutOfMemoryError&) {
                    QVERIFY(joined(learner.parameters().trained()).equal(before));
                }
            }
        }
        QVERIFY(failures > 30);
        QCOMPARE(makeMeter({.device = "cpu", .budgetBytes = 1 << 30})->allocatedBytes(), baseline);
    }
};

HEADROOM_TEST(StepTest)
#include "step_test.moc"
