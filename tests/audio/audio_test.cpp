#include "audio/audio.h"
#include "audio/audio_loader.h"
#include "audio/picture.h"
#include "base/random.h"
#include "data/dataset.h"
#include "data/import/first_format.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <cmath>
#include <fstream>
#include <numbers>
#include <sstream>

using namespace headroom;
using namespace headroom::test;

class AudioTest : public QObject {
    Q_OBJECT

    /// Away from the ends, where a resampler's filter rings.
    static double largestGap(const Waveform& one, const Waveform& other) {
        double gap = 0;
        for (std::size_t i = 500; i + 500 < one.size(); ++i) {
            gap = std::max<double>(gap, std::abs(one[i] - other.at(i)));
        }
        return gap;
    }

    /// The textbook's resampler: a sinc under a Blackman window of 128 zero crossings, summed in fp64.
    static Waveform sincResampled(const Waveform& samples, int from, int to) {
        const double cutoff = std::min(1.0, 1.0 * to / from);
        const double reach = 64 / cutoff;
        Waveform result(samples.size() * static_cast<std::size_t>(to) / static_cast<std::size_t>(from));
        for (std::size_t i = 0; i < result.size(); ++i) {
            const double centre = static_cast<double>(i) * from / to;
            double sum = 0;
            for (auto near = static_cast<std::size_t>(std::max(std::ceil(centre - reach), 0.0));
                 near < samples.size() && static_cast<double>(near) < centre + reach; ++near) {
                const double angle = std::numbers::pi * (static_cast<double>(near) - centre);
                const double window = 0.42 + 0.5 * std::cos(angle / reach) + 0.08 * std::cos(2 * angle / reach);
                sum += samples[near] * window * (angle == 0 ? cutoff : std::sin(cutoff * angle) / angle);
            }
            result[i] = static_cast<float>(sum);
        }
        return result;
    }

private Q_SLOTS:
    void mixesChannelsToTheirMean() {
        const Scratch scratch;
        const Waveform left = tone(300, 20000);
        const Waveform right = tone(2000, 20000);
        Waveform stereo;
        Waveform mean;
        for (std::size_t i = 0; i < left.size(); ++i) {
            stereo.insert(stereo.end(), {left[i], right[i]});
            mean.push_back((left[i] + right[i]) / 2);
        }
        QVERIFY(readMono(scratch.writeAudio("s.wav", stereo, 16000, 2), 16000) == mean);
    }

    void resamplesWithoutAliasing() {
        const Scratch scratch;
        for (const int rate : {8000, 44100, 48000}) {
            const Waveform read = readMono(scratch.writeAudio("t.wav", tone(1000, rate, rate), rate), 16000);
            QCOMPARE(read.size(), 16000U);
            VERIFY_AT_MOST(largestGap(read, tone(1000, 16000)), 1e-3);
        }
        const Waveform high = readMono(scratch.writeAudio("h.wav", tone(10000, 48000, 48000), 48000), 16000);
        VERIFY_AT_MOST(largestGap(high, Waveform(16000)), 1e-4);
    }

    /// Filters differ around half the lower rate, so the 20 random tones avoid 85% to 115% of that.
    void agreesWithAnotherResampler() {
        const Scratch scratch;
        for (const int rate : {8000, 11025, 22050, 44100, 48000, 96000}) {
            Waveform mixture(static_cast<std::size_t>(rate) / 5);
            const double edge = std::min(rate, 16000) / 2.0;
            for (int voice = 0; voice < 20; ++voice) {
                const double share = RandomKey(rate).with(voice).uniform();
                const double hertz =
                    rate > 16000 && voice % 2 == 1 ? std::lerp(1.15 * edge, rate / 2.0, share) : 0.85 * edge * share;
                std::ranges::transform(mixture, tone(hertz, mixture.size(), rate), mixture.begin(),
                                       [](float sum, float sample) { return sum + sample / 10; });
            }
            const Waveform read = readMono(scratch.writeAudio("t.wav", mixture, rate), 16000);
            const double gap = largestGap(read, sincResampled(mixture, rate, 16000));
            qInfo("%d Hz: %.1e", rate, gap);
            VERIFY_AT_MOST(gap, 1e-4);
        }
    }

