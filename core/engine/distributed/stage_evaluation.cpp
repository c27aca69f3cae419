#include "engine/distributed/stage_evaluation.h"

#include "tasks/window_join.h"
#include "engine/train/passes.h"

#include <ATen/core/grad_mode.h>

namespace headroom {
namespace {

void readAsFirstStage(const Reading& reading, Links& links) {
    Outline outline;
    const auto work = [&](const Encoded& encoded) {
        outline = encoded.network.ops().outline();
        return leavingValuesOf(encoded);
    };
    readWindows(reading, work, [&](const std::vector<Window>& windows, const std::vector<at::Tensor>& values) {
        Message parcel = parcelOf(outline, values);
        for (const Window& window : windows) {
            parcel.head["clips"].push_back(window.clip);
            parcel.head["ends"].push_back(window.endsClip);
        }
        links.passUp(std::move(parcel));
    });
}

class LaterStage {
public:
    LaterStage(const Reading& reading, Links& links,
               const std::function<void(std::size_t, std::span<const float>)>& consume)
        : reading_(reading), plan_(reading.model.plan), links_(links), consume_(consume),
          join_(plan_.head.value().task.kind) {}

    bool pass(Message& parcel) {
        const at::NoGradGuard noGradients;
        const Outline outline = outlineIn(parcel);
        std::vector<at::Tensor> results;
        const bool done = reading_.recovery.tryOnce([&](const MemoryPlan& plan, InFlight& inFlight) {
            reading_.recovery.prepare();
            inFlight = {Phase::Evaluation, parcel.head["clips"]};
            reading_.beforeWork(inFlight, outline);
            std::vector<at::Tensor> none;
            Encoded encoded = encodeParcel(
                reading_.model, parcel, {methodFor(plan, outline, plan_, false), std::nullopt, reading_.hooks}, none);
            auto made = plan_.role.hasHead() ? runHead(std::move(encoded)).onHost().byClip() : leavingValuesOf(encoded);
            reading_.afterWork();
            results = std::move(made);
        });
        if (done && !plan_.role.hasHead()) {
            parcel.parts.clear();
            pack(parcel, results);
            links_.passUp(std::move(parcel));
            return true;
        }
        for (std::size_t i = 0; i < results.size(); ++i) {
            join_.add(valuesOf(results[i]), plan_.spec.framesFor(outline.samples[i]));
            if (parcel.head["ends"][i].get<bool>()) {
                consume_(parcel.head["clips"][i], join_.take());
            }
        }
        return done;
    }

private:
    const Reading& reading_;
    const ModelPlan& plan_;
    Links& links_;
    const std::function<void(std::size_t, std::span<const float>)>& consume_;
    WindowJoin join_;
};

} // namespace

bool readAsStage(const Reading& reading, Links& links,
                 const std::function<void(std::size_t, std::span<const float>)>& consume) {
    const Role& role = reading.model.plan.role;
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
            readAsFirstStage(reading, links);
            return true;
        });
    } else {
        LaterStage stage(reading, links, consume);
        while (auto parcel = links.takeFromBelow()) { // To the end, whatever fails.
            guarded([&] { return stage.pass(*parcel); });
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
