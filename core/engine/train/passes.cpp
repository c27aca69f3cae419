#include "engine/train/passes.h"

#include "engine/model/streamed_pass.h"

#include <ATen/core/grad_mode.h>

#include <deque>
#include <utility>

namespace headroom {
namespace {

struct MicroBatch {
    ClipIds clips;
    BatchLengths lengths;
    std::vector<Waveform> audio; ///< Of the rank that reads it, unless a streamed pass has it.
    Message activations;         ///< Of a later stage.
    std::size_t index = 0;       ///< Among the step's, for the rank that reads audio.

    // From the forward to the backward pass:
    std::vector<at::Tensor> inputs;
    std::vector<at::Tensor> results; ///< A stage's values, or the heads' outputs.
    bool isAbove = false;            ///< The next stage has yet to send its gradients.
    std::vector<at::Tensor> sums;    ///< By task. Undefined where no clip has a target.
};

/// What the heads gave for a micro-batch, on its way to the host.
struct PendingOutputs {
    ClipIds clips;
    std::vector<std::pair<Outputs, Download>> outputs;  ///< The first of each pair is without its values.
    std::vector<std::pair<std::size_t, Download>> sums; ///< With their tasks' places. Every clip has some target.
};

template <typename Hook, typename... Arguments>
void tell(const Hook& hook, const Arguments&... arguments) {
    if (hook) {
        hook(arguments...);
    }
}

/// Over the clips that have a target, and undefined if none has.
at::Tensor sumsOfTask(const JobTask& task, const ClipIds& clips, const Outputs& outputs) {
    std::vector<std::int64_t> places;
    for (std::size_t place = 0; place < clips.size(); ++place) {
        if (!task.targets.byClip[clips[place]].isMissing) {
            places.push_back(static_cast<std::int64_t>(place));
        }
    }
    if (places.empty()) {
        return {};
    }
    return kernelsOf(taskOf(task.settings))
        .sums(task, task.targets.among(clips), places.size() == clips.size() ? outputs : outputs.only(places));
}

at::Tensor lossOfTask(const Job& job, std::size_t place, const ClipIds& step, const at::Tensor& sums) {
    const JobTask& task = job.tasks[place];
    return kernelsOf(taskOf(task.settings)).loss(task, job.model.heads[place], task.targets.among(step), sums);
}

at::Tensor totalLoss(const Job& job, const ClipIds& step, const std::vector<at::Tensor>& sums) {
    at::Tensor total;
    for (std::size_t place = 0; place < sums.size(); ++place) {
        if (sums[place].defined()) {
            const double weight = sums.size() > 1 ? job.tasks[place].settings.weight : 1;
            const at::Tensor own = lossOfTask(job, place, step, sums[place]);
            const at::Tensor weighted = weight == 1 ? own : own.mul(weight);
            total = total.defined() ? total.add(weighted) : weighted;
        }
    }
    return total;
}

/// One forward pass, then one backward, with as many micro-batches in between as there are stages above. A rank that is
/// alone, or a replica, is a pipeline of one stage. Streamed blocks are streamed forward before all that, and back
/// after it.
class PipelineSchedule {
public:
    PipelineSchedule(const Model& model, const Job& job, const StepInput& input, AudioLoader& loader,
                     const StepHooks& hooks)
        : model_(model), role_(model.plan.role), job_(job), input_(input), links_(input.links), loader_(loader),
          hooks_(hooks) {
        for (const ClipIds& clips : input.microBatches) {
            all_.insert(all_.end(), clips.begin(), clips.end());
        }
        ownClips_ = role_.isStage() ? input.clipsOfAll.size() : all_.size();
        all_ = links_ != nullptr ? input.clipsOfAll : all_;
    }

    StepShare run() {
        guarded([this] { tell(hooks_.beforeStep); });
        if (model_.streaming) {
            guarded([this] { streamForward(); });
        }
        if (spansBatch(job_.model) && (links_ != nullptr || input_.microBatches.size() > 1)) {
            firstPass();
        }
        std::deque<MicroBatch> inFlight;
        for (std::size_t index = 0; auto batch = take(index); ++index) {
            forward(inFlight.emplace_back(std::move(*batch)));
            if (std::ssize(inFlight) == role_.window()) {
                backward(inFlight.front());
                inFlight.pop_front();
            }
        }
        endStream();
        for (; !inFlight.empty(); inFlight.pop_front()) {
            backward(inFlight.front());
        }
        if (streamed_ && !holdsEncoder()) {
            guarded([this] { streamed_->backward(streamHooks()); });
        }
        if (links_ != nullptr) {
            links_->completeGradients();
        }
        if (failure_) {
            std::rethrow_exception(failure_);
        }
        tell(hooks_.afterPasses);
        takeOutputs(true);
        if (input_.cache != nullptr) {
            input_.cache->settle();
        }
        return std::move(share_);
    }

private:
    /// Catches a failure, so that this rank still takes part in the step's collectives and the others do not hang.
    void guarded(const std::function<void()>& work) {
        try {
            if (!spoiled_) {
                work();
            }
        } catch (...) {
            failure_ = std::current_exception();
            spoiled_ = true;
        }
    }

