#include "tasks/multilabel/multilabel.h"

#include "base/format.h"
#include "base/text.h"
#include "models/config_reader.h"
#include "tasks/pooled/pooled.h"
#include "tasks/prediction.h"

namespace headroom {
namespace {

TaskInfo multilabelInfo() {
    const auto share = [](const char* name, const char* title) {
        return MetricInfo{.name = name, .title = title, .higherIsBetter = true, .isShare = true, .highest = 1};
    };
    return {.name = "multilabel",
            .answer = Answer::Tags,
            .purpose = "multi-label classifier",
            .classEnding = "ForSequenceClassification",
            .storedHead = pooledHeadNames(),
            .keys = {"task.targets", "task.separator", "task.pooling", "task.head", "task.head_dropout",
                     "train.class_weights"},
            .metrics = {share("mean_average_precision", "mean average precision"), share("macro_f1", "macro F1"),
                        share("micro_f1", "micro F1"), lossMetric()},
            .tableMetrics = {"mean_average_precision", "macro_f1", "micro_f1", "loss"},
            .charts = {{"micro_f1", "Micro F1, %"},
                       {{"micro_f1", "validation"}, {"mean_average_precision", "validation, mAP"}}},
            .clipColumns = {.truth = "Tags"}};
}

/// The number of these clips that have each tag.
std::vector<double> countTags(const Targets& targets, const ClipIds& ids) {
    std::vector<double> counts(targets.labels.size());
    for (const std::size_t id : ids) {
        for (const std::int64_t tag : targets.byClip[id].tokens) {
            ++counts[static_cast<std::size_t>(tag)];
        }
    }
    return counts;
}

void warnOfAbsentTags(Job& job, const Targets& targets, Part part, std::string_view outcome) {
    const ClipIds& ids = job.split.of(part);
    std::vector<std::string> absent;
    for (std::size_t tag = 0; const double count : countTags(targets, ids)) {
        absent.insert(absent.end(), count == 0 && !ids.empty() ? 1 : 0, printable(targets.labels[tag++]));
    }
    if (!absent.empty()) {
        job.notices.push_back(
            {fmt::format("{} on no clip of the {} split: {}. {} Other held-out clips may help.",
                         counted(absent.size(), "tag is", "tags are"), partName(part), listed(absent), outcome),
             true});
    }
}

class Tagging final : public PooledTask {
public:
    Tagging() : PooledTask(multilabelInfo()) {}

    void readTargets(TargetReader& reader) const override { readTags(reader); }

    [[nodiscard]] std::size_t likelyLabels(const TaskSettings& settings, LabelCounts counts) const override {
        constexpr std::size_t usualTags = 8;
        return settings.targets.size() > 1 ? settings.targets.size() : (counts.stored > 0 ? counts.stored : usualTags);
    }

    /// A tag's weight is that of the clips that have it, as BCEWithLogitsLoss's pos_weight is.
    void fitLabels(const Job& job, JobTask& own, const ModelSpec& /*spec*/) const override {
        const std::vector<std::string>& tags = own.targets.labels;
        const ClassWeights& settings = job.experiment.train.classWeights;
        for (const auto& entry : settings.byLabel) {
            if (std::ranges::count(tags, entry.first) == 0) {
                refuse(R"(train.class_weights names "{}", which is no tag of the data.{} The tags are: {}.)",
                       entry.first, suggestion(entry.first, tags), listed(tags));
            }
        }
        requireScorable(own.targets, job.split.train, "The training split");
        const auto clips = static_cast<double>(job.split.train.size());
        for (std::size_t tag = 0; const double count : countTags(own.targets, job.split.train)) {
            const double balanced = settings.balanced && count > 0 && count < clips ? (clips - count) / count : 1;
            const auto given = settings.byLabel.find(tags[tag++]);
            own.classWeights.push_back(given == settings.byLabel.end() ? balanced : given->second);
        }
    }

