#include "engine/train/executor.h"

#include "base/system.h"
#include "batches/crops.h"
#include "memory/planner/forecast_wording.h"
#include "models/owners.h"
#include "runs/run_folder.h"

#include <utility>

namespace headroom {
namespace {

/// A rank's clips of every step from `first` on, in order.
AudioLoader::Playlist stepsFrom(std::int64_t first, const Job& job, const DistributedSampler& sampler) {
    return [&job, sampler, order = job.stepOrder(), step = first,
            left = ClipIds()]() mutable -> std::optional<AudioSource> {
        while (left.empty()) {
            if (step > job.length.steps || !job.model.role.readsAudio()) {
                return std::nullopt;
            }
            left = sampler.shareOf(order.clipsOf(step++));
            std::ranges::reverse(left);
        }
        const std::size_t clip = left.back();
        left.pop_back();
        return job.dataset.clips[clip].source();
    };
}

Recorder::Settings recordingOf(const Job& job, const RunPlan& plan, const RunSummary& summary,
                               const Executor::Settings& settings) {
    const PlanOption& first = plan.options.front();
    const auto wait = [device = c10::Device(plan.device.device)] { waitFor(device); };
    return {{plan.device.device, "Plan: " + describePlan(first.plan) + ", " + describeOffDevice(first.offDevice) + ".",
             ownerNames(job.model.selection)},
            summary.peakBytes,
            settings.folder,
            settings.waitsForDevice ? wait : std::function<void()>()};
}

} // namespace

Progress scoringOf(Part part, const ClipIds& clips) {
    return {c10::str("Scoring the ", partName(part), " split"), 0, std::ssize(clips)};
}

Executor::Executor(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink, Settings settings)
    : job_(job), plan_(plan), summary_(summary), sink_(sink), settings_(std::move(settings)), order_(job.stepOrder()),
      sampler_(job.experiment, job.model, job.dataset.clips), clipNames_(shortNames(job.dataset.clips)),
      meter_(makeMeter(plan.device)), recorder_(*meter_, recordingOf(job, plan, summary, settings_), sink),
      memoryMonitor_(job, plan, *meter_, recorder_),
      recovery_(plan.options, plan.device, *meter_, job.dataset.clips, [this](const Event& event) { hear(event); },
                {[this](const MemoryPlan& moved) {
                     if (learner_) {
                         learner_->place(moved);
                         noteOffDevice();
                     }
                 },
                 [this](Incident& incident, const InFlight& inFlight, const PlanOption& option) {
                     examine(incident, inFlight, option);
                 }}) {}

void Executor::loadOwnPart(const Monitor& monitor, const fs::path& checkpoint) {
    const PlanOption& top = plan_.options.front();
    summary_.plannedPeakBytes = summary_.steps > 0 ? std::max(summary_.plannedPeakBytes, top.peakBytes) : top.peakBytes;
    hear(PlanEvent{summary_.steps, "start", top.plan, top.peakBytes, top.offDevice});
    if (plan_.cache.place != CachePlace::Off) {
        blobs_ = openBlobCache(plan_.cache, sink_);
    }
    recorder_.setStep(summary_.steps);
    recovery_.enterStep(summary_.steps);
    recovery_.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
        inFlight.phase = Phase::Load;
        try {
            Compute compute = activate(plan_.device);
            if (!settings_.folder.empty() && areOnOneDisk(compute.stateFolder, settings_.folder)) {
                compute.keepFreeDiskBytes = checkpointBytes(job_.model);
            }
            learner_.emplace(job_, compute, plan, blobs_.get(), monitor);
            if (!checkpoint.empty()) {
                readTensorsInto(learner_->optimizer().state(), checkpoint / RunFolder::optimizerName);
            }
            endPhase(static_cast<double>(summary_.steps));
        } catch (...) {
            learner_.reset();
            throw;
        }
    });
    memoryMonitor_.start(holdings());
}

Learner::Outcome Executor::step(std::int64_t number, LossScale& lossScale) {
    reachSafePoint();
    enterStep();
    Learner::Outcome outcome;
    recovery_.attempt([&](const MemoryPlan& plan, InFlight& inFlight) {
        const auto batches = loadMicroBatches(number, plan);
        inFlight = {Phase::Forward, batches.front()};
        outcome = learner_->step(number, batches, plan, lossScale, loader(), hooksOf(plan, inFlight));
    });
    outcome.event.epoch = order_.epochOf(number);
    outcome.event.audioSeconds = audioSecondsOf(order_.clipsOf(number));
    return outcome;
}

void Executor::enterStep(bool again) {
    recorder_.setStep(summary_.steps + 1);
    recorder_.begin(Phase::Load);
    recovery_.enterStep(summary_.steps + 1);
    if (!again) {
        recovery_.considerSteppingUp();
    }
}

