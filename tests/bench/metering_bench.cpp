#include "engine/train/executor.h"
#include "runs/run_writer.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "worker/jobs.h"

#include <c10/core/CPUAllocator.h>

using namespace headroom;
using namespace headroom::test;

/// The same step in turns: with every meter, the trace file and the watch, and with none.
class MeteringBench : public QObject {
    Q_OBJECT

    /// Takes memory as the counting allocator does, and counts nothing. LibTorch's own is slower, which would flatter
    /// the meter.
    struct BareAllocator final : c10::Allocator {
        static void release(void* data) { std::free(data != nullptr ? static_cast<void**>(data)[-1] : nullptr); }
        c10::DataPtr allocate(std::size_t size) override {
            std::size_t room = size + 64;
            void* block = std::malloc(sizeof(void*) + room);
            void* data = static_cast<void**>(block) + 1;
            static_cast<void**>(std::align(64, size, data, room))[-1] = block;
            return {data, data, &release, c10::Device(c10::kCPU)};
        }
        [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return &release; }
        void copy_data(void* to, const void* from, std::size_t count) const override {
            default_copy_data(to, from, count);
        }
    };

    static void measure(const char* name, const Json& config, std::size_t samples, int pairs) {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, config);
        for (std::size_t clip = 0; clip < 24; ++clip) {
            scratch.writeAudio("audio/" + std::to_string(clip) + ".wav",
                               tone(300, samples + clip * samples / 50, 16000, 1));
        }
        experiment.model.freeze = {"cnn"};
        experiment.train = {.batch = 4, .maxSteps = pairs + 3, .precision = Precision::Fp32};
        Job job = prepareJob(experiment);
        const RunPlan plan = planRun(workloadOf(job), job.notices);
        const RunControl control;
        RunWriter writer(
            RunFolder(scratch / "run"), [](const Event&) {}, control, scratch / "cache");
        const EventSink sink = [&](const Event& event) { writer.publish(event); };
        RunSummary summary;
        LossScale scale;
        Executor executor(job, plan, summary, sink, {.folder = scratch / "run"});
        executor.load({}, {});
        c10::Allocator* const counting = c10::GetCPUAllocator();
        StepOrder order = job.stepOrder();

        AudioLoader loader(
            [&, ahead = job.stepOrder(), step = std::int64_t{0}, left = ClipIds()]() mutable {
                if (left.empty()) {
                    left = ahead.clipsOf(++step);
                    std::ranges::reverse(left);
                }
                const AudioSource source = job.dataset.clips[left.back()].source();
                left.pop_back();
                return std::optional(source);
            },
            job.model.spec.audioFormat());
        static BareAllocator uncounted;
        std::int64_t bareSteps = 0;

        const auto metered = [&] {
            const double loss = executor.step(summary.steps + 1, scale).event.loss;
            ++summary.steps;
            executor.endStep(loss);
        };
        const auto bare = [&] {
            c10::SetCPUAllocator(&uncounted, 1);
            const MemoryPlan& chosen = plan.options.front().plan;
            const auto batches = microBatches(order.clipsOf(++bareSteps), job.dataset.clips, job.model.spec, chosen);
            executor.learner()->step(bareSteps, batches, chosen, scale, loader);
            c10::SetCPUAllocator(counting, 1);
        };
        const auto timed = [](const auto& work) {
            const Stopwatch watch;
            work();
            return watch.seconds();
        };
        for (std::int64_t step = 0; step < order.stepsPerEpoch(); ++step) { // The first epoch fills the frozen cache.
            metered();
            bare();
        }
        std::vector<double> ratios;
        double seconds = 0;
        for (int pair = 0; pair < pairs; ++pair) {
            const double before = pair % 2 == 0 ? timed(bare) : 0;
            const double with = timed(metered);
            ratios.push_back(with / (pair % 2 == 0 ? before : timed(bare)));
            seconds += with / pairs;
        }
        executor.flushMemory();
        std::ranges::sort(ratios);
        qInfo("%s: %.1f ms a step, %.0f bytes of trace a step. Metered over bare, of %d pairs: median %.3f, quartiles "
              "%.3f and %.3f.",
              name, 1000 * seconds, static_cast<double>(fs::file_size(scratch / "run/memory.jsonl")) / (pairs + 3),
              pairs, ratios[ratios.size() / 2], ratios[ratios.size() / 4], ratios[3 * ratios.size() / 4]);
        QCOMPARE(summary.oomRecoveries, 0);
    }

private Q_SLOTS:
    void tiny() { measure("16 wide, 3 layers", {{"layerdrop", 0}}, 8000, 2000); }

    void small() {
        measure("128 wide, 4 layers",
                {{"layerdrop", 0}, {"hidden_size", 128}, {"intermediate_size", 512}, {"num_hidden_layers", 4}}, 32000,
                400);
    }

    void base() {
        measure("base",
                {{"layerdrop", 0},
                 {"conv_dim", std::vector(7, 512)},
                 {"hidden_size", 768},
                 {"intermediate_size", 3072},
                 {"num_hidden_layers", 12},
                 {"num_attention_heads", 12},
                 {"num_conv_pos_embeddings", 128},
                 {"num_conv_pos_embedding_groups", 16},
                 {"initializer_range", 0.02}},
                16000, 24);
    }
};

HEADROOM_TEST(MeteringBench)
#include "metering_bench.moc"
