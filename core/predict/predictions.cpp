#include "predict/predictions.h"

#include "base/format.h"
#include "base/text.h"
#include "data/survey.h"

#include <cmath>

namespace headroom {
namespace {

Json headToJson(const Prediction& prediction, Answer answer, bool isOverTime, double unsureBelow) {
    // As lists, since an ordered object looks through all its keys for each new one.
    Json::object_t scores;
    Json::object_t probabilities;
    for (const auto& [label, value] : prediction.scores) {
        probabilities.emplace_back(label, prediction.value(scores.size()));
        scores.emplace_back(label, value);
    }
    Json json{{"label", prediction.label}, {"scores", scores}};
    if (answer == Answer::Tags) {
        json["labels"] = prediction.labels;
    }
    if (prediction.confidence) {
        json["probabilities"] = probabilities;
        json["confidence"] = *prediction.confidence;
        json["unsure"] = prediction.isUnsure(unsureBelow);
    }
    if (!prediction.embedding.empty()) {
        json["embedding"] = prediction.embedding;
    }
    if (answer == Answer::Text && isOverTime) {
        Json& words = json["words"] = Json::array();
        for (const TimedText& word : prediction.words) {
            words.push_back({{"word", word.text}, {"start", word.span.start}, {"end", word.span.end}});
        }
    }
    return json;
}

std::string describeAnswer(const Prediction& prediction, Answer answer, double unsureBelow) {
    std::vector<std::string> parts;
    if (answer == Answer::Class || answer == Answer::Text) {
        parts.push_back(prediction.label);
    }
    for (std::size_t place = 0; const auto& [label, score] : prediction.scores) {
        const double value = prediction.value(place++);
        if (!prediction.confidence) {
            parts.push_back(fmt::format("{} {:.4g}", label, value));
        } else if (prediction.hasTag(label)) {
            parts.push_back(fmt::format("{} {}", label, formatPercent(value)));
        } else if (answer == Answer::Class && label == prediction.label) {
            parts.push_back(formatPercent(value));
        }
    }
    parts.insert(parts.end(), prediction.isUnsure(unsureBelow) ? 1 : 0, "unsure");
    return fmt::to_string(fmt::join(parts, "\t"));
}

} // namespace

Json toJson(const PredictionRow& row, const PredictionHeader& header, double unsureBelow) {
    Json json{{"path", row.source.file}, {"segment", segmentToJson(row.source.segment)}};
    if (header.isOverTime) {
        json.update({{"start", row.span.start}, {"end", row.span.end}});
    }
    for (std::size_t place = 0; const PredictedHead& head : header.heads) {
        const Json own = headToJson(row.heads[place], head.answer(), header.isOverTime, unsureBelow);
        if (place++ == 0) {
            json.update(own);
        }
        if (header.heads.size() > 1) {
            json["heads"][head.name] = own;
        }
    }
    return json;
}

std::string answerText(const Prediction& prediction, Answer answer) {
    if (answer == Answer::Class || answer == Answer::Text) {
        return prediction.label;
    }
    std::vector<std::string> parts = prediction.labels;
    for (const auto& [label, value] : prediction.scores) {
        parts.insert(parts.end(), answer == Answer::Tags ? 0 : 1, fmt::format("{} {:.4g}", label, value));
    }
    return fmt::to_string(fmt::join(parts, ", "));
}

std::string describeRow(const PredictionRow& row, const PredictionHeader& header, double unsureBelow) {
    std::string line = row.source.name();
    line += header.isOverTime ? fmt::format("\t{}\t{}", formatClock(row.span.start), formatClock(row.span.end)) : "";
    for (std::size_t place = 0; place < header.heads.size(); ++place) {
        const PredictedHead& head = header.heads[place];
        line += fmt::format("\t{}{}", place == 0 ? "" : head.name + ": ",
                            describeAnswer(row.heads[place], head.answer(), unsureBelow));
    }
    return line + '\n';
}

std::string formatClock(double seconds) {
    const std::int64_t ticks = std::llround(seconds * 100);
    const std::int64_t minutes = ticks / 6000;
    const std::string rest = fmt::format("{:02}.{:02}", ticks / 100 % 60, ticks % 100);
    return minutes < 60 ? fmt::format("{}:{}", minutes, rest)
                        : fmt::format("{}:{:02}:{}", minutes / 60, minutes % 60, rest);
}

} // namespace headroom
