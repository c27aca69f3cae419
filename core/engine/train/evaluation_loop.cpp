#include "engine/train/evaluation_loop.h"

#include "batches/crops.h"
#include "engine/model/streamed_pass.h"
#include "engine/train/passes.h"

#include <ATen/core/grad_mode.h>

namespace headroom {
namespace {

/// Windows wait here until a micro-batch of them has gone well, so that one which fails can be cut anew.
class WindowQueue {
public:
    explicit WindowQueue(const EvaluationLoop& loop)
        : loop_(loop), spec_(loop.model.plan.spec),
          loader_(
              [&loop, next = loop.ids.begin()]() mutable {
                  return next == loop.ids.end() ? std::nullopt : std::optional(loop.clips[*next++].source());
              },
              spec_.audioFormat()) {}

    [[nodiscard]] bool isEmpty() const { return windows_.empty() && loaded_ == loop_.ids.size(); }

    /// After the first `skipped` windows.
    std::vector<Window> nextBatch(const MemoryPlan& plan, std::size_t skipped = 0) {
        std::vector<Window> batch;
        for (std::int64_t frames = 0; skipped + batch.size() < windows_.size() || loadClip();) {
            const Window& next = windows_[skipped + batch.size()];
            frames += next.frames;
            if (!plan.admits(std::ssize(batch), frames)) {
                break;
            }
            batch.push_back(next);
        }
        return batch;
    }

    /// Valid until the queue changes.
    [[nodiscard]] std::span<const Waveform> audio(std::size_t count, std::size_t skipped = 0) const {
        return std::span(audio_).subspan(skipped, count);
    }

    void pop(std::ptrdiff_t count) {
        windows_.erase(windows_.begin(), windows_.begin() + count);
        audio_.erase(audio_.begin(), audio_.begin() + count);
    }

private:
    bool loadClip() {
        if (loaded_ == loop_.ids.size()) {
            return false;
        }
        // If memory runs out in here, the clip must still be there for the next try.
        if (pending_.empty()) {
            pending_ = loader_.next(loop_.monitor);
        }
        const std::int64_t samples = std::ssize(pending_);
        const Windows cut(samples, samples <= loop_.wholeSamples ? samples : loop_.mostSamples);
        std::vector<Waveform> parts;
        for (auto first = pending_.begin(); first != pending_.end(); first += std::ssize(parts.back())) {
            parts.emplace_back(first, first + cut.lengthOf(std::ssize(parts)));
        }
        windows_.reserve(windows_.size() + parts.size());
        audio_.reserve(audio_.size() + parts.size());
        for (Waveform& part : parts) {
            windows_.push_back({loop_.ids[loaded_], &part == &parts.back(), spec_.framesFor(std::ssize(part))});
            audio_.push_back(std::move(part));
        }
        pending_ = Waveform();
        ++loaded_;
        return true;
    }

    const EvaluationLoop& loop_;
    const ModelSpec& spec_;
    AudioLoader loader_;
    Waveform pending_;
    std::size_t loaded_ = 0;
    std::vector<Window> windows_;
    std::vector<Waveform> audio_;
};

void describe(InFlight& inFlight, const std::vector<Window>& batch) {
    inFlight.clips.resize(batch.size());
    std::ranges::transform(batch, inFlight.clips.begin(), &Window::clip);
}

/// The queue's next micro-batches, once they have been through the streamed blocks.
class StreamedWindows {
public:
    StreamedWindows(const EvaluationLoop& loop, WindowQueue& queue, const MemoryPlan& plan, InFlight& inFlight) {
        const Model& model = loop.model;
        const auto cached = loop.cache != nullptr ? std::optional(loop.cache->lastBlock()) : std::nullopt;
        std::int64_t room = StreamSchedule(model.plan, plan.streamedBlocks, cached, std::nullopt).mostEvaluatedFrames();
        std::vector<std::vector<Window>> groups;
        for (std::size_t taken = 0;; taken += groups.back().size()) {
            std::vector<Window> next = queue.nextBatch(plan, taken);
            std::ranges::for_each(next, [&](const Window& window) { room -= window.frames; });
            if (next.empty() || (room < 0 && taken > 0)) {
                break;
            }
            groups.push_back(std::move(next));
        }
        std::vector<StreamedPass::Batch> batches;
        for (std::size_t taken = 0; const std::vector<Window>& group : groups) {
            const auto audio = queue.audio(group.size(), std::exchange(taken, taken + group.size()));
            const BatchLengths lengths = lengthsOf(audio, model.plan.pretrains());
            batches.push_back({audio, lengths, {methodFor(plan, lengths, model.plan, false)}});
        }
        const auto beforePass = [&](std::size_t batch, Block block, bool) {
            describe(inFlight, groups[batch]);
            if (loop.beforeStreamed) {
                loop.beforeStreamed(inFlight, batches[batch].lengths, block);
            }
        };
        streamed_.emplace(model, batches, std::nullopt, loop.cache).forward({beforePass, [&](bool) {
                                                                                 loop.afterWork();
                                                                             }});
        count_ = groups.size();
    }

