#pragma once

// The settings of Transformers' two CTC tokenizers, as their files state them.

#include "models/model_files.h"

#include <map>

namespace headroom {

/// Whether a token swallows the spaces beside it.
struct TokenMargins {
    bool left = false;
    bool right = false;
    bool operator==(const TokenMargins&) const = default;
};

/// The defaults suit a vocabulary of the data's characters.
struct TokenizerSpec {
    std::string unknown = "<unk>";
    std::string start = "<s>";
    std::string end = "</s>";
    std::string wordDelimiter = "|"; ///< Empty: none.
    std::string space = " ";         ///< What the delimiter is decoded as.
    bool lowerCase = false;          ///< Transcripts are encoded in upper case, and decoded in lower.
    bool cleansSpaces = false;       ///< Before punctuation and English contractions.
    bool spellsByCharacter = true;   ///< No token of several characters is looked for in a transcript.
    bool phonemes = false;           ///< Spaces stand between tokens, not words.
    bool phonemizes = false;         ///< It makes the phonemes itself, from words.
    bool firstFormat = false;        ///< Of a run that stored no tokenizer, whose transcripts must stay as they were.
    std::map<std::string, TokenMargins> wholeTokens; ///< Those that are found in a transcript before all others.
};

struct Tokenizer {
    TokenizerSpec spec;
    std::vector<std::string> tokens; ///< For each row of the output layer.
    std::int64_t blank = 0;
};

/// What stands among the tokens for a row that has none.
std::string placeholderToken(std::size_t id);

/// Refuses a model with no vocabulary, or with a setting that cannot be followed.
Tokenizer readTokenizer(const ModelFiles& files);
/// Gives the files a vocabulary and a tokenizer that read back as this one, here and in Transformers.
void describeTokenizer(ModelFiles& files, const Tokenizer& tokenizer);

} // namespace headroom
