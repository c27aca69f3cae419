#include "analysis/sweep.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/experiment_file.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "memory/planner/parallel_plan.h"

#include "runs/stored_model.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

/// At the commas that are outside any brackets and quotes.
std::vector<std::string> splitValues(std::string_view text) {
    std::vector<std::string> pieces(1);
    int depth = 0;
    char quote = 0;
    for (const char letter : text) {
        if (quote != 0 || letter == '"' || letter == '\'') {
            quote = quote == 0 ? letter : (letter == quote ? '\0' : quote);
        } else if (letter == ',' && depth == 0) {
            pieces.emplace_back();
            continue;
        } else {
            depth +=
                static_cast<int>(letter == '[' || letter == '{') - static_cast<int>(letter == ']' || letter == '}');
        }
        pieces.back() += letter;
    }
    if (depth != 0 || quote != 0) {
        refuse(R"(The values "{}" have a bracket or a quote that is not closed. Write them as in [cnn],[cnn,1-6].)",
               text);
    }
    std::ranges::transform(pieces, pieces.begin(), [](const std::string& piece) { return std::string(trim(piece)); });
    std::erase(pieces, "");
    const bool isOneList = pieces.size() == 1 && pieces[0].starts_with('[') && pieces[0].ends_with(']');
    return isOneList ? splitValues(pieces[0].substr(1, pieces[0].size() - 2)) : pieces;
}

std::string folderWord(const Json& value) {
    std::string text = value.is_string() ? value.get<std::string>() : values::literal(value);
    std::string word;
    for (const char letter : text.substr(text.rfind('/') + 1)) {
        if (std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '.' || letter == '-' || letter == '_') {
            word += letter;
        } else if (letter == ',') {
            word += '+';
        }
    }
    return word.empty() ? "none" : word.substr(0, 32);
}

} // namespace

std::vector<Variation> parseVariations(const std::vector<std::string>& texts) {
    std::vector<Variation> variations;
    for (const std::string& text : texts) {
        const std::size_t sign = text.find('=');
        const std::vector<std::string> words = splitValues(sign == std::string::npos ? "" : text.substr(sign + 1));
        if (words.empty()) {
            refuse(R"("{}" has no values to try. Write a key and its values, as in train.seed=0,1,2.)", text);
        }
        const std::string key = keyNamed(std::string(trim(text.substr(0, sign)))).name;
        if (std::ranges::count(variations, key, &Variation::key) > 0) {
            refuse("{0} is varied twice. Give all its values at once, as in {0}=A,B.", key);
        }
        for (const std::string& word : words) {
            if (word.size() > 1 && word.starts_with('0') && parseInteger(word)) {
                refuse("{} has the value {}, which looks like the end of a decimal. Write decimals with a point.", key,
                       word);
            }
        }
        variations.push_back({key});
        std::ranges::transform(words, std::back_inserter(variations.back().values), parseTypedValue);
    }
    return variations;
}

std::vector<Variant> variantsOf(const Experiment& base, const std::vector<Variation>& variations,
                                const std::filesystem::path& folder) {
    constexpr std::size_t mostVariants = 1000;
    std::vector<Variant> variants{{"", Json::object(), base}};
    for (const Variation& variation : variations) {
        if (variants.size() * variation.values.size() > mostVariants) {
            refuse("The values make over {} combinations, which is the limit. Vary fewer keys at a time.",
                   mostVariants);
        }
        std::vector<std::string> words;
        std::ranges::transform(variation.values, std::back_inserter(words), folderWord);
        for (const Variant& before : std::exchange(variants, {})) {
            const auto first = std::ssize(variants);
            for (std::size_t place = 0; place < words.size(); ++place) {
                Variant next = before;
                setKey(next.experiment, variation.key, variation.values[place], {folder, true});
                if (std::any_of(variants.begin() + first, variants.end(),
                                [&](const Variant& other) { return other.experiment == next.experiment; })) {
                    refuse("{} has the value {} twice. Give each once, and write decimals with a point.", variation.key,
                           values::literal(variation.values[place]));
                }
                next.settings[variation.key] = variation.values[place];
                next.name += fmt::format(
                    "{}{}={}{}", next.name.empty() ? "" : ",", variation.key.substr(variation.key.find('.') + 1),
                    words[place], std::ranges::count(words, words[place]) > 1 ? fmt::format("~{}", place + 1) : "");
                variants.push_back(std::move(next));
            }
        }
    }
    for (std::size_t number = 1; Variant & variant : variants) {
        constexpr std::size_t longestName = 160;
        variant.name = variant.name.size() > longestName ? fmt::format("{:.{}}~{}", variant.name, longestName, number)
                                                         : variant.name;
        ++number;
    }
    return variants;
}

void checkAgainstModels(const std::vector<Variant>& variants) {
    std::map<std::pair<std::string, std::string>, ModelSpec> specs;
    for (const Variant& variant : variants) {
        const Experiment& own = variant.experiment;
        requireComplete(own);
        const std::pair source(own.model.source, own.model.language);
        if (!specs.contains(source)) {
            specs.emplace(source, readModelSpec(locateSource(own.model, ModelPart::Description)));
        }
        const ModelSpec spec = withOverrides(specs.at(source), own.model, own.task);
        const ModelPlan model = planModel(own, spec, likelyLabels(own.task, spec, 0, 0));
        if (own.device.use.size() > 1) {
            requireDivisible(own, model.selection, own.device.use.size());
        }
        onOneDevice(own, {}, 0, static_cast<int>(own.device.use.size()));
    }
}

void shareFrozenCache(Experiment& experiment) {
    if (experiment.memory.cache == CachePlace::Auto) {
        experiment.memory.cache = CachePlace::Disk;
    }
}

} // namespace headroom
