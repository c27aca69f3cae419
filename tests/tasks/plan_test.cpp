#include "models/span_mask.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/job.h"

#include <numeric>

using namespace headroom;
using namespace headroom::test;

class PlanTest : public QObject {
    Q_OBJECT

    static ModelSpec baseSpec() {
        const Scratch scratch;
        return readModelSpec(
            locateModel(scratch.write("config.json", Json{{"model_type", "wav2vec2"}}.dump()), ModelPart::Description));
    }

private Q_SLOTS:
    void knowsTheBaseModelsShape() {
        const ModelSpec spec = baseSpec();
        QCOMPARE(spec.audioFormat().window.samples, 400);
        for (const std::int64_t samples : {0, 399, 400, 719, 720, 16000, 400000}) {
            QCOMPARE(spec.framesFor(samples), samples < 400 ? 0 : (samples - 400) / 320 + 1);
        }
        QCOMPARE(planEncoder(spec, {{}, {12}}).weightCount(true), 94371712); // Transformers' count for Wav2Vec2Model.
        QCOMPARE(planEncoder(spec, {{}, {10}}).tensors.weightsIn(layerBlock(11)), 0);
    }

    void anySelectionReadsBackFromItsWords() {
        const ModelSpec spec = baseSpec();
        for (int seed = 0; seed < 300; ++seed) {
            Selection selection{{}, {seed % 13}};
            const double density = (seed % 11) / 10.0;
            for (Block block = cnnBlock; block <= layerBlock(12); ++block) {
                if (RandomKey(seed).with(block).uniform() < density) {
                    selection.frozen.insert(block);
                    selection.taps.insert(block % 13);
                }
            }
            const Selection read =
                selectBlocks({.freeze = freezeWords(selection, spec), .taps = tapWords(selection, spec)}, spec);
            QVERIFY(read.frozen == selection.frozen && read.taps == selection.taps);
        }
    }

    void masksOnlyWhatFits() {
        const auto masked = [](const MaskSpec& spec, std::int64_t frames, int seed) {
            const auto mask = drawSpanMask(spec, frames, RandomKey(seed));
            return std::accumulate(mask.begin(), mask.end(), 0);
        };
        QCOMPARE(masked({0.05, 10, 2}, 9, 0), 0);
        QCOMPARE(masked({0.05, 10, 2}, 10, 0), 10);
        QCOMPARE(masked({0.001, 10, 0}, 50, 0), 0);
        VERIFY_AT_MOST(std::abs(masked({0.65, 10, 2}, 100000, 1) / 100000.0 - 0.49), 0.01);
    }

    void everyEpochTakesEveryClipOnce() {
        StepOrder order({0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 4, 1);
        std::map<std::int64_t, ClipIds> epochs;
        for (std::int64_t step = 1; step <= 6; ++step) {
            std::ranges::copy(order.clipsOf(step), std::back_inserter(epochs[order.epochOf(step)]));
        }
        QVERIFY(epochs[1] != epochs[2]);
        QVERIFY(std::ranges::is_permutation(epochs[2], ClipIds{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}));
    }

    void schedulesWarmUpAndFall() {
        const auto factor = [](Schedule schedule, std::int64_t step) {
            return scheduleFactor({.schedule = schedule, .warmup = 10}, step, 110);
        };
        QCOMPARE(factor(Schedule::Linear, 1), 0.1);
        QCOMPARE(factor(Schedule::Linear, 11), 1.0);
        QCOMPARE(factor(Schedule::Linear, 110), 0.01);
        QCOMPARE(factor(Schedule::Cosine, 61), 0.5);
        QCOMPARE(factor(Schedule::OneCycle, 1), 0.04);
        QCOMPARE(factor(Schedule::OneCycle, 10), 1.0);
        QCOMPARE(factor(Schedule::OneCycle, 110), 4e-6);
    }

    void refusesBadInputBeforeTraining() {
        const Scratch scratch;
        const Experiment good = toneExperiment(scratch);
        const auto refusal = [&](const std::function<void(Experiment&)>& spoil) {
            Experiment bad = good;
            spoil(bad);
            return refusalOf([&] { prepareJob(bad); });
        };
        VERIFY_CONTAINS(refusal([](Experiment& bad) { bad.model.taps = {"4"}; }), "Choose from 0 to 3");
        VERIFY_CONTAINS(refusal([](Experiment& bad) { bad.model.freeze = {"all", "head"}; }), "nothing would train");
        VERIFY_CONTAINS(refusal([](Experiment& bad) { bad.train.classWeights.byLabel["hihg"] = 2; }),
                        "Did you mean \"high\"");
        const std::string table = bytesOf(scratch / "clips.csv");
        scratch.write("clips.csv", table + "audio/0.wav,Low,s3\n");
        VERIFY_CONTAINS(refusal([](Experiment&) {}), "clips.csv:26");
        scratch.write("clips.csv", table + "audio/gone.wav,low,s1\n");
        VERIFY_CONTAINS(refusal([](Experiment&) {}), "gone.wav: there is no such file");
        Experiment skipping = good;
        skipping.data.skipBadClips = true;
        VERIFY_CONTAINS(prepareJob(skipping).notices.at(0).message, "gone.wav (missing)");
    }

    void accountsForEveryTensorOfACheckpoint() {
        const Scratch scratch;
        const ModelSpec spec = readModelSpec({"config.json", tinyConfig()});
        const ModelPlan whole = planEncoder(spec, {{}, {3}});
        const auto match = [&](const std::function<void(std::map<std::string, Shape>&)>& change) {
            std::map<std::string, Shape> shapes{{"lm_head.bias", {2}}};
            for (const TensorSpec& tensor : whole.tensors.all()) {
                shapes[tensor.name] = tensor.shape;
            }
            change(shapes);
            const auto file = scratch.write("m.safetensors", safetensorsHeader({shapes.begin(), shapes.end()}) +
                                                                 std::string(100000, '\0'));
            return matchWeights(wav2vec2(), planEncoder(spec, {{}, {2}}).tensors, {file}, {});
        };
        const WeightSources sources = match([](auto& shapes) { shapes.erase("wav2vec2.masked_spec_embed"); });
        QCOMPARE(sources.missing, std::vector<std::string>{"wav2vec2.masked_spec_embed"});
        QCOMPARE(sources.leftOut.size(), 17U);
        const std::string name = "wav2vec2.encoder.layer_norm.bias";
        VERIFY_CONTAINS(refusalOf([&] { match([&](auto& shapes) { shapes.erase(name); }); }), name);
        VERIFY_CONTAINS(refusalOf([&] { match([&](auto& shapes) { shapes[name] = {3}; }); }),
                        name + " has the shape [3]");
        VERIFY_CONTAINS(refusalOf([&] { match([](auto& shapes) { shapes["encoder.layer_norm.beta"] = {16}; }); }),
                        "given twice");
    }
};

HEADROOM_TEST(PlanTest)
#include "plan_test.moc"