double Executor::audioSecondsOf(const ClipIds& clips) const {
    const double most =
        static_cast<double>(mostSamples(job_.experiment.data, job_.model.spec)) / job_.model.spec.sampleRate;
    double seconds = 0;
    for (const std::size_t clip : clips) {
        seconds += std::min(job_.dataset.clips[clip].audio.seconds(), most);
    }
    return seconds;
}

void Executor::endStep(double loss) {
    meter_->inventory().markLeftOvers();
    recorder_.endPhase({static_cast<double>(summary_.steps), loss});
    for (const Alarm& alarm : memoryMonitor_.observe(holdings())) {
        sink_(alarm);
    }
}

std::vector<ClipIds> Executor::loadMicroBatches(std::int64_t number, const MemoryPlan& plan) {
    // A step that failed has taken some of its clips.
    if (std::exchange(loadersStep_, number + 1) != number) {
        loader_.emplace(stepsFrom(number, job_, sampler_), job_.model.spec.audioFormat());
    }
    return microBatches(job_.model.role.readsAudio() ? sampler_.shareOf(order_.clipsOf(number)) : ClipIds(),
                        job_.dataset.clips, job_.model.spec, plan, learner_->mostSamples(),
                        {job_.experiment.augment, job_.model.spec}, stepKey(job_.experiment.train.seed, number));
}

StepHooks Executor::hooksOf(const MemoryPlan& plan, InFlight& inFlight) {
    const auto turnTo = [this, &inFlight](InFlight next, Phase phase) {
        inFlight = std::move(next);
        recorder_.setPass(std::nullopt);
        recorder_.begin(phase);
    };
    StepHooks hooks;
    hooks.beforeLoad = [this, turnTo](const ClipIds& clips) {
        turnTo({Phase::Forward, clips}, Phase::Load);
        reachSafePoint();
    };
    hooks.beforeForward = [this, &inFlight](const ClipIds&, const BatchLengths& lengths) {
        beginPass(Phase::Forward, inFlight, lengths);
    };
    hooks.beforeBackward = [this, &inFlight](const ClipIds& clips, const BatchLengths& lengths) {
        inFlight.phase = Phase::Backward;
        if (std::exchange(inFlight.clips, clips) != clips) {
            describePass(inFlight, lengths);
        }
        recorder_.begin(Phase::Backward, ownerOf(job_.model.role.lastBlock(), job_.model.selection));
        reachSafePoint();
    };
    hooks.beforeStreamed = [this, &inFlight](const ClipIds& clips, const BatchLengths& lengths, Block block,
                                             bool goesBack) {
        inFlight = {goesBack ? Phase::Backward : Phase::Forward, clips};
        enterStreamed(inFlight.phase, block, inFlight, lengths);
    };
    hooks.afterPhase = [this, &plan](double done) {
        tagGradients(plan);
        endPhase(static_cast<double>(summary_.steps) + done);
    };
    // Not a point to stop at: only the update is left, so the step is finished rather than thrown away.
    hooks.afterPasses = [turnTo] { turnTo({Phase::Optimizer}, Phase::Optimizer); };
    hooks.blocks.afterForward = [this](Block block) { leaveBlock(Phase::Forward, block); };
    hooks.blocks.beforeBackward = [this, &plan](Block block) {
        tagGradients(plan);
        enterBackward(block);
    };
    return hooks;
}

std::unique_ptr<JobScorer> Executor::evaluate(Part part) {
    const ClipIds& clips = job_.split.of(part);
    if (clips.empty()) {
        return nullptr;
    }
    Progress progress = scoringOf(part, clips);
    sink_(progress);
    auto scorer = std::make_unique<JobScorer>(job_, Scoring::HeldOut);
    readOutputs(loopOver(clips, &progress), [&](std::size_t clip, const ClipOutputs& outputs) {
        scorer->add(clip, outputs);
        ++progress.done;
    });
    return scorer;
}

EvaluationLoop Executor::loopOver(const ClipIds& clips, const Progress* progress) {
    recorder_.begin(Phase::Evaluation);
    const auto afterWork = [this, progress] {
        endPhase(static_cast<double>(summary_.steps));
        recorder_.setPass(std::nullopt);
        recorder_.begin(Phase::Evaluation);
        if (progress != nullptr) {
            sink_(*progress);
        }
        reachSafePoint();
    };
    return {
        learner_->model(),
        job_.dataset.clips,
        clips,
        recovery_,
        learner_->mostSamples(),
        learner_->cache(),
        afterWork,
        [this](InFlight& inFlight, const BatchLengths& lengths) { beginPass(Phase::Evaluation, inFlight, lengths); },
        {[this](Block block) { leaveBlock(Phase::Evaluation, block); }},
        [this](InFlight& inFlight, const BatchLengths& lengths, Block block) {
            enterStreamed(Phase::Evaluation, block, inFlight, lengths);
        }};
}

void Executor::save(const std::function<void()>& write) {
    recorder_.setPass(std::nullopt);
    recorder_.begin(Phase::Saving);
    write();
    recorder_.lookAround();
}

