// An alarm needs a difference that is both large and beyond the luck of the clips. A figure that is not known is NaN,
// which fails every comparison, so each rule is written to stay silent then.

#include "analysis/learning_curves.h"
#include "analysis/verdict.h"
#include "base/format.h"
#include "base/text.h"
#include "runs/wording.h"

namespace headroom {
namespace {

/// On the scale from guessing to no error, less than this counts as having learned next to nothing.
constexpr double littleSkill = 0.25;

class Judge {
public:
    Judge(const RunHistory& history, const Experiment& experiment, const LearningCurves& curves)
        : history_(history),
          curves_(curves), run_{experiment, history.start.value(), probeScoresOf(history) != nullptr},
          metric_(headlineMetric(curves.task)), answer_(taskInfo(curves.task).answer),
          skill_(curves.kept ? curves.kept->skill : Skill()),
          isFinished_(history.end && history.end->status == RunStatus::Finished) {}

    [[nodiscard]] Verdict verdict() const {
        for (const auto rule : {&Judge::notFinite, &Judge::diverging, &Judge::notLearning, &Judge::lostGround,
                                &Judge::overfitting, &Judge::nearChance, &Judge::probeKept, &Judge::undecided}) {
            if (const std::optional<Verdict> found = (this->*rule)()) {
                return *found;
            }
        }
        return healthy();
    }

private:
    using Finding = std::optional<Verdict>;

    [[nodiscard]] std::string scoreOf(const ValidationPoint& point) const {
        return formatMetric(metric_, point.scores.of(metric_));
    }

    /// "Validation accuracy is 61.0%, where chance is 25.0%." Empty before there is a best checkpoint.
    [[nodiscard]] std::string standing() const {
        if (!curves_.kept || std::isnan(curves_.kept->scores.of(metric_))) {
            return {};
        }
        const double chance = chanceOf(metric_, curves_.kept->scores);
        return fmt::format("Validation {} is {}{}.", metricInfo(metric_).title, scoreOf(*curves_.kept),
                           std::isnan(chance) ? "" : ", where chance is " + formatMetric(metric_, chance));
    }

    [[nodiscard]] std::string lossCourse() const {
        return fmt::format("The training loss went from {:.3g} to {:.3g}.", curves_.firstLoss,
                           curves_.recentLoss.value);
    }

    static std::string joined(const std::string& first, const std::string& second) {
        return std::string(trim(first + " " + second));
    }

    /// A healthy run may sit on a plateau at first, above all while its rate warms up.
    [[nodiscard]] bool hasHadItsChance() const {
        const TrainSettings& train = run_.experiment.train;
        const auto total = static_cast<double>(run_.start.totalSteps);
        const double warm =
            std::max(train.warmup < 1 ? train.warmup * total : train.warmup, static_cast<double>(train.unfreezeAt));
        const double needed = std::clamp((total - warm) / 2, 30.0, answer_ == Answer::Text ? 3000.0 : 1000.0);
        return isFinished_ || static_cast<double>(history_.stepsDone()) >= warm + needed;
    }

    [[nodiscard]] Finding notFinite() const {
        // In fp16 a finite loss may overflow in its gradient, which the loss scale mends.
        const auto isSound = [](const StepEvent& step) {
            return !step.skipped || (step.lossScale > 1 && std::isfinite(step.loss));
        };
        const auto failed =
            std::find_if(history_.steps.rbegin(), history_.steps.rend(), isSound) - history_.steps.rbegin();
        const Scores* last = history_.validations.empty() ? nullptr : &history_.validations.back().scores;
        if (failed >= 3) {
            return Verdict{VerdictKind::Diverging, "Diverging",
                           fmt::format("The loss or its gradient was not finite in the last {} steps.", failed),
                           fixForDiverging(run_)};
        }
        if (last != nullptr && last->clips > 0 && (!last->isFinite() || last->collapsed)) {
            return Verdict{VerdictKind::Diverging, "Diverging",
                           last->collapsed ? "The model has collapsed to a trivial answer."
                                           : "The validation loss is not finite.",
                           fixForDiverging(run_)};
        }
        return std::nullopt;
    }

    /// The concordance of a batch says little unless it has several clips.
    [[nodiscard]] bool isFitKnown() const { return answer_ != Answer::Numbers || run_.experiment.train.batch >= 4; }

