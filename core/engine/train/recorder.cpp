#include "engine/train/recorder.h"

#include "base/system.h"

#include <utility>

namespace headroom {
namespace {

constexpr double secondsBetweenEvents = 0.2;
constexpr double secondsBetweenLooks = 0.5;

} // namespace

Recorder::Recorder(Meter& meter, Settings settings, const EventSink& sink)
    : meter_(meter), settings_(std::move(settings)), sink_(sink), chunk_{settings_.header} {
    lookAround();
    last_.around = around_;
    begin(Phase::Load);
}

void Recorder::begin(Phase phase, Owner owner) {
    phase_ = phase;
    owner_ = owner;
    const bool forward = phase == Phase::Forward || phase == Phase::Evaluation;
    AllocationTag{forward ? TensorKind::Activations : TensorKind::Workspace, owner}.makeCurrent();
}

void Recorder::setPass(std::optional<TracePass> pass) {
    pass_ = std::move(pass);
    passIsInChunk_ = false;
}

void Recorder::passTo(Phase phase, Owner owner) {
    // A long trace samples only whole phases. Their peaks still have every block's share.
    if (phase != phase_ || traceBytes_ < settings_.detailedBytes) {
        sample({});
    }
    begin(phase, owner);
}

std::int64_t Recorder::endPhase(const Ending& ending) {
    if (sinceLooked_.seconds() >= secondsBetweenLooks) {
        lookAround();
    }
    sample(ending);
    position_ = ending.position;
    // The first samples all go out, so that even a run of a few quick steps has a chart.
    constexpr std::int64_t unthrottled = 12;
    if (events_ < unthrottled || sinceEvent_.seconds() >= secondsBetweenEvents) {
        publishEvent();
    }
    publishTrace();
    return std::exchange(phasePeakBytes_, 0);
}

void Recorder::publishTrace() {
    constexpr std::size_t mostSamples = 512;
    if (encoder_.count() >= mostSamples || (encoder_.count() > 0 && sinceChunk_.seconds() >= secondsBetweenLooks)) {
        publishChunk();
    }
}

void Recorder::flush() {
    sample({});
    publishEvent();
    publishChunk();
}

void Recorder::lookAround() {
    around_ = meter_.surroundings();
    std::error_code unknown;
    const auto space = std::filesystem::space(settings_.disk, unknown);
    around_.diskFreeBytes = unknown ? -1 : static_cast<std::int64_t>(space.available);
    // On the CPU, the list would mean reading every process.
    if (settings_.header.device != "cpu") {
        programs_ = describePrograms(meter_.otherPrograms());
    }
    sinceLooked_.restart();
}

std::int64_t Recorder::peakBytes() const {
    return std::max(settings_.earlierPeakBytes, last_.summary.at(SummaryRow::Allocated).peak);
}

void Recorder::sample(const Ending& ending) {
    if (settings_.beforeSample) {
        settings_.beforeSample();
    }
    if (pass_ && !std::exchange(passIsInChunk_, true)) {
        chunk_.passes.push_back(*pass_);
        pass_->goesOn = true;
    }
    last_ = ending.failure != nullptr ? meter_.sampleAt(*ending.failure) : meter_.sample();
    last_.microseconds = std::llround(1e6 * (clock_.seconds() - pausedSeconds_));
    last_.step = step_;
    last_.phase = phase_;
    last_.owner = owner_;
    last_.pass = pass_ ? std::ssize(chunk_.passes) - 1 : -1;
    last_.failed = ending.failure != nullptr;
    last_.loss = static_cast<float>(ending.loss);
    last_.forecastBytes = forecastBytes_;
    last_.around = around_;
    encoder_.add(last_);
    phasePeakBytes_ = std::max(phasePeakBytes_, last_.peakBytes);
    unpublishedPeakBytes_ = std::max(unpublishedPeakBytes_, last_.peakBytes);
    mostNonReleasable_ = std::max(mostNonReleasable_, last_.summary.at(SummaryRow::NonReleasable).current);
}

void Recorder::publishChunk() {
    chunk_.samples = encoder_.take();
    chunk_.programs = programs_;
    traceBytes_ += std::ssize(chunk_.samples);
    passIsInChunk_ = false;
    sinceChunk_.restart();
    // If the disk refuses this chunk, the next must carry the header.
    const TraceChunk whole = std::exchange(chunk_, {chunk_.header});
    sink_(whole);
    chunk_.header.reset();
}

void Recorder::publishEvent() {
    MemoryEvent event{position_, std::string(phaseName(phase_)), statsOf(last_, settings_.header.device != "cpu")};
    event.stats.recentPeakBytes = std::exchange(unpublishedPeakBytes_, 0);
    event.stats.peakBytes = peakBytes();
    sinceEvent_.restart();
    ++events_;
    sink_(event);
}

} // namespace headroom
