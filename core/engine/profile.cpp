#include "engine/guarded.h"
#include "engine/train/executor.h"
#include "experiment/heads.h"

namespace headroom {

RunSummary engine::profile(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats,
                           const EventSink& sink, const Monitor& monitor) {
    return guarded([&] {
        RunSummary summary;
        Executor executor(job, plan, summary, sink, {.atSafePoint = [&] { monitor.check(); }, .waitsForDevice = true});
        try {
            executor.load(monitor, {});
            LossScale scale;
            while (summary.steps < repeats) {
                monitor.report({"Profiling steps", summary.steps, repeats});
                const double loss = executor.step(step, scale).event.loss;
                ++summary.steps;
                executor.endStep(loss);
            }
            monitor.report({"Profiling evaluation"});
            executor.evaluate(Part::Validation);
        } catch (const Error& error) {
            if (error.kind() != ErrorKind::OutOfMemory) {
                throw;
            }
            summary.error = currentFailure();
        }
        executor.flushMemory();
        return summary;
    });
}

void engine::sweepRates(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t)>& factorOf,
                        const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor) {
    guarded([&] {
        RunSummary summary;
        const EventSink unheard = [](const Event&) {};
        Executor executor(job, plan, summary, unheard, {.atSafePoint = [&] { monitor.check(); }});
        executor.load(monitor, {});
        executor.learner()->setSchedule(factorOf);
        for (LossScale scale; summary.steps < job.length.steps;) {
            const StepEvent step = executor.step(summary.steps + 1, scale).event;
            ++summary.steps;
            executor.endStep(step.loss);
            const auto scorer = executor.evaluate(Part::Validation);
            if (!goesOn(step.learningRate,
                        scorer ? scorer->totals().of(job.tasks.size() > 1 ? totalLossName : "loss") : step.loss)) {
                break;
            }
        }
    });
}

} // namespace headroom
