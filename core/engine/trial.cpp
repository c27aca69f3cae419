#include "engine/device/meter.h"
#include "engine/guarded.h"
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
          model_(plan_, activate(job.device), 0, monitor),
          optimizer_(model_.parameters, job.experiment.train, job.plan.optimizerOnHost),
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
        optimizer_.holdGradients();
        runPass(job_.device.isCpu() ? PassShape{{std::min(second, first.samples.front())}} : first, RandomKey(0));
        timeUpdate();

        TrialTimes times{paceOf(job_.training, 3)};
        times.updateSeconds = timeUpdate();
        times.evaluation = paceOf(job_.evaluation, 1);
        const double dropped =
            plan_.selection.learningLayers() > 0 ? job_.model.spec.layerdrop * times.training.cached : 0;
        times.training = {times.training.fresh - dropped, times.training.cached - dropped};
        return times;
    }

private:
    /// Runs passes until `enough` seconds have gone, and then the same ones again if there is a cache.
    Pace paceOf(const std::vector<PassShape>& passes, double enough) {
        std::size_t count = 0;
        double samples = 0;
        Pace seconds;
        for (; count < passes.size() && seconds.fresh < enough; ++count) {
            seconds.fresh += runPass(passes[count], RandomKey(count + 1).with(passes[count].training ? 1 : 0));
            samples += static_cast<double>(std::reduce(passes[count].samples.begin(), passes[count].samples.end()));
        }
        for (std::size_t again = 0; cache_ && again < count; ++again) {
            seconds.cached += runPass(passes[again], RandomKey(again + 1).with(passes[again].training ? 1 : 0));
        }
        return count == 0 ? Pace() : Pace{seconds.fresh / samples, (cache_ ? seconds.cached : seconds.fresh) / samples};
    }

    double runPass(const PassShape& shape, RandomKey key) {
        Draws draws{key};
        std::vector<Waveform> audio;
        for (const std::int64_t samples : shape.samples) {
            const RandomKey clip = draws.clips.emplace_back(key.with(audio.size()));
            for (std::uint64_t i = 0; float& value : audio.emplace_back(static_cast<std::size_t>(samples))) {
                value = static_cast<float>(clip.with(i++).uniform() - 0.5);
            }
        }
        if (job_.plan.kernels.padded || !shape.training) {
            optimizer_.releaseGradients();
        }
        const at::AutoGradMode withGradients(shape.training);
        const PassSettings settings{methodFor(job_.plan, lengthsOf(audio), plan_, shape.training),
                                    shape.training ? std::optional(draws) : std::nullopt,
                                    {[this](Block) { monitor_.check(); }}};
        const Stopwatch watch;
        FrozenCache* cache = cache_ ? &*cache_ : nullptr;
        if (shape.training && spansBatch(model_.plan) && std::ssize(audio) < job_.experiment.train.batch) {
            const at::NoGradGuard noGradients;
            PassSettings firstPass = settings;
            firstPass.isFirstPass = true;
            firstPassHeads(encode(model_, audio, firstPass, cache));
        }
        at::Tensor loss;
        for (const Outputs& outputs : runHeads(encode(model_, audio, settings, cache))) {
            loss = loss.defined() ? loss.add(outputs.values.mean()) : outputs.values.mean();
        }
        if (loss.requires_grad()) {
            loss.backward();
        }
        if (cache != nullptr) {
            cache->settle();
        }
        waitFor(model_.compute.device);
        return watch.seconds();
    }

    double timeUpdate() {
        const Stopwatch watch;
        static_cast<void>(optimizer_.gradientNorm());
        optimizer_.step(0, 1);
        optimizer_.releaseGradients();
        optimizer_.holdGradients();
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
