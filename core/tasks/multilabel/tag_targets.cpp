#include "base/format.h"
#include "base/text.h"
#include "data/summary.h"
#include "tasks/multilabel/multilabel.h"
#include "tasks/pooled/pooled.h"
#include "tasks/tag_lists.h"

namespace headroom {
namespace {

/// A table of scores has a column for each.
constexpr std::size_t mostTags = 4000;

/// Finds its place in each table once, as there may be hundreds of such columns.
class TagColumn {
public:
    TagColumn(const Dataset& dataset, std::string name) : name_(std::move(name)) {
        for (const auto& sheet : dataset.sheets) {
            places_[sheet.get()] = sheet->table.find(name_);
        }
        for (const Clip& clip : dataset.clips) {
            if (clip.usable()) {
                ++cells_[std::string(cellOf(clip))];
            }
        }
    }

    [[nodiscard]] const std::string& name() const { return name_; }
    /// Those of the usable clips, with the number of clips that have each.
    [[nodiscard]] const Counts& cells() const { return cells_; }
    [[nodiscard]] std::string_view cellOf(const Clip& clip) const {
        return trim(clip.sheet->cell(clip.row, places_.at(clip.sheet.get())));
    }
    /// An empty cell means no tag, and a table that lacks the column does not.
    void requireOf(const Clip& clip) const {
        if (!places_.at(clip.sheet.get())) {
            refuse(R"(its table has no column "{}". Add it, or exclude the clip.)", name_);
        }
    }

private:
    std::string name_;
    std::map<const Sheet*, Roles::Column> places_;
    Counts cells_;
};

/// With the words that spreadsheets save a truth value as in other languages.
std::optional<bool> flagOf(std::string_view cell) {
    static const std::set<std::string> yes{"yes",  "y",    "true",      "t",    "x",    "✓",     "✔",
                                           "wahr", "vrai", "verdadero", "vero", "waar", "истина"};
    static const std::set<std::string> no{"no", "n", "false", "f", "falsch", "faux", "falso", "onwaar", "ложь"};
    std::string word = foldedCase(cell);
    if (yes.contains(word) || no.contains(word)) {
        return yes.contains(word);
    }
    std::ranges::replace(word, ',', '.');
    const auto number = parseNumber(word);
    return number == 0.0 || number == 1.0 ? std::optional(number == 1.0) : std::nullopt;
}

/// The tags of a checkpoint's own head. Those of another task's may be lists themselves.
std::vector<std::string> storedTags(const TargetReader& reader) {
    return reader.spec.stored.task.kind == reader.task.kind ? reader.spec.labels : std::vector<std::string>();
}

/// One column of yes or no for each tag.
class FlagReader {
public:
    explicit FlagReader(TargetReader& reader) : reader_(reader), labels_(reader.targets.labels) {}

    void read() {
        const std::vector<std::string> stored = storedTags(reader_);
        const std::vector<std::string>& columns = reader_.targets.columns;
        labels_ = std::ranges::is_permutation(columns, stored, {}, columnKey, columnKey) ? stored : columns;
        for (const std::string& column : labels_) {
            const std::vector<std::string> cells = keysOf(columns_.emplace_back(reader_.dataset, column).cells());
            saysNo_.push_back(
                std::ranges::any_of(cells, [](const std::string& cell) { return flagOf(cell) == false; }));
        }
        reader_.emptyIsTarget = std::ranges::count(saysNo_, true) == 0;
        reader_.forEachClip([this](const Clip& clip, Target& target) {
            for (std::size_t place = 0; place < labels_.size(); ++place) {
                if (hasTag(clip, place)) {
                    target.tokens.push_back(static_cast<std::int64_t>(place));
                }
            }
            target.text = spellTags(labels_, target.tokens);
        });
    }

private:
    [[nodiscard]] bool hasTag(const Clip& clip, std::size_t place) const {
        const std::string& column = labels_[place];
        columns_[place].requireOf(clip);
        const std::string_view cell = columns_[place].cellOf(clip);
        if (cell.empty() && saysNo_[place]) {
            refuse(R"(its "{}" cell is empty, where other clips have a yes or a no. Fill it in, or exclude the clip.)",
                   column);
        }
        const std::optional<bool> flag = cell.empty() ? false : flagOf(cell);
        if (!flag) {
            refuse(
                R"(its "{}" is "{:.40}", and not 1 or 0, yes or no, or true or false. Correct it, or exclude the clip.)",
                column, printable(cell));
        }
        return *flag;
    }

