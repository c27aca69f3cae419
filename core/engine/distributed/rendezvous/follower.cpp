#include "engine/distributed/rendezvous/rendezvous.h"

#include "base/format.h"
#include "engine/distributed/rendezvous/rank_setup.h"
#include "experiment/keys.h"
#include "runs/event_json.h"
#include "runs/resume.h"
#include "runs/stored_model.h"

namespace headroom {
namespace {

/// A rank that was started with another value keeps it, so that rank 0 can name the difference.
Experiment withOwnOrChosen(const Experiment& experiment, Choices choices) {
    std::erase_if(choices, [&](const Choice& choice) {
        const Key& key = keyNamed(choice.key);
        return key.read(experiment, {}) != key.defaultValue();
    });
    return withChoices(experiment, choices);
}

class Follower {
public:
    Follower(ProcessGroup& processGroup, Experiment experiment, const RunControl& control)
        : processGroup_(processGroup), experiment_(std::move(experiment)),
          control_(control), monitor_{{}, [this] {
                                          processGroup_.watch().heartbeat();
                                          return control_.stop.load();
                                      }} {}

    /// Returns the last command.
    Message follow() {
        Message command = serveCommands(processGroup_, [this](const Message& told) -> std::optional<Message> {
            if (isCommand(told, "describe")) {
                return describe(told.head);
            }
            if (isCommand(told, "connect")) {
                return connectDevice(job_, processGroup_, told.head);
            }
            return isCommand(told, "plan") ? std::optional(plan(told.head)) : std::nullopt;
        });
        if (!isCommand(command, "begin")) {
            return command;
        }

        return engine::serve(job_, plan_, processGroup_, checkpoint_, control_);
    }

private:
    Message describe(const Json& command) {
        if (const fs::path resumed = command["resumed"].get<std::string>(); !resumed.empty()) {
            if (!RunFolder(resumed).exists()) {
                refuse("{}: is not on this machine. To resume, every rank needs the run's folder at that path.",
                       resumed);
            }
            const RunFolder run = RunFolder::open(resumed);
            experiment_ = resumedSettings(run, experiment_);
            if (const Json& step = command["step"]; !step.is_null()) {
                checkpoint_ = run.checkpointOf(step);
                trained_ = run.modelFiles(checkpoint_);
            }
        }
        experiment_ = withOwnOrChosen(experiment_, choicesFromJson(command["choices"]));
        experiment_.data.keptClips = command["clips"];
        job_ = trained_ ? describeJob(experiment_, *trained_, monitor_) : describeJob(experiment_, monitor_);
        startHeads(job_, fitsFromJson(command["fits"]));
        return introduce(job_, processGroup_);
    }

    Message plan(const Json& command) {
        plan_ = takeRole(job_, command);
        attachWeights(job_, trained_ ? *trained_ : locateSource(experiment_.model, ModelPart::Everything, monitor_),
                      trained_.has_value());
        return {};
    }

    ProcessGroup& processGroup_;
    Experiment experiment_;
    const RunControl& control_;
    Monitor monitor_;
    fs::path checkpoint_;
    std::optional<ModelFiles> trained_;
    Job job_;
    RunPlan plan_;
};

} // namespace

std::optional<Failure> followRankZero(const RankPlace& place, const Experiment& experiment, const RunControl& control) {
    const auto processGroup = engine::join(place, {experiment.device.timeoutSeconds}, control);
    Message last;
    try {
        last = Follower(*processGroup, experiment, control).follow();
    } catch (...) {
        processGroup->watch().fail("has failed. " + currentFailure().message);
    }
    auto failure =
        last.head.contains("failure") ? std::optional(fromJson<Failure>(last.head["failure"])) : std::nullopt;
    processGroup->watch().expectPartings();
    try {
        processGroup->send(0, Channel::Commands, {{{"ended", true}}});
        processGroup->leaveDevice(failure);
        processGroup->send(0, Channel::Commands, {{{"left", true}}});
        processGroup->receive(0, Channel::Commands); // Rank 0 disconnects once all ranks have replied.
    } catch (const std::exception&) {
    }
    return failure;
}

} // namespace headroom
