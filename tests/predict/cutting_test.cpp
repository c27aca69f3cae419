#include "base/random.h"
#include "predict/long_clips.h"
#include "predict/pauses.h"
#include "predict/time_windows.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "tasks/ctc/vocabulary.h"

using namespace headroom;
using namespace headroom::test;

class CuttingTest : public QObject {
    Q_OBJECT

    static std::vector<TimeSpan> randomUtterances(RandomKey key) {
        std::vector<TimeSpan> utterances;
        for (std::uint64_t place = 0; place < 8; ++place) {
            const double start = (place == 0 ? 0 : utterances.back().end) + 0.5 + 3 * key.with(place).uniform();
            utterances.push_back({start, start + 0.1 + 12 * std::pow(key.with("length").with(place).uniform(), 3)});
        }
        return utterances;
    }

    static std::vector<float> rowsOf(std::span<const std::size_t> path, std::size_t tokens) {
        std::vector<float> rows(path.size() * tokens);
        for (std::size_t frame = 0; frame < path.size(); ++frame) {
            rows[frame * tokens + path[frame]] = 1;
        }
        return rows;
    }

private Q_SLOTS:
    void pausesAreFoundOverAnyNoiseAndASoftSpeakerIsKept() {
        const Scratch scratch;
        for (std::uint64_t seed = 0; seed < 6; ++seed) {
            const RandomKey key(seed);
            const int rate = std::array{8000, 11025}.at(seed % 2);
            const double noise = std::array{0.0, 1e-4, 3e-3}.at(seed % 3);
            const std::vector<TimeSpan> truth = randomUtterances(key);
            std::vector<float> samples(static_cast<std::size_t>((truth.back().end + 1) * rate));
            for (std::size_t place = 0; place < samples.size(); ++place) {
                samples[place] = static_cast<float>(0.1 + noise * (key.with(place).uniform() - 0.5)); // With DC.
            }
            for (std::size_t own = 0; own < truth.size(); ++own) {
                for (auto place = static_cast<std::size_t>(truth[own].start * rate);
                     place < static_cast<std::size_t>(truth[own].end * rate); ++place) {
                    samples[place] += (own % 2 == 0 ? 0.5F : 0.01F) * std::sin(0.3F * static_cast<float>(place));
                }
            }
            const auto found =
                findUtterances(levelsOf(scratch.writeAudio("a.wav", samples, rate)), truth.back().end + 1);
            QCOMPARE(found.size(), truth.size());
            for (std::size_t own = 0; own < truth.size(); ++own) {
                VERIFY_AT_MOST(std::abs(found[own].start - truth[own].start), 0.011);
                VERIFY_AT_MOST(std::abs(found[own].end - truth[own].end), 0.011);
            }
        }
    }

    void aSteadySoundHasNoPauseAndSilenceNoUtterance() {
        QCOMPARE(findUtterances(std::vector<float>(500, -60), 5), (std::vector<TimeSpan>{{0, 5}}));
        QCOMPARE(findUtterances(std::vector<float>(3, -20), 0.025), (std::vector<TimeSpan>{{0, 0.025}}));
        QVERIFY(findUtterances(std::vector<float>(500, -120), 5).empty());
    }

    void aFadeIsKeptAndAClickIsNot() {
        std::vector<float> levels(400, -80);
        std::fill_n(levels.begin() + 95, 150, -70);
        std::fill_n(levels.begin() + 100, 100, -20);
        levels[300] = 0;
        QCOMPARE(findUtterances(levels, 4), (std::vector<TimeSpan>{{95 * levelSeconds, 215 * levelSeconds}}));
    }

    void windowsAndPassagesCoverTheUtterances() {
        for (std::uint64_t seed = 0; seed < 200; ++seed) {
            const std::vector<TimeSpan> utterances = randomUtterances(RandomKey(seed));
            const double seconds = utterances.back().end;
            const double every = std::array{0.0, 0.02, 0.7, 3.0}.at(seed % 4);
            const HeardSeconds model{0.3, seed % 3 == 0 ? 5.0 : 30.0, seed % 5 == 0 ? 2.0 : 0.0};
            const std::vector<TimeWindow> windows = cutWindows(utterances, seconds, every, model);
            double uncovered = 0;
            std::ranges::for_each(utterances, [&](const TimeSpan& own) { uncovered += own.length(); });
            for (double before = 0; const auto& [span, heard] : windows) {
                QVERIFY(span.start >= std::exchange(before, span.end) && span.length() > 0);
                VERIFY_AT_MOST(span.length(), (every > 0 ? every : std::min(model.most, 8.0)) + 1e-3);
                QVERIFY(heard.start >= 0 && heard.start < span.start + 1e-9 && heard.end > span.end - 1e-9);
                QVERIFY(heard.end <= seconds && heard.length() > model.least - 1e-9);
                uncovered -= span.length();
            }
            VERIFY_AT_MOST(std::abs(uncovered), 1e-9);
            std::size_t next = 0;
            for (const auto& [heard, first, end] : groupPassages(windows, seconds, model)) {
                QCOMPARE(first, std::exchange(next, end));
                QVERIFY(heard.start < windows[first].span.start + 1e-9 && heard.end > windows[end - 1].span.end - 1e-9);
                QVERIFY(first == 0 || windows[first - 1].span.end < windows[first].span.start);
            }
            QCOMPARE(next, windows.size());
        }
    }

