#include "data/audio_loader.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <cmath>
#include <fstream>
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
        std::vector<Clip> clips{{scratch / "absent.wav"},
                                {scratch.write("text.wav", "not audio")},
                                {cut},
                                {scratch.writeAudio("nan.wav", broken)},
                                {scratch.writeAudio("0.wav", {})},
                                {scratch.writeAudio("399.wav", tone(300, 399))},
                                {scratch.writeAudio("400.wav", tone(300, 400))}};
        scanClips(clips, Verification::Decode);
        markShortClips(clips, {});
        const std::vector<std::string> expected{"missing",    "unreadable", "truncated",
                                                "non_finite", "too_short",  "too_short"};
        for (std::size_t i = 0; i < expected.size(); ++i) {
            QCOMPARE(clips[i].problem, expected[i]);
            VERIFY_CONTAINS(clips[i].problemMessage, clips[i].path.string());
        }
        VERIFY_CONTAINS(clips[5].problemMessage, "at least 400");
        QVERIFY(clips.back().usable());
    }

    void theLoaderStaysABoundedWayAhead() {
        const Scratch scratch;
        const fs::path file = scratch.writeAudio("t.wav", tone(300, 1000));
        std::atomic<int> asked = 0;
        AudioLoader loader([&] { return ++asked <= 20 ? file : scratch / "gone.wav"; }, {}, 3000);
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
            if (expected.sampleRate == 0) {
                VERIFY_CONTAINS(refusalOf([&] { verifyAudio(file); }), "ffmpeg -i");
                continue;
            }
            const AudioInfo read = verifyAudio(file);
            QCOMPARE(read.sampleRate, expected.sampleRate);
            QCOMPARE(read.channels, expected.channels);
            QVERIFY2(read.frames == expected.frames ||
                         line.find("gives " + std::to_string(read.frames)) != std::string::npos,
                     name.c_str());
            QCOMPARE(std::ssize(readMono(file, 16000)), read.samplesAt(16000));
        }
    }
};

HEADROOM_TEST(AudioTest)
#include "audio_test.moc"
