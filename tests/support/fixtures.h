#pragma once

#include "architectures/wav2vec2/wav2vec2.h"
#include "base/files.h"
#include "base/json.h"
#include "runs/stored_model.h"

#include <QTemporaryDir>

namespace headroom::test {

/// A folder that goes away with the test.
class Scratch {
public:
    [[nodiscard]] fs::path operator/(const fs::path& name) const { return folder_.path().toStdString() / name; }
    /// Makes the folders on the way.
    fs::path write(const fs::path& name, std::string_view bytes) const;
    /// In the format of the name's ending. A WAV has floats, and a FLAC 16 bits. `samples` are interleaved.
    fs::path writeAudio(const fs::path& name, const std::vector<float>& samples, int rate = 16000,
                        int channels = 1) const;

private:
    QTemporaryDir folder_;
};

std::string bytesOf(const fs::path& file);
/// A sine with a little seeded noise, or none when `noiseSeed` is 0.
std::vector<float> tone(double hertz, std::size_t samples, int rate = 16000, std::uint64_t noiseSeed = 0);

/// A wav2vec2 with the standard window and hop, three layers, and every random feature switched on.
Json tinyConfig(const Json& changes = Json::object());

/// 24 clips of uneven length, two classes of tone by four speakers, and a tiny model with random weights.
/// Speaker s3 is for validation and s4 for the test.
Experiment toneExperiment(const Scratch& scratch, const Json& configChanges = Json::object());

// The blocks of wav2vec2, which the fixtures' models are.
constexpr Block cnnBlock = frontEndBlock;
constexpr Block projectionBlock = Wav2Vec2::projectionBlock;
constexpr Block positionalBlock = Wav2Vec2::positionalBlock;

constexpr Block layerBlock(int layer) {
    return positionalBlock + layer;
}

inline constexpr std::array allTasks{"classify", "regress", "speaker", "ctc", "pretrain"};
/// The same, with the columns arousal, valence and text too. The speaker task has s3 and s4 for validation.
/// The multi-label task also has tags: the pitch, and "third" on every third clip.
Experiment taskExperiment(const Scratch& scratch, const std::string& kind, const Json& configChanges = Json::object());

/// The same clips with the heads pitch, arousal and voice, on taps of their own. Each lacks the targets of some clips.
Experiment headsExperiment(const Scratch& scratch, const Json& configChanges = Json::object());
/// A table that lists one more such clip many times, under a speaker of its own.
fs::path repeatedClipTable(const Scratch& scratch, int clips);

/// A job with its weights attached.
Job prepareJob(const Experiment& experiment);

/// A file among the real recordings beside the checkout. It may not exist.
fs::path sharedData(const fs::path& name);

} // namespace headroom::test
