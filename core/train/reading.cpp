#include "train/reading.h"

#include "plan/excerpts.h"
#include "run/class_scores.h"
#include "train/passes.h"

#include <ATen/core/grad_mode.h>

namespace headroom {
namespace {

/// Windows wait here until a micro-batch of them has gone well, so that one which fails can be cut anew.
class WindowQueue {
public:
    explicit WindowQueue(const Reading& reading)
        : reading_(reading), spec_(reading.model.plan.spec),
          loader_(
              [&reading, next = reading.ids.begin()]() mutable {
                  return next == reading.ids.end() ? std::nullopt : std::optional(reading.clips[*next++].path);
              },
              spec_.audioFormat()) {}

    [[nodiscard]] bool isEmpty() const { return windows_.empty() && loaded_ == reading_.ids.size(); }

    std::vector<Window> nextBatch(const MemoryPlan& plan) {
        std::vector<Window> batch;
        for (std::int64_t frames = 0; batch.size() < windows_.size() || loadClip();) {
            frames += windows_[batch.size()].frames;
            if (!plan.admits(std::ssize(batch), frames)) {
                break;
            }
            batch.push_back(windows_[batch.size()]);
        }
        return batch;
    }

    [[nodiscard]] std::span<const Waveform> audio(std::size_t count) const { return {audio_.data(), count}; }

    void pop(std::ptrdiff_t count) {
        windows_.erase(windows_.begin(), windows_.begin() + count);
        audio_.erase(audio_.begin(), audio_.begin() + count);
    }

private:
    bool loadClip() {
        if (loaded_ == reading_.ids.size()) {
            return false;
        }
        const Waveform clip = loader_.next();
        auto first = clip.begin();
        for (const std::int64_t samples : windowLengths(std::ssize(clip), reading_.mostSamples)) {
            audio_.emplace_back(first, first + samples);
            first += samples;
            windows_.push_back({reading_.ids[loaded_], first == clip.end(), spec_.framesFor(samples)});
        }
        ++loaded_;
        return true;
    }

    const Reading& reading_;
    const ModelSpec& spec_;
    AudioLoader loader_;
    std::size_t loaded_ = 0;
    std::vector<Window> windows_;
    std::vector<Waveform> audio_;
};

} // namespace

void readWindows(const Reading& reading, const std::function<std::vector<at::Tensor>(Encoded)>& work,
                 const std::function<void(const std::vector<Window>&, const std::vector<at::Tensor>&)>& consume) {
    const at::NoGradGuard noGradients;
    WindowQueue queue(reading);
    while (!queue.isEmpty()) {
        std::vector<Window> batch;
        std::vector<at::Tensor> results;
        // Decoding stays outside the attempt: a clip that was taken from the loader could not be taken again.
        queue.nextBatch(reading.recovery.plan());
        reading.recovery.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
            results.clear();
            batch = queue.nextBatch(plan);
            inFlight.phase = "evaluation";
            inFlight.clips.resize(batch.size());
            std::ranges::transform(batch, inFlight.clips.begin(), &Window::clip);
            const auto audio = queue.audio(batch.size());
            results =
                work(encode(reading.model, audio, {methodFor(plan, audio, reading.model.plan, false)}, reading.cache));
            reading.afterWork();
        });
        queue.pop(std::ssize(batch));
        consume(batch, results);
    }
}

void classifyClips(const Reading& reading, const std::function<void(std::size_t, std::span<const float>)>& consume) {
    WindowMean mean;
    readWindows(
        reading, [](Encoded encoded) { return std::vector{classify(std::move(encoded)).cpu()}; },
        [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& results) {
            for (std::int64_t row = 0; const Window& window : windows) {
                mean.add(valuesOf(results.front()[row++]), window.frames);
                if (window.endsClip) {
                    consume(window.clip, std::exchange(mean, {}).logProbabilities());
                }
            }
        });
}

} // namespace headroom
