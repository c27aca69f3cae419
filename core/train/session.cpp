#include "train/session.h"

#include "base/system.h"
#include "train/reading.h"

namespace headroom {
namespace {

/// The clips of every step from `first` on, in order.
AudioLoader::Playlist stepsFrom(std::int64_t first, const Job& job) {
    return [&job, order = job.stepOrder(), step = first, left = ClipIds()]() mutable -> std::optional<fs::path> {
        if (left.empty()) {
            if (step > job.length.steps) {
                return std::nullopt;
            }
            left = order.clipsOf(step++);
            std::ranges::reverse(left);
        }
        const std::size_t clip = left.back();
        left.pop_back();
        return job.dataset.clips[clip].path;
    };
}

} // namespace

Session::Session(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink, Watchers watchers)
    : job_(job), plan_(plan), summary_(summary), sink_(sink), watchers_(std::move(watchers)), order_(job.stepOrder()),
      meter_(makeMeter(plan.device)), memory_(*meter_, summary.peakBytes, sink),
      recovery_(
          plan.rungs, plan.device, *meter_, job.dataset.clips, [this](const Event& event) { hear(event); },
          [this](const MemoryPlan& moved) {
              if (learner_) {
                  learner_->optimizer().place(moved.optimizerOnHost);
              }
          }) {}

void Session::hear(const Event& event) {
    if (const auto* failure = std::get_if<RecoveryEvent>(&event)) {
        ++summary_.oomRecoveries;
        loader_.reset(); // A step that failed has taken some of its clips.
        // The failed work's peak must not count against the next.
        memory_.record(failure->phase.c_str(), static_cast<double>(summary_.steps));
    }
    sink_(event);
}

void Session::load(const Monitor& monitor, const std::function<void(Learner&)>& restore) {
    const Rung& top = plan_.rungs.front();
    summary_.plannedPeakBytes = summary_.steps > 0 ? std::max(summary_.plannedPeakBytes, top.peakBytes) : top.peakBytes;
    sink_(PlanEvent{summary_.steps, "start", top.plan, top.peakBytes});
    if (plan_.cache.place != CachePlace::Off) {
        blobs_ = openBlobCache(plan_.cache, sink_);
    }
    recovery_.enterStep(summary_.steps);
    recovery_.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
        inFlight.phase = "load";
        try {
            learner_.emplace(job_, activate(plan_.device), plan.optimizerOnHost, blobs_.get(), monitor);
            if (restore) {
                restore(*learner_);
            }
            meter_->enforceBudget(endPhase("load", static_cast<double>(summary_.steps)));
        } catch (...) {
            learner_.reset();
            throw;
        }
    });
}

Learner::Outcome Session::step(std::int64_t number, LossScale& lossScale) {
    reachSafePoint();
    recovery_.enterStep(number);
    recovery_.considerClimbing();
    Learner::Outcome outcome;
    recovery_.attempt(
        [&](const MemoryPlan& plan, InFlight& inFlight) { outcome = tryStep(number, plan, lossScale, inFlight); });
    outcome.event.epoch = order_.epochOf(number);
    const double mostSeconds = static_cast<double>(learner_->mostSamples()) / job_.model.spec.sampleRate;
    for (const std::size_t clip : order_.clipsOf(number)) {
        outcome.event.audioSeconds += std::min(job_.dataset.clips[clip].audio.seconds(), mostSeconds);
    }
    return outcome;
}

void Session::endStep() {
    endPhase("optimizer", static_cast<double>(summary_.steps));
}

Learner::Outcome Session::tryStep(std::int64_t number, const MemoryPlan& plan, LossScale& lossScale,
                                  InFlight& inFlight) {
    if (!loader_) {
        loader_.emplace(stepsFrom(number, job_), job_.model.spec.audioFormat());
    }
    const auto batches =
        microBatches(order_.clipsOf(number), job_.dataset.clips, job_.model.spec, plan, learner_->mostSamples());
    auto batch = batches.begin();
    inFlight = {"forward", *batch};
    const auto afterPhase = [&](const char* phase, double done) {
        meter_->enforceBudget(endPhase(phase, static_cast<double>(number - 1) + done));
        if (inFlight.phase == "forward") {
            inFlight.phase = "backward";
        } else if (++batch != batches.end()) {
            inFlight = {"forward", *batch};
        } else {
            inFlight = {"optimizer"};
            return; // Only the update is left, so the step is finished rather than thrown away.
        }
        reachSafePoint();
    };
    const auto afterBlock = [this](Block block) {
        if (watchers_.afterBlock) {
            watchers_.afterBlock(block);
        }
        reachSafePoint();
    };
    return learner_->step(number, batches, plan, lossScale, *loader_, {afterPhase, afterBlock});
}

std::unique_ptr<Scorer> Session::evaluate(Part part) {
    const ClipIds& clips = job_.split.of(part);
    if (clips.empty()) {
        return nullptr;
    }
    Progress progress{c10::str("Scoring the ", partName(part), " split"), 0, std::ssize(clips)};
    sink_(progress);
    auto scorer = learner_->task().makeScorer(true);
    const auto afterWork = [&] {
        meter_->enforceBudget(endPhase("evaluation", static_cast<double>(summary_.steps)));
        sink_(progress);
        reachSafePoint();
    };
    classifyClips({learner_->model(), job_.dataset.clips, clips, recovery_, learner_->mostSamples(), learner_->cache(),
                   afterWork},
                  [&](std::size_t clip, std::span<const float> outputs) {
                      scorer->add(clip, outputs);
                      ++progress.done;
                  });
    return scorer;
}

MemoryStats Session::endPhase(const char* phase, double position) {
    const MemoryStats stats = memory_.record(phase, position);
    summary_.hostPeakBytes =
        std::max(summary_.hostPeakBytes, learner_->optimizer().bytes(true) + (blobs_ ? blobs_->hostBytes() : 0));
    if (watchers_.afterPhase) {
        watchers_.afterPhase(phase, stats);
    }
    return stats;
}

void Session::flushMemory() {
    summary_.peakBytes = memory_.flush();
    summary_.residentPeakBytes = std::max(summary_.residentPeakBytes, peakResidentBytes());
}

void Session::reachSafePoint() const {
    if (watchers_.atSafePoint) {
        watchers_.atSafePoint();
    }
}

} // namespace headroom
