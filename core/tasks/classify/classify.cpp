#include "tasks/classify/classify.h"

#include "base/format.h"
#include "base/text.h"
#include "data/label_synonyms.h"
#include "tasks/class_column.h"
#include "tasks/measures.h"
#include "tasks/pooled/pooled.h"
#include "tasks/prediction.h"
#include "tasks/tag_lists.h"
#include "tasks/task_fit.h"

#include <numeric>

namespace headroom {
namespace {

void fitClasses(const Job& job, JobTask& own, const ModelSpec& spec) {
    Counts counts = countTexts(own.targets, job.split.train);
    for (const std::string& column : own.targets.labels) {
        counts.emplace(column, 1);
    }
    const std::vector<std::string> known = keysOf(counts);
    for (const Part part : {Part::Validation, Part::Test}) {
        for (const std::size_t id : job.split.of(part)) {
            if (const std::string& label = own.targets.byClip[id].text; !counts.contains(label)) {
                refuse(
                    "{}",
                    job.dataset.clips[id].located(fmt::format(
                        R"(the label "{}" is in the {} split and on no training clip.{} Correct it, or hold out other clips.)",
                        label, partName(part),
                        parseNumber(label) && !parseInteger(label) ? R"( To learn numbers, set task.kind = "regress".)"
                                                                   : suggestion(label, known))));
            }
        }
    }
    numberLabels(own.targets, counts, spec);
    const ClassWeights& settings = job.experiment.train.classWeights;
    for (const auto& entry : settings.byLabel) {
        if (!counts.contains(entry.first)) {
            refuse(R"(train.class_weights names "{}", which is no label of the data.{} The labels are: {}.)",
                   entry.first, suggestion(entry.first, known), listed(known));
        }
    }
    for (const std::string& label : own.targets.labels) {
        const double balanced =
            static_cast<double>(job.split.train.size()) / static_cast<double>(std::ssize(known) * counts.at(label));
        const auto given = settings.byLabel.find(label);
        own.classWeights.push_back(given != settings.byLabel.end() ? given->second
                                                                   : (settings.balanced ? balanced : 1));
    }
}

/// Otherwise each combination of tags would be a class of its own. Those that the model already has may stay so.
void requireSingleLabels(TargetReader& reader, Buckets classes, const std::string& column) {
    Dataset& dataset = reader.dataset;
    classes.erase("");
    const std::vector<std::string> labels = keysOf(classes);
    const auto list = findTagList({labels.begin(), labels.end()}, reader.task.separator);
    if (!list || reader.resumes ||
        (reader.spec.stored.task.kind == reader.task.kind && std::ranges::count(reader.spec.labels, list->label) > 0)) {
        return;
    }
    const std::string message = dataset.clips[classes.at(list->label).front()].located(fmt::format(
        R"(its label "{}" {} a list of tags, and a classifier takes it for one class. To learn each tag, set task.kind = "multilabel" and task.targets = ["{}"]. To keep such classes, set task.separator = "none".)",
        printable(list->label), list->isPlain ? "is" : "may be", printable(column)));
    if (list->isPlain) {
        refuse("{}", message);
    }
    dataset.notices.push_back({message, true});
}

void readFurtherClasses(TargetReader& reader) {
    readClassColumn(reader);
    Buckets classes;
    for (const std::size_t id : usableClips(reader.dataset.clips)) {
        classes[reader.targets.byClip[id].text].push_back(id);
    }
    requireSingleLabels(reader, std::move(classes), reader.targets.columns.front());
}

void mapClasses(Dataset& dataset, const Renames& labelMap, const std::vector<std::string>& known) {
    const Buckets classes = bucketsBy(&Clip::label, dataset.clips, usableClips(dataset.clips));
    requireKnownNames(labelMap, keysOf(classes), known);
    std::vector<std::string> unknown;
    for (const auto& [label, ids] : classes) {
        const SharedText mapped = labelMap.contains(label) ? labelMap.at(label) : label;
        if (!mapped.empty() && std::ranges::count(known, mapped.str()) == 0) {
            unknown.push_back(printable(mapped));
        }
        for (const std::size_t id : ids) {
            dataset.clips[id].label = mapped;
            dataset.clips[id].problem = mapped.empty() ? Problem::Filtered : Problem::None;
        }
    }
    if (!unknown.empty()) {
        const std::string likeliest = likeliestLabel(unknown.front(), known);
        refuse(
            R"(The model has no class {}. It has: {}. Map each to one of those, as in "{}={}", or leave it out with "{}=".)",
            listed(unknown), listed(known, 40), unknown.front(), likeliest.empty() ? "CLASS" : likeliest,
            unknown.front());
    }
}

TaskInfo classifyInfo() {
    const auto likeAccuracy = [](const char* name, const char* title) {
        MetricInfo metric = accuracyMetric();
        metric.name = name;
        metric.title = title;
        return metric;
    };
    return {
        .name = "classify",
        .answer = Answer::Class,
        .purpose = "classifier",
        .classEnding = "ForSequenceClassification",
        .storedHead = pooledHeadNames(),
        .keys = {"task.targets", "task.separator", "task.pooling", "task.head", "task.head_dropout",
                 "task.label_smoothing", "train.class_weights"},
        .metrics = {likeAccuracy("unweighted_accuracy", "unweighted accuracy"), accuracyMetric(), lossMetric(),
                    likeAccuracy("macro_f1", "macro F1")},
        .tableMetrics = {"unweighted_accuracy", "accuracy", "macro_f1", "loss"},
        .charts = {{"accuracy", "Accuracy, %"}, {{"accuracy", "validation"}, {"unweighted_accuracy", "unweighted"}}}};
}

class Classification final : public PooledTask {
public:
    Classification() : PooledTask(classifyInfo()) {}

