#include "engine/device/meter.h"
#include "engine/guarded.h"
#include "engine/model/streamed_pass.h"
#include "engine/optim/adamw.h"
#include "engine/train/passes.h"

#include <ATen/core/grad_mode.h>

#include <numeric>

namespace headroom {
namespace {

/// LayerDrop would make a few passes a poor sample, so every layer runs and its share is taken off afterwards.
ModelPlan withEveryLayer(ModelPlan model) {
    model.spec.layerdrop = 0;
    useCheckpoint(model, {});
    return model;
}

class Trial {
public:
    Trial(const TrialJob& job, const Monitor& monitor)
        : job_(job), monitor_(monitor), meter_(makeMeter(job.device)), plan_(withEveryLayer(job.model)),
          model_(plan_, activate(job.device), 0, monitor, job.plan), optimizer_(model_, job.experiment.train, job.plan),
          blobs_(openBlobCache({CachePlace::Memory, frontEndBlock, 0, job.device.hostRoomBytes / 4}, {})) {
        if (job.cachedPrefix) {
            cache_.emplace(model_, *job.cachedPrefix, *blobs_, noLimit);
        }
    }

    TrialTimes run() {
        monitor_.report({"Timing a few steps"});
        // A GPU's first pass loads kernels and maps memory. The CPU needs only a short one.
        const std::int64_t second =
            std::max<std::int64_t>(plan_.spec.sampleRate, plan_.spec.samplesFor(plan_.spec.leastFrames));
        const PassShape& first = job_.training.front();
        model_.parameters.holdGradients();
        runPasses({job_.device.isCpu() ? PassShape{{std::min(second, first.samples.front())}} : first}, true,
                  RandomKey(0));
        timeUpdate();

        // Streamed weights cost a step the same however many clips it has.
        const double streaming = model_.streaming ? runPasses({}, true, RandomKey(0)) : 0;
        TrialTimes times{paceOf(job_.training, 3, streaming)};
        times.updateSeconds = timeUpdate() + streaming;
        times.evaluation = paceOf(job_.evaluation, 1, 0);
        const double dropped =
            plan_.selection.learningLayers() > 0 ? job_.model.spec.layerdrop * times.training.cached : 0;
        times.training = {times.training.fresh - dropped, times.training.cached - dropped};
        return times;
    }

private:
    /// A GPU hides streamed weights behind a whole step's passes, so it streams as many at once.
    [[nodiscard]] std::vector<std::vector<PassShape>> groupsOf(const std::vector<PassShape>& passes) const {
        std::vector<std::vector<PassShape>> groups;
        for (const PassShape& shape : passes) {
            if (groups.empty() || !model_.streaming || job_.device.isCpu() ||
                shape.stepNumber != groups.back().back().stepNumber ||
                std::ssize(groups.back()) >= job_.experiment.train.batch) {
                groups.emplace_back();
            }
            groups.back().push_back(shape);
        }
        return groups;
    }

    /// Runs passes until `enough` seconds have gone, and then the same ones again if there is a cache. `fixed` is taken
    /// off each group's time.
    Pace paceOf(const std::vector<PassShape>& passes, double enough, double fixed) {
        const auto groups = groupsOf(passes);
        const auto timeOf = [&](std::size_t place) {
            const bool training = groups[place].front().training;
            return std::max(runPasses(groups[place], training, RandomKey(place + 1).with(training ? 1 : 0)) - fixed,
                            fixed / 100);
        };
        std::size_t count = 0;
        double samples = 0;
        Pace seconds;
        for (const Stopwatch watch; count < groups.size() && watch.seconds() < enough; ++count) {
            seconds.fresh += timeOf(count);
            for (const PassShape& shape : groups[count]) {
                samples += static_cast<double>(std::reduce(shape.samples.begin(), shape.samples.end()));
            }
        }
        for (std::size_t again = 0; cache_ && again < count; ++again) {
            seconds.cached += timeOf(again);
        }
        return count == 0 ? Pace() : Pace{seconds.fresh / samples, (cache_ ? seconds.cached : seconds.fresh) / samples};
    }

