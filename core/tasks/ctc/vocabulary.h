#pragma once

#include "models/tokenizer.h"
#include "tasks/prediction.h"

#include <set>
#include <span>

namespace headroom {

/// Turns transcripts into CTC's tokens and back, as the model's tokenizer does in Transformers.
class Vocabulary {
public:
    Vocabulary(std::vector<std::string> tokens, std::int64_t blank, TokenizerSpec spec = {});
    /// The blank, an unknown, the space and these characters.
    static std::vector<std::string> tokensFor(const std::set<std::string>& characters);

    /// In the letter case and Unicode form of the tokens, with single spaces, and without those of `strip` that are
    /// no token.
    [[nodiscard]] std::string tidy(const std::string& text, const std::string& strip) const;
    /// Throws the cause if a part of it is no token, or is the blank.
    [[nodiscard]] std::vector<std::int64_t> encode(const std::string& text) const;
    /// The text of these tokens, repeats included.
    [[nodiscard]] std::string spell(const std::vector<std::int64_t>& ids) const;
    /// Greedily, from a row of scores for each frame.
    [[nodiscard]] std::string decode(std::span<const float> scores) const;
    /// The same from each frame's likeliest token.
    [[nodiscard]] std::string decodePath(std::span<const std::size_t> path) const;
    /// Each from the first frame of its first token to the last of its last. A phone is a word by itself.
    [[nodiscard]] std::vector<TimedText> wordsOf(std::span<const std::size_t> path, double frameSeconds) const;

private:
    /// The frames at which a path has one token.
    struct TokenRun {
        std::int64_t id = 0;
        std::size_t first = 0;
        std::size_t end = 0;
    };
    /// A whole token, or the text between two.
    struct Piece {
        std::string text;
        const TokenMargins* margins = nullptr; ///< Only a token has them.
    };
    using Recase = std::string (*)(const std::string& text, bool upper);

    [[nodiscard]] std::vector<TokenRun> runsOf(std::span<const std::size_t> path) const;
    [[nodiscard]] std::vector<Piece> piecesOf(const std::string& text) const;
    [[nodiscard]] std::vector<std::string> tokenize(const std::string& text) const;
    /// `recase` may be null.
    [[nodiscard]] std::string cleaned(const std::string& text, const std::string& strip, Recase recase) const;
    [[nodiscard]] std::string stripped(const std::string& text, const std::string& strip) const;

    std::vector<std::string> tokens_;
    std::int64_t blank_;
    TokenizerSpec spec_;
    std::map<std::string, std::int64_t> ids_;
    std::size_t longestWhole_ = 0; ///< In bytes.
    bool hasUpper_ = false;
    bool hasLower_ = false;
};

/// A token needs a frame, and one that repeats needs a blank before it.
std::int64_t framesNeeded(const std::vector<std::int64_t>& tokens);

} // namespace headroom
