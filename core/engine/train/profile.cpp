#include "engine/train/measuring.h"
#include "engine/train/executor.h"

namespace headroom {

RunSummary profileJob(const Job& job, const RunPlan& plan, std::int64_t step, std::int64_t repeats,
                      const EventSink& sink, const Monitor& monitor) {
    RunSummary summary;
    Session session(job, plan, summary, sink, {.atSafePoint = [&] { monitor.check(); }, .waitsForDevice = true});
    try {
        session.load(monitor);
        LossScale scale;
        while (summary.steps < repeats) {
            monitor.report({"Profiling steps", summary.steps, repeats});
            const double loss = session.step(step, scale).event.loss;
            ++summary.steps;
            session.endStep(loss);
        }
        monitor.report({"Profiling evaluation"});
        session.evaluate(Part::Validation);
    } catch (const Error& error) {
        if (error.kind() != ErrorKind::OutOfMemory) {
            throw;
        }
        summary.error = currentFailure();
    }
    session.flushMemory();
    return summary;
}

void rehearseJob(const Job& job, const RunPlan& plan, const std::function<double(std::int64_t)>& factorOf,
                 const std::function<bool(double rate, double loss)>& goesOn, const Monitor& monitor) {
    RunSummary summary;
    const EventSink unheard = [](const Event&) {};
    Session session(job, plan, summary, unheard, {.atSafePoint = [&] { monitor.check(); }});
    session.load(monitor);
    session.learner()->setSchedule(factorOf);
    for (LossScale scale; summary.steps < job.length.steps;) {
        const StepEvent step = session.step(summary.steps + 1, scale).event;
        ++summary.steps;
        session.endStep(step.loss);
        const auto scorer = session.evaluate(Part::Validation);
        if (!goesOn(step.learningRate, scorer ? scorer->totals().loss : step.loss)) {
            break;
        }
    }
}

} // namespace headroom