    /// A micro-batch of noise, which goes into `audio`.
    StreamedPass::Batch batchOf(const PassShape& shape, RandomKey key, std::vector<Waveform>& audio) const {
        Draws draws{key};
        for (const std::int64_t samples : shape.samples) {
            const RandomKey clip = draws.clips.emplace_back(key.with(audio.size()));
            for (std::uint64_t i = 0; float& value : audio.emplace_back(static_cast<std::size_t>(samples))) {
                value = static_cast<float>(clip.with(i++).uniform() - 0.5);
            }
        }
        const BatchLengths lengths = lengthsOf(audio, !shape.training && plan_.pretrains());
        return {audio,
                lengths,
                {methodFor(job_.plan, lengths, plan_, shape.training),
                 shape.training ? std::optional(draws) : std::nullopt,
                 {[this](Block) { monitor_.check(); }}}};
    }

    double runPasses(const std::vector<PassShape>& shapes, bool training, RandomKey key) {
        std::vector<std::vector<Waveform>> audio(shapes.size());
        std::vector<StreamedPass::Batch> batches;
        for (std::size_t place = 0; place < shapes.size(); ++place) {
            batches.push_back(batchOf(shapes[place], key.with(place), audio[place]));
        }
        if (job_.plan.kernels.padded || !training) {
            optimizer_.releaseGradients();
        }
        const at::AutoGradMode withGradients(training);
        const Stopwatch watch;
        FrozenCache* cache = cache_ ? &*cache_ : nullptr;
        const StreamedPass::Hooks unheard{[](std::size_t, Block, bool) {}, [](bool) {}};
        std::optional<StreamedPass> streamed;
        if (model_.streaming) {
            streamed.emplace(model_, batches, training ? std::optional(key) : std::nullopt, cache).forward(unheard);
        }
        for (std::size_t place = 0; place < batches.size(); ++place) {
            std::vector<at::Tensor> learning;
            runPass(batches[place], [&](const PassSettings& settings) {
                return streamed ? streamed->encodeRest(place, settings, learning)
                                : encode(model_, audio[place], settings, cache);
            });
            if (streamed) {
                streamed->keepGradientsOf(place, learning);
            }
        }
        if (streamed) {
            streamed->backward(unheard);
        }
        if (cache != nullptr) {
            cache->settle();
        }
        waitFor(model_.compute.device);
        return watch.seconds();
    }

    void runPass(const StreamedPass::Batch& batch, const std::function<Encoded(const PassSettings&)>& encoded) const {
        if (batch.settings.draws && spansBatch(plan_) && std::ssize(batch.clips) < job_.experiment.train.batch) {
            const at::NoGradGuard noGradients;
            PassSettings firstPass = batch.settings;
            firstPass.isFirstPass = true;
            firstPassHeads(encoded(firstPass));
        }
        at::Tensor loss;
        for (const Outputs& outputs : runHeads(encoded(batch.settings))) {
            loss = loss.defined() ? loss.add(outputs.values.mean()) : outputs.values.mean();
        }
        if (loss.requires_grad()) {
            loss.backward();
        }
    }

    double timeUpdate() {
        const Stopwatch watch;
        static_cast<void>(optimizer_.gradientNorm());
        optimizer_.step(0, 1);
        optimizer_.releaseGradients();
        model_.parameters.holdGradients();
        waitFor(model_.compute.device);
        return watch.seconds();
    }

    const TrialJob& job_;
    const Monitor& monitor_;
    std::unique_ptr<Meter> meter_;
    ModelPlan plan_;
    Model model_;
    AdamW optimizer_;
    std::unique_ptr<BlobCache> blobs_;
    std::optional<FrozenCache> cache_;
};

} // namespace

TrialTimes engine::timeTrial(const TrialJob& job, const Monitor& monitor) {
    return guarded([&] { return Trial(job, monitor).run(); });
}

} // namespace headroom
