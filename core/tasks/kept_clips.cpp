#include "tasks/kept_clips.h"

#include "base/format.h"
#include "base/json.h"
#include "base/text.h"
#include "base/units.h"
#include "data/leaks.h"
#include "data/shared_groups.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

std::string spellTarget(const Target& target) {
    return printable(target.values.empty() ? target.text : fmt::format("{}", fmt::join(target.values, " ")));
}

std::string statedPlaceOf(const Clip& clip, const DataSettings& settings) {
    if (settings.folds.empty() || parseInteger(settings.folds)) {
        return std::string(clip.part ? partName(*clip.part) : "");
    }
    return printable(clip.sheet->cell(clip.row, clip.sheet->table.find(settings.folds)));
}

/// A lossy codec's last bits may differ on another machine, so there the file's own bytes count too.
bool soundsAsKept(const AudioStats& sound, const AudioChecksums& kept) {
    const bool compares = sound.depth == Depth::Decoded && kept.content != 0;
    return (compares && sound.content == kept.content) || ((!compares || sound.lossy) && sound.spots == kept.spots);
}

Json lineOf(const KeptClip& clip) {
    Json line{{"row", clip.row},
              {"path", printable(clip.source.file)},
              {"segment", clip.source.segment.suffix()},
              {"split", clip.part ? partName(*clip.part) : ""},
              {"left_out", problemName(clip.leftOut)},
              {"speaker", clip.speaker},
              {"stated", clip.stated},
              {"target", clip.target},
              {"rate", clip.audio.sampleRate},
              {"samples", clip.audio.frames},
              {"content", clip.source.checksums.content},
              {"spots", clip.source.checksums.spots}};
    if (clip.firstFormat) {
        line["first_format"] = true;
    }
    return line;
}

KeptClip keptClipOf(const Json& line) {
    KeptClip clip{line.at("row"),
                  {line.at("path").get<std::string>(),
                   Segment::ofSuffix(line.at("segment").get<std::string>()),
                   {line.at("content"), line.at("spots")}},
                  line.at("speaker"),
                  line.at("stated"),
                  line.at("target"),
                  {line.at("rate"), 1, line.at("samples")},
                  partNamed(line.at("split").get<std::string>())};
    clip.firstFormat = line.value("first_format", false);
    if (!clip.part) {
        constexpr std::array reasons{Problem::Leak, Problem::TooShort, Problem::UnseenClass};
        const auto* reason = std::ranges::find(reasons, line.at("left_out").get<std::string>(), problemName);
        clip.leftOut = reason == reasons.end() ? Problem::Excluded : *reason;
    }
    return clip;
}

/// Empty if nothing differs but perhaps the audio.
std::string whatDiffers(const Clip& clip, const DataSettings& settings, const Target& target, const KeptClip& kept) {
    const std::string name = std::string(fileNameOf(kept.source.file)) + kept.source.segment.suffix();
    if (printable(clip.fileName()) != name) {
        return clip.located(fmt::format("it stands where {} stood.", name));
    }
    if (!clip.usable()) {
        return kept.part ? clip.problemMessage() : "";
    }
    // A fold of the first release may have known no speakers, and an older run may not have told corpora apart.
    const std::string speaker = printable(clip.group);
    for (const auto& [now, then] :
         {std::pair{spellTarget(target), kept.target},
          {statedPlaceOf(clip, settings), kept.stated},
          {kept.speaker.empty() || goesBy(speaker, kept.speaker) ? kept.speaker : speaker, kept.speaker}}) {
        if (now != then) {
            return clip.located(fmt::format(R"(it has "{}", and had "{}".)", now, then));
        }
    }
    return {};
}

} // namespace

