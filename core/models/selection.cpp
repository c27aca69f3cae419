#include "models/selection.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/catalog.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

/// The layers that "3", "1-6" or "all" stands for.
std::vector<int> layersIn(const std::string& word, int lowest, const ModelSpec& spec, std::string_view key) {
    std::int64_t first = lowest;
    std::int64_t last = spec.layers;
    if (word != "all") {
        const std::size_t dash = word.find('-');
        first = parseInteger(word.substr(0, dash)).value_or(-1);
        last = dash == std::string::npos ? first : parseInteger(word.substr(dash + 1)).value_or(-1);
    }
    if (first < lowest || last > spec.layers) {
        refuse("{} has {}, and this model has {}. Choose from {} to {}.", key, word,
               counted(static_cast<std::size_t>(spec.layers), "layer"), lowest, spec.layers);
    }
    std::vector<int> layers;
    for (auto layer = first; layer <= last; ++layer) {
        layers.push_back(static_cast<int>(layer));
    }
    return layers;
}

void selectOwnAdapters(Selection& selection, const ModelSettings& settings, const ModelSpec& spec) {
    if (settings.outputAdapter.value_or(false) && !spec.outputAdapter) {
        refuse("model.output_adapter is on, and {} has none. Unset it.", spec.family.title);
    }
    if (!settings.adapters.empty() && spec.adapterWidth == 0) {
        refuse("model.adapters is set, and the model has no adapter layers. Use model.lora, or an MMS model that has "
               "them, such as facebook/mms-1b-all.");
    }
    for (const std::string& word : settings.adapters) {
        for (const Block block : blocksIn(word, spec, "model.adapters")) {
            if (selection.hasLora(block)) {
                refuse("{} is in model.lora and in model.adapters. Take it out of one.", spec.blocks.titleOf(block));
            }
            selection.adapted.insert(block);
            selection.ownAdapters.insert(block);
        }
    }
}

} // namespace

bool Selection::inFrozenPrefix(Block block) const {
    return firstLearningBlock() == headBlock ? !trains(block) : block < firstLearningBlock();
}

Block Selection::firstLearningBlock() const {
    for (Block block = frontEndBlock; block <= topBlock(); ++block) {
        if (trains(block)) {
            return block;
        }
    }
    return headBlock;
}

int Selection::learningLayers() const {
    return std::max(topBlock() + 1 - firstLearningLayer(), 0);
}

std::vector<Block> blocksIn(const std::string& word, const ModelSpec& spec, std::string_view key) {
    const auto stem = spec.blocks.stem;
    if (const auto named = std::ranges::find(stem, word, &StemBlock::name); named != stem.end()) {
        return {static_cast<Block>(named - stem.begin())};
    }
    if (word == "head") {
        return {headBlock};
    }
    if (std::ranges::count(stemBlockNames(), word) > 0) {
        refuse("{} has {}, which {} lacks. Take it out.", key, word, spec.family.title);
    }
    std::vector<Block> blocks = layersIn(word, 1, spec, key);
    std::ranges::transform(blocks, blocks.begin(), [&](int layer) { return spec.blocks.ofLayer(layer); });
    return blocks;
}

std::vector<std::string> resolvedFreeze(const ModelSettings& settings, const ModelSpec& spec) {
    std::vector<std::string> words = settings.freeze;
    const auto own = std::ranges::find(spec.blocks.stem, StemBlock::Kind::FeatureEncoder, &StemBlock::kind);
    if (spec.hasRandomWeights || own == spec.blocks.stem.end()) {
        std::erase(words, "auto");
    } else {
        std::ranges::replace(words, std::string("auto"), std::string(own->name));
    }
    return words;
}

Selection selectBlocks(const ModelSettings& settings, const ModelSpec& spec) {
    Selection selection{.blocks = spec.blocks};
    for (const std::string& word : resolvedFreeze(settings, spec)) {
        for (Block block = frontEndBlock; word == "all" && block <= spec.blocks.ofLayer(0); ++block) {
            selection.frozen.insert(block);
        }
        std::ranges::copy(blocksIn(word, spec, "model.freeze"),
                          std::inserter(selection.frozen, selection.frozen.end()));
    }
    for (const std::string& word : settings.lora) {
        std::ranges::copy(blocksIn(word, spec, "model.lora"),
                          std::inserter(selection.adapted, selection.adapted.end()));
    }
    selectOwnAdapters(selection, settings, spec);
    const std::vector<std::string> ownTaps =
        spec.stored.taps.empty() ? std::vector<std::string>{spec.weightedLayerSum ? "all" : std::to_string(spec.layers)}
                                 : spec.stored.taps;
    for (const std::string& word : settings.taps.empty() ? ownTaps : settings.taps) {
        const auto layers = layersIn(word, 0, spec, "model.taps");
        selection.taps.insert(layers.begin(), layers.end());
    }
    return selection;
}

std::vector<std::string> freezeWords(const Selection& selection, const ModelSpec& spec) {
    const auto isFrozen = [&](Block block) { return selection.frozen.contains(block); };
    const auto isStill = [&](Block block) { return isFrozen(block) || !spec.blocks.hasWeights(block); };
    const bool headFrozen = isFrozen(headBlock);
    Block firstTrained = frontEndBlock;
    while (isStill(firstTrained)) {
        ++firstTrained;
    }
    std::vector<std::string> words;
    if (firstTrained > spec.blocks.ofLayer(spec.layers)) {
        words.emplace_back("all");
    } else {
        for (Block block = frontEndBlock; const StemBlock& named : spec.blocks.stem) {
            if (isFrozen(block++) && named.kind != StemBlock::Kind::Weightless) {
                words.emplace_back(named.name);
            }
        }
        for (int layer = 1; layer <= spec.layers; ++layer) {
            const int first = layer;
            while (isFrozen(spec.blocks.ofLayer(layer))) {
                ++layer;
            }
            if (layer > first) {
                words.push_back(layer == first + 1 ? std::to_string(first) : fmt::format("{}-{}", first, layer - 1));
            }
        }
    }
    if (headFrozen) {
        words.emplace_back("head");
    }
    return words;
}

std::vector<std::string> tapWords(const Selection& selection, const ModelSpec& spec) {
    return tapWords(selection.taps, spec);
}

std::vector<std::string> tapWords(const std::set<int>& taps, const ModelSpec& spec) {
    if (std::ssize(taps) == spec.layers + 1) {
        return {"all"};
    }
    std::vector<std::string> words;
    words.reserve(taps.size());
    for (const int tap : taps) {
        words.push_back(std::to_string(tap));
    }
    return words;
}

} // namespace headroom