void Executor::flushOwnMemory() {
    recorder_.flush();
    summary_.peakBytes = std::max(summary_.peakBytes, recorder_.peakBytes());
    summary_.residentPeakBytes = std::max(summary_.residentPeakBytes, peakResidentBytes());
}

void Executor::beginPass(Phase phase, InFlight& inFlight, const BatchLengths& lengths) {
    // A cached prefix is one span, under its last block.
    const FrozenCache* cache = learner_->cache();
    const Block first = cache != nullptr ? cache->lastBlock() : job_.model.role.firstBlock();
    recorder_.passTo(phase, ownerOf(std::max(first, recovery_.plan().streamedBlocks), job_.model.selection));
    describePass(inFlight, lengths);
}

void Executor::enterStreamed(Phase phase, Block block, InFlight& inFlight, const BatchLengths& lengths) {
    recorder_.passTo(phase, ownerOf(block, job_.model.selection));
    describePass(inFlight, lengths);
    reachSafePoint();
}

void Executor::describePass(InFlight& inFlight, const BatchLengths& lengths) {
    TracePass pass;
    for (std::size_t i = 0; i < lengths.samples.size(); ++i) {
        pass.clips.push_back(clipNames_[inFlight.clips[i]]);
        pass.seconds.push_back(static_cast<double>(lengths.samples[i]) / job_.model.spec.sampleRate);
    }
    inFlight.seconds = pass.seconds;
    recorder_.setPass(std::move(pass));
}

void Executor::leaveBlock(Phase phase, Block block) {
    recorder_.passTo(phase, ownerOf(block + 1, job_.model.selection));
    recorder_.publishTrace();
    reachSafePoint();
}

void Executor::enterBackward(Block block) {
    // A dropped layer shares its output with the block below, and is reported after it.
    if (const Owner owner = ownerOf(block, job_.model.selection); owner < recorder_.owner()) {
        recorder_.passTo(Phase::Backward, owner);
    }
}

/// A script's gradients are made within the backward pass, as any of its scratch is.
void Executor::tagGradients(const MemoryPlan& plan) {
    if (plan.kernels.padded) {
        learner_->optimizer().tagGradients(meter_->inventory());
    }
}

void Executor::endPhase(double position) {
    const std::int64_t peakBytes = recorder_.endPhase({position});
    noteOffDevice();
    recentPeakBytes_ = std::max(recentPeakBytes_, peakBytes);
    overBudgetBytes_ = peakBytes > plan_.device.budgetBytes ? peakBytes : 0;
    meter_->enforceBudget(peakBytes);
}

void Executor::noteOffDevice() {
    summary_.hostPeakBytes = std::max(summary_.hostPeakBytes, holdings().hostBytes);
    summary_.filePeakBytes = std::max(summary_.filePeakBytes, learner_ ? learner_->model().offDevice().fileBytes : 0);
}

void Executor::examine(Incident& incident, const InFlight& inFlight, const PlanOption& option) {
    incident.rank = job_.model.role.isAlone() ? std::nullopt : std::optional(job_.model.role.rank);
    const OomSnapshot snapshot = meter_->takeOomSnapshot();
    if (snapshot.owner != noOwner) {
        incident.block = job_.model.spec.blocks.titleOf(blockOf(snapshot.owner, job_.model.selection));
    }
    for (std::size_t i = 0; i < inFlight.seconds.size(); ++i) {
        incident.clipsInFlight.clips.push_back(clipNames_[inFlight.clips[i]]);
    }
    incident.clipsInFlight.seconds = inFlight.seconds;
    const auto position = static_cast<double>(summary_.steps);
    recorder_.begin(inFlight.phase, snapshot.owner);
    const std::int64_t peakBytes = recorder_.endPhase({position, notANumber, &snapshot});
    recorder_.setPass(std::nullopt);
    recorder_.begin(inFlight.phase == Phase::Evaluation ? Phase::Evaluation : Phase::Load);
    meter_->releaseSpare();
    recorder_.lookAround();
    recorder_.endPhase({position});
    incident.report = memoryMonitor_.examine(
        incident, inFlight, snapshot, std::max(peakBytes, std::exchange(overBudgetBytes_, 0)), option, holdings());
}

void Executor::hear(const Event& event) {
    if (std::holds_alternative<RecoveryEvent>(event)) {
        ++summary_.oomRecoveries;
    } else if (const auto* moved = std::get_if<PlanEvent>(&event)) {
        recorder_.setForecast(moved->peakBytes);
    }
    sink_(event);
}

MemoryMonitor::Holdings Executor::holdings() {
    if (!learner_) {
        return {};
    }
    return {learner_->optimizer().deviceBytes() + learner_->parameters().deviceBytes(),
            learner_->model().offDevice().ramBytes + (blobs_ ? blobs_->hostBytes() : 0)};
}

void Executor::reachSafePoint() const {
    if (settings_.atSafePoint) {
        settings_.atSafePoint();
    }
}

} // namespace headroom