KeptClips keepClips(const Dataset& dataset, const DataSettings& settings, const Targets& targets, const Split& split) {
    KeptClips kept;
    for (std::size_t id = 0; id < dataset.clips.size(); ++id) {
        const Clip& clip = dataset.clips[id];
        if (clip.audio.frames == 0) {
            continue;
        }
        const auto part = clip.usable() ? split.parts[id] : std::nullopt;
        AudioSource source = clip.source();
        source.checksums = {contentOf(dataset, clip), dataset.metadata->of(clip).audioStats.spots};
        kept.push_back({id, source, printable(clip.group), statedPlaceOf(clip, settings),
                        spellTarget(targets.byClip[id]), clip.audio, part,
                        !part && clip.usable() ? Problem::Excluded : clip.problem, settings.firstFormat});
    }
    return kept;
}

void writeKeptClips(const KeptClips& clips, const fs::path& file) {
    AtomicFile output(file);
    std::string text;
    for (const KeptClip& clip : clips) {
        text += dumpJson(lineOf(clip)) + "\n";
        if (std::ssize(text) > mebibyte) {
            output.write(std::exchange(text, {}));
        }
    }
    output.write(text);
    output.commit();
}

KeptClips readKeptClips(const fs::path& file) {
    KeptClips clips;
    try {
        LineTail(file).read([&](const std::string& line) { clips.push_back(keptClipOf(Json::parse(line))); });
    } catch (const Json::exception& error) {
        refuse("{}:{}: is damaged ({}). Restore it from a copy.", file, clips.size() + 1, printable(error.what()));
    }
    if (clips.empty()) {
        refuse("{}: lists no clips. Restore it from a copy.", file);
    }
    return clips;
}

void readAudioWith(const ClipIds& used, Dataset& dataset, const DataSettings& settings, const ClipWindow& window,
                   const Monitor& monitor) {
    const auto readmit = [&] {
        constexpr std::array forgiven{Problem::Filtered, Problem::Copy, Problem::NoGroup, Problem::NoSplit};
        for (const std::size_t id : used) {
            if (Clip& clip = dataset.clips[id]; std::ranges::count(forgiven, clip.problem) > 0) {
                const RowFault fault = dataset.metadata->of(clip).fault;
                clip.problem = fault.problem;
                clip.cause = fault.cause;
            }
        }
    };
    readmit(); // So that they are read.
    readAudio(dataset, settings, window, monitor);
    readmit();
}

void requireKeptClips(const Dataset& dataset, const DataSettings& settings, const Targets& targets,
                      const KeptClips& kept) {
    const auto refuseChange = [&](const std::string& change) {
        refuse("{}: the data has changed since the run began. {} Restore it, or start a new run.", settings.keptClips,
               change);
    };
    std::vector<bool> isKept(dataset.clips.size());
    for (const KeptClip& own : kept) {
        if (own.row >= dataset.clips.size()) {
            refuseChange(fmt::format("{} is no longer listed.", printable(own.source.name())));
        }
        const Clip& clip = dataset.clips[own.row];
        if (const std::string change = whatDiffers(clip, settings, targets.byClip[own.row], own); !change.empty()) {
            refuseChange(change);
        }
        if (own.part && !soundsAsKept(dataset.metadata->of(clip).audioStats, own.source.checksums)) {
            refuseChange(clip.located("its audio is not the same."));
        }
        isKept[own.row] = true;
    }
    for (const std::size_t id : usableClips(dataset.clips)) {
        if (!isKept[id]) {
            refuseChange(dataset.clips[id].located("it is new."));
        }
    }
}

Split restoreSplit(Dataset& dataset, const KeptClips& kept) {
    Split split;
    split.parts.resize(dataset.clips.size());
    const SharedText cause = "the run's list of clips leaves it out.";
    for (const KeptClip& own : kept) {
        split.parts[own.row] = own.part;
        if (Clip& clip = dataset.clips[own.row]; own.part) {
            (own.part == Part::Train ? split.train : (own.part == Part::Test ? split.test : split.validation))
                .push_back(own.row);
        } else if (clip.usable()) {
            clip.problem = own.leftOut;
            clip.cause = cause;
        }
    }
    return split;
}

} // namespace headroom
