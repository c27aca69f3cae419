#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "tasks/ctc/ctc.h"
#include "tasks/ctc/vocabulary.h"

namespace headroom {
namespace {

bool takesOwnVocabulary(const TaskSettings& task, const ModelSpec& spec) {
    if (task.vocabulary == VocabularySource::Data) {
        return false;
    }
    if (!spec.stored.whyNoTokens.empty() &&
        (spec.stored.hasVocabulary || task.vocabulary == VocabularySource::Checkpoint)) {
        refuse(R"({} For a new output layer, set task.vocabulary = "data".)", spec.stored.whyNoTokens);
    }
    if (spec.tokenizer.phonemizes) {
        refuse("The model's tokenizer makes phonemes of words with eSpeak (do_phonemize), which Headroom cannot. "
               "Give transcripts of phonemes, and set do_phonemize to false in its tokenizer_config.json.");
    }
    const bool hasOwn = spec.stored.task.kind == task.kind && !spec.labels.empty();
    if (!hasOwn && task.vocabulary == VocabularySource::Checkpoint) {
        refuse(
            R"(task.vocabulary is "checkpoint", and the model is no CTC model with a vocab.json. Set it to "data".)");
    }
    return hasOwn;
}

constexpr std::array phoneColumns{"phones", "phonemes", "phn", "ipa", "phonetic", "tokens"};
constexpr std::array textColumns{"text", "sentence", "transcript", "transcription", "normalized_text", "wrd", "words"};

/// A tokenizer that makes phonemes of words serves too, since the transcripts are phonemes already.
bool takesOwnPhones(const TaskSettings& task, const ModelSpec& spec) {
    const bool hasOwn = spec.stored.task.kind == task.kind && spec.tokenizer.phonemes;
    if (!hasOwn && task.vocabulary == VocabularySource::Checkpoint) {
        refuse(R"(task.vocabulary is "checkpoint", and the model has no phoneme tokenizer. Set it to "data".)");
    }
    return hasOwn && task.vocabulary != VocabularySource::Data;
}

/// Letter case and marks tell phones apart, so only the spaces are tidied.
std::string withSingleSpaces(const std::string& text) {
    std::string spaced;
    for (const std::string& character : charactersOf(composedForm(text))) {
        spaced += trim(character).empty() ? " " : character;
    }
    return fmt::to_string(fmt::join(splitList(spaced, ' '), " "));
}

void encodeTranscripts(TargetReader& reader, const Vocabulary& vocabulary) {
    reader.forEachClip([&](const Clip&, Target& target) {
        target.tokens = vocabulary.encode(target.text);
        target.text = vocabulary.spell(target.tokens); // As a faultless prediction would read.
    });
}

} // namespace

TokenizerSpec phoneTokenizerOf(const TaskSettings& task, const ModelSpec& spec) {
    return takesOwnPhones(task, spec) ? spec.tokenizer : TokenizerSpec{.wordDelimiter = "", .phonemes = true};
}

void readPhones(TargetReader& reader) {
    const ModelSpec& spec = reader.spec;
    Targets& targets = reader.targets;
    std::vector<std::string> usual(phoneColumns.begin(), phoneColumns.end());
    usual.insert(usual.end(), textColumns.begin(), textColumns.end());
    reader.chooseColumns("phone", usual, 1, 1);
    const bool takesOwn = takesOwnPhones(reader.task, spec);
    const TokenizerSpec tokenizer = phoneTokenizerOf(reader.task, spec);
    const Vocabulary known(takesOwn ? spec.labels : std::vector<std::string>(), spec.blank, tokenizer);
    const std::string blank = "<pad>";
    std::set<std::string> phones;
    bool hasSpaces = false;
    reader.forEachClip([&](const Clip& clip, Target& target) {
        const std::string cell = TargetReader::cellOf(clip, targets.columns.front());
        target.text = takesOwn ? known.tidy(cell, "") : withSingleSpaces(cell);
        const std::vector<std::string> own = splitList(target.text, ' ');
        if (own.empty() || std::ranges::count(own, blank) > 0) {
            refuse(R"(it has no phones, or has "{}", which is CTC's blank. Correct it, or exclude the clip.)", blank);
        }
        phones.insert(own.begin(), own.end());
        hasSpaces = hasSpaces || own.size() > 1;
    });
    if (!hasSpaces && !phones.empty()) {
        reader.dataset.notices.push_back(
            {fmt::format(
                 R"(No cell of "{}" has a space, so each is one phone. Put spaces between the phones, or learn characters with task.kind = "ctc".)",
                 targets.columns.front()),
             true});
    }
    phones.erase(tokenizer.unknown);
    targets.labels = takesOwn ? spec.labels : std::vector{blank, tokenizer.unknown};
    targets.labels.insert(targets.labels.end(), takesOwn ? phones.end() : phones.begin(), phones.end());
    encodeTranscripts(reader, Vocabulary(targets.labels, takesOwn ? spec.blank : 0, tokenizer));
}

void readTranscripts(TargetReader& reader) {
    const ModelSpec& spec = reader.spec;
    Targets& targets = reader.targets;
    reader.chooseColumns("transcript", {textColumns.begin(), textColumns.end()}, 1, 1);
    const bool takesOwn = takesOwnVocabulary(reader.task, spec);
    if (!takesOwn && std::ranges::count(phoneColumns, columnKey(targets.columns.front())) > 0) {
        reader.dataset.notices.push_back(
            {fmt::format(
                 R"(The column "{}" is learned character by character. To learn what stands between its spaces, set task.kind = "phones".)",
                 targets.columns.front()),
             true});
    }
    const bool firstFormat =
        spec.tokenizer.firstFormat || std::ranges::any_of(reader.dataset.sheets, &Sheet::firstFormat);
    const TokenizerSpec tokenizer = takesOwn ? spec.tokenizer : TokenizerSpec{.firstFormat = firstFormat};
    const Vocabulary known(takesOwn ? spec.labels : std::vector<std::string>(), spec.blank, tokenizer);
    std::set<std::string> characters;
    reader.forEachClip([&](const Clip& clip, Target& target) {
        if ((target.text = known.tidy(TargetReader::cellOf(clip, targets.columns.front()), reader.task.strip))
                .empty()) {
            refuse("its transcript has only what task.strip takes out. Correct it, or exclude the clip.");
        }
        std::ranges::copy(charactersOf(target.text), std::inserter(characters, characters.end()));
    });
    targets.labels = takesOwn ? spec.labels : Vocabulary::tokensFor(characters);
    encodeTranscripts(reader, Vocabulary(targets.labels, takesOwn ? spec.blank : 0, tokenizer));
}

double fitTranscripts(Job& job, const Targets& targets, const ModelSpec& spec) {
    const Augmenter augmenter(job.experiment.augment, spec);
    const std::int64_t most = mostSamples(job.experiment.data, spec);
    std::vector<std::string> skipped;
    double cells = 0;
    double squares = 0;
    std::erase_if(job.split.train, [&](std::size_t id) {
        Clip& clip = job.dataset.clips[id];
        const std::int64_t samples = clip.audio.samplesAt(spec.sampleRate);
        if (augmenter.longestOf(samples) > spec.mostSamples()) {
            refuse(
                "{}",
                clip.located(fmt::format(
                    R"(it is over the {0} s that {1} takes, and a crop would not match its transcript. Leave long clips out with data.filter = "seconds <= {0}".)",
                    spec.mostSamples() / spec.sampleRate, spec.family.title)));
        }
        if (augmenter.longestOf(samples) > most) {
            refuse(
                "{}",
                clip.located(
                    R"(it is over data.max_clip_seconds, and a crop would not match its transcript. Unset that, and leave long clips out with data.filter = "seconds <= 20" or the like.)"));
        }
        const auto& tokens = targets.byClip[id].tokens;
        const std::int64_t frames = spec.outputFramesFor(augmenter.shortestOf(samples));
        if (frames >= framesNeeded(tokens)) {
            cells += static_cast<double>(frames * std::ssize(tokens));
            squares += static_cast<double>(frames * frames);
            return false;
        }
        clip.problem = Problem::TooShort;
        clip.cause = fmt::format("its transcript needs {} frames, and it has {}. {}", framesNeeded(tokens), frames,
                                 spec.framesFor(samples) >= framesNeeded(tokens) && spec.hasOutputAdapter()
                                     ? "The output adapter leaves too few: set model.output_adapter = false."
                                     : "Check that they belong together.");
        skipped.push_back(clip.problemMessage());
        return true;
    });
    if (job.split.train.empty()) {
        refuse("No training clip has frames enough for its transcript. {}", skipped.front());
    }
    if (!skipped.empty()) {
        job.notices.push_back({fmt::format("Skipping {} with too few frames. {}",
                                           counted(skipped.size(), "training clip"), listed(skipped, 3)),
                               true});
    }
    return cells / squares;
}

} // namespace headroom
