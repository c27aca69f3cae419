#include "tasks/alignment.h"

#include "base/text.h"

#include <span>

namespace headroom {
namespace {

using Words = std::span<const std::string>;

/// How one more word of the truth changes the edit distance of two beginnings: by -1, 0 or 1.
class DistanceSlopes {
public:
    DistanceSlopes(Words truth, Words guess) : width_(truth.size()), slopes_(width_ * (guess.size() + 1), 1) {
        std::vector<int> row(width_ + 1);
        std::iota(row.begin(), row.end(), 0);
        for (std::size_t cell = width_; const std::string& word : guess) {
            int diagonal = row[0]++;
            for (std::size_t i = 0; i < width_; ++i) {
                const int least = std::min({row[i] + 1, row[i + 1] + 1, diagonal + (word == truth[i] ? 0 : 1)});
                diagonal = row[i + 1];
                row[i + 1] = least;
                slopes_[cell++] = static_cast<std::int8_t>(least - row[i]);
            }
        }
    }

    /// Of the last of these words of the truth.
    [[nodiscard]] std::int8_t at(std::size_t truths, std::size_t guesses) const {
        return slopes_[guesses * width_ + truths - 1];
    }

private:
    std::size_t width_;
    std::vector<std::int8_t> slopes_;
};

Alignment alignFromTheEnd(Words truth, Words guess) {
    const DistanceSlopes slopes(truth, guess);
    Alignment words;
    for (std::size_t truths = truth.size(), guesses = guess.size(); truths + guesses > 0;) {
        if (truths > 0 && slopes.at(truths, guesses) > 0) {
            words.push_back({truth[--truths], ""});
        } else if (truths == 0 || slopes.at(truths, guesses - 1) < 0) {
            words.push_back({"", guess[--guesses]});
        } else {
            words.push_back({truth[--truths], guess[--guesses]});
        }
    }
    return words;
}

} // namespace

Edit AlignedWord::edit() const {
    if (truth.empty() || prediction.empty()) {
        return truth.empty() ? Edit::Insertion : Edit::Deletion;
    }
    return truth == prediction ? Edit::Hit : Edit::Substitution;
}

Alignment alignWords(const std::string& truth, const std::string& prediction) {
    const std::vector<std::string> truths = splitList(truth, ' ');
    const std::vector<std::string> guesses = splitList(prediction, ' ');
    const auto [firstTruth, firstGuess] = std::ranges::mismatch(truths, guesses);
    const auto [lastTruth, lastGuess] = std::mismatch(truths.rbegin(), std::reverse_iterator(firstTruth),
                                                      guesses.rbegin(), std::reverse_iterator(firstGuess));
    const Alignment middle = alignFromTheEnd({firstTruth, lastTruth.base()}, {firstGuess, lastGuess.base()});
    const auto hit = [](const std::string& word) { return AlignedWord{word, word}; };
    Alignment words;
    std::transform(truths.begin(), firstTruth, std::back_inserter(words), hit);
    words.insert(words.end(), middle.rbegin(), middle.rend());
    std::transform(lastTruth.base(), truths.end(), std::back_inserter(words), hit);
    return words;
}

} // namespace headroom