    [[nodiscard]] Finding diverging() const {
        const StepMean& recent = curves_.recentLoss;
        const double untrained = curves_.untrainedLoss;
        const bool hasBlownUp = curves_.highestLoss > 3 * untrained;
        const bool staysUp = recent.low() > 2 * untrained;
        const bool hasRelapsed = recent.low() > 2 * curves_.lowestLoss && recent.value > 0.8 * untrained;
        // A trained head starts from a low loss, which may rise with no harm. So the model must have lost its skill
        // too.
        const bool validatesWell = !curves_.validations.empty() && curves_.validations.back().skill.value > littleSkill;
        const bool isLost =
            curves_.fit.value < littleSkill && (!validatesWell || (isFitKnown() && recent.value > 10 * untrained));
        if (!isLost || !(hasBlownUp || staysUp || hasRelapsed)) {
            return std::nullopt;
        }
        return Verdict{VerdictKind::Diverging, "Diverging",
                       fmt::format("The training loss rose from {:.3g} to {:.3g}, and the model has not recovered.",
                                   std::min(curves_.firstLoss, hasBlownUp ? HUGE_VAL : curves_.lowestLoss),
                                   hasBlownUp ? std::max(curves_.highestLoss, recent.value) : recent.value),
                       fixForDiverging(run_)};
    }

    [[nodiscard]] bool isNearChance() const {
        return answer_ != Answer::Text &&
               (skill_.high < littleSkill ||
                (skill_.low <= 0 && skill_.value < littleSkill && skill_.high < 2 * littleSkill));
    }

    [[nodiscard]] bool fitsLittle() const {
        const StepMean& fit = curves_.fit;
        if (answer_ == Answer::None) { // Pretraining is slow by nature.
            return fit.high() < 0.01;
        }
        // A run that goes on may yet speed up.
        const bool isLow =
            isFinished_ ? fit.value < 1.0 / 3 && fit.high() < 2 * littleSkill : fit.high() < littleSkill / 2;
        return isFitKnown() && (isLow || (fit.value < littleSkill && isNearChance()));
    }

    [[nodiscard]] Finding notLearning() const {
        // A recogniser's loss falls a long way by giving only blanks.
        const bool saysNothing =
            answer_ == Answer::Text && isFinished_ && curves_.kept &&
            std::ranges::all_of(taskInfo(curves_.task).tableMetrics, [&](const std::string& metric) {
                return curves_.kept.value().scores.of(metric) >= 0.95;
            });
        const bool validatesWell = skill_.value >= 2 * littleSkill || skill_.low >= littleSkill;
        if (!hasHadItsChance() || validatesWell || !(fitsLittle() || saysNothing)) {
            return std::nullopt;
        }
        return Verdict{
            VerdictKind::NotLearning, curves_.fit.low() > littleSkill / 3 ? "Learning too slowly" : "Not learning",
            joined("It hardly fits even its training clips. " + lossCourse(), standing()), fixForNotLearning(run_)};
    }

    /// Whether the last two validations are both clearly worse, as one alone may be a stumble.
    [[nodiscard]] bool hasFallenBelow(const ValidationPoint& point) const {
        const std::vector<ValidationPoint>& all = curves_.validations;
        const std::size_t count = std::min<std::size_t>(all.size(), 2);
        return count >= (isFinished_ ? 1 : 2) &&
               std::ranges::all_of(std::span(all).last(count),
                                   [&](const ValidationPoint& own) { return own.skill.isClearlyBelow(point.skill); });
    }

    [[nodiscard]] Finding lostGround() const {
        if (!curves_.beforeTraining || !curves_.kept) {
            return std::nullopt;
        }
        const ValidationPoint& first = *curves_.beforeTraining;
        const bool keepsFirst = curves_.kept->step == 0;
        if (keepsFirst ? run_.start.frozenEncoder || !hasFallenBelow(first)
                       : !skill_.isClearlyBelow(first.skill) || !hasFallenBelow(first)) {
            return std::nullopt;
        }
        const bool isProbe = run_.startsFromProbe;
        return Verdict{isProbe ? VerdictKind::BelowProbe : VerdictKind::BelowStart,
                       isProbe ? "Below the probe" : "Worse than before training",
                       fmt::format("Validation {} went from {} to {}.{}", metricInfo(metric_).title, scoreOf(first),
                                   scoreOf(curves_.validations.back()),
                                   keepsFirst && isProbe ? " The model kept is the probe's." : ""),
                       fixForLostGround(run_)};
    }

    [[nodiscard]] Finding overfitting() const {
        const std::vector<ValidationPoint>& all = curves_.validations;
        const bool isOnlyTheProbe = run_.start.frozenEncoder && run_.startsFromProbe;
        if (all.size() < 3 || !curves_.kept || isOnlyTheProbe || !(curves_.fit.low() > 2 * littleSkill)) {
            return std::nullopt;
        }
        const auto lossOf = [](const ValidationPoint& point) { return point.scores.of("loss"); };
        const double lowest = std::min(lossOf(*std::ranges::min_element(all, {}, lossOf)),
                                       lossOf(curves_.beforeTraining.value_or(all.front())));
        const double latest = std::min(lossOf(all.back()), lossOf(all[all.size() - 2]));
        // A validation loss that rises alone is common and harmless: the model only grows surer of its few errors.
        const bool lagsFarBehind = curves_.fit.low() - std::max(skill_.value, all.back().skill.high) > 0.35;
        if (latest < 1.2 * lowest || std::isnan(latest) || !(lagsFarBehind || hasFallenBelow(*curves_.kept))) {
            return std::nullopt;
        }
        return Verdict{
            VerdictKind::Overfitting, "Overfitting",
            joined(fmt::format("The training loss fell to {:.3g} while the validation loss rose from {:.3g} to {:.3g}.",
                               curves_.recentLoss.value, lowest, lossOf(all.back())),
                   standing()),
            fixForOverfitting(run_)};
    }

