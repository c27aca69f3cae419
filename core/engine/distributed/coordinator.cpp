#include "engine/distributed/coordinator.h"

#include "runs/event_json.h"

#include <ATen/ops/from_blob.h>

namespace headroom {
namespace {

bool allSay(const std::vector<Message>& replies, const char* what, bool answer = true) {
    return std::ranges::all_of(replies, [&](const Message& reply) { return reply.head[what] == answer; });
}

} // namespace

Coordinator::Coordinator(const Job& job, const RunPlan& plan, RunSummary& summary, const EventSink& sink,
                         Settings settings, TensorGroup& processGroup)
    : Executor(job, plan, summary, sink, std::move(settings)), processGroup_(processGroup), summary_(summary),
      sink_(sink), own_(job, *this, processGroup), owningRanks_(job.model.owningRanks()),
      efforts_(plan.parallelPlan.value().ranks.size()) {
    for (const RankPlan& rank : plan.parallelPlan.value().ranks) {
        summary.ranks.push_back({rank.device.device, rank.peakBytes});
    }
}

Coordinator::Replies Coordinator::ask(const Message& command) {
    broadcastCommand(processGroup_, command);
    return hear(own_.answer(command));
}

Coordinator::Replies Coordinator::hear(Message own) {
    Replies replies = gatherReplies(processGroup_, std::move(own));
    frames_ = noLimit;
    streams_ = false;
    for (std::size_t rank = 0; rank < replies.size(); ++rank) {
        const Json& told = replies[rank].head;
        const RankEffort effort{.busySeconds = told.value("busy", 0.0),
                                .peakBytes = told.value("peak", std::int64_t{0})};
        efforts_[rank].add(effort);
        summary_.ranks[rank].effort.add({.peakBytes = effort.peakBytes});
        frames_ = std::min(frames_, told.value("frames", noLimit));
        summary_.hostPeakBytes = std::max(summary_.hostPeakBytes, told.value("ram", std::int64_t{0}));
        summary_.filePeakBytes = std::max(summary_.filePeakBytes, told.value("files", std::int64_t{0}));
        streams_ = streams_ || told.value("streams", false);
        for (const Json& json : told.value("events", Json::array())) {
            const Event event = eventFromJson(json).value();
            summary_.oomRecoveries += std::holds_alternative<RecoveryEvent>(event) ? 1 : 0;
            sink_(event);
        }
    }
    requireSuccess(replies);
    return replies;
}

void Coordinator::load(const Monitor& monitor, const fs::path& checkpoint) {
    broadcastCommand(processGroup_, commandTo("load", {{"steps", summary_.steps}}));
    const Replies replies = hear(own_.load(monitor, checkpoint));
    processGroup_.goThroughHost(streams_);
    if (job().model.role.isReplica() && !c10::Device(summary_.ranks.front().device).is_cpu()) {
        sink_(Notice{"Gradients are summed through " + processGroup_.backend() + "."});
    }
    for (std::size_t rank = 1; rank < replies.size(); ++rank) {
        if (replies[rank].head["weights"] != replies.front().head["weights"]) {
            throw Error(ErrorKind::BadInput, c10::str("Rank ", rank,
                                                      " has other weights than rank 0. Give every machine the same "
                                                      "copy of model.source, and the same kind of processor."));
        }
    }
    inAgreement_ = true;
}

Learner::Outcome Coordinator::step(std::int64_t number, LossScale& lossScale) {
    reachSafePoint();
    const Stopwatch watch;
    std::ranges::fill(efforts_, RankEffort());
    const double scale = learner()->scaleOf(lossScale);
    Replies votes;
    std::optional<Learner::Outcome> outcome;
    while (!outcome) {
        votes = ask(commandTo("step", {{"number", number},
                                       {"scale", scale},
                                       {"frames", frames_},
                                       {"streams", streams_ || recovery().plan().streams()},
                                       {"again", !votes.empty()}}));
        outcome = judge(number, scale, votes);
    }
    inAgreement_ = false;
    ask(commandTo("update", {{"skipped", outcome->event.skipped},
                             {"rate", outcome->rateFactor},
                             {"divisor", outcome->gradientDivisor},
                             {"sharded", !allSay(votes, "sharded", false)}}));
    inAgreement_ = true;
    learner()->adapt(lossScale, *outcome);
    for (const Message& vote : votes) {
        outcome->event.microBatches += vote.head["micro_batches"].get<std::int64_t>();
    }
    outcome->event.epoch = epochOf(number);
    recordEffort(outcome->event, clipsOf(number), watch.seconds());
    return *outcome;
}

std::optional<Learner::Outcome> Coordinator::judge(std::int64_t number, double scale, const Replies& votes) {
    if (!allSay(votes, "done")) {
        return std::nullopt;
    }
    StepShare whole;
    double norm = 0;
    for (const Message& vote : votes) {
        whole.sums.add(TaskSums::fromJson(vote.head["sums"]));
        addOutputs(whole.outputs, vote.head["outputs"]);
        whole.notFinite = whole.notFinite.empty() ? vote.head["not_finite"].get<ClipIds>() : whole.notFinite;
        norm = std::hypot(norm, vote.head["norm"].get<double>());
    }
    StepOutput output;
    const bool summed =
        recovery().tryOnce([&](const MemoryPlan&, InFlight&) { output = sumUpStep(job(), clipsOf(number), whole); });
    return summed ? std::optional(learner()->judge(number, output, norm, scale)) : std::nullopt;
}

void Coordinator::recordEffort(StepEvent& event, const ClipIds& clips, double seconds) {
    event.audioSeconds = audioSecondsOf(clips);
    for (std::size_t rank = 0; const ClipIds& share : sampler().assign(clips)) {
        RankStep& own = event.ranks.emplace_back(RankStep{{}, efforts_[rank]});
        own.effort.audioSeconds = audioSecondsOf(share);
        own.effort.waitingSeconds = std::max(seconds - own.effort.busySeconds, 0.0);
        if (rank == 0 || job().model.role.isReplica()) {
            std::ranges::transform(share, std::back_inserter(own.clips),
                                   [this](std::size_t clip) { return nameOf(clip); });
        }
        summary_.ranks[rank++].effort.add(own.effort);
    }
}

std::unique_ptr<JobScorer> Coordinator::evaluate(Part part) {
    const ClipIds& clips = job().split.of(part);
    if (clips.empty()) {
        return nullptr;
    }
    Progress progress = scoringOf(part, clips);
    auto scorer = std::make_unique<JobScorer>(job(), Scoring::HeldOut);
    for (const ClipIds& round : evaluationRounds(clips, job().model.role)) {
        sink_(progress);
        Replies replies;
        while (replies.empty() || !allSay(replies, "done")) {
            replies = ask(commandTo("evaluate", {{"clips", round}, {"frames", frames_}}));
        }
        OutputsByClip outputs;
        for (const Message& reply : replies) {
            addOutputs(outputs, reply.head["outputs"]);
        }
        for (const std::size_t clip : round) {
            scorer->add(clip, outputs.at(clip));
        }
        progress.done += std::ssize(round);
    }
    return scorer;
}

void Coordinator::flushMemory() {
    Executor::flushMemory();
    for (const RankTotals& rank : summary_.ranks) {
        summary_.peakBytes = std::max(summary_.peakBytes, rank.effort.peakBytes);
        summary_.plannedPeakBytes = std::max(summary_.plannedPeakBytes, rank.plannedPeakBytes);
    }
}

bool Coordinator::canSave() {
    return inAgreement_ && Executor::canSave() &&
           (!processGroup_.watch().hasFault() || (job().model.role.isReplica() && !learner()->optimizer().isSharded()));
}

void Coordinator::readWeights(const fs::path& file) {
    const auto index = readCheckpointIndex(file);
    inAgreement_ = false;
    for (TensorId id = 0; const TensorSpec& tensor : job().model.tensors.all()) {
        if (job().model.trains(tensor)) {
            std::vector<float> values(elementCount(tensor.shape));
            const at::Tensor weight = at::from_blob(values.data(), tensor.shape, at::kFloat);
            readTensorInto(weight, storedNamed(index, tensor.name, tensor.shape, file));
            Message command = commandTo("take", {{"tensor", id}});
            pack(command, {weight});
            ask(command);
        }
        ++id;
    }
}

NamedTensors Coordinator::fetch(TensorId id, CheckpointPart what) {
    NamedTensors tensors = Executor::fetch(id, what);
    if (!tensors.empty()) {
        return tensors;
    }
    processGroup_.send(owningRanks_[id], Channel::Commands, commandTo("give", {{"tensor", id}, {"kept", what}}));
    fetched_ = processGroup_.receive(owningRanks_[id], Channel::Commands);
    if (fetched_.head.contains("failure")) {
        std::vector<Message> replies(owningRanks_[id]);
        replies.push_back(fetched_);
        requireSuccess(replies);
    }
    const auto shapes = checkpointShapesOf(job().model, id, what);
    for (const at::Tensor& view : viewsOf(fetched_)) {
        tensors.emplace_back(shapes[tensors.size()].first, view);
    }
    return tensors;
}

} // namespace headroom
