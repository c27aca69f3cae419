#include "tasks/ctc/vocabulary.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

/// Whether a token is of a script that puts no spaces between words: Chinese characters and kana.
bool isUnspaced(std::string_view token) {
    const unsigned lead = token.empty() ? 0 : static_cast<unsigned char>(token.front());
    return lead >= 0xE3 && lead <= 0xE9; // U+3000 to U+9FFF in UTF-8.
}

/// What clean_up_tokenization_spaces does.
std::string withoutLooseSpaces(std::string text) {
    for (const std::string_view loose : {" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}) {
        const std::string_view tight = trim(loose);
        for (auto at = text.find(loose); at != std::string::npos; at = text.find(loose, at + tight.size())) {
            text.replace(at, loose.size(), tight);
        }
    }
    return text;
}

} // namespace

Vocabulary::Vocabulary(std::vector<std::string> tokens, std::int64_t blank, TokenizerSpec spec)
    : tokens_(std::move(tokens)), blank_(blank), spec_(std::move(spec)) {
    for (std::size_t id = 0; id < tokens_.size(); ++id) {
        std::string& token = tokens_[id];
        if (std::cmp_equal(id, blank_)) {
            continue;
        }
        if (token == placeholderToken(id)) {
            token = spec_.unknown;
            continue;
        }
        ids_[token] = static_cast<std::int64_t>(id);
        if (charactersOf(token).size() == 1) {
            hasUpper_ = hasUpper_ || inCase(token, false) != token;
            hasLower_ = hasLower_ || inCase(token, true) != token;
        }
    }
    for (const auto& whole : spec_.wholeTokens) {
        longestWhole_ = spec_.spellsByCharacter ? 0 : std::max(longestWhole_, whole.first.size());
    }
}

std::vector<std::string> Vocabulary::tokensFor(const std::set<std::string>& characters) {
    std::vector<std::string> tokens{"<pad>", "<unk>", "|"};
    std::ranges::copy_if(characters, std::back_inserter(tokens), [](const std::string& one) { return one != " "; });
    return tokens;
}

std::vector<Vocabulary::Piece> Vocabulary::piecesOf(const std::string& text) const {
    std::vector<Piece> pieces(1);
    for (std::size_t at = 0; at < text.size();) {
        auto whole = spec_.wholeTokens.end();
        for (auto size = std::min(longestWhole_, text.size() - at); size > 0 && whole == spec_.wholeTokens.end();
             --size) {
            whole = spec_.wholeTokens.find(text.substr(at, size));
        }
        if (whole == spec_.wholeTokens.end()) {
            pieces.back().text += text[at++];
        } else {
            pieces.insert(pieces.end(), {{whole->first, &whole->second}, {}});
            at += whole->first.size();
        }
    }
    return pieces;
}

std::vector<std::string> Vocabulary::tokenize(const std::string& text) const {
    std::vector<std::string> tokens;
    const std::vector<Piece> pieces = piecesOf(text);
    for (std::size_t i = 0; i < pieces.size(); ++i) {
        std::string own = pieces[i].text;
        if (pieces[i].margins != nullptr) {
            tokens.push_back(own);
            continue;
        }
        if (i > 0 && pieces[i - 1].margins->right) {
            own.erase(0, own.find_first_not_of(' '));
        }
        if (i + 1 < pieces.size() && pieces[i + 1].margins->left) {
            own.erase(own.find_last_not_of(' ') + 1);
        }
        own = spec_.lowerCase && hasUpper_ ? inFullCase(own, true) : own;
        for (const std::string& token : spec_.phonemes ? splitList(own, ' ') : charactersOf(own)) {
            tokens.push_back(token == " " && ids_.contains(spec_.wordDelimiter) ? spec_.wordDelimiter : token);
        }
    }
    return tokens;
}

std::string Vocabulary::stripped(const std::string& text, const std::string& strip) const {
    std::string kept;
    for (const std::string& character : charactersOf(text)) {
        const bool isBar = character == "|" && (spec_.firstFormat || !ids_.contains(character));
        if (trim(character).empty() || isBar || (character == spec_.wordDelimiter && !spec_.phonemes)) {
            kept += ' ';
        } else if (ids_.contains(character) || strip.find(character) == std::string::npos) {
            kept += character;
        }
    }
    return kept;
}

std::string Vocabulary::cleaned(const std::string& text, const std::string& strip, Recase recase) const {
    std::string kept;
    for (const Piece& piece : piecesOf(text)) {
        if (piece.margins != nullptr) {
            kept += piece.text == spec_.wordDelimiter && !spec_.phonemes ? " " : piece.text;
            continue;
        }
        const std::string own =
            recase == nullptr || (hasUpper_ && hasLower_) ? piece.text : recase(piece.text, hasUpper_);
        if (!spec_.phonemes) {
            kept += stripped(own, strip);
            continue;
        }
        for (const std::string& phoneme : splitList(own, ' ')) { // "a:" keeps its colon.
            kept.append(" ").append(ids_.contains(phoneme) ? phoneme : stripped(phoneme, strip)).append(" ");
        }
    }
    return fmt::to_string(fmt::join(splitList(kept, ' '), " "));
}

