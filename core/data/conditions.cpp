#include "data/conditions.h"

#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "data/table/row_reader.h"

#include <algorithm>

namespace headroom {
namespace {

using Kind = ClipField::Kind;
using Test = Condition::Test;

constexpr std::array<std::string_view, 9> fieldNames{"file",    "label", "speaker",  "split",  "fold",
                                                     "seconds", "rate",  "channels", "problem"};

struct Operator {
    std::string_view sign;
    Test test;
    bool takesList = false;
};

// Of two that start at the same place, the earlier is meant.
constexpr std::array operators{Operator{" not in ", Test::NotIn, true},
                               Operator{" in ", Test::In, true},
                               Operator{" contains ", Test::Contains},
                               Operator{"!=", Test::NotIn},
                               Operator{"<=", Test::AtMost},
                               Operator{">=", Test::AtLeast},
                               Operator{"==", Test::In},
                               Operator{"=", Test::In},
                               Operator{"<", Test::Less},
                               Operator{">", Test::More}};

const Operator& firstOperator(const std::string& text) {
    return *std::ranges::min_element(operators, {}, [&](const Operator& one) { return text.find(one.sign); });
}

std::string unquoted(std::string_view text) {
    const bool quoted =
        text.size() >= 2 && (text.front() == '"' || text.front() == '\'') && text.back() == text.front();
    return composedForm(std::string(quoted ? text.substr(1, text.size() - 2) : text));
}

} // namespace

ClipField::ClipField(Kind kind, const Dataset& dataset, const Split* split, std::string column)
    : kind_(kind), dataset_(&dataset), split_(split), column_(std::move(column)) {}

ClipField ClipField::named(const std::string& name, const Dataset& dataset, const Split* split) {
    const std::string key = columnKey(name);
    auto column = std::ranges::find(dataset.columns, key, columnKey);
    const bool isOwn = column != dataset.columns.end();
    const bool hasRole = isOwn && (*column == dataset.labelColumn || *column == dataset.groupColumn);
    if (const auto known = std::ranges::find(fieldNames, key == "group" ? "speaker" : key);
        known != fieldNames.end() && !hasRole) {
        const auto kind = static_cast<Kind>(known - fieldNames.begin());
        const bool isDerived = kind == Kind::Split || kind == Kind::Fold || kind == Kind::Problem;
        const bool hasOwnParts =
            std::ranges::any_of(dataset.sheets, [](const auto& sheet) { return sheet->ownPart || sheet->roles.split; });
        if (isDerived && split == nullptr && !isOwn && (kind != Kind::Split || !hasOwnParts)) {
            refuse(R"(a clip's {} is settled after the filters, and the source has no such column. Choose from: {}.)",
                   *known, listed(dataset.columns, 40));
        }
        if (!isOwn || (isDerived ? split != nullptr : kind != Kind::Label && kind != Kind::Group)) {
            return {kind, dataset, split};
        }
    }
    if (!isOwn && key.starts_with("source")) {
        column = std::ranges::find(dataset.columns, key.substr(6), columnKey);
    }
    if (column == dataset.columns.end()) {
        std::vector<std::string> names = dataset.columns;
        names.insert(names.end(), {"file", "seconds", "rate", "channels"});
        refuse(R"(there is no column "{}".{} Choose from: {}.)", name, suggestion(name, names), listed(names, 40));
    }
    // These two are seen as the fixes left them.
    const Kind kind =
        *column == dataset.labelColumn ? Kind::Label : (*column == dataset.groupColumn ? Kind::Group : Kind::Column);
    return {kind, dataset, split, *column};
}

std::string ClipField::name() const {
    return column_.empty() ? std::string(fieldNames[static_cast<std::size_t>(kind_)]) : column_;
}

std::string_view ClipField::text(const Clip& clip) const {
    const auto id = static_cast<std::size_t>(&clip - dataset_->clips.data());
    switch (kind_) {
    case Kind::File:
        return fileNameOf(clip.path);
    case Kind::Label:
        return clip.label;
    case Kind::Group:
        return clip.group;
    case Kind::Split: {
        const auto part = split_ != nullptr && !split_->parts.empty() ? split_->parts[id] : clip.part;
        return part ? partName(*part) : "";
    }
    case Kind::Fold:
        return split_ != nullptr ? split_->foldOf(id) : "";
    case Kind::Problem:
        return problemName(clip.problem);
    case Kind::Column:
        if (sheet_ != clip.sheet.get()) {
            sheet_ = clip.sheet.get();
            place_ = sheet_->table.find(column_);
        }
        return sheet_->cell(clip.row, place_);
    default:
        const auto value = number(clip);
        return digits_ = value ? fmt::format("{:.{}f}", *value, kind_ == Kind::Seconds ? 2 : 0) : "";
    }
}

std::optional<double> ClipField::number(const Clip& clip) const {
    if (!needsAudio()) {
        const std::string_view cell = text(clip);
        if (kind_ == Kind::Column && place_) {
            return parseNumber(clip.sheet->table.numberText(clip.row, *place_));
        }
        std::string digits(cell);
        if (hasDecimalComma(cell) && !mayMarkThousands(cell)) {
            std::ranges::replace(digits, ',', '.');
        }
        return parseNumber(digits);
    }
    const AudioInfo audio =
        clip.audio.frames > 0 || !dataset_->metadata ? clip.audio : dataset_->metadata->of(clip).audioStats.info;
    if (audio.frames == 0) {
        return std::nullopt;
    }
    return kind_ == Kind::Seconds ? audio.seconds() : (kind_ == Kind::Rate ? audio.sampleRate : audio.channels);
}

Condition::Condition(ClipField field, Test test, std::vector<std::string> values)
    : field_(std::move(field)), test_(test), folded_(foldedCase(values.front())) {
    const bool compares = test != Test::Contains && (field_.needsAudio() || (test != Test::In && test != Test::NotIn));
    for (std::string& value : values) {
        if (!compares) {
            seen_.emplace(std::move(value), test == Test::Contains);
        } else if (const auto number = parseNumber(value)) {
            numbers_.insert(*number);
        } else {
            refuse(R"({} is compared with "{}", which is no number. Write one with a decimal point, and no unit.)",
                   field_.name(), value);
        }
    }
}

bool Condition::holdsFor(const Clip& clip) {
    if (test_ == Test::Contains) {
        return containsFolded(field_.text(clip), folded_);
    }
    if (numbers_.empty()) {
        const std::string_view text = field_.text(clip);
        auto found = isAscii(text) ? seen_.find(text) : seen_.find(composedForm(std::string(text)));
        if (found == seen_.end() && field_.kind() == Kind::File && clip.segment) {
            found = seen_.find(clip.fileName());
        }
        if (found != seen_.end()) {
            found->second = true;
        }
        return (found != seen_.end()) == (test_ == Test::In);
    }
    const auto value = field_.number(clip);
    const double limit = *numbers_.begin();
    switch (test_) {
    case Test::Less:
        return value && *value < limit;
    case Test::AtMost:
        return value && *value <= limit;
    case Test::More:
        return value && *value > limit;
    case Test::AtLeast:
        return value && *value >= limit;
    default:
        return (value && numbers_.contains(*value)) == (test_ == Test::In);
    }
}

std::vector<std::string> Condition::unseenValues() const {
    std::vector<std::string> unseen;
    for (const auto& [value, seen] : seen_) {
        if (!seen && !value.empty()) {
            unseen.push_back(value);
        }
    }
    return unseen;
}

bool looksLikeCondition(const std::string& text) {
    const std::size_t at = text.find(firstOperator(text).sign);
    return at != std::string::npos && !trim(text.substr(0, at)).empty();
}

Condition parseCondition(const std::string& text, const Dataset& dataset, const Split* split) {
    if (!looksLikeCondition(text)) {
        refuse(
            R"("{}" is no condition. Write one such as "gender = female", "seconds <= 10" or "emotion in ang, hap".)",
            text);
    }
    const Operator& sign = firstOperator(text);
    const std::size_t at = text.find(sign.sign);
    std::string_view rest = trim(std::string_view(text).substr(at + sign.sign.size()));
    std::vector<std::string> values;
    if (sign.takesList) {
        if ((rest.starts_with('[') && rest.ends_with(']')) || (rest.starts_with('(') && rest.ends_with(')'))) {
            rest = rest.substr(1, rest.size() - 2);
        }
        for (RowReader items(rest, ','); items.next();) {
            std::ranges::transform(items.cells(), std::back_inserter(values), unquoted);
        }
    }
    if (values.empty()) {
        values.push_back(unquoted(rest));
    }
    return {ClipField::named(unquoted(trim(text.substr(0, at))), dataset, split), sign.test, values};
}

std::string roleField(const Dataset& dataset, Kind kind) {
    const std::string_view usual = fieldNames[static_cast<std::size_t>(kind)];
    const std::string& own = kind == Kind::Label ? dataset.labelColumn : dataset.groupColumn;
    return std::ranges::count(dataset.columns, usual, columnKey) > 0 ? own : std::string(usual);
}

std::string equalityOf(std::string_view field, const std::string& value) {
    const bool plain =
        !value.empty() && trim(value) == value && unquoted(value) == value && value.find(';') == std::string::npos;
    return plain ? fmt::format("{} = {}", field, value) : fmt::format(R"({} = "{}")", field, value);
}

bool containsFolded(std::string_view text, const std::string& folded) {
    if (!isAscii(folded)) {
        return !isAscii(text) && foldedCase(text).find(folded) != std::string::npos;
    }
    const auto same = [](char own, char wanted) {
        return (own >= 'A' && own <= 'Z' ? own - 'A' + 'a' : own) == wanted;
    };
    return folded.empty() || std::search(text.begin(), text.end(), folded.begin(), folded.end(), same) != text.end();
}

} // namespace headroom