    [[nodiscard]] bool isUsedUp() const { return next_ == count_; }

    Encoded encodeNext(const PassSettings& settings) {
        std::vector<at::Tensor> none;
        return streamed_.value().encodeRest(next_++, settings, none);
    }

private:
    std::optional<StreamedPass> streamed_;
    std::size_t count_ = 0;
    std::size_t next_ = 0;
};

} // namespace

void readWindows(const EvaluationLoop& loop, const std::function<std::vector<at::Tensor>(Encoded)>& work,
                 const std::function<void(const std::vector<Window>&, const std::vector<at::Tensor>&)>& consume) {
    const at::NoGradGuard noGradients;
    WindowQueue queue(loop);
    std::unique_ptr<StreamedWindows> unfinished;
    while (!queue.isEmpty()) {
        std::vector<Window> batch;
        std::vector<at::Tensor> results;
        loop.recovery.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
            inFlight.phase = Phase::Evaluation;
            auto streamed = std::move(unfinished); // A failure ends it, since the next plan cuts the windows anew.
            if (plan.streams() && !streamed) {
                streamed = std::make_unique<StreamedWindows>(loop, queue, plan, inFlight);
            }
            batch = queue.nextBatch(plan);
            describe(inFlight, batch);
            const auto audio = queue.audio(batch.size());
            if (loop.beforeWork) {
                loop.beforeWork(inFlight, lengthsOf(audio));
            }
            const PassSettings settings{methodFor(plan, lengthsOf(audio), loop.model.plan, false), std::nullopt,
                                        loop.hooks};
            auto made =
                work(streamed ? streamed->encodeNext(settings) : encode(loop.model, audio, settings, loop.cache));
            if (loop.cache != nullptr) {
                loop.cache->settle();
            }
            loop.afterWork();
            results = std::move(made);
            unfinished = streamed && !streamed->isUsedUp() ? std::move(streamed) : nullptr;
        });
        queue.pop(std::ssize(batch));
        consume(batch, results);
    }
}

ClipJoin::ClipJoin(const ModelPlan& model) {
    std::ranges::transform(model.heads, std::back_inserter(joins_),
                           [](const HeadLayout& head) { return WindowJoin(head.joining); });
}

void ClipJoin::add(const std::vector<Window>& windows, const std::vector<at::Tensor>& results,
                   const ClipSink& consume) {
    for (std::size_t i = 0; i < windows.size(); ++i) {
        for (std::size_t head = 0; head < joins_.size(); ++head) {
            joins_[head].add(valuesOf(results[head * windows.size() + i]), windows[i].frames);
        }
        if (windows[i].endsClip) {
            ClipOutputs outputs(joins_.size());
            std::ranges::transform(joins_, outputs.begin(), &WindowJoin::take);
            consume(windows[i].clip, outputs);
        }
    }
}

void readJoined(const EvaluationLoop& loop, ClipJoin join, const std::function<std::vector<at::Tensor>(Encoded)>& work,
                const ClipSink& consume) {
    readWindows(loop, work, [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& results) {
        join.add(windows, results, consume);
    });
}

void readOutputs(const EvaluationLoop& loop, const ClipSink& consume) {
    readJoined(loop, ClipJoin(loop.model.plan), runHeadsToHost, consume);
}

} // namespace headroom