    void endStream() {
        if (!role_.hasHead() && !std::exchange(streamEnded_, true)) {
            links_->endStream();
        }
    }

    std::optional<MicroBatch> take(std::size_t index) {
        std::optional<MicroBatch> batch;
        if (!role_.readsAudio()) {
            if (auto activations = links_->takeFromBelow()) {
                batch = {activations->head["clips"], lengthsIn(*activations), {}, std::move(*activations)};
                guarded([&] { tell(hooks_.beforeLoad, batch->clips); });
            }
        } else if (index < input_.microBatches.size()) {
            guarded([&] {
                tell(hooks_.beforeLoad, input_.microBatches[index]);
                if (streamed_) {
                    batch = {loaded_[index].clips, loaded_[index].lengths};
                } else {
                    batch = index < firstPassBatches_.size() ? std::move(firstPassBatches_[index])
                                                             : load(input_.microBatches[index]);
                }
                batch->index = index;
            });
        }
        return batch;
    }

    MicroBatch load(const ClipIds& clips) {
        const Augmenter augment(job_.experiment.augment, model_.plan.spec);
        std::vector<Waveform> audio;
        for (const std::size_t clip : clips) {
            audio.push_back(augment(loader_.next(), input_.mostSamples, clipKey(input_.key, clip)));
        }
        return {clips, lengthsOf(audio), std::move(audio)};
    }

    void streamForward() {
        std::vector<StreamedPass::Batch> batches;
        loaded_.reserve(input_.microBatches.size());
        for (const ClipIds& clips : input_.microBatches) {
            tell(hooks_.beforeLoad, clips);
            const MicroBatch& batch = loaded_.emplace_back(load(clips));
            batches.push_back({batch.audio, batch.lengths, settingsOf(batch)});
        }
        streamed_.emplace(model_, std::move(batches), input_.key, input_.cache).forward(streamHooks());
    }

    StreamedPass::Hooks streamHooks() {
        const auto beforePass = [this](std::size_t index, Block block, bool goesBack) {
            tell(hooks_.beforeStreamed, loaded_[index].clips, loaded_[index].lengths, block, goesBack);
        };
        return {beforePass, [this](bool wentBack) { endPhase((wentBack ? 2 : 1) * ownClips_, 1); }};
    }

    [[nodiscard]] bool holdsEncoder() const { return input_.number < job_.experiment.train.unfreezeAt; }

    [[nodiscard]] PassSettings settingsOf(const MicroBatch& batch) const {
        Draws draws{input_.key, {}, input_.number};
        for (const std::size_t clip : batch.clips) {
            draws.clips.push_back(clipKey(input_.key, clip));
        }
        return {methodFor(input_.plan, batch.lengths, model_.plan, true), draws, {}, holdsEncoder()};
    }

    Encoded encodeBatch(MicroBatch& batch, const PassSettings& settings) {
        if (streamed_) {
            return streamed_->encodeRest(batch.index, settings, batch.inputs);
        }
        return role_.readsAudio() ? encode(model_, batch.audio, settings, input_.cache)
                                  : encodeActivations(model_, batch.activations, settings, batch.inputs);
    }

    /// Replaces the batch's activations with those for the next stage.
    static void repack(MicroBatch& batch, const Encoded& encoded) {
        const std::vector<at::Tensor> values = leavingValuesOf(encoded);
        batch.activations = packActivations(batch.lengths, values);
        batch.activations.head["clips"] = batch.clips;
        batch.results = learningOf(values);
    }

    void passUp(MicroBatch& batch) {
        batch.isAbove = !spoiled_ && !role_.hasHead();
        if (batch.isAbove) {
            links_->passUp(std::exchange(batch.activations, {}));
        }
    }