    TargetReader& reader_;
    std::vector<std::string>& labels_;
    std::vector<TagColumn> columns_;
    std::vector<bool> saysNo_; ///< Otherwise the column only marks the clips that have its tag.
};

/// One column that lists each clip's tags.
class ListReader {
public:
    explicit ListReader(TargetReader& reader)
        : reader_(reader), column_(reader.dataset, reader.targets.columns.front()), labels_(reader.targets.labels),
          stored_(storedTags(reader)) {}

    void read() {
        splitCells();
        if (const auto& tagMap = reader_.task.tagMap) {
            takeModelsTags(*tagMap);
        } else {
            takeDatasTags();
        }
        reader_.emptyIsTarget = true;
        reader_.forEachClip([this](const Clip& clip, Target& target) {
            column_.requireOf(clip);
            target.tokens = placesOf(std::string(column_.cellOf(clip)));
            target.text = spellTags(labels_, target.tokens);
        });
    }

private:
    void splitCells() {
        std::vector<std::string> cells = keysOf(column_.cells());
        std::erase_if(cells, isPlaceholder);
        const std::string& given = reader_.task.separator;
        separator_ = separatorOf({cells.begin(), cells.end()}, given);
        for (const std::string& cell : cells) {
            // One of the model's tags may have a comma, in data that never lists two.
            lists_[cell] = splitTags(cell, std::ranges::count(stored_, cell) > 0 ? "" : separator_);
            for (const std::string& tag : lists_[cell]) {
                spellings_[tag] += column_.cells().at(cell);
            }
        }
        if (given == guessedSeparator) {
            requireOneSeparator();
        }
    }

    /// Refuses "angry, loud" beside "angry;loud".
    void requireOneSeparator() const {
        const std::vector<std::string> tags = keysOf(spellings_);
        const auto list = findTagList({tags.begin(), tags.end()}, std::string(guessedSeparator));
        if (!list || !list->isPlain || std::ranges::count(stored_, list->label) > 0) {
            return;
        }
        const auto hasIt = [&](const Clip& clip) {
            return clip.usable() && column_.cellOf(clip).find(list->label) != std::string_view::npos;
        };
        refuse(
            "{}",
            std::ranges::find_if(reader_.dataset.clips, hasIt)
                ->located(fmt::format(
                    R"(its "{0}" has "{1}", which looks like several tags, and other cells part theirs with "{2}". Use one separator throughout. If it is one tag, set task.separator = "{2}".)",
                    column_.name(), printable(list->label), separator_)));
    }

    void takeDatasTags() {
        std::map<std::string, std::string> commonest;
        for (const auto& [tag, clips] : spellings_) {
            std::string& usual = commonest.try_emplace(keyOf(tag), tag).first->second;
            usual = clips > spellings_.at(usual) ? tag : usual;
        }
        if (commonest.empty() || commonest.size() > mostTags) {
            refuse(
                R"(task.targets: the column "{}" has {} different tags, and 1 to {} can be learned. Name another of: {}.)",
                column_.name(), commonest.size(), mostTags, listed(reader_.dataset.columns, 40));
        }
        for (const auto& entry : commonest) {
            labels_.push_back(entry.second);
        }
        std::ranges::sort(labels_, naturalLess);
        if (labels_.size() == stored_.size() && std::ranges::is_permutation(labels_, stored_, {}, keyOf, keyOf)) {
            labels_ = stored_;
        }
        numberTags();
        noteReading();
    }

    void takeModelsTags(const Renames& tagMap) {
        requireKnownNames(tagMap, keysOf(spellings_), stored_);
        labels_ = stored_;
        numberTags();
        std::map<std::string, std::optional<std::int64_t>> mapped;
        for (const auto& [from, to] : tagMap) {
            mapped[keyOf(from)] = to.empty() ? std::nullopt : places_.at(keyOf(to));
        }
        mapped.merge(places_);
        places_ = std::move(mapped);
        std::vector<std::string> unknown = keysOf(spellings_);
        std::erase_if(unknown, [this](const std::string& tag) { return places_.contains(keyOf(tag)); });
        if (!unknown.empty()) {
            const std::string first = printable(unknown.front());
            refuse(
                R"(The model has no tag {}. It has: {}. Map each to one of those, as in "{}={}", or ignore it with "{}=".)",
                printable(listed(unknown)), listed(labels_, 40), first,
                suggestion(first, labels_).empty() ? "TAG" : nearest(first, labels_), first);
        }
    }

    void numberTags() {
        for (std::int64_t place = 0; const std::string& label : labels_) {
            places_.emplace(keyOf(label), place++);
        }
    }