    void piecesOverlapAndFitTheModel() {
        for (std::uint64_t seed = 0; seed < 500; ++seed) {
            const RandomKey key(seed);
            const std::int64_t frame = seed % 2 == 0 ? 320 : 2560;
            const auto most = static_cast<std::int64_t>(8000 + key.bits() % 480000);
            const std::int64_t samples = most + 1 + static_cast<std::int64_t>(key.with(1).bits() % 3000000);
            const std::vector<ClipPiece> pieces = overlappingPieces(samples, most, 560, frame, 16000);
            QVERIFY(pieces.size() > 1 && pieces.front().first == 0 && pieces.back().end == samples);
            for (std::int64_t before = 560; const auto& [first, end] : pieces) {
                QVERIFY(first % frame == 0 && first + 560 <= std::exchange(before, end));
                QVERIFY(end - first > 560 && end - first < most);
            }
        }
    }

    /// Each piece places each token a frame early or late as it pleases, and garbles its own edges.
    void theSeamsOfATranscriptLoseAndDoubleNothing() {
        const Vocabulary vocabulary({"<pad>", "|", "a", "b", "c"}, 0);
        int faultsOfFixedSeams = 0;
        for (std::uint64_t seed = 0; seed < 100; ++seed) {
            const RandomKey key(seed);
            constexpr std::size_t frames = 2000;
            const auto pathOf = [&](std::size_t piece) {
                std::vector<std::size_t> path(frames);
                for (std::size_t frame = 4; frame + 4 < frames; frame += 4) {
                    path[frame - 1 + key.with(piece).with(frame).bits() % 3] = 1 + key.with(frame).bits() % 4;
                }
                return path;
            };
            FrameJoin rows(5, 0, true);
            FrameJoin tokens(5, 0, false);
            std::vector<std::size_t> fixed;
            for (std::size_t first = 0; first + 200 < frames; first += 300) {
                std::vector<std::size_t> path = pathOf(first);
                std::fill_n(path.begin() + static_cast<int>(first), first > 0 ? 20 : 0, 2);
                std::fill_n(path.begin() + static_cast<int>(first) + 480, first + 500 < frames ? 20 : 0, 3);
                const auto own = std::span(path).subspan(first, 500);
                rows.add(rowsOf(own, 5), first, first + 500);
                tokens.add(rowsOf(own, 5), first, first + 500);
                fixed.resize(first > 0 ? first + 100 : 0);
                fixed.insert(fixed.end(), own.begin() + (first > 0 ? 100 : 0), own.end());
            }
            const std::string truth = vocabulary.decodePath(pathOf(1));
            const std::vector<float> path = tokens.take();
            QCOMPARE(vocabulary.decode(rows.take()), truth);
            QCOMPARE(vocabulary.decodePath(std::vector<std::size_t>(path.begin(), path.end())), truth);
            faultsOfFixedSeams += vocabulary.decodePath(fixed) == truth ? 0 : 1;
        }
        QVERIFY(faultsOfFixedSeams > 20);
    }

    void wordsHaveTheTimesOfTheirTokens() {
        const Vocabulary vocabulary({"<pad>", "|", "a", "b", "你", "好"}, 0);
        const auto words = vocabulary.wordsOf(std::vector<std::size_t>{0, 2, 2, 0, 2, 1, 0, 1, 3, 0, 4, 5, 5}, 0.5);
        QCOMPARE(joinWords(words), "aa b你好");
        const Vocabulary marks({"<pad>", "|", "2", "，", "你", "好"}, 0);
        QCOMPARE(joinWords(marks.wordsOf(std::vector<std::size_t>{4, 5, 3, 2, 4, 1, 5}, 0.5)), "你好，2你 好");
        QCOMPARE(words.size(), 4U);
        QVERIFY(words[0].span == TimeSpan({0.5, 2.5}) && words[3].span == TimeSpan({5.5, 6.5}));
        const auto dealt = dealWords(words, std::vector<TimeWindow>{{{0, 1}}, {{3, 5}}, {{5, 6}}});
        QVERIFY(dealt[0].size() == 1 && dealt[1].size() == 1 && dealt[2].size() == 2);
    }
};

HEADROOM_TEST(CuttingTest)
#include "cutting_test.moc"
