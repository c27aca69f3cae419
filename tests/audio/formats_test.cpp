#include "audio/audio_loader.h"
#include "audio/audio_stats.h"
#include "base/format.h"
#include "base/random.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <QProcess>
#include <QStandardPaths>
#include <QTcpServer>

#include <fcntl.h>
#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>

using namespace headroom;
using namespace headroom::test;

class FormatsTest : public QObject {
    Q_OBJECT

    /// One run of ffmpeg makes every output, since it is slow to start. Each is its options, and then its name.
    void encode(const std::string& input, const std::vector<std::string>& outputs) const {
        QProcess ffmpeg;
        ffmpeg.setWorkingDirectory(QString::fromStdString(scratch_ / ""));
        ffmpeg.startCommand(
            QString::fromStdString(fmt::format("ffmpeg -v error -nostdin -y {} {}", input, fmt::join(outputs, " "))));
        QVERIFY2(ffmpeg.waitForFinished(120'000) && ffmpeg.exitCode() == 0, ffmpeg.readAllStandardError().constData());
    }

    [[nodiscard]] fs::path fileOf(const std::string& output) const {
        return scratch_ / output.substr(output.rfind(' ') + 1);
    }

    [[nodiscard]] fs::path joined(const char* name, const char* one, const char* other) const {
        return scratch_.write(name, bytesOf(scratch_ / one) + bytesOf(scratch_ / other));
    }

    static double secondsOf(const fs::path& file) { return readAudioStats(file, Depth::Decoded).info.seconds(); }

    static std::string problemOf(const AudioSource& source) {
        try {
            readAudioStats(source, Depth::Decoded);
            return source.name() + " is usable";
        } catch (const AudioError& error) {
            return std::string(problemName(error.problem()));
        }
    }

    static std::string withNumber(std::string bytes, std::size_t at, std::uint32_t number) {
        std::memcpy(&bytes[at], &number, sizeof number);
        return bytes;
    }

    /// All that this process has read from files.
    static std::int64_t bytesRead() {
        std::string name;
        std::int64_t bytes = 0;
        std::ifstream("/proc/self/io") >> name >> bytes;
        return bytes;
    }

    Scratch scratch_;
    std::vector<std::string> sized_{"a.m4a",
                                    "-movflags faststart b.m4a",
                                    "-c:a alac c.m4a",
                                    "-vn a.mov",
                                    "a.webm",
                                    "-c:a alac a.caf",
                                    "b.caf",
                                    "a.wma",
                                    "a.mp3",
                                    "-ar 44100 -ac 2 b.mp3",
                                    "a.ogg",
                                    "-ar 22050 -ac 2 b.ogg",
                                    "-q:a 8 c.ogg",
                                    "a.opus",
                                    "a.spx",
                                    "-ar 8000 -frames_per_packet 3 b.spx",
                                    "-ar 32000 -ac 2 -frames_per_packet 3 c.spx",
                                    "a.wv",
                                    "a.flac",
                                    "a.aiff",
                                    "a.au",
                                    "a.w64",
                                    "-rf64 always b.wav",
                                    "a.wav",
                                    "-c:a adpcm_ms c.wav",
                                    "-c:a mp3 d.wav",
                                    "-c:a aac a.3gp",
                                    "-map 0 -map 1 -c:v mpeg4 a.mp4",
                                    "-map 0 -map 1 -c:v mpeg4 a.mkv",
                                    "-map 0 -map 1 -c:v mpeg4 a.avi"};
    std::vector<std::string> unsized_{"a.aac",
                                      "a.ac3",
                                      "a.mp2",
                                      "-q:a 5 -write_xing 0 vbr.mp3",
                                      "-live 1 live.webm",
                                      "-map 0 -map 1 a.ts",
                                      "-seekable 0 pipe.flac",
                                      "-seekable 0 pipe.wav",
                                      "-seekable 0 pipe.aiff",
                                      "-seekable 0 pipe.au",
                                      "-seekable 0 pipe.w64",
                                      "-seekable 0 pipe.caf"};

private Q_SLOTS:
    void initTestCase() {
        if (QStandardPaths::findExecutable("ffmpeg").isEmpty()) {
            QSKIP("The ffmpeg program, which makes the inputs, is not installed.");
        }
        // A loud start and a quiet rest mislead an estimate from the bit rate.
        Waveform sound = tone(300, 16000, 16000, 1);
        std::ranges::copy(tone(300, 32000), std::back_inserter(sound));
        scratch_.writeAudio("in.wav", sound);
        std::vector<std::string> outputs = sized_;
        outputs.insert(outputs.end(), unsized_.begin(), unsized_.end());
        outputs.emplace_back("-map 1 -c:v mpeg4 mute.mp4");
        encode("-i in.wav -f lavfi -i color=size=128x96:rate=2:duration=3", outputs);
    }

    void aClipIsAllThatDecodes() {
        for (const auto& outputs : {sized_, unsized_}) {
            for (const std::string& output : outputs) {
                const AudioStats sound = readAudioStats(fileOf(output), Depth::Decoded);
                QVERIFY2(std::abs(sound.info.seconds() - 3) < 0.14 && sound.swing > 0.3, output.c_str());
                QVERIFY2(readAudioStats(fileOf(output), Depth::Header).info == sound.ofHeader().info, output.c_str());
            }
        }
        for (const char* name : {"a.mp3", "a.ogg", "a.opus", "pipe.flac", "pipe.wav"}) {
            QCOMPARE(secondsOf(scratch_ / name), 3.0);
        }
        std::string amr = "#!AMR\n";
        for (int frame = 0; frame < 100; ++frame) {
            amr += '\x3C' + std::string(31, 'U');
        }
        QCOMPARE(secondsOf(scratch_.write("a.amr", amr)), 2.0);
    }

    void equalSamplesHaveOneDigestInEveryFormat() {
        for (const char* name : {"pipe.wav", "a.aiff", "b.caf"}) {
            QCOMPARE(readAudioStats(scratch_ / name, Depth::Decoded).content,
                     readAudioStats(scratch_ / "a.wav", Depth::Decoded).content);
        }
        const AudioStats piped = readAudioStats(scratch_ / "pipe.flac", Depth::Decoded);
        QCOMPARE(piped.content, readAudioStats(scratch_ / "a.flac", Depth::Decoded).content);
        QVERIFY(!piped.lossy && readAudioStats(scratch_ / "a.mp3", Depth::Decoded).lossy);
    }

    void joinedFilesAreReadToTheEnd() {
        for (const char* second : {"a.ogg", "b.ogg", "a.opus"}) {
            QCOMPARE(secondsOf(joined("chain.ogg", "a.ogg", second)), 6.0);
        }
        VERIFY_AT_MOST(std::abs(secondsOf(joined("chain.ogg", "a.ogg", "c.ogg")) - 6), 0.1);
        QCOMPARE(secondsOf(joined("joined.wav", "a.wav", "a.wav")), 6.0);
        for (const char* second : {"a.mp3", "b.mp3"}) {
            const fs::path file = joined("joined.mp3", "a.mp3", second);
            VERIFY_AT_MOST(std::abs(secondsOf(file) - 6.1), 0.15);
            const Waveform end = readMono({file, {.start = 4.5, .end = 5.5}}, 16000);
            int rises = 0;
            for (std::size_t i = 1; i < end.size(); ++i) {
                rises += end[i - 1] < 0 && end[i] >= 0 ? 1 : 0;
            }
            VERIFY_AT_MOST(std::abs(rises - 300), 2);
        }
    }

    void aWavThatWasNeverClosedIsReadToTheEnd() {
        const std::string whole = bytesOf(scratch_ / "a.wav");
        const std::size_t size = whole.find("data") + 4;
        const Waveform samples = readMono(scratch_ / "a.wav", 16000);
        for (const std::string& bytes :
             {withNumber(whole, size, 0), withNumber(withNumber(whole, 4, 0), size, 0), withNumber(whole, size, 4096),
              withNumber(whole, size, 0x7FFFF000), whole + std::string(5000, '\0'),
              whole + withNumber("note    ", 4, 5000) + std::string(5000, 'x')}) {
            QVERIFY(readMono(scratch_.write("open.wav", bytes), 16000) == samples);
        }
        const std::string tagAlone = withNumber(whole.substr(0, size + 4), size, 0) + withNumber("LIST    INFO", 4, 4);
        QCOMPARE(problemOf(scratch_.write("empty.wav", tagAlone)), "empty");
    }

    void aCutFileIsABadClip() {
        std::vector<std::string> outputs = sized_;
        outputs.push_back(scratch_.writeAudio("a.sph", tone(300, 48000)).filename());
        std::string commented = bytesOf(scratch_ / "a.wav");
        commented.insert(commented.find("data"), withNumber("LIST    INFO", 4, 2012) + withNumber("ICMT    ", 4, 2000) +
                                                     std::string(2000, 'x'));
        outputs.push_back(scratch_.write("commented.wav", commented).filename());
        for (const std::string& output : outputs) {
            const std::string bytes = bytesOf(fileOf(output));
            const fs::path cut =
                scratch_.write("cut-" + fileOf(output).filename().string(), bytes.substr(0, bytes.size() * 2 / 3));
            QCOMPARE(problemOf(cut), "truncated");
            VERIFY_CONTAINS(refusalOf([&] { loadWaveform(cut, {}); }), cut.string());
        }
        QCOMPARE(readMono({scratch_ / "cut-a.wav", {.end = 1}}, 16000).size(), 16000U);
        QCOMPARE(problemOf({scratch_ / "cut-a.wav", {.start = 1, .end = 2.2}}), "truncated");
    }

    void aFileThatNamesAnotherSourceIsRefused() {
        QTcpServer server;
        QVERIFY(server.listen(QHostAddress::LocalHost));
        for (const std::string& target :
             {std::string("a.mp3"), fmt::format("http://127.0.0.1:{}/a.mp3", server.serverPort())}) {
            for (const std::string& text :
                 {"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n" + target + "\n#EXT-X-ENDLIST\n",
                  "ffconcat version 1.0\nfile " + target + "\n", "[playlist]\nFile1=" + target + "\n"}) {
                for (const char* name : {"list.m3u8", "list.mp3", "list.wav", "list.m4a"}) {
                    VERIFY_CONTAINS(refusalOf([&] { readMono(scratch_.write(name, text), 16000); }), "is a playlist");
                }
            }
        }
        QVERIFY(!server.waitForNewConnection(0));
    }

    void saysWhyAFileHasNoSound() {
        VERIFY_CONTAINS(refusalOf([&] { secondsOf(scratch_ / "mute.mp4"); }), "no sound");
        VERIFY_CONTAINS(refusalOf([&] { secondsOf(scratch_.write("lfs.wav", "version https://git-lfs")); }),
                        "git lfs pull");
        VERIFY_CONTAINS(refusalOf([&] { secondsOf(scratch_.write("text.mp3", std::string(5000, 'x'))); }),
                        "cannot be read as audio");
    }

    void damageIsReadOrRefusedWithoutNoise() {
        const int terminal = ::dup(STDERR_FILENO);
        const int log = ::open(scratch_.write("stderr", "").c_str(), O_WRONLY);
        ::dup2(log, STDERR_FILENO);
        for (std::uint64_t seed = 0; const std::string& output : sized_) {
            std::string bytes = bytesOf(fileOf(output));
            for (const std::size_t reach : {bytes.size(), bytes.size(), std::size_t{200}, std::size_t{60}}) {
                const RandomKey key(++seed);
                bytes.replace(key.bits() % reach, 3, 3, static_cast<char>(key.with(1).bits()));
                problemOf(scratch_.write("bad-" + fileOf(output).filename().string(), bytes));
            }
        }
        problemOf(joined("joined.mp3", "a.mp3", "b.mp3"));
        ::dup2(terminal, STDERR_FILENO);
        ::close(terminal);
        ::close(log);
        QCOMPARE(bytesOf(scratch_ / "stderr"), "");
    }

    void aManifestCountsOpusAtTheRateThatItWasMadeFrom() {
        const AudioSource second(scratch_ / "a.opus", {.start = 16000, .end = 32000, .inSamples = true});
        QVERIFY(readMono(second, 48000) == readMono({second.file, {.start = 1, .end = 2}}, 48000));
    }

    /// The noise keeps any two stretches from being alike, and makes AAC's decoder draw random numbers.
    void shuffledSegmentsAreExactAndReadLittle() {
        std::vector<std::string> outputs{"-q:a 0 -write_xing 0 long-vbr.mp3",
                                         "-b:a 64k long.mp3",
                                         "long.ogg",
                                         "other.ogg",
                                         "-compression_level 0 long.opus",
                                         "-b:a 8k long.m4a",
                                         "-c:a libvorbis -live 1 long.webm",
                                         "-seekable 0 long.flac"};
        encode("-f lavfi -i anoisesrc=duration=150:sample_rate=8000:seed=1:color=pink:amplitude=0.5", outputs);
        outputs.push_back(joined("long-chain.ogg", "long.ogg", "other.ogg").filename());
        outputs.push_back(joined("two-rates.mp3", "a.mp3", "long-vbr.mp3").filename());
        for (const std::string& output : outputs) {
            const fs::path file = fileOf(output);
            const int rate = readAudioHeader(file).sampleRate;
            const Waveform whole = readMono(file, rate);
            const auto last = static_cast<double>(std::ssize(whole) - rate);
            int passes = 0;
            for (int i = 0; i < 8; ++i) {
                const double first = std::round(last * (i == 0 ? 1 : RandomKey(i).uniform()));
                const std::int64_t before = bytesRead();
                const Waveform segment = readMono({file, {.start = first / rate, .end = first / rate + 1}}, rate);
                QVERIFY2(std::equal(segment.begin(), segment.end(), whole.begin() + std::llround(first)) &&
                             std::ssize(segment) == rate,
                         output.c_str());
                passes += bytesRead() - before > 350'000 ? 1 : 0;
            }
            QVERIFY2(passes <= 1, output.c_str());
        }
    }

    void readsTheReportedFiles() {
        const fs::path faults = sharedData("../faults");
        if (!fs::exists(faults)) {
            QSKIP("The reported files are not beside the checkout.");
        }
        for (const auto& [name, seconds] : {std::pair{"audio-silently-cut/vbr_pipe.mp3", 1.93},
                                            {"audio-silently-cut/joined.mp3", 6.96},
                                            {"audio-silently-cut/chain.ogg", 4.25},
                                            {"streamed-audio-refused/zero_both.wav", 2.0},
                                            {"streamed-audio-refused/pipe.flac", 1.9}}) {
            QVERIFY2(std::abs(secondsOf(faults / name) - seconds) < 0.015, name);
        }
    }
};

HEADROOM_TEST(FormatsTest)
#include "formats_test.moc"
