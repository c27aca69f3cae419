#include "predict/prediction_table.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "data/table/table.h"

#include <set>
#include <utility>

namespace headroom {
namespace {

std::string valueCell(double value) {
    return fmt::format("{:.7g}", value);
}

/// The columns that come before a head's scores.
std::vector<std::string> answerColumns(Answer answer) {
    switch (answer) {
    case Answer::Class:
        return {"label", "confidence", "unsure"};
    case Answer::Tags:
        return {"label", "labels", "confidence", "unsure"};
    case Answer::Text:
        return {"label"};
    default:
        return {};
    }
}

std::string answerCell(const std::string& column, const Prediction& prediction, double unsureBelow) {
    if (column == "confidence") {
        return valueCell(prediction.confidence.value_or(1));
    }
    if (column == "unsure") {
        return prediction.isUnsure(unsureBelow) ? "true" : "false";
    }
    return column == "labels" ? fmt::to_string(fmt::join(prediction.labels, ";")) : prediction.label;
}

} // namespace

std::vector<std::string> PredictionTable::ownColumns(const PredictionRow& first) const {
    std::vector<std::string> columns{"path"};
    if (header_.isOverTime) {
        columns.insert(columns.end(), {"start", "end"});
    }
    for (std::size_t place = 0; const PredictedHead& head : header_.heads) {
        const std::string prefix = place == 0 ? "" : head.name + ".";
        for (const std::string& column : answerColumns(head.answer())) {
            columns.push_back(prefix + column);
        }
        const std::set<std::string> taken(columns.begin(), columns.end());
        for (const std::string& label : head.labels) { // A class may be called "unsure".
            columns.push_back(taken.contains(prefix + label) ? fmt::format("{}p({})", prefix, label) : prefix + label);
        }
        for (std::size_t value = 0; place < first.heads.size() && value < first.heads[place].embedding.size();
             ++value) {
            columns.push_back(fmt::format("{}embedding_{}", prefix, value));
        }
        ++place;
    }
    return columns;
}

std::vector<std::string> PredictionTable::ownCells(const PredictionRow& row) const {
    std::vector<std::string> cells{header_.recordings[row.recording].path};
    if (header_.isOverTime) {
        cells.insert(cells.end(), {fmt::to_string(row.span.start), fmt::to_string(row.span.end)});
    }
    for (std::size_t place = 0; const Prediction& prediction : row.heads) {
        for (const std::string& column : answerColumns(header_.heads[place++].answer())) {
            cells.push_back(answerCell(column, prediction, unsureBelow_));
        }
        for (std::size_t score = 0; score < prediction.scores.size(); ++score) {
            cells.push_back(valueCell(prediction.value(score)));
        }
        std::ranges::transform(prediction.embedding, std::back_inserter(cells), valueCell);
    }
    return cells;
}

std::vector<std::string> PredictionTable::sourceColumns(const std::vector<std::string>& own) const {
    std::set<std::string> ours;
    std::set<std::string> theirs;
    std::ranges::transform(own, std::inserter(ours, ours.end()), columnKey);
    std::ranges::transform(header_.columns, std::inserter(theirs, theirs.end()), columnKey);
    std::vector<std::string> columns = header_.columns;
    for (std::string& column : columns) {
        for (bool clashes = ours.contains(columnKey(column)); clashes;) {
            column.insert(0, "source_");
            clashes = ours.contains(columnKey(column)) || !theirs.insert(columnKey(column)).second;
        }
    }
    return columns;
}

std::string PredictionTable::headingOf(const PredictionRow& first) const {
    std::vector<std::string> columns = ownColumns(first);
    std::ranges::copy(sourceColumns(columns), std::back_inserter(columns));
    return headingLine(columns, separator());
}

std::string PredictionTable::emptyTable() const {
    return format_ == Format::JsonLines ? "" : headingOf({});
}

std::string PredictionTable::lineOf(const PredictionRow& row) {
    const bool isFirst = !std::exchange(hasRows_, true);
    if (format_ != Format::JsonLines) {
        std::vector<std::string> cells = ownCells(row);
        cells.insert(cells.end(), row.cells.begin(), row.cells.end());
        // A file's name may be in any encoding. JSON's writer replaces the bytes that are not UTF-8.
        cells.front() = Json::parse(dumpJson(cells.front()));
        return (isFirst ? headingOf(row) : "") + tableLine(cells, separator());
    }
    Json json = toJson(row, header_, unsureBelow_);
    if (isFirst) {
        std::vector<std::string> keys;
        for (const auto& field : json.items()) {
            keys.push_back(field.key());
        }
        sourceKeys_ = sourceColumns(keys);
    }
    for (std::size_t column = 0; column < sourceKeys_.size(); ++column) {
        json.get_ref<Json::object_t&>().emplace_back(sourceKeys_[column], row.cells[column]);
    }
    return dumpJson(json) + '\n';
}

} // namespace headroom
