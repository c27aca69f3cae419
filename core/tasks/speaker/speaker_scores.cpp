#include "base/format.h"
#include "base/random.h"
#include "base/text.h"
#include "tasks/speaker/speaker.h"

#include <numeric>

namespace headroom {
namespace {

/// Held-out speakers have no row in the head, and so no loss. Their embeddings wait in RAM.
class SpeakerScorer final : public Scorer {
public:
    explicit SpeakerScorer(const ScoredClips& scored) : Scorer(scored, Scoring::HeldOut) {}

private:
    [[nodiscard]] Cells header() const override { return {"speaker", "embedding"}; }

    Cells take(const Target& target, std::span<const float> outputs) override {
        bySpeaker_[target.text].emplace_back(outputs.begin(), outputs.end());
        return {target.text, fmt::format("[{:.6g}]", fmt::join(outputs, " "))};
    }

    /// Every pair of a kind, or where there are more, an even sample of one to two million.
    [[nodiscard]] Scores sumUp() const override {
        std::vector<const std::vector<float>*> all;
        std::vector<std::size_t> speakerEnds;
        for (const auto& entry : bySpeaker_) {
            std::ranges::transform(entry.second, std::back_inserter(all),
                                   [](const auto& embedding) { return &embedding; });
            speakerEnds.resize(all.size(), all.size());
        }
        std::size_t samePairs = 0;
        for (std::size_t one = 0; one < all.size(); ++one) {
            samePairs += speakerEnds[one] - one - 1;
        }
        constexpr std::size_t mostPairs = 2'000'000;
        const std::size_t otherPairs = all.size() * (all.size() - 1) / 2 - samePairs;
        const auto sample = [&](std::vector<float>& cosines, std::size_t pairs, std::size_t one, std::size_t first,
                                std::size_t end) {
            const std::size_t stride = pairs / mostPairs + 1;
            for (std::size_t other = first + RandomKey(one).bits() % stride; other < end; other += stride) {
                cosines.push_back(static_cast<float>(cosineOf(*all[one], *all[other])));
            }
        };
        std::vector<float> same;
        std::vector<float> different;
        for (std::size_t one = 0; one < all.size(); ++one) {
            sample(same, samePairs, one, one + 1, speakerEnds[one]);
            sample(different, otherPairs, one, speakerEnds[one], all.size());
        }
        return same.empty() || different.empty()
                   ? Scores()
                   : Scores{.metrics = {{"equal_error_rate", equalErrorRate(same, different)}}};
    }

    std::map<std::string, std::vector<std::vector<float>>> bySpeaker_;
};

/// `width` is 0 while it is unknown.
std::vector<float> embeddingIn(const ScoreRows& rows, std::size_t row, std::size_t width) {
    std::string cell = rows.text(row, 1);
    std::erase_if(cell, [](char letter) { return letter == '[' || letter == ']'; });
    const std::vector<std::string> words = splitList(cell, ' ');
    std::vector<float> values;
    for (const std::string& word : words) {
        if (const auto value = parseNumber(word)) {
            values.push_back(static_cast<float>(*value));
        }
    }
    if (values.empty() || values.size() != words.size() || (width > 0 && values.size() != width)) {
        rows.refuseCell(row, 1, "a list of numbers as long as the others");
    }
    return values;
}

/// An equal error rate is no sum over clips, but the misses and false alarms at its threshold are. Each clip gets
/// those of its pairs, or of an even sample of them where there are over two million.
void countTrials(std::vector<ScoredClip>& clips, const std::vector<std::vector<float>>& embeddings) {
    struct Trial {
        float cosine;
        std::size_t one;
        std::size_t other;
        bool same;
    };
    std::vector<Trial> trials;
    const std::size_t stride = clips.size() * clips.size() / 4'000'000 + 1;
    std::array<double, 2> left{}; // Pairs of two speakers, and of one.
    for (std::size_t one = 0; one < clips.size(); ++one) {
        clips[one].terms.resize(4);
        for (std::size_t other = one + 1 + RandomKey(one).bits() % stride; other < clips.size(); other += stride) {
            trials.push_back({static_cast<float>(cosineOf(embeddings[one], embeddings[other])), one, other,
                              clips[one].truth == clips[other].truth});
            ++left[trials.back().same ? 1 : 0];
        }
    }
    std::ranges::sort(trials, {}, &Trial::cosine);
    const std::array<double, 2> all = left;
    for (const Trial& trial : trials) {
        const bool rejected = (all[1] - left[1]) * all[0] < left[0] * all[1];
        left[trial.same ? 1 : 0] -= rejected ? 1 : 0;
        for (const std::size_t clip : {trial.one, trial.other}) {
            clips[clip].terms[trial.same ? 0 : 2] += rejected == trial.same ? 1 : 0;
            ++clips[clip].terms[trial.same ? 1 : 3];
        }
    }
    for (ScoredClip& clip : clips) {
        clip.loss = (clip.terms[0] / std::max(clip.terms[1], 1.0) + clip.terms[2] / std::max(clip.terms[3], 1.0)) / 2;
    }
}

double dotOf(std::span<const float> left, std::span<const float> right) {
    return std::transform_reduce(left.begin(), left.end(), right.begin(), 0.0);
}

} // namespace

double cosineOf(std::span<const float> left, std::span<const float> right) {
    return dotOf(left, right) / std::max(std::sqrt(dotOf(left, left) * dotOf(right, right)), 1e-30);
}

double equalErrorRate(std::vector<float> same, std::vector<float> different) {
    std::ranges::sort(same);
    std::ranges::sort(different);
    auto missed = same.begin();
    auto rejected = different.begin();
    double misses = 0;
    double alarms = 1;
    // The threshold passes one score at a time. The rates cross on the line between two such points.
    while (true) {
        const float score = std::min(*missed, *rejected);
        missed = std::upper_bound(missed, same.end(), score);
        rejected = std::upper_bound(rejected, different.end(), score);
        const double nextMisses = static_cast<double>(missed - same.begin()) / static_cast<double>(same.size());
        const double nextAlarms =
            static_cast<double>(different.end() - rejected) / static_cast<double>(different.size());
        if (nextMisses >= nextAlarms) {
            return std::lerp(misses, nextMisses, (alarms - misses) / (alarms - misses + nextMisses - nextAlarms));
        }
        misses = nextMisses;
        alarms = nextAlarms;
    }
}

std::unique_ptr<Scorer> makeSpeakerScorer(const ScoredClips& scored) {
    return std::make_unique<SpeakerScorer>(scored);
}

void readSpeakerScores(const ScoreRows& rows, std::vector<ScoredClip>& clips) {
    std::vector<std::vector<float>> embeddings;
    for (std::size_t row = 0; row < clips.size(); ++row) {
        clips[row].group = clips[row].truth = rows.text(row, 0);
        embeddings.push_back(embeddingIn(rows, row, embeddings.empty() ? 0 : embeddings.front().size()));
    }
    countTrials(clips, embeddings);
}

} // namespace headroom