    /// Each output starts at its tag's odds. From even odds, the first steps would only learn that most tags are rare.
    void fitModel(Job& job, const JobTask& own, HeadLayout& head) const override {
        const auto clips = static_cast<double>(job.split.train.size());
        Initializer odds;
        for (std::size_t tag = 0; const double count : countTags(own.targets, job.split.train)) {
            odds.each.push_back(
                static_cast<float>(std::log((own.classWeights[tag++] * count + 0.5) / (clips - count + 0.5))));
        }
        job.model.tensors.setInitializer(head.partsAs<PooledHead>().output.bias, odds);
        warnOfAbsentTags(job, own.targets, Part::Train, "Such a tag cannot be learned.");
        warnOfAbsentTags(job, own.targets, Part::Validation,
                         "Such a tag keeps the threshold 0.5, and has no average precision.");
    }

    /// Columns of yes or no are matched as a regression's are. Otherwise the map renames the tags in the lists.
    std::vector<std::size_t> matchLabels(Dataset& dataset, TaskSettings& settings, const Renames& labelMap,
                                         const std::vector<std::string>& known) const override {
        const auto isFlagged = [&](const std::string& column) { return holdsFlags(dataset, column); };
        const auto namesTag = [&](const std::string& column) {
            return (labelMap.contains(column) || std::ranges::count(known, columnKey(column), columnKey) > 0) &&
                   isFlagged(column);
        };
        const std::vector<std::string>& given = settings.targets;
        if (given.empty() ? std::ranges::any_of(dataset.columns, namesTag)
                          : given.size() > 1 || (known.size() == 1 && isFlagged(given.front()))) {
            return matchColumns(dataset, settings, labelMap, known);
        }
        settings.tagMap = labelMap;
        return {};
    }

    void requireScorable(const Targets& targets, const ClipIds& ids, std::string_view what) const override {
        if (!ids.empty() &&
            std::ranges::all_of(ids, [&](std::size_t id) { return targets.byClip[id].tokens.empty(); })) {
            refuse("{} has no clip with a tag in {}. Check task.targets, or choose other clips.", what,
                   listed(targets.columns));
        }
    }

    [[nodiscard]] std::unique_ptr<Scorer> makeScorer(const ScoredClips& scored, Scoring scoring) const override {
        return makeTagScorer(scored, scoring);
    }

    [[nodiscard]] bool wrote(const ScoreRows& rows) const override {
        return rows.column(0) == "tags" && rows.column(1) == "prediction" && rows.column(2).starts_with("p(") &&
               rows.column(rows.columns() - 1) == "loss";
    }

    void readScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) const override {
        readTagScores(rows, clips);
    }

    void interpret(Prediction& prediction, std::span<const float> outputs, const ModelPlan& model,
                   const Prediction& /*first*/) const override {
        std::pair likeliest{false, -HUGE_VALF}; // One that is predicted goes before any that is not.
        for (std::size_t tag = 0; const std::string& label : model.head().labels) {
            const float logit = outputs[tag++];
            const double probability = tagProbability(logit);
            const bool isPredicted = probability > thresholdOf(model.spec.stored.thresholds, label);
            prediction.scores.emplace_back(label, probability);
            if (isPredicted) {
                prediction.labels.push_back(label);
            }
            if (const std::pair own{isPredicted, logit}; own > likeliest) {
                likeliest = own;
                prediction.label = label;
            }
        }
    }

    void readStoredHead(ModelSpec& spec, const ModelFiles& /*files*/) const override {
        spec.config->get("thresholds", Json::object(), [&](const Json& thresholds) {
            if (!thresholds.is_object()) {
                refuse(R"(must give a probability for each label, as in {{"angry": 0.4}}.)");
            }
            for (const auto& item : thresholds.items()) {
                spec.stored.thresholds[item.key()] = values::number(item.value(), 0, 1);
            }
        });
    }

    void describeExport(Json& config, const ModelPlan& model) const override {
        Json::object_t thresholds;
        for (const std::string& label : model.head().labels) {
            thresholds.emplace_back(label, thresholdOf(model.spec.stored.thresholds, label));
        }
        config.update({{"problem_type", "multi_label_classification"}, {"thresholds", thresholds}});
    }

    [[nodiscard]] std::string resultInPython(const ModelPlan& /*model*/) const override {
        return "dict(zip(model.config.id2label.values(), outputs.logits[0].sigmoid().tolist()))\n"
               "tags = [tag for tag, score in result.items() if score > model.config.thresholds[tag]]";
    }
};

} // namespace

const Task& multilabelTask() {
    static const Tagging task;
    return task;
}

} // namespace headroom