    /// A first pass, for a loss that needs the sums of the whole step.
    void firstPass() {
        const at::NoGradGuard noGradients;
        TaskSums sums{std::vector<HostSums>(job_.tasks.size())};
        for (std::size_t index = 0; auto batch = take(index); ++index) {
            guarded([&] {
                PassSettings settings = settingsOf(*batch);
                settings.isFirstPass = true;
                if (role_.hasHead()) {
                    for (std::size_t task = 0;
                         const at::Tensor& own : sumsOf(batch->clips, firstPassHeads(encodeBatch(*batch, settings)))) {
                        sums.add(task++, own.defined() ? HostSums::of(own) : HostSums());
                    }
                } else {
                    repack(*batch, encodeBatch(*batch, settings));
                }
            });
            passUp(*batch);
            if (role_.readsAudio()) {
                firstPassBatches_.push_back(std::move(*batch));
            }
        }
        endStream();
        streamEnded_ = false;
        for (const HostSums& own : sums.byTask) {
            firstPassSums_.push_back(role_.isReplica() ? links_->total(own) : own);
        }
    }

    void forward(MicroBatch& batch) {
        guarded([&] {
            tell(hooks_.beforeForward, batch.clips, batch.lengths);
            PassSettings settings = settingsOf(batch);
            settings.hooks = hooks_.blocks;
            if (links_ != nullptr) {
                settings.hooks.beforeBackward = [this,
                                                 sums = batch.index + 1 == input_.microBatches.size()](Block block) {
                    links_->heartbeat();
                    if (sums) {
                        links_->sumAbove(block);
                    }
                    tell(hooks_.blocks.beforeBackward, block);
                };
            }
            if (role_.hasHead()) {
                score(batch, runHeads(encodeBatch(batch, settings)));
            } else {
                repack(batch, encodeBatch(batch, settings));
            }
            endPhase(batch.clips.size());
        });
        passUp(batch);
    }

    [[nodiscard]] std::vector<at::Tensor> sumsOf(const ClipIds& clips, const std::vector<Outputs>& outputs) const {
        std::vector<at::Tensor> sums;
        for (const JobTask& task : job_.tasks) {
            sums.push_back(sumsOfTask(task, clips, outputs[sums.size()]));
        }
        return sums;
    }

    void score(MicroBatch& batch, const std::vector<Outputs>& outputs) {
        batch.sums = sumsOf(batch.clips, outputs);
        PendingOutputs pending{batch.clips};
        for (const Outputs& own : outputs) {
            pending.outputs.emplace_back(Outputs{{}, own.ops, own.byFrame}, Download(own.values));
            batch.results.push_back(own.values);
        }
        for (std::size_t task = 0; task < outputs.size(); ++task) {
            if (batch.sums[task].defined()) {
                pending.sums.emplace_back(task, Download(batch.sums[task]));
            }
        }
        pending_.push_back(std::move(pending));
        takeOutputs(false);
    }

    /// The GPU is synchronised only after all of the step's passes are queued.
    void takeOutputs(bool waits) {
        for (; !pending_.empty() && (waits || pending_.front().sums.back().second.hasArrived()); pending_.pop_front()) {
            PendingOutputs& pending = pending_.front();
            for (auto& [outputs, arriving] : pending.outputs) {
                outputs.values = arriving.values();
                for (std::size_t i = 0; const at::Tensor& own : outputs.byClip()) {
                    share_.outputs[pending.clips[i++]].emplace_back(valuesOf(own).begin(), valuesOf(own).end());
                }
            }
            for (auto& [task, arriving] : pending.sums) {
                const HostSums own = HostSums::of(arriving.values());
                share_.sums.add(task, own);
                if (share_.notFinite.empty() &&
                    !std::ranges::all_of(own.values, [](double sum) { return std::isfinite(sum); })) {
                    share_.notFinite = pending.clips;
                }
            }
        }
    }

    void backward(MicroBatch& batch) {
        if (spoiled_) { // Or the stage above would wait for more before it answers.
            endStream();
        }
        Message answer = batch.isAbove ? links_->takeFromAbove() : Message();
        spoiled_ = spoiled_ || (batch.isAbove && answer.head.empty());
        Message own;
        guarded([&] {
            tell(hooks_.beforeBackward, batch.clips, batch.lengths);
            if (role_.hasHead()) {
                backwardFromLoss(batch.sums, batch.results);
            } else {
                backwardFrom(batch.results, unpack(answer, model_.compute.device));
            }
            if (streamed_) {
                streamed_->keepGradientsOf(batch.index, batch.inputs);
            } else {
                std::ranges::transform(batch.inputs, batch.inputs.begin(),
                                       [](const at::Tensor& input) { return input.defined() ? input.grad() : input; });
                pack(own, batch.inputs);
            }
            endPhase(2 * batch.clips.size());
        });
        if (!role_.readsAudio()) {
            links_->passDown(spoiled_ ? Message() : std::move(own));
        }
    }