    void readTargets(TargetReader& reader) const override {
        if (reader.task.readsClasses()) {
            reader.forEachClip([](const Clip& clip, Target& target) { target.text = clip.label; });
            const Dataset& dataset = reader.dataset;
            requireSingleLabels(reader, bucketsBy(&Clip::label, dataset.clips, usableClips(dataset.clips)),
                                dataset.labelColumn);
            return;
        }
        if (reader.task.targets.size() == 1 && reader.isFurther) {
            readFurtherClasses(reader);
            return;
        }
        if (reader.task.targets.size() == 1) {
            refuse(
                R"(task.targets takes a column of votes for each class. For one column of classes, unset it, and set data.label = "{}".)",
                reader.task.targets.front());
        }
        readNumbers(reader, "vote", 2, [&](Target& target) { shareVotes(target, reader); });
    }

    void fitLabels(const Job& job, JobTask& own, const ModelSpec& spec) const override { fitClasses(job, own, spec); }

    std::vector<std::size_t> matchLabels(Dataset& dataset, TaskSettings& settings, const Renames& labelMap,
                                         const std::vector<std::string>& known) const override {
        if (settings.readsClasses()) {
            mapClasses(dataset, labelMap, known);
        }
        return {};
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return makeClassScorer(scored, scoring);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "label" && rows.column(1) == "prediction" && rows.column(rows.columns() - 1) == "loss";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        std::map<std::string, std::size_t> probabilities;
        for (std::size_t own = 2; rows.column(own).starts_with("p("); ++own) {
            probabilities.emplace(rows.column(own), own - 2);
        }
        for (std::size_t row = 0; row < clips.size(); ++row) {
            clips[row].truth = rows.text(row, 0);
            clips[row].prediction = rows.text(row, 1);
            clips[row].loss = rows.number(row, rows.columns() - 1);
            // A label that was mistyped in a spreadsheet would count as a class of its own.
            for (std::size_t own = 0; own < 2 && !probabilities.empty(); ++own) {
                if (!probabilities.contains(fmt::format("p({})", rows.cell(row, own)))) {
                    rows.refuseCell(row, own, "one of the model's classes");
                }
            }
            for (std::size_t place = 0; place < probabilities.size(); ++place) {
                clips[row].probabilities.push_back(static_cast<float>(rows.number(row, place + 2)));
            }
            clips[row].trueClass =
                probabilities.empty() ? 0 : probabilities.at(fmt::format("p({})", rows.cell(row, 0)));
        }
    }

    [[nodiscard]] Metrics metricsOfSums(double /*clips*/, double loss, std::span<const double> terms) const override {
        std::vector<ClassTally> classes;
        for (; !terms.empty(); terms = terms.subspan(3)) {
            classes.push_back({terms[0], terms[1], terms[2]});
        }
        return {{"unweighted_accuracy", meanRecallOf(classes)},
                {"accuracy", accuracyOf(classes)},
                {"macro_f1", macroF1Of(classes)},
                {"loss", loss}};
    }

    void interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& model,
                   const Prediction& /*first*/) const override {
        const std::vector<std::string>& labels = model.head().labels;
        prediction.label = labels[static_cast<std::size_t>(std::ranges::max_element(outputs) - outputs.begin())];
        for (std::size_t id = 0; const double output : outputs) {
            prediction.scores.emplace_back(labels[id++], std::exp(output));
        }
    }

    void describeExport(Json& config, const ModelPlan& /*model*/) const override {
        config["problem_type"] = "single_label_classification";
    }

    [[nodiscard]] std::string resultInPython(const ModelPlan& /*model*/) const override {
        return "dict(zip(model.config.id2label.values(), outputs.logits[0].softmax(0).tolist()))";
    }

private:
    static void shareVotes(Target& target, const TargetReader& reader) {
        std::vector<float>& values = target.values;
        const float total = std::reduce(values.begin(), values.end());
        if (std::ranges::min(values) < 0 || total <= 0) {
            refuse("its votes are all zero, or one is negative. Correct them, or exclude the clip.");
        }
        std::ranges::for_each(values, [&](float& value) { value /= total; });
        target.text =
            reader.targets.labels[static_cast<std::size_t>(std::ranges::max_element(values) - values.begin())];
    }
};

} // namespace

MetricInfo accuracyMetric() {
    return {.name = "accuracy", .title = "accuracy", .higherIsBetter = true, .isShare = true, .highest = 1};
}

const Task& classifyTask() {
    static const Classification task;
    return task;
}

} // namespace headroom
