#include "engine/distributed/rank_worker.h"

#include "base/bytes.h"
#include "engine/distributed/stage_evaluation.h"
#include "engine/train/torch_errors.h"
#include "runs/event_json.h"
#include "runs/wording.h"

#include <c10/util/ScopeExit.h>

#include <cstring>
#include <utility>

namespace headroom {
namespace {

std::string digestOfWeights(const Parameters& parameters) {
    Digest digest;
    for (TensorId id = 0; id < std::ssize(parameters.plan().tensors.all()); ++id) {
        const at::Tensor weight = parameters.atHome(id).detach().cpu();
        digest = digest.with(asBytes(valuesOf(weight)));
        dropPages(weight);
    }
    return digest.text();
}

/// What to forward to rank 0 of another rank's event, if anything.
std::optional<Event> retold(const Event& event, int rank) {
    const auto own = [rank](const std::string& text) { return c10::str("Rank ", rank, ": ", text); };
    if (const auto* notice = std::get_if<Notice>(&event)) {
        return Notice{own(notice->message), notice->warning};
    }
    if (const auto* alarm = std::get_if<Alarm>(&event)) {
        Alarm named = *alarm;
        named.message = own(named.message);
        return named;
    }
    if (std::holds_alternative<PlanEvent>(event)) {
        return Notice{own(describeMessage(event).value())};
    }
    const bool isIncident = std::holds_alternative<RecoveryEvent>(event) || std::holds_alternative<FailureEvent>(event);
    return isIncident ? std::optional(event) : std::nullopt;
}

} // namespace

Json toJson(const OutputsByClip& outputs) {
    Json json = Json::array();
    for (const auto& [clip, byHead] : outputs) {
        Json entry = Json::array({clip});
        for (const std::vector<float>& values : byHead) {
            const auto* bytes = reinterpret_cast<const std::uint8_t*>(values.data());
            entry.push_back(Json::binary({bytes, bytes + values.size() * sizeof(float)}));
        }
        json.push_back(std::move(entry));
    }
    return json;
}

void addOutputs(OutputsByClip& outputs, const Json& json) {
    for (const Json& entry : json) {
        ClipOutputs& byHead = outputs[entry[0]];
        byHead.resize(entry.size() - 1);
        for (std::size_t place = 1; std::vector<float> & values : byHead) {
            const auto& bytes = entry[place++].get_binary();
            values.resize(bytes.size() / sizeof(float));
            std::memcpy(values.data(), bytes.data(), bytes.size());
        }
    }
}

Message RankWorker::replyOf(const std::function<void(Message&)>& work) {
    const Stopwatch watch;
    const double waited = processGroup_.watch().waitedSeconds();
    Message reply;
    try {
        work(reply);
    } catch (...) {
        reply = failureReply(currentEngineFailure());
    }
    reply.head["busy"] = std::max(watch.seconds() - (processGroup_.watch().waitedSeconds() - waited), 0.0);
    reply.head["peak"] = executor_.takePeakBytes();
    reply.head["frames"] = executor_.recovery().wantedFrames();
    reply.head["ram"] = executor_.summary().hostPeakBytes;
    reply.head["files"] = executor_.summary().filePeakBytes;
    const Learner* learner = executor_.learner();
    reply.head["streams"] =
        executor_.recovery().plan().streams() ||
        (learner != nullptr && std::ranges::any_of(learner->parameters().buffers(), &Parameters::Buffer::isStreamed));
    return reply;
}

Message RankWorker::load(const Monitor& monitor, const fs::path& checkpoint) {
    return replyOf([&](Message& reply) {
        executor_.loadOwnPart(monitor, checkpoint);
        links_.emplace(processGroup_, executor_.learner()->model());
        reply.head["weights"] = job_.model.role.isReplica() ? digestOfWeights(executor_.learner()->parameters()) : "";
    });
}

Message RankWorker::answer(Message command) {
    return replyOf([&](Message& reply) {
        const Json& told = command.head;
        if (job_.model.role.isStage() && told.contains("frames")) {
            executor_.recovery().limitFrames(told["frames"]);
        }
        processGroup_.watch().timed([&] {
            if (isCommand(command, "step")) {
                step(told, reply);
            } else if (isCommand(command, "update")) {
                update(told);
            } else if (isCommand(command, "evaluate")) {
                evaluate(told, reply);
            } else if (isCommand(command, "give")) {
                std::vector<at::Tensor> tensors;
                for (const auto& named : checkpointTensorsOf(*executor_.learner(), told["tensor"], told["kept"])) {
                    tensors.push_back(named.second);
                }
                pack(reply, tensors);
            } else if (const at::Tensor weight = executor_.learner()->parameters().atHome(told["tensor"]);
                       weight.defined()) {
                weight.detach().copy_(viewsOf(command).front());
            }
        });
    });
}

void RankWorker::step(const Json& command, Message& reply) {
    Learner& learner = *executor_.learner();
    Links& links = links_.value();
    const std::int64_t number = command["number"];
    processGroup_.goThroughHost(command["streams"]);
    learner.optimizer().releaseGradients(); // Those of a step that another rank failed in.
    std::exception_ptr early;               // It is thrown later, where the step's collectives still complete.
    try {
        executor_.enterStep(command["again"]);
    } catch (...) {
        early = std::current_exception();
    }
    reply.head["done"] = executor_.recovery().tryOnce([&](const MemoryPlan& plan, InFlight& inFlight) {
        auto release = c10::make_scope_exit([&] { learner.optimizer().releaseGradients(); });
        const std::int64_t completed = links.completedSteps();
        StepShare share;
        try {
            StepHooks hooks = executor_.hooksOf(plan, inFlight);
            hooks.beforeStep = [&] {
                if (early) {
                    std::rethrow_exception(early);
                }
                executor_.recovery().prepare();
            };
            const auto batches = executor_.loadMicroBatches(number, plan);
            reply.head["micro_batches"] = batches.size();
            share = learner.accumulate({.key = stepKey(job_.experiment.train.seed, number),
                                        .microBatches = batches,
                                        .plan = plan,
                                        .lossScale = command["scale"],
                                        .number = number,
                                        .links = &links,
                                        .clipsOfAll = executor_.clipsOf(number)},
                                       executor_.loader(), hooks);
        } catch (...) {
            if (links.completedSteps() == completed) { // The other ranks would hang.
                processGroup_.watch().fail("failed in the middle of a collective. " + currentEngineFailure().message);
            }
            throw;
        }
        // Everything that may run out of memory happens before the reply.
        reply.head["norm"] = share.gradientNorm;
        learner.optimizer().reserve();
        executor_.endPhase(static_cast<double>(number));
        reply.head.update({{"sums", share.sums.toJson()},
                           {"outputs", toJson(share.outputs)},
                           {"not_finite", share.notFinite},
                           {"sharded", learner.optimizer().isSharded()}});
        release.release();
    });
}

void RankWorker::update(const Json& command) {
    Learner& learner = *executor_.learner();
    const auto release = c10::make_scope_exit([&] { learner.optimizer().releaseGradients(); });
    if (command["skipped"].get<bool>()) {
        return;
    }
    const bool sharded = command["sharded"];
    if (sharded) {
        learner.optimizer().shard();
    }
    try {
        learner.update(command["rate"], command["divisor"]);
    } catch (...) {
        processGroup_.watch().fail("failed in an update. " + currentEngineFailure().message);
    }
    if (sharded) {
        links_.value().spreadWeights();
    }
}

void RankWorker::evaluate(const Json& command, Message& reply) {
    const ClipIds clips = executor_.sampler().shareOf(command["clips"]);
    const EvaluationLoop loop = executor_.loopOver(clips, nullptr);
    OutputsByClip outputs;
    const ClipSink keep = [&](std::size_t clip, const ClipOutputs& own) { outputs[clip] = own; };
    reply.head["done"] = true;
    if (const Role& role = job_.model.role; role.isStage() && role.ranks > 1) {
        reply.head["done"] = readAsStage(loop, links_.value(), keep);
    } else {
        readOutputs(loop, keep);
    }
    reply.head["outputs"] = toJson(outputs);
}

Message serveRankZero(const Job& job, const RunPlan& plan, TensorGroup& processGroup, const fs::path& checkpoint,
                      const RunControl& control) {
    Json events = Json::array();
    const EventSink sink = [&](const Event& event) {
        if (const auto told = retold(event, processGroup.place().rank)) {
            events.push_back(toJson(*told));
        }
    };
    const Monitor monitor = monitorOf(sink, control);
    RunSummary summary;
    Executor executor(job, plan, summary, sink, {[&] {
                          processGroup.watch().heartbeat();
                          monitor.check();
                      }});
    RankWorker worker(job, executor, processGroup);
    return serveCommands(processGroup, [&](const Message& command) -> std::optional<Message> {
        if (isCommand(command, "end")) {
            return std::nullopt;
        }
        summary.steps = command.head.value("steps", summary.steps);
        Message reply = isCommand(command, "load") ? worker.load(monitor, checkpoint) : worker.answer(command);
        if (isCommand(command, "update") && !reply.head.contains("failure")) {
            ++summary.steps;
            executor.endStep(notANumber);
        }
        reply.head["events"] = std::exchange(events, Json::array());
        return reply;
    });
}

} // namespace headroom