    void backwardFromLoss(std::vector<at::Tensor> sums, const std::vector<at::Tensor>& outputs) {
        // LayerDrop may have skipped the only blocks that train.
        if (!share_.notFinite.empty() ||
            std::ranges::none_of(outputs, [](const at::Tensor& own) { return own.requires_grad(); })) {
            return;
        }
        // The slope of the loss is taken at the whole step's sums, and passed to this micro-batch's.
        for (std::size_t task = 0; task < firstPassSums_.size(); ++task) {
            if (at::Tensor& own = sums[task]; own.defined() && !firstPassSums_[task].values.empty()) {
                own = upload(firstPassSums_[task].view(), own.device()).add(own.sub(own.detach()));
            }
        }
        at::Tensor loss = totalLoss(job_, all_, sums);
        // A head with no target here gets a gradient of zeros. With none at all, AdamW would pass over its weights
        // under some plans and not under others.
        for (std::size_t task = 0; task < sums.size(); ++task) {
            loss = sums[task].defined() ? loss : loss.add(outputs[task].mul(0).sum(at::kDouble));
        }
        (input_.lossScale == 1 ? loss : loss.mul(input_.lossScale)).backward();
    }

    /// A forward pass counts for a third of its clips, in each of its blocks.
    void endPhase(std::size_t thirds, std::optional<int> blocks = std::nullopt) {
        const int all = model_.plan.topBlock() + 2;
        thirdsDone_ += thirds * blocks.value_or(all - (streamed_ ? streamed_->blocks() : 0));
        tell(hooks_.afterPhase,
             static_cast<double>(thirdsDone_) / static_cast<double>(3 * std::max<std::size_t>(ownClips_, 1) * all));
    }

    const Model& model_;
    const Role& role_;
    const Job& job_;
    const StepInput& input_;
    Links* links_;
    AudioLoader& loader_;
    const StepHooks& hooks_;
    ClipIds all_;
    std::size_t ownClips_ = 0;
    std::vector<MicroBatch> firstPassBatches_;
    std::vector<MicroBatch> loaded_;
    std::optional<StreamedPass> streamed_;
    std::vector<HostSums> firstPassSums_;
    std::deque<PendingOutputs> pending_;
    StepShare share_;
    std::size_t thirdsDone_ = 0;
    std::exception_ptr failure_;
    bool spoiled_ = false; ///< By this rank's failure, or by one in a stage above.
    bool streamEnded_ = false;
};

} // namespace

TaskSums TaskSums::fromJson(const Json& json) {
    TaskSums sums;
    std::transform(json.begin(), json.end(), std::back_inserter(sums.byTask), HostSums::fromJson);
    return sums;
}

Json TaskSums::toJson() const {
    Json json = Json::array();
    std::ranges::for_each(byTask, [&](const HostSums& own) { json.push_back(own.toJson()); });
    return json;
}

void TaskSums::add(std::size_t task, const HostSums& more) {
    byTask.resize(std::max(byTask.size(), task + 1));
    byTask[task].add(more);
}

void TaskSums::add(const TaskSums& more) {
    for (std::size_t task = 0; task < more.byTask.size(); ++task) {
        add(task, more.byTask[task]);
    }
}

PassMethod methodFor(const MemoryPlan& plan, const BatchLengths& clips, const ModelPlan& model, bool training) {
    std::int64_t frames = 0;
    for (const std::int64_t samples : clips.samples) {
        frames += model.spec.framesFor(samples);
    }
    return plan.methodFor(frames, training && model.selection.trains(frontEndBlock));
}

StepShare accumulateGradients(const Model& model, const Job& job, const StepInput& input, AudioLoader& loader,
                              const StepHooks& hooks) {
    return PipelineSchedule(model, job, input, loader, hooks).run();
}

StepOutput sumUpStep(const Job& job, const ClipIds& clips, StepShare whole) {
    JobScorer scorer(job, Scoring::Step);
    for (const std::size_t clip : clips) {
        scorer.add(clip, whole.outputs.at(clip));
    }
    whole.sums.byTask.resize(job.tasks.size());
    std::vector<at::Tensor> sums;
    std::ranges::transform(whole.sums.byTask, std::back_inserter(sums),
                           [](HostSums& own) { return own.values.empty() ? at::Tensor() : own.view(); });
    Scores scores = scorer.totals();
    for (std::size_t place = 0; place < scores.heads.size(); ++place) {
        if (sums[place].defined()) {
            scores.heads[place].scores.metrics["loss"] = lossOfTask(job, place, clips, sums[place]).item<double>();
        }
    }
    return {totalLoss(job, clips, sums).item<double>(), scores, whole.notFinite, std::ssize(clips)};
}

} // namespace headroom
