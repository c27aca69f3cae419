#include "data/dataset.h"

#include "base/format.h"
#include "base/text.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>

namespace headroom {
namespace {

void scanClip(Clip& clip, Verification verification) {
    try {
        clip.audio = verification == Verification::Decode ? verifyAudio(clip.path) : readAudioHeader(clip.path);
    } catch (const AudioError& error) {
        clip.setProblem(error.problem(), error.what());
    }
}

} // namespace

std::string_view partName(Part part) {
    constexpr std::array names{"train", "validation", "test"};
    return names[static_cast<std::size_t>(part)];
}

void Clip::setProblem(std::string kind, const std::string& message) {
    problem = std::move(kind);
    problemMessage = origin.empty() ? message : fmt::format("{}: {}", origin, message);
}

void scanClips(std::vector<Clip>& clips, Verification verification, const Monitor& monitor) {
    std::atomic<std::size_t> next = 0;
    const auto scanSome = [&](bool reports) {
        try {
            for (std::size_t i = next++; i < clips.size(); i = next++) {
                if (reports) {
                    monitor.report({"Checking audio", static_cast<std::int64_t>(i), std::ssize(clips)});
                }
                if (clips[i].usable()) {
                    scanClip(clips[i], verification);
                }
            }
        } catch (...) {
            next = clips.size();
            throw;
        }
    };
    std::vector<std::future<void>> helpers(std::clamp(std::thread::hardware_concurrency(), 1U, 8U) - 1);
    std::ranges::generate(helpers, [&] { return std::async(std::launch::async, scanSome, false); });
    scanSome(true);
    for (auto& helper : helpers) {
        helper.get();
    }
}

void markShortClips(std::vector<Clip>& clips, const ClipWindow& window) {
    for (Clip& clip : clips) {
        const std::int64_t samples = clip.audio.samplesAt(window.sampleRate);
        if (clip.usable() && samples < window.samples) {
            clip.setProblem("too_short",
                            fmt::format("{}: it has {} samples at {} Hz, and the CNN needs at least {} ({:.3g} ms). "
                                        "Use a longer clip.",
                                        clip.path, samples, window.sampleRate, window.samples,
                                        1000.0 * static_cast<double>(window.samples) / window.sampleRate));
        }
    }
}

void refuseBadClips(const std::vector<Clip>& clips, std::string_view fix) {
    constexpr std::size_t mostNamed = 10;
    std::size_t count = 0;
    std::string lines;
    for (const Clip& clip : clips) {
        if (!clip.usable() && ++count <= mostNamed) {
            lines += "\n  " + clip.problemMessage;
        }
    }
    if (count > mostNamed) {
        lines +=
            fmt::format("\n  and {} more; the Data page and `headroom-cli inspect` list them all.", count - mostNamed);
    }
    if (count > 0) {
        refuse("{} of {} cannot be used:{}\n{}", count, counted(clips.size(), "clip"), lines, fix);
    }
}

std::vector<std::string> shortNames(const std::vector<Clip>& clips) {
    std::string_view common = clips.empty() ? std::string_view() : clips.front().path.native();
    for (const Clip& clip : clips) {
        common = {common.begin(), std::ranges::mismatch(common, clip.path.native()).in1};
    }
    std::vector<std::string> names;
    names.reserve(clips.size());
    for (const Clip& clip : clips) {
        names.push_back(clip.path.native().substr(common.rfind('/') + 1));
    }
    return names;
}

DatasetSummary summarize(const std::vector<Clip>& clips) {
    DatasetSummary summary;
    for (const Clip& clip : clips) {
        if (!clip.usable()) {
            continue;
        }
        const double seconds = clip.audio.seconds();
        summary.shortest = summary.usable == 0 ? seconds : std::min(summary.shortest, seconds);
        summary.longest = std::max(summary.longest, seconds);
        summary.seconds += seconds;
        ++summary.usable;
        ++summary.labels[clip.label];
        ++summary.groups[clip.group];
        ++summary.sampleRates[clip.audio.sampleRate];
        ++summary.channels[clip.audio.channels];
    }
    summary.labels.erase("");
    summary.groups.erase("");
    return summary;
}

std::vector<Notice> findLookAlikes(const DatasetSummary& summary) {
    std::vector<Notice> notices;
    for (const auto& [kind, counts] : {std::pair{"labels", &summary.labels}, {"groups", &summary.groups}}) {
        std::map<std::string, std::string> firstOfForm;
        for (const auto& entry : *counts) {
            if (const auto [first, isNew] = firstOfForm.try_emplace(looseForm(entry.first), entry.first); !isNew) {
                notices.push_back(
                    {fmt::format(
                         R"(The {} "{}" and "{}" look alike, and count as two. If they are one, spell them the same.)",
                         kind, first->second, entry.first),
                     true});
            }
        }
    }
    return notices;
}

} // namespace headroom
