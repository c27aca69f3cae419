#include "memory/forecast/stated_clips.h"

#include "base/format.h"
#include "base/text.h"

#include <charconv>
#include <cmath>
#include <numeric>

namespace headroom {
namespace {

constexpr std::int64_t mostStatedClips = 1'000'000;

/// Takes a statement apart from its front.
class StatementReader {
public:
    explicit StatementReader(std::string_view text) : rest_(trim(text)) {}

    [[nodiscard]] bool atEnd() const { return rest_.empty(); }

    /// Skips the first of the words that comes next, and says whether one did.
    bool skip(std::initializer_list<std::string_view> words) {
        for (const std::string_view word : words) {
            if (rest_.starts_with(word)) {
                rest_ = trim(rest_.substr(word.size()));
                return true;
            }
        }
        return false;
    }

    /// Commas or underscores may stand before groups of three digits.
    std::optional<double> number() {
        const auto isDigit = [&](std::size_t at) { return at < rest_.size() && rest_[at] >= '0' && rest_[at] <= '9'; };
        std::string digits;
        std::size_t at = 0;
        for (; at < rest_.size(); ++at) {
            const bool groups = (rest_[at] == ',' || rest_[at] == '_') && at > 0 && isDigit(at + 1) &&
                                isDigit(at + 2) && isDigit(at + 3) && !isDigit(at + 4);
            if (isDigit(at) || rest_[at] == '.') {
                digits += rest_[at];
            } else if (!groups) {
                break;
            }
        }
        rest_ = trim(rest_.substr(at));
        double value = 0;
        const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
        return error == std::errc() && end == digits.data() + digits.size() ? std::optional(value) : std::nullopt;
    }

    /// In samples.
    std::optional<double> unit(double rate) {
        if (skip({"samples", "sample"})) {
            return 1;
        }
        if (skip({"milliseconds", "ms"})) {
            return rate / 1000;
        }
        if (skip({"minutes", "minute", "mins", "min", "m"})) {
            return 60 * rate;
        }
        if (skip({"hours", "hour", "h"})) {
            return 3600 * rate;
        }
        return skip({"seconds", "second", "secs", "sec", "s"}) ? std::optional(rate) : std::nullopt;
    }

private:
    std::string_view rest_;
};

} // namespace

StatedClips parseStatedClips(const std::string& text, const ModelSpec& spec) {
    const std::string lower = lowerCase(text);
    StatementReader reader(lower);
    StatedClips stated;
    do {
        const auto first = reader.number();
        const bool counts = reader.skip({"clips", "clip"});
        const bool joined = reader.skip({"of", "x", "×", "*"}) || counts;
        const auto count = joined ? first : 1.0;
        const auto length = joined ? reader.number() : first;
        const auto unit = reader.unit(spec.sampleRate);
        reader.skip({"each"});
        const bool separated = reader.skip({",", ";", "+"});
        if (!count || *count < 1 || *count != std::floor(*count) || !length || !unit ||
            !(reader.skip({"and"}) || separated || reader.atEnd())) {
            refuse(R"(The lengths "{}" cannot be read. Write them as in "32 clips of 25 s" or "30 x 5 s, 2 x 1 min".)",
                   text);
        }
        const double samples = std::round(*length * *unit);
        if (samples < static_cast<double>(spec.samplesFor(spec.leastFrames)) ||
            samples > 3600.0 * longestClipHours * spec.sampleRate) {
            refuse(R"(The lengths "{}" are out of range. A clip has from {} samples to {} hours.)", text,
                   spec.samplesFor(spec.leastFrames), longestClipHours);
        }
        if (*count > static_cast<double>(mostStatedClips - std::ssize(stated.clips))) {
            refuse(R"(The lengths "{}" come to more than {} clips. State fewer: the peak will be the same.)", text,
                   mostStatedClips);
        }
        stated.clips.insert(stated.clips.end(), static_cast<std::size_t>(*count),
                            {.audio = {spec.sampleRate, 1, static_cast<std::int64_t>(samples)}});
    } while (!reader.atEnd());
    stated.split.train.resize(stated.clips.size());
    std::iota(stated.split.train.begin(), stated.split.train.end(), 0);
    stated.split.validation = stated.split.train;
    return stated;
}

} // namespace headroom
