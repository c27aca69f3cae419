#include "models/tokenizer.h"

#include "base/format.h"
#include "base/text.h"
#include "models/config_reader.h"

#include <algorithm>
#include <set>

namespace headroom {
namespace {

constexpr const char* characterTokenizerClass = "Wav2Vec2CTCTokenizer";
constexpr const char* phonemeTokenizerClass = "Wav2Vec2PhonemeCTCTokenizer";

/// A token is a text, or an object with that content. Null is none.
std::string contentOf(const Json& token) {
    const Json content = token.is_object() ? token.value("content", Json(false)) : token;
    if (!content.is_string() && !content.is_null()) {
        refuse("must be a token in quotes, not {:.60}.", dumpJson(token));
    }
    return content.is_null() ? "" : content.get<std::string>();
}

/// Transformers 5.27 loads "|" in place of any delimiter that is stored as plain text.
Json delimiterSetting(const TokenizerSpec& spec) {
    if (spec.wordDelimiter.empty()) {
        return nullptr;
    }
    return spec.phonemes || spec.wordDelimiter == "|" ? Json(spec.wordDelimiter)
                                                      : Json{{"__type", "AddedToken"}, {"content", spec.wordDelimiter}};
}

class TokenizerReader {
public:
    explicit TokenizerReader(const ModelFiles& files)
        : files_(files), config_(files.origin, files.config),
          settings_(files.origin.parent_path() / ModelFiles::tokenizerName, files.tokenizer),
          tokens_(static_cast<std::size_t>(config_.size("vocab_size", 32))) {}

    Tokenizer read() {
        readSettings();
        readVocabulary();
        readAddedTokens();
        appendSpecialTokens();
        Tokenizer tokenizer{spec_};
        for (const auto& token : tokens_) {
            tokenizer.tokens.push_back(token.value_or(placeholderToken(tokenizer.tokens.size())));
        }
        // Decoding drops the tokenizer's pad, whatever the config says. Many converted models have the two apart.
        const auto pad = std::ranges::find(tokenizer.tokens, special("pad_token", "<pad>"));
        tokenizer.blank = pad != tokenizer.tokens.end() && !spec_.firstFormat
                              ? pad - tokenizer.tokens.begin()
                              : config_.size("pad_token_id", 0, 0, std::ssize(tokens_) - 1);
        const auto has = [&](const std::string& token) { return std::ranges::count(tokenizer.tokens, token) > 0; };
        if (!spec_.phonemes && has(" ") && (spec_.firstFormat || !has(spec_.wordDelimiter))) {
            tokenizer.spec.wordDelimiter = " ";
        }
        return tokenizer;
    }

private:
    /// Here a null is no token, and not the default one.
    [[nodiscard]] std::string special(const char* key, const char* otherwise) const {
        return settings_.get(key, files_.tokenizer.contains(key) ? Json() : Json(otherwise), contentOf);
    }

    void readSettings() {
        const ConfigReader& named = settings_.has("tokenizer_class") ? settings_ : config_;
        spec_.phonemes =
            named.choice("tokenizer_class", {characterTokenizerClass, phonemeTokenizerClass, "Wav2Vec2Tokenizer"}) == 1;
        spec_.unknown = special("unk_token", "<unk>");
        spec_.start = special("bos_token", "<s>");
        spec_.end = special("eos_token", "</s>");
        spec_.wordDelimiter = special("word_delimiter_token", spec_.phonemes ? "" : "|");
        spec_.space = special("replace_word_delimiter_char", " ");
        spec_.lowerCase = !spec_.phonemes && settings_.flag("do_lower_case", false);
        spec_.cleansSpaces = settings_.flag("clean_up_tokenization_spaces", false);
        spec_.phonemizes = spec_.phonemes && settings_.flag("do_phonemize", true);
        spec_.firstFormat = files_.tokenizer.is_null() && files_.config.contains("headroom");
        spec_.spellsByCharacter = settings_.flag("split_special_tokens", spec_.firstFormat);
    }

    void readVocabulary() {
        const std::filesystem::path file = files_.origin.parent_path() / ModelFiles::vocabularyName;
        const Json& all = files_.vocabulary;
        const std::string language = settings_.get("target_lang", "", values::text);
        const bool nested = !all.empty() && all.front().is_object();
        if (nested != !language.empty() || (nested && !all.contains(language))) {
            std::vector<std::string> languages;
            for (const auto& item : all.items()) {
                languages.push_back(printable(item.key()));
            }
            settings_.require(nested, "target_lang is set, and vocab.json has only one vocabulary. Set it to null.");
            settings_.require(
                false, fmt::format("target_lang must name one of the languages of vocab.json: {}.", listed(languages)));
        }
        for (const auto& item : (nested ? all[language] : all).items()) {
            if (!item.value().is_number_integer() || item.value() < 0) {
                refuse(R"({}: gives "{}" the id {:.40}. Give each token a whole number.)", file, printable(item.key()),
                       dumpJson(item.value()));
            }
            known_.insert(item.key());
            if (const auto id = item.value().get<std::size_t>(); id < tokens_.size()) {
                tokens_[id] = item.key();
                if (!spec_.phonemes && charactersOf(item.key()).size() > 1) {
                    spec_.wholeTokens[item.key()] = {true, true};
                }
            }
        }
        if (std::ranges::none_of(tokens_, &std::optional<std::string>::has_value)) {
            refuse("{}: has no token for any of the model's {} outputs. Use the model's own.", file, tokens_.size());
        }
    }

