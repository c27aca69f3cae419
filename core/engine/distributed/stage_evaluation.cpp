#include "engine/distributed/stage_evaluation.h"

#include "engine/train/passes.h"

#include <ATen/core/grad_mode.h>

namespace headroom {
namespace {

void readAsFirstStage(const EvaluationLoop& loop, Links& links) {
    BatchLengths lengths;
    const auto work = [&](const Encoded& encoded) {
        lengths = encoded.network.ops().lengths();
        return leavingValuesOf(encoded);
    };
    readWindows(loop, work, [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& values) {
        Message activations = packActivations(lengths, values);
        for (const Window& window : windows) {
            activations.head["clips"].push_back(window.clip);
            activations.head["ends"].push_back(window.endsClip);
        }
        links.passUp(std::move(activations));
    });
}

class LaterStage {
public:
    LaterStage(const EvaluationLoop& loop, Links& links, const ClipSink& consume)
        : reading_(loop), plan_(loop.model.plan), links_(links), consume_(consume), join_(plan_) {}

    bool pass(Message& activations) {
        const at::NoGradGuard noGradients;
        const BatchLengths lengths = lengthsIn(activations);
        std::vector<at::Tensor> results;
        const bool done = reading_.recovery.tryOnce([&](const MemoryPlan& plan, InFlight& inFlight) {
            reading_.recovery.prepare();
            inFlight = {Phase::Evaluation, activations.head["clips"]};
            reading_.beforeWork(inFlight, lengths);
            std::vector<at::Tensor> none;
            Encoded encoded =
                encodeActivations(reading_.model, activations,
                                  {methodFor(plan, lengths, plan_, false), std::nullopt, reading_.hooks}, none);
            auto made = plan_.role.hasHead() ? runHeadsToHost(std::move(encoded)) : leavingValuesOf(encoded);
            reading_.afterWork();
            results = std::move(made);
        });
        if (done && !plan_.role.hasHead()) {
            activations.parts.clear();
            pack(activations, results);
            links_.passUp(std::move(activations));
            return true;
        }
        std::vector<Window> windows;
        for (std::size_t i = 0; done && i < lengths.samples.size(); ++i) {
            windows.push_back(
                {activations.head["clips"][i], activations.head["ends"][i], plan_.spec.framesFor(lengths.samples[i])});
        }
        join_.add(windows, results, consume_);
        return done;
    }

private:
    const EvaluationLoop& reading_;
    const ModelPlan& plan_;
    Links& links_;
    const ClipSink& consume_;
    ClipJoin join_;
};

} // namespace

bool readAsStage(const EvaluationLoop& loop, Links& links, const ClipSink& consume) {
    const Role& role = loop.model.plan.role;
    bool sound = true;
    std::exception_ptr failure;
    const auto guarded = [&](const std::function<bool()>& work) {
        try {
            sound = sound && work();
        } catch (...) {
            failure = std::current_exception();
            sound = false;
        }
    };
    if (role.readsAudio()) {
        guarded([&] {
            readAsFirstStage(loop, links);
            return true;
        });
    } else {
        LaterStage stage(loop, links, consume);
        while (auto activations = links.takeFromBelow()) { // To the end, whatever fails.
            guarded([&] { return stage.pass(*activations); });
        }
    }
    if (!role.hasHead()) {
        links.endStream();
    }
    if (failure) {
        std::rethrow_exception(failure);
    }
    return sound;
}

} // namespace headroom