std::string Vocabulary::tidy(const std::string& text, const std::string& strip) const {
    const std::string composed = composedForm(text);
    if (spec_.firstFormat || ids_.empty()) {
        return cleaned(composed, strip, spec_.firstFormat ? inCase : inFullCase);
    }
    const auto isToken = [&](const std::string& token) { return ids_.contains(token); };
    for (const std::string& form : {composed, text, decomposedForm(text)}) {
        for (const Recase recase : {Recase(), &inFullCase, &inCase}) {
            if (std::string own = cleaned(form, strip, recase); std::ranges::all_of(tokenize(own), isToken)) {
                return own;
            }
        }
    }
    return cleaned(composed, strip, inFullCase);
}

std::vector<std::int64_t> Vocabulary::encode(const std::string& text) const {
    std::vector<std::int64_t> ids;
    for (const std::string& token : tokenize(text)) {
        const auto found = ids_.find(token);
        if (found == ids_.end()) {
            refuse(
                R"(its transcript has "{}", which the model's vocabulary lacks. Correct it, {}or train with task.vocabulary = "data".)",
                token, spec_.phonemes ? "" : "add it to task.strip, ");
        }
        ids.push_back(found->second);
    }
    return ids;
}

std::string Vocabulary::spell(const std::vector<std::int64_t>& ids) const {
    std::vector<std::string_view> parts;
    for (const std::int64_t id : ids) {
        const std::string& token = tokens_[static_cast<std::size_t>(id)];
        if (token != spec_.wordDelimiter) {
            parts.emplace_back(token);
        } else if (!spec_.phonemes) {
            parts.emplace_back(spec_.space);
        }
    }
    std::string text(trim(fmt::to_string(fmt::join(parts, spec_.phonemes ? " " : ""))));
    text = spec_.lowerCase ? inFullCase(text, false) : text;
    return spec_.cleansSpaces ? withoutLooseSpaces(text) : text;
}

std::vector<Vocabulary::TokenRun> Vocabulary::runsOf(std::span<const std::size_t> path) const {
    std::vector<TokenRun> runs;
    for (std::size_t frame = 0; frame < path.size(); ++frame) {
        if (std::cmp_equal(path[frame], blank_)) {
            continue;
        }
        if (runs.empty() || runs.back().end < frame || tokens_[path[frame - 1]] != tokens_[path[frame]]) {
            runs.push_back({static_cast<std::int64_t>(path[frame]), frame});
        }
        runs.back().end = frame + 1;
    }
    return runs;
}

std::string Vocabulary::decode(std::span<const float> scores) const {
    std::vector<std::size_t> path;
    for (; scores.size() >= tokens_.size(); scores = scores.subspan(tokens_.size())) {
        const auto frame = scores.first(tokens_.size());
        path.push_back(static_cast<std::size_t>(std::ranges::max_element(frame) - frame.begin()));
    }
    return decodePath(path);
}

std::string Vocabulary::decodePath(std::span<const std::size_t> path) const {
    std::vector<std::int64_t> ids;
    std::ranges::transform(runsOf(path), std::back_inserter(ids), &TokenRun::id);
    return spell(ids);
}

std::vector<TimedText> Vocabulary::wordsOf(std::span<const std::size_t> path, double frameSeconds) const {
    std::vector<TimedText> words;
    std::vector<std::int64_t> ids;
    TimeSpan span;
    bool hasSpace = false;
    const auto endWord = [&] {
        if (std::string text = spell(std::exchange(ids, {})); !text.empty()) {
            // What came before the first word is not known.
            const bool follows =
                std::exchange(hasSpace, false) || spec_.phonemes || (words.empty() && !isUnspaced(text));
            words.push_back({span, std::move(text), follows});
        }
    };
    for (const TokenRun& run : runsOf(path)) {
        const std::string& token = tokens_[static_cast<std::size_t>(run.id)];
        const bool isSpace = token == spec_.wordDelimiter || trim(token).empty();
        const bool standsAlone = spec_.phonemes || isSpace || isUnspaced(token);
        if (standsAlone) {
            endWord();
        }
        span = {ids.empty() ? static_cast<double>(run.first) * frameSeconds : span.start,
                static_cast<double>(run.end) * frameSeconds};
        ids.push_back(run.id);
        if (standsAlone) {
            endWord();
        }
        hasSpace = hasSpace || isSpace;
    }
    endWord();
    return words;
}

std::int64_t framesNeeded(const std::vector<std::int64_t>& tokens) {
    std::int64_t frames = std::ssize(tokens);
    for (std::size_t i = 1; i < tokens.size(); ++i) {
        frames += tokens[i] == tokens[i - 1] ? 1 : 0;
    }
    return frames;
}

} // namespace headroom