    void readAddedTokens() {
        settings_.get("added_tokens_decoder", Json::object(), [&](const Json& added) {
            for (const auto& item : added.items()) {
                const std::int64_t id = values::integer(item.key(), 0, 1'000'000'000);
                const Json& token = item.value();
                const auto is = [&](const char* key) { return token.contains(key) && values::flag(token[key]); };
                if (is("single_word")) {
                    refuse(R"(has single_word for "{}", which this version lacks. Set it to false.)",
                           printable(contentOf(token)));
                }
                addToken(static_cast<std::size_t>(id), contentOf(token), {is("lstrip"), is("rstrip")});
            }
        });
    }

    /// Transformers gives the next free ids to those that no file lists.
    void appendSpecialTokens() {
        for (const std::string& token : {spec_.start, spec_.end, spec_.unknown, special("pad_token", "<pad>")}) {
            if (known_.contains(token)) {
                spec_.wholeTokens.emplace(token, TokenMargins());
            } else if (!token.empty() && !spec_.firstFormat) {
                addToken(known_.size(), token, {});
            }
        }
    }

    void addToken(std::size_t id, const std::string& token, TokenMargins margins) {
        known_.insert(token);
        spec_.wholeTokens.emplace(token, margins);
        if (id < tokens_.size() && (!tokens_[id] || spec_.phonemes)) {
            tokens_[id] = token;
        }
    }

    const ModelFiles& files_;
    ConfigReader config_;
    ConfigReader settings_;
    TokenizerSpec spec_;
    std::vector<std::optional<std::string>> tokens_;
    std::set<std::string> known_;
};

} // namespace

std::string placeholderToken(std::size_t id) {
    return fmt::format("<{}>", id);
}

Tokenizer readTokenizer(const ModelFiles& files) {
    if (!files.vocabulary.is_object()) {
        refuse("{}: has no vocab.json, so its outputs cannot be read. Put its tokenizer's beside its config.",
               files.origin.parent_path());
    }
    return TokenizerReader(files).read();
}

void describeTokenizer(ModelFiles& files, const Tokenizer& tokenizer) {
    const TokenizerSpec& spec = tokenizer.spec;
    // Built as lists of pairs, since an ordered object looks through all its keys for each new one.
    Json::object_t ids;
    Json::object_t added;
    for (std::size_t id = 0; id < tokenizer.tokens.size(); ++id) {
        const std::string& token = tokenizer.tokens[id];
        if (token == placeholderToken(id)) {
            continue;
        }
        const auto whole = spec.wholeTokens.find(token);
        if (whole != spec.wholeTokens.end()) {
            added.emplace_back(std::to_string(id), Json{{"content", token},
                                                        {"lstrip", whole->second.left},
                                                        {"rstrip", whole->second.right},
                                                        {"normalized", false}});
        }
        // In vocab.json a long token would swallow the spaces on both sides.
        if (whole == spec.wholeTokens.end() || spec.phonemes || charactersOf(token).size() == 1 ||
            whole->second == TokenMargins{true, true}) {
            ids.emplace_back(token, id);
        }
    }
    const std::string& blank = tokenizer.tokens.at(static_cast<std::size_t>(tokenizer.blank));
    const auto ifKnown = [&](const std::string& token) {
        return std::ranges::count(tokenizer.tokens, token) > 0 ? Json(token) : Json();
    };
    if (blank == placeholderToken(static_cast<std::size_t>(tokenizer.blank))) {
        ids.emplace_back(blank, tokenizer.blank);
    }
    Json settings{{"tokenizer_class", spec.phonemes ? phonemeTokenizerClass : characterTokenizerClass},
                  {"processor_class", "Wav2Vec2Processor"},
                  {"pad_token", blank},
                  {"unk_token", spec.unknown},
                  {"bos_token", ifKnown(spec.start)},
                  {"eos_token", ifKnown(spec.end)},
                  {"word_delimiter_token", delimiterSetting(spec)},
                  {"replace_word_delimiter_char", spec.space},
                  {"do_lower_case", spec.lowerCase},
                  {"clean_up_tokenization_spaces", spec.cleansSpaces},
                  {"split_special_tokens", spec.spellsByCharacter},
                  {"added_tokens_decoder", added}};
    for (const char* key : {"phonemizer_lang", "phonemizer_backend", "phone_delimiter_token"}) {
        if (spec.phonemes && files.tokenizer.contains(key)) {
            settings[key] = files.tokenizer[key];
        }
    }
    if (spec.phonemes) {
        settings["do_phonemize"] = spec.phonemizes;
    }
    files.vocabulary = ids;
    files.tokenizer = settings;
    files.config.erase("tokenizer_class");
    files.config.update({{"vocab_size", tokenizer.tokens.size()}, {"pad_token_id", tokenizer.blank}});
}

} // namespace headroom