    void normalisesOffsetsAndKeepsSilenceFinite() {
        Waveform loud{11, 13, 11, 13};
        Waveform silent(4);
        normalizeWaveform(loud);
        normalizeWaveform(silent);
        VERIFY_AT_MOST(std::abs(loud[0] + 1) + std::abs(loud[1] - 1), 1e-6);
        QVERIFY(silent == Waveform(4));
    }

    void namesEachKindOfBadClip() {
        const Scratch scratch;
        const fs::path cut = scratch.writeAudio("cut.flac", tone(300, 50000, 16000, 1));
        fs::resize_file(cut, fs::file_size(cut) / 2);
        Waveform broken = tone(300, 1000);
        broken[7] = NAN;
        std::vector<Clip> clips;
        for (const fs::path& file :
             {scratch / "absent.wav", scratch.write("text.wav", "not audio"), cut,
              scratch.writeAudio("nan.wav", broken), scratch.writeAudio("0.wav", {}),
              scratch.writeAudio("long.wav", Waveform(4 * 3600 + 1), 1), scratch.writeAudio("399.wav", tone(300, 399)),
              scratch.writeAudio("400.wav", tone(300, 400))}) {
            clips.push_back({file.string()});
        }
        checkLooseClips(clips, {});
        const std::vector<std::string> expected{"missing", "unreadable", "truncated", "non_finite",
                                                "empty",   "too_long",   "too_short"};
        for (std::size_t i = 0; i < expected.size(); ++i) {
            QCOMPARE(std::string(problemName(clips[i].problem)), expected[i]);
            VERIFY_CONTAINS(clips[i].problemMessage(), clips[i].path.str());
        }
        VERIFY_CONTAINS(clips[6].problemMessage(), "at least 400");
        QVERIFY(clips.back().usable());
    }

    void oppositeChannelsDoNotCancel() {
        const Scratch scratch;
        const Waveform voice = tone(300, 20000, 16000, 1);
        for (const Waveform& gains : {Waveform{1, -1}, {1, -0.5}, {0, 1, -1}, {1, 1, 1, 1, -1, -1, -1, -1}}) {
            Waveform frames;
            Waveform expected;
            for (const float sample : voice) {
                expected.push_back(0);
                for (const float gain : gains) {
                    frames.push_back(gain * sample);
                    expected.back() += std::abs(gain) * sample / static_cast<float>(gains.size());
                }
            }
            const fs::path file = scratch.writeAudio("s.wav", frames, 16000, static_cast<int>(gains.size()));
            VERIFY_AT_MOST(largestGap(readMono(file, 16000), expected), 1e-6);
        }
    }

    /// Runs store both, and compare them when they resume.
    void aClipsDigestsStayAsTheyAre() {
        const Scratch scratch;
        const std::string header{
            "RIFF\x64\x9C\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3E\0\0\0\x7D\0\0\2\0\x10\0data\x40\x9C\0\0", 44};
        const fs::path file = scratch.write("t.wav", header + std::string(20000, 'a') + std::string(20000, 'b'));
        const AudioStats sound = readAudioStats(file, Depth::Decoded);
        QCOMPARE(sound.content, 7722578149857271363U);
        QCOMPARE(sound.spots, 9834885732872971235U);
        QCOMPARE(readAudioStats(file, Depth::Header).spots, sound.spots);
    }