    [[nodiscard]] bool guessesCommonestClass() const {
        const Scores& scores = curves_.kept.value().scores;
        const double commonest = chanceOf("accuracy", scores);
        const bool isFirstHead = curves_.head.empty() || curves_.head == run_.experiment.task.name;
        return answer_ == Answer::Class && isFirstHead && commonest > 1.3 * chanceOf(metric_, scores) &&
               scores.of("accuracy") > 0.95 * commonest;
    }

    [[nodiscard]] Finding nearChance() const {
        if (!hasHadItsChance() || !isNearChance()) {
            return std::nullopt;
        }
        return Verdict{VerdictKind::NearChance, "Near chance", standing(),
                       fixForNearChance(run_, guessesCommonestClass())};
    }

    [[nodiscard]] Finding probeKept() const {
        if (!isFinished_ || history_.steps.empty() || !run_.startsFromProbe || run_.start.frozenEncoder ||
            !curves_.kept || curves_.kept->step > 0) {
            return std::nullopt;
        }
        return Verdict{
            VerdictKind::ProbeKept, "Tuning did not beat the probe",
            joined("The model kept is the probe's, as no epoch beat it by more than luck could.", standing()),
            fixForIdleTuning(run_)};
    }

    [[nodiscard]] Finding undecided() const {
        const bool hasLearned = std::isnan(skill_.value) ? curves_.fit.low() > 0 : skill_.low > 0;
        if (hasLearned) {
            return std::nullopt;
        }
        if (run_.start.totalSteps == 0 && !curves_.kept) {
            return Verdict{VerdictKind::Undecided, "A probe, kept as it is", "It has no training curves to judge."};
        }
        if (!isFinished_) {
            return Verdict{VerdictKind::Undecided, "Too early to tell",
                           curves_.kept ? standing() : "The curves do not say enough yet."};
        }
        if (std::isnan(skill_.value) || answer_ == Answer::Text) {
            return Verdict{
                VerdictKind::Undecided, "Too short to tell",
                joined(std::isnan(curves_.firstLoss) ? "The run had only a few steps." : lossCourse(), standing())};
        }
        return Verdict{
            VerdictKind::Undecided,
            "Too few clips to tell",
            joined(standing(),
                   fmt::format("On {}, luck could give that.",
                               counted(static_cast<std::size_t>(curves_.kept.value().scores.clips), "clip"))),
            {.action = "Cross-validate, which scores every clip."}};
    }

    [[nodiscard]] Verdict healthy() const {
        std::string evidence = standing().empty() ? lossCourse() + " Nothing has been validated." : standing();
        if (run_.startsFromProbe && curves_.kept && curves_.beforeTraining) {
            evidence += curves_.kept->step == 0
                            ? " The model kept is the probe's."
                            : fmt::format(" The probe scored {}.", scoreOf(*curves_.beforeTraining));
        }
        return {VerdictKind::Healthy, isFinished_ ? "No sign of trouble" : "No sign of trouble so far", evidence};
    }

    const RunHistory& history_;
    const LearningCurves& curves_;
    RunSetup run_;
    std::string metric_;
    Answer answer_;
    Skill skill_; ///< Of the best checkpoint.
    bool isFinished_;
};

} // namespace

const Scores* probeScoresOf(const RunHistory& history) {
    const bool hasOne = history.start && TaskSettings{history.start->task}.pools() && !history.validations.empty() &&
                        history.validations.front().step == 0;
    return hasOne ? &history.validations.front().scores : nullptr;
}

Verdict judgeRun(const RunHistory& history, const Experiment& experiment) {
    std::optional<Verdict> gravest;
    for (const LearningCurves& curves : history.start ? learningCurvesOf(history) : std::vector<LearningCurves>()) {
        Verdict own = Judge(history, experiment, curves).verdict();
        own.head = curves.head;
        own.evidence = own.head.empty() ? own.evidence : fmt::format("Head {}: {}", own.head, own.evidence);
        gravest = !gravest || own.kind > gravest->kind ? own : gravest;
    }
    return gravest.value_or(Verdict{VerdictKind::Undecided, "Too early to tell", "Nothing has been trained."});
}

} // namespace headroom