    void noteReading() const {
        std::vector<Notice>& notices = reader_.dataset.notices;
        std::vector<std::string> merged;
        for (const std::string& tag : keysOf(spellings_)) {
            if (const std::string& label = labels_[static_cast<std::size_t>(places_.at(keyOf(tag)).value_or(0))];
                label != tag) {
                merged.push_back(printable(fmt::format(R"("{}" as "{}")", tag, label)));
            }
        }
        if (!merged.empty()) {
            notices.push_back(
                {fmt::format("Tags that differ only in case or spacing are read as one: {}.", listed(merged, 6))});
        }
        std::size_t most = 0;
        std::size_t untagged = 0;
        for (const auto& [cell, tags] : lists_) {
            most = std::max(most, tags.size());
            untagged += tags.empty() ? static_cast<std::size_t>(column_.cells().at(cell)) : 0;
        }
        notices.push_back(
            {fmt::format(R"(The column "{}" has {}: {}.{}{})", column_.name(), counted(labels_.size(), "tag"),
                         printable(listed(labels_)),
                         untagged > 0 ? fmt::format(" {} none.", counted(untagged, "clip has", "clips have")) : "",
                         most < 2 ? " No clip has two. If its cells are lists, set task.separator to what parts them."
                                  : ""),
             most < 2});
    }

    [[nodiscard]] std::vector<std::int64_t> placesOf(const std::string& cell) const {
        if (isPlaceholder(cell)) {
            refuse(
                R"(its "{}" is "{}", which may mean no tags or unknown ones. Empty the cell if it has none, or exclude the clip.)",
                column_.name(), cell);
        }
        std::set<std::int64_t> places;
        for (const std::string& tag : lists_.at(cell)) {
            if (const auto place = places_.at(keyOf(tag))) {
                places.insert(*place);
            }
        }
        return {places.begin(), places.end()};
    }

    /// The same for spellings of one tag.
    static std::string keyOf(const std::string& tag) { return looseForm(tag); }

    TargetReader& reader_;
    TagColumn column_;
    std::vector<std::string>& labels_;
    std::vector<std::string> stored_;
    std::string separator_;
    std::map<std::string, std::vector<std::string>> lists_; ///< By the cell.
    Counts spellings_;
    std::map<std::string, std::optional<std::int64_t>> places_; ///< By the key. A tag that is ignored has none.
};

/// The first column that has one of the model's tags in a cell.
std::vector<std::string> columnOfStoredTags(const TargetReader& reader) {
    const std::vector<std::string> stored = storedTags(reader);
    for (const std::string& column : reader.task.tagMap ? reader.dataset.columns : std::vector<std::string>()) {
        const Counts cells = TagColumn(reader.dataset, column).cells();
        if (std::ranges::any_of(stored,
                                [&](const std::string& tag) { return !parseNumber(tag) && cells.contains(tag); })) {
            return {column};
        }
    }
    return {};
}

void chooseTagColumns(TargetReader& reader) {
    std::vector<std::string>& columns = reader.targets.columns;
    if (columns.empty() && !reader.labelColumn.empty()) { // A classifier's label column is often a list of tags.
        columns = {reader.labelColumn};
    }
    std::vector<std::string> usual{"tags",    "labels",     "tag",          "label",       "classes",
                                   "class",   "events",     "event_labels", "event_label", "emotions",
                                   "emotion", "categories", "category"};
    std::ranges::copy(columns.empty() ? columnOfStoredTags(reader) : columns, std::back_inserter(usual));
    reader.chooseColumns("tag", usual, 1, columns.size() > 1 ? mostTags : 1);
}

} // namespace

bool holdsFlags(const Dataset& dataset, const std::string& column) {
    Counts cells = TagColumn(dataset, column).cells();
    std::erase_if(cells, [](const auto& entry) { return entry.first.empty() || isPlaceholder(entry.first); });
    return !cells.empty() &&
           std::ranges::all_of(cells, [](const auto& entry) { return flagOf(entry.first).has_value(); });
}

void readTags(TargetReader& reader) {
    if (std::ranges::none_of(reader.dataset.clips, &Clip::usable)) {
        return; // Their own faults are the cause to report.
    }
    chooseTagColumns(reader);
    const std::vector<std::string>& columns = reader.targets.columns;
    if (columns.size() > 1 || (!reader.task.tagMap && holdsFlags(reader.dataset, columns.front()))) {
        FlagReader(reader).read();
    } else {
        ListReader(reader).read();
    }
}

} // namespace headroom