    void aPictureKeepsEveryPeakAndFindsThePitch() {
        const Scratch scratch;
        Waveform samples = tone(1000, 100'000);
        const Waveform higher = tone(4000, 100'000);
        samples.insert(samples.end(), higher.begin(), higher.end());
        samples[123'456] = -0.9F;
        const fs::path file = scratch.writeAudio("t.wav", samples);
        const ClipPicture whole = drawClip(file, {20});
        QCOMPARE(whole.columns(), 20U);
        for (std::size_t column = 0; column < 20; ++column) {
            QCOMPARE(whole.low[column], column == 12 ? -0.9F : -0.5F);
            const auto levels = std::span(whole.decibels).subspan(column * whole.bands, whole.bands);
            QCOMPARE((std::ranges::max_element(levels) - levels.begin()) * 8000 / std::ssize(levels),
                     column < 10 ? 1000 : 4000);
            VERIFY_AT_MOST(std::abs(std::ranges::max(levels) + 6), 0.1);
        }
        const ClipPicture zoomed = drawClip(file, {800, 123'450 / 16000.0, 123'460 / 16000.0});
        QVERIFY(zoomed.low == Waveform(samples.begin() + 123'450, samples.begin() + 123'460));
    }

    void aPictureHasTheBandThatTheModelHears() {
        const Scratch scratch;
        const auto loudestHertz = [&](double hertz, int rate) {
            const ClipPicture picture = drawClip(scratch.writeAudio("t.wav", tone(hertz, 30'000, rate), rate),
                                                 {.columns = 9, .sampleRate = 16000});
            const auto levels = std::span(picture.decibels).subspan(4 * picture.bands, picture.bands);
            const auto loudest = std::ranges::max_element(levels);
            return *loudest < -60 ? 0
                                  : picture.topHertz * static_cast<double>(loudest - levels.begin()) /
                                        static_cast<double>(picture.bands);
        };
        for (const int rate : {8000, 16000, 22050, 44100, 96000}) {
            VERIFY_AT_MOST(std::abs(loudestHertz(3000, rate) - 3000), 50);
        }
        QCOMPARE(loudestHertz(12000, 44100), 0.0);
    }

    void savesASegmentAsItIsHeard() {
        const Scratch scratch;
        const AudioSource source(scratch.writeAudio("t.wav", tone(300, 40000, 8000, 1), 8000, 2),
                                 {.start = 0.5, .end = 2});
        saveExcerpt(source, scratch / "heard.wav");
        QVERIFY(readAudioHeader(scratch / "heard.wav") == (AudioInfo{8000, 1, 12000}));
        VERIFY_AT_MOST(largestGap(readMono(scratch / "heard.wav", 8000), readMono(source, 8000)), 1e-4);
        VERIFY_CONTAINS(refusalOf([&] { saveExcerpt(source, scratch / "t.wav"); }), "t.wav: exists");
    }

    void theLoaderStaysABoundedWayAhead() {
        const Scratch scratch;
        const fs::path file = scratch.writeAudio("t.wav", tone(300, 1000));
        std::atomic<int> asked = 0;
        AudioLoader loader([&] { return AudioSource(++asked <= 20 ? file : scratch / "gone.wav"); }, {}, 3000);
        for (int taken = 1; taken <= 20; ++taken) {
            QCOMPARE(loader.next().size(), 1000U);
            QTest::qSleep(2);
            VERIFY_AT_MOST(asked.load(), taken + 3);
        }
        VERIFY_CONTAINS(refusalOf([&] { loader.next(); }), "gone.wav");
    }

    void readsRealFormats() {
        std::ifstream table(sharedData("formats/expected.tsv"));
        if (!table) {
            QSKIP("The real recordings are not beside the checkout.");
        }
        std::string line;
        for (std::getline(table, line); std::getline(table, line);) {
            std::string name;
            AudioInfo expected;
            std::istringstream(line) >> name >> expected.sampleRate >> expected.channels >> expected.frames;
            const fs::path file = sharedData("formats") / name;
            const AudioInfo read = readAudioStats(file, Depth::Decoded).info;
            if (expected.sampleRate > 0) { // The table is of libsndfile, which has no M4A.
                const AudioInfo first = infoByLibsndfile(file, true).value_or(AudioInfo());
                QVERIFY2(infoByLibsndfile(file, false) == expected, name.c_str());
                QVERIFY2(first == expected || line.find("gives " + std::to_string(first.frames)) != std::string::npos,
                         name.c_str());
                QCOMPARE(read.sampleRate, name.ends_with(".opus") ? 48000 : expected.sampleRate);
                QCOMPARE(read.channels, expected.channels);
                QVERIFY2(std::abs(read.seconds() - first.seconds()) < (name.starts_with("mpeg") ? 0.03 : 1e-3),
                         name.c_str());
            }
            QCOMPARE(std::ssize(readMono(file, 16000)), read.samplesAt(16000));
        }
    }
};

HEADROOM_TEST(AudioTest)
#include "audio_test.moc"
