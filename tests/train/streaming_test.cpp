#include "base/system.h"
#include "base/text.h"
#include "engine/model/streamed_pass.h"
#include "engine/train/learner.h"
#include "memory/planner/inference_plans.h"
#include "support/setups.h"
#include "support/tensors.h"
#include "support/test_main.h"

#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>

using namespace headroom;
using namespace headroom::test;

/// Steps with streamed blocks, beside the same steps with every block on the device.
class StreamingTest : public QObject {
    Q_OBJECT

    struct Learned {
        at::Tensor weights;
        at::Tensor gradients; ///< AdamW's first moments, which are a weighted sum of them.
        at::Tensor counts;
        std::vector<double> norms;
    };

    /// The key bias has no true gradient, and Adam makes a walk of its rounding.
    static at::Tensor joined(const NamedTensors& tensors, std::string_view ending = "") {
        std::vector<at::Tensor> parts;
        for (const auto& [name, tensor] : tensors) {
            if (name.ends_with(ending) && !name.ends_with("k_proj.bias") && !name.ends_with("linear_k.bias")) {
                parts.push_back(tensor.detach().flatten());
            }
        }
        return at::cat(parts);
    }

    /// One step under each plan.
    static Learned learn(const Job& job, const std::vector<MemoryPlan>& plans, const Scratch& scratch) {
        const auto blobs = openBlobCache({CachePlace::Memory, frontEndBlock, 0, gibibyte}, {});
        Learner learner(job, {.stateFolder = scratch / "state"}, plans.front(),
                        job.model.cacheablePrefix() ? blobs.get() : nullptr);
        StepOrder order = job.stepOrder();
        Learned learned;
        for (std::int64_t number = 1; const MemoryPlan& plan : plans) {
            learner.place(plan);
            const ClipIds clips = order.clipsOf(number);
            AudioLoader loader(
                [&, next = clips.begin()]() mutable {
                    return next == clips.end() ? std::nullopt : std::optional(job.dataset.clips[*next++].source());
                },
                job.model.spec.audioFormat());
            LossScale scale;
            const auto batches = microBatches(clips, job.dataset.clips, job.model.spec, plan);
            learned.norms.push_back(learner.step(number++, batches, plan, scale, loader).event.gradientNorm);
        }
        learned.weights = joined(learner.parameters().trained());
        learned.gradients = joined(learner.optimizer().state(), "/exp_avg");
        learned.counts = joined(learner.optimizer().state(), "/step");
        return learned;
    }

    static MemoryPlan randomPlan(RandomKey key, const ModelPlan& model) {
        const auto draw = [&](const char* name, int count) { return static_cast<int>(key.with(name).bits() % count); };
        const int all = model.topBlock() + 1;
        return {.microBatchFrames = draw("frames", 2) == 0 ? 1 : 300,
                .recomputedLayers = draw("recomputed", all),
                .sliceFrames = draw("slice", 2) == 0 ? 0 : 32,
                .optimizerOnHost = draw("optimizer", 2) == 0,
                .streamedBlocks = std::min(all, 1 + draw("blocks", all + 3)),
                .kindsInFiles = draw("files", hostKindCount + 1)};
    }

private Q_SLOTS:
    void initTestCase() { at::set_num_threads(1); }

