#include "tasks/targets.h"

#include "base/format.h"
#include "base/text.h"
#include "tasks/ctc/vocabulary.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

class TargetReader {
public:
    TargetReader(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec)
        : dataset_(dataset), task_(experiment.task), spec_(spec), labelColumn_(experiment.data.label),
          columns_(task_.targets), targets_{{}, std::vector<Target>(dataset.clips.size())} {}

    Targets read() {
        switch (task_.kind) {
        case TaskKind::Classify:
        case TaskKind::Regress:
            if (task_.readsClasses()) {
                forEachClip([](const Clip& clip, Target& target) { target.text = clip.label; });
            } else {
                readNumbers();
            }
            break;
        case TaskKind::Speaker: {
            chooseColumns("speaker", {dataset_.groupColumn, "speaker", "folder"}, 1, 1);
            const bool isGroup = columns_.front() == dataset_.groupColumn; // Its merges apply.
            forEachClip([&](const Clip& clip, Target& target) {
                target.text = isGroup ? clip.group.str() : cellOf(clip, columns_.front());
            });
            break;
        }
        case TaskKind::Ctc:
            readTranscripts();
            break;
        case TaskKind::Pretrain:
            break;
        }
        targets_.columns = task_.readsColumns() ? columns_ : std::vector<std::string>();
        return std::move(targets_);
    }

private:
    void forEachClip(const std::function<void(const Clip&, Target&)>& visit) {
        const ClipIds ids = usableClips(dataset_.clips);
        for (const std::size_t id : ids) {
            Clip& clip = dataset_.clips[id];
            try {
                visit(clip, targets_.byClip[id]);
            } catch (const Error& error) {
                clip.problem = Problem::NoLabel;
                clip.cause = error.what();
            }
        }
        if (ids.size() > 1 && std::ranges::none_of(dataset_.clips, &Clip::usable)) {
            const std::string first = dataset_.clips[ids.front()].problemMessage();
            for (const std::size_t id : ids) { // The fault is the setting's.
                dataset_.clips[id].problem = Problem::None;
                dataset_.clips[id].cause = {};
            }
            refuse(R"(task.targets: no clip's {} suits the task "{}". Name another of: {}. The first is {})",
                   listed(columns_), nameOf(task_.kind), listed(dataset_.columns, 40), first);
        }
    }

    void chooseColumns(std::string_view what, const std::vector<std::string>& usual, std::size_t least,
                       std::size_t most) {
        const auto find = [&](const std::string& name) {
            return std::ranges::find(dataset_.columns, columnKey(name), columnKey);
        };
        const bool guesses = columns_.empty();
        for (const std::string& name : usual) {
            if (guesses && columns_.size() < most && find(name) != dataset_.columns.end()) {
                columns_.push_back(name);
            }
        }
        // The label column is often left over from a classifier, so it comes last.
        if (columns_.empty() && !labelColumn_.empty()) {
            columns_ = {labelColumn_};
        }
        if (columns_.size() < least || columns_.size() > most) {
            refuse(R"(task.targets must name the {} column{} for the task "{}". The data has: {}.)", what,
                   most > 1 ? "s" : "", nameOf(task_.kind), listed(dataset_.columns, 40));
        }
        for (std::string& name : columns_) {
            if (find(name) == dataset_.columns.end()) {
                refuse(R"(task.targets: the data has no column "{}".{} It has: {}.)", name,
                       suggestion(name, dataset_.columns), listed(dataset_.columns, 40));
            }
            name = *find(name);
        }
        if (std::set(columns_.begin(), columns_.end()).size() < columns_.size()) {
            refuse("task.targets names a column twice: {}. Name each once.", listed(columns_));
        }
        if (guesses) {
            const bool passesOverLabel =
                !labelColumn_.empty() && columnKey(labelColumn_) != columnKey(columns_.front());
            dataset_.notices.push_back(
                {fmt::format("The {} column{}: {}{}. task.targets can name {}.", what,
                             columns_.size() > 1 ? "s are" : " is", listed(columns_),
                             passesOverLabel ? ", and data.label is not read" : "", most > 1 ? "others" : "another"),
                 passesOverLabel});
        }
    }

    static std::string cellOf(const Clip& clip, const std::string& column) {
        const std::string_view cell = clip.sheet->cell(clip.row, clip.sheet->table.find(column));
        if (cell.empty()) {
            refuse(R"(its "{}" cell is empty. Fill it in, or exclude the clip.)", column);
        }
        return std::string(cell);
    }

    static float numberOf(const Clip& clip, const std::string& column) {
        const std::string cell = cellOf(clip, column);
        const Table& table = clip.sheet->table;
        const auto number = parseNumber(table.numberText(clip.row, table.find(column).value()));
        if (!number || std::abs(*number) > 1e15) {
            refuse(R"(its "{}" is "{}", and not a number. Correct it, or exclude the clip.)", column, cell);
        }
        return static_cast<float>(*number);
    }

