#include "audio/picture.h"
#include "base/format.h"
#include "base/text.h"
#include "data_reports.h"
#include "memory/planner/length_cost.h"

#include <algorithm>
#include <cmath>

namespace headroom {
namespace {

constexpr std::size_t pictureColumns = 72;
constexpr std::size_t terminalBands = 8;

/// [band, column], from the lowest band up: the loudest in each eighth of the range.
std::vector<std::vector<float>> coarseBands(const ClipPicture& picture) {
    std::vector bands(terminalBands, std::vector(picture.columns(), ClipPicture::floorDecibels));
    for (std::size_t column = 0; column < picture.columns(); ++column) {
        for (std::size_t band = 0; band < picture.bands; ++band) {
            float& level = bands[band * terminalBands / picture.bands][column];
            level = std::max(level, picture.level(column, band));
        }
    }
    return bands;
}

/// `share` is from 0 to 1.
const char* glyphFor(std::initializer_list<const char*> glyphs, double share) {
    return glyphs.begin()[std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(glyphs.size() - 1))];
}

std::string drawInText(const ClipPicture& picture, const std::vector<std::vector<float>>& bands) {
    const float peak = std::max({std::ranges::max(picture.high), -std::ranges::min(picture.low), 1e-6F});
    std::string text = fmt::format("  peak {:<5.2g} ", peak);
    for (std::size_t column = 0; column < picture.columns(); ++column) {
        text += glyphFor({" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
                         std::max(picture.high[column], -picture.low[column]) / peak);
    }
    const float loudest = std::max(std::ranges::max(picture.decibels), -40.0F);
    for (std::size_t band = terminalBands; band-- > 0;) {
        text +=
            fmt::format("\n  {:>6.1f} kHz ", static_cast<double>(band + 1) / terminalBands * picture.topHertz / 1000);
        for (const float level : bands[band]) {
            text += glyphFor({" ", "░", "▒", "▓", "█"}, 1 + (level - loudest) / 60);
        }
    }
    return text + '\n';
}

} // namespace

void reportClip(Report& report, const Dataset& dataset, const Clip& clip, const AudioSource& source,
                const Experiment& experiment, const ModelSpec& spec, const Monitor& monitor) {
    if (clip.path.empty()) {
        refuse("{}", clip.problemMessage());
    }
    const ClipPicture picture = drawClip(
        source, {pictureColumns, 0, clip.audio.frames > 0 ? clip.audio.seconds() : INFINITY, spec.sampleRate}, monitor);
    if (picture.columns() == 0) {
        refuse("{}", clip.located("it holds no samples."));
    }
    const AudioInfo audio = clip.audio.frames > 0 ? clip.audio : picture.info;
    const LengthCost cost = costOfLength(audio.seconds(), experiment, spec);
    const auto bands = coarseBands(picture);
    report.json["clip"] = {{"name", ClipNamer(dataset)(clip)},
                           {"sample_rate", audio.sampleRate},
                           {"channels", audio.channels},
                           {"frames", audio.frames},
                           {"seconds", audio.seconds()},
                           {"model_frames", cost.frames},
                           {"activation_bytes", cost.activationBytes},
                           {"smallest_budget_bytes", cost.smallestBudget},
                           {"waveform", {{"low", picture.low}, {"high", picture.high}}},
                           {"spectrogram_decibels", bands},
                           {"spectrogram_top_hertz", picture.topHertz}};
    report.text += fmt::format("{}: {:.2f} s, {} Hz, {}, {}\n{}{}\n", printable(clip.name()), audio.seconds(),
                               audio.sampleRate, counted(static_cast<std::size_t>(audio.channels), "channel"),
                               counted(static_cast<std::size_t>(audio.frames), "sample"), drawInText(picture, bands),
                               describeClipCost(cost, experiment));
}

} // namespace headroom