    /// HEADROOM_SETUPS names other seeds, as in "1000,1500".
    void everyEncoderAndTaskLearnsTheSameAsPlansChange() {
        const auto range = splitList(environment("HEADROOM_SETUPS").value_or("0,30"));
        double largestGap = 0;
        for (std::int64_t seed = parseInteger(range.at(0)).value(); seed < parseInteger(range.at(1)).value(); ++seed) {
            const Scratch scratch;
            Experiment experiment = randomExperiment(scratch, static_cast<std::uint64_t>(seed));
            experiment.model.dropout = 0.1;
            experiment.model.layerdrop = 0.25;
            experiment.train.maxSteps = 3;
            experiment.train.clipNorm = 0.01;
            experiment.train.learningRate = experiment.train.headLearningRate = 1e-5;
            experiment.memory.strategy = Strategy::Auto;
            const Job job = prepareJob(experiment);
            std::vector<MemoryPlan> plans;
            for (int step = 0; step < 3; ++step) {
                const bool isOrdinary = seed % 4 == step;
                plans.push_back(isOrdinary ? MemoryPlan() : randomPlan(RandomKey(seed).with(step), job.model));
            }
            // Cut alike, since other micro-batches round otherwise, and some of these random models magnify that.
            std::vector<MemoryPlan> ordinary;
            std::ranges::transform(plans, std::back_inserter(ordinary), [](const MemoryPlan& plan) {
                return MemoryPlan{.microBatchFrames = plan.microBatchFrames, .sliceFrames = plan.sliceFrames};
            });
            const Learned expected = learn(job, ordinary, scratch);
            const Learned streamed = learn(job, plans, scratch);
            const double gap = std::max(relativeGap(streamed.gradients, expected.gradients),
                                        relativeGap(streamed.weights, expected.weights));
            QVERIFY2(gap <= 1e-5 && streamed.counts.equal(expected.counts),
                     c10::str("Set-up ", seed, ": ", gap).c_str());
            QVERIFY(std::ranges::max(expected.norms) > experiment.train.clipNorm);
            VERIFY_AT_MOST(std::abs(streamed.norms.back() - expected.norms.back()), 1e-4 * expected.norms.back());
            QVERIFY(!fs::exists(scratch / "state") || fs::is_empty(scratch / "state"));
            largestGap = std::max(largestGap, gap);
        }
        qInfo("The largest gap in gradients and weights is %.2g.", largestGap);
    }

    void aModelThatDoesNotTrainIsReadInPlaceEvenInSixteenBits() {
        const Scratch scratch;
        Job job = prepareJob(toneExperiment(scratch));
        const Model random(job.model, {}, 0);
        Json header = Json::object();
        std::string bytes;
        for (TensorId id = 0; const TensorSpec& tensor : job.model.tensors.all()) {
            const at::Tensor half = random.parameters[id++].detach().to(at::kHalf);
            header[tensor.name] = {{"dtype", "F16"},
                                   {"shape", tensor.shape},
                                   {"data_offsets", {bytes.size(), bytes.size() + half.nbytes()}}};
            bytes.append(static_cast<const char*>(half.const_data_ptr()), half.nbytes());
        }
        const std::uint64_t size = header.dump().size();
        scratch.write("model/model.safetensors",
                      std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + header.dump() + bytes);
        useCheckpoint(job.model, locateSource({.source = scratch / "model"}, ModelPart::Everything, {}));
        const ModelPlan frozen = whollyFrozen(job.model);
        const Model resident(frozen, {}, 0);
        const Model streamed(frozen, {}, 0, {}, {.streamedBlocks = frozen.topBlock() + 1});
        QCOMPARE(streamed.offDevice().ramBytes + streamed.offDevice().fileBytes, 0);
        fs::remove(scratch / "model/model.safetensors");

        const std::vector<Waveform> audio{tone(300, 9000, 16000, 1)};
        StreamedPass pass(streamed, {{audio, lengthsOf(audio)}}, std::nullopt, nullptr);
        pass.forward({[](std::size_t, Block, bool) {}, [](bool) {}});
        std::vector<at::Tensor> none;
        QVERIFY(pass.encodeRest(0, {}, none).flow.state.equal(encode(resident, audio, {}).flow.state));
    }

    void filesLeaveRoomForACheckpoint() {
        const Scratch scratch;
        const HostStore store({.stateFolder = scratch / "state", .keepFreeDiskBytes = noLimit});
        VERIFY_CONTAINS(refusalOf([&] { static_cast<void>(store.zeros(1, true)); }, ErrorKind::DiskFull),
                        "no room for a checkpoint");
    }

    void aStreamedTensorIsNotThereOutsideItsBlock() {
        const Scratch scratch;
        const Job job = prepareJob(toneExperiment(scratch));
        const Model model(job.model, {}, 0, {}, {.streamedBlocks = layerBlock(2)});
        const auto queryOf = [&](std::size_t layer) { return job.model.encoder.layers[layer].query.weight; };
        QVERIFY_THROWS_EXCEPTION(c10::Error, static_cast<void>(model.parameters[queryOf(0)]));
        QVERIFY(model.parameters[queryOf(1)].defined() && model.parameters[job.model.encoder.maskVector].defined());
        QVERIFY(model.parameters.atHome(queryOf(0)).equal(Model(job.model, {}, 0).parameters[queryOf(0)]));
    }
};

HEADROOM_TEST(StreamingTest)
#include "streaming_test.moc"