    void readNumbers() {
        const bool areVotes = task_.kind == TaskKind::Classify;
        if (areVotes && columns_.size() == 1) {
            refuse(
                R"(task.targets takes a column of votes for each class. For one column of classes, unset it, and set data.label = "{}".)",
                columns_.front());
        }
        chooseColumns(areVotes ? "vote" : "number", {"arousal", "activation", "valence", "dominance"}, areVotes ? 2 : 1,
                      limits::columns);
        targets_.labels = columns_;
        if (std::ranges::is_permutation(columns_, spec_.labels, {}, columnKey, columnKey)) {
            targets_.labels = spec_.labels;
        }
        forEachClip([&](const Clip& clip, Target& target) {
            std::vector<float>& values = target.values;
            std::ranges::transform(targets_.labels, std::back_inserter(values),
                                   [&](const std::string& column) { return numberOf(clip, column); });
            if (!areVotes) {
                return;
            }
            const float total = std::reduce(values.begin(), values.end());
            if (std::ranges::min(values) < 0 || total <= 0) {
                refuse("its votes are all zero, or one is negative. Correct them, or exclude the clip.");
            }
            if (spec_.multiLabel && std::ranges::count(values, 0.0F) + 1 < std::ssize(values)) {
                refuse("it has several labels, and the scores take one for each clip. Exclude the clip.");
            }
            std::ranges::for_each(values, [&](float& value) { value /= total; });
            target.text = targets_.labels[static_cast<std::size_t>(std::ranges::max_element(values) - values.begin())];
        });
    }

    void readTranscripts() {
        chooseColumns("transcript",
                      {"text", "sentence", "transcript", "transcription", "normalized_text", "wrd", "words"}, 1, 1);
        const bool takesOwn = takesOwnVocabulary();
        const TokenizerSpec tokenizer =
            takesOwn ? spec_.tokenizer : TokenizerSpec{.firstFormat = spec_.tokenizer.firstFormat};
        const Vocabulary known(takesOwn ? spec_.labels : std::vector<std::string>(), spec_.blank, tokenizer);
        std::set<std::string> characters;
        forEachClip([&](const Clip& clip, Target& target) {
            if ((target.text = known.tidy(cellOf(clip, columns_.front()), task_.strip)).empty()) {
                refuse("its transcript has only what task.strip takes out. Correct it, or exclude the clip.");
            }
            std::ranges::copy(charactersOf(target.text), std::inserter(characters, characters.end()));
        });
        targets_.labels = takesOwn ? spec_.labels : Vocabulary::tokensFor(characters);
        const Vocabulary vocabulary(targets_.labels, takesOwn ? spec_.blank : 0, tokenizer);
        forEachClip([&](const Clip&, Target& target) {
            target.tokens = vocabulary.encode(target.text);
            target.text = vocabulary.spell(target.tokens); // As a faultless prediction would read.
        });
    }

    [[nodiscard]] bool takesOwnVocabulary() const {
        if (task_.vocabulary == VocabularySource::Data) {
            return false;
        }
        if (!spec_.stored.whyNoTokens.empty() &&
            (spec_.stored.hasVocabulary || task_.vocabulary == VocabularySource::Checkpoint)) {
            refuse(R"({} For a new output layer, set task.vocabulary = "data".)", spec_.stored.whyNoTokens);
        }
        if (spec_.tokenizer.phonemizes) {
            refuse("The model's tokenizer makes phonemes of words with eSpeak (do_phonemize), which Headroom cannot. "
                   "Give transcripts of phonemes, and set do_phonemize to false in its tokenizer_config.json.");
        }
        const bool hasOwn = spec_.stored.task.kind == TaskKind::Ctc && !spec_.labels.empty();
        if (!hasOwn && task_.vocabulary == VocabularySource::Checkpoint) {
            refuse(
                R"(task.vocabulary is "checkpoint", and the model is no CTC model with a vocab.json. Set it to "data".)");
        }
        return hasOwn;
    }

    Dataset& dataset_;
    const TaskSettings& task_;
    const ModelSpec& spec_;
    std::string labelColumn_;
    std::vector<std::string> columns_;
    Targets targets_;
};

} // namespace

void Targets::number(const std::vector<std::string>& names) {
    labels = names;
    std::map<std::string_view, std::size_t> places;
    for (std::size_t place = 0; place < labels.size(); ++place) {
        places.emplace(labels[place], place);
    }
    for (Target& target : byClip) {
        const auto found = places.find(target.text);
        target.label = found == places.end() ? labels.size() : found->second;
    }
}

Targets readTargets(Dataset& dataset, const Experiment& experiment, const ModelSpec& spec) {
    return TargetReader(dataset, experiment, spec).read();
}

std::vector<std::string> likelyLabels(const TaskSettings& task, const ModelSpec& spec, std::size_t classes,
                                      std::size_t speakers) {
    constexpr std::size_t usualCharacters = 32;
    const std::size_t own = spec.stored.task.kind == task.kind ? spec.labels.size() : 0;
    std::size_t count =
        task.kind == TaskKind::Speaker ? speakers : (task.readsClasses() ? classes : task.targets.size());
    if (task.kind == TaskKind::Ctc) {
        count = own > 0 && task.vocabulary != VocabularySource::Data ? own : usualCharacters;
    }
    return std::vector<std::string>(
        std::max<std::size_t>(count > 0 ? count : own, task.kind == TaskKind::Regress ? 1 : 2));
}

} // namespace headroom
