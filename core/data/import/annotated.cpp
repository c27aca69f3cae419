// Recordings with annotations: the intervals of a tier are the clips.

#include "audio/file_kinds.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "data/annotations/annotations.h"
#include "data/import/file_search.h"
#include "data/import/importers.h"
#include "data/table/records.h"

#include <fnmatch.h>

#include <set>

namespace headroom {
namespace {

Annotations readAnnotations(const fs::path& file, DataFormat format, const DataSettings& settings, Sheet& sheet) {
    InputFile input(file, {});
    if (format == DataFormat::Elan) {
        if (input.size() > gibibyte) {
            refuse("{}: is {}, and the limit is 1 GiB. Check that it is the right file.", file,
                   formatBytes(input.size()));
        }
        return parseElan(input.read(input.size()), file);
    }
    if (input.read(12) == "ooBinaryFile") {
        refuse(R"({}: is in Praat's binary form. In Praat, choose "Save as text file".)", file);
    }
    const std::string text = readTableText(file, settings, sheet);
    sheet.notices.resize(std::min<std::size_t>(sheet.notices.size(), 1)); // The files of a corpus say the same.
    if (format == DataFormat::TextGrid || format == DataFormat::Rttm) {
        return (format == DataFormat::Rttm ? parseRttm : parseTextGrid)(text, file);
    }
    return (format == DataFormat::Raven ? parseRavenTable : parseAudacityLabels)(text, file);
}

/// "talk.Table.1.selections" and "talk_words" are of "talk". "talk_2" is not.
std::vector<LinkedRecording> recordingsByName(std::string_view file) {
    std::string_view stem = stemOf(file);
    stem = stem.substr(0, stem.find(".Table."));
    std::vector<LinkedRecording> names{{std::string(stem)}};
    for (std::size_t mark = 0; (mark = stem.find_last_of("._- ")) != std::string_view::npos;) {
        const std::string_view word = stem.substr(mark + 1);
        if (word.size() < 3 || word.find_first_of("0123456789") != std::string_view::npos) {
            break;
        }
        names.push_back({std::string(stem = stem.substr(0, mark))});
    }
    return names;
}

std::pair<bool, std::ptrdiff_t> nearnessOf(std::string_view file, std::string_view annotation) {
    const std::vector<std::string> own = splitList(folderOf(annotation), '/');
    return {folderOf(file) == folderOf(annotation),
            std::ranges::count_if(splitList(folderOf(file), '/'),
                                  [&](const std::string& folder) { return std::ranges::count(own, folder) > 0; })};
}

/// Of files that share a name, those whose folders are most like the annotation's, and audio before video.
std::vector<std::string_view> nearestRecordings(std::vector<std::string_view> files, std::string_view annotation) {
    const auto nearness = [&](std::string_view file) { return nearnessOf(file, annotation); };
    if (files.size() > 1) {
        const auto best = nearness(std::ranges::max(files, {}, nearness));
        std::erase_if(files, [&](std::string_view file) { return nearness(file) != best; });
    }
    return ofPreferredKind(std::move(files));
}

/// An RTTM file may hold a whole split. The other formats have a file for each recording.
std::optional<Part> partHeldBy(std::string_view annotation, DataFormat format) {
    return format == DataFormat::Rttm ? partInName(stemOf(annotation)) : std::nullopt;
}

std::optional<Part> partOfAnnotation(std::string_view annotation, DataFormat format) {
    for (const std::string& folder : splitList(folderOf(annotation), '/')) {
        if (const auto part = partNamed(folder)) {
            return part;
        }
    }
    return partHeldBy(annotation, format);
}

/// Every row must have a part, and they must differ.
void addPartsOfAnnotations(Sheet& sheet, const std::vector<std::optional<Part>>& ofRows) {
    if (const std::set parts(ofRows.begin(), ofRows.end());
        parts.size() < 2 || parts.contains(std::nullopt) || sheet.table.find("split")) {
        return;
    }
    addColumns(sheet.table, {"split"}, [&](std::size_t row, std::vector<std::string>& cells) {
        cells[0] = partName(ofRows[row].value_or(Part::Train));
    });
    sheet.roles.split = sheet.table.find("split");
    sheet.splitIsInferred = true;
}

class IntervalRows {
public:
    IntervalRows(Sheet& sheet, const DataSettings& settings, FileSearch& search, SourceChoice& choice)
        : sheet_(sheet), settings_(settings), search_(search), choice_(choice), writer_(sheet.table) {
        sheet.roles = {.path = writer_.column("path"), .start = writer_.column("start"), .end = writer_.column("end")};
    }

    void add(const Annotations& annotations, const std::string& file, bool isAlone) {
        bool hasTier = false;
        for (const AnnotationTier& tier : annotations.tiers) {
            if (std::ranges::count(choice_.names, tier.name) == 0 && choice_.names.size() < limits::columns) {
                choice_.names.push_back(tier.name);
            }
        }
        if (choice_.chosen.empty()) {
            chooseTier(annotations);
        }
        located_.clear();
        for (const AnnotationTier& tier : annotations.tiers) {
            if (tier.name == choice_.chosen ||
                (!settings_.tier.empty() && ::fnmatch(settings_.tier.c_str(), tier.name.c_str(), 0) == 0)) {
                hasTier = true;
                for (const AnnotatedSpan& span : annotations.spansOf(tier)) {
                    addSpan(span, tier, annotations, file, isAlone);
                }
            }
        }
        lacking_.insert(lacking_.end(), hasTier ? 0 : 1, file);
        isOfPoints_ = isOfPoints_ || std::ranges::count(annotations.pointTiers, choice_.chosen) > 0;
    }

    void finish() {
        const fs::path& source = sheet_.table.file;
        if (sheet_.table.rows() == 0) {
            const bool isKnown = std::ranges::count(choice_.names, choice_.chosen) > 0;
            refuse("{}: {}. {}", source,
                   choice_.chosen.empty()
                       ? "has no intervals"
                       : fmt::format(fmt::runtime(isKnown || isOfPoints_
                                                      ? R"(the tier "{}" has only points or no intervals)"
                                                      : R"(has no tier "{}")"),
                                     printable(choice_.chosen)),
                   !choice_.chosen.empty() && choice_.names.size() > (isKnown ? 1U : 0U)
                       ? "Set data.tier to one of: " + printable(listed(choice_.names, 40)) + "."
                       : "Mark some, and save it again.");
        }
        if (!lacking_.empty()) {
            sheet_.notices.push_back({fmt::format(R"({}: {} no tier "{}", and no clips: {}.)", source,
                                                  counted(lacking_.size(), "file has", "files have"),
                                                  printable(choice_.chosen), printable(listed(lacking_, 3))),
                                      true});
        }
        if (points_ > 0) {
            sheet_.notices.push_back(
                {fmt::format("{}: {} a point, and no clip.", source, counted(points_, "label marks", "labels mark"))});
        }
        sheet_.roles.channel = sheet_.table.find("channel");
        sheet_.roles.label = sheet_.table.find("text");
    }

private:
    struct Located {
        std::string path;
        double offset = 0;
        std::string doubt;
    };

    void chooseTier(const Annotations& annotations) {
        for (const bool needsLabels : {true, false}) {
            for (const AnnotationTier& tier : annotations.tiers) {
                if (choice_.chosen.empty() &&
                    std::ranges::any_of(annotations.spansOf(tier), [&](const AnnotatedSpan& span) {
                        return !needsLabels || !textOf(span, tier).empty();
                    })) {
                    choice_.chosen = tier.name;
                }
            }
        }
    }

    static const std::string& textOf(const AnnotatedSpan& span, const AnnotationTier& tier) {
        return tier.column ? span.cells[*tier.column] : span.text;
    }

    /// None if the audio of that name is another folder's, and the annotation's own has been converted.
    std::vector<std::string_view> recordingsCalled(const std::string& name, const std::string& file) {
        std::vector<std::string_view> files = nearestRecordings(search_.filesNamed(name), file);
        if (!files.empty() && hasAudioExtension(name) &&
            std::ranges::any_of(search_.filesNamed(stemOf(name)), [&](std::string_view other) {
                return hasAudioExtension(other) && nearnessOf(other, file) > nearnessOf(files.front(), file);
            })) {
            files.clear();
        }
        return files;
    }

    std::optional<Located> locateAny(const std::vector<LinkedRecording>& names, const std::string& file) {
        for (const bool anyExtension : {false, true}) { // A recording may have been converted since.
            for (const LinkedRecording& name : names) {
                const auto files = anyExtension && hasMediaExtension(name.name)
                                       ? nearestRecordings(search_.filesNamed(stemOf(name.name)), file)
                                       : recordingsCalled(name.name, file);
                if (files.size() > 1) {
                    return Located{
                        name.name, 0,
                        fmt::format("{} recordings have its name: {}. Set data.root to the folder that is meant.",
                                    files.size(), listed({files.begin(), files.end()}, 3))};
                }
                if (!files.empty()) {
                    return Located{std::string(files.front()), name.offset};
                }
            }
        }
        return std::nullopt;
    }

    Located locate(const std::string& named, const Annotations& annotations, const std::string& file) {
        const std::vector<LinkedRecording> linked =
            named.empty() ? annotations.recordings : std::vector<LinkedRecording>{{named}};
        const std::vector<LinkedRecording> guessed = recordingsByName(file);
        std::optional<Located> found = locateAny(linked, file); // Only a link knows the recording's offset.
        if (!found && named.empty()) {
            found = locateAny(guessed, file);
        }
        const std::string& name = (linked.empty() ? guessed : linked).front().name;
        return found.value_or(Located{name + (hasMediaExtension(name) ? "" : ".wav")});
    }

    void addSpan(const AnnotatedSpan& span, const AnnotationTier& tier, const Annotations& annotations,
                 const std::string& file, bool isAlone) {
        if (span.isTimed && span.start == span.end) {
            ++points_;
            return;
        }
        const auto [entry, isNew] = located_.try_emplace(span.recording);
        const Located& recording = isNew ? entry->second = locate(span.recording, annotations, file) : entry->second;
        if (!span.isTimed || !recording.doubt.empty()) {
            sheet_.faults[sheet_.table.rows()] =
                span.isTimed ? RowFault{Problem::Missing, recording.doubt}
                             : RowFault{Problem::BadSegment,
                                        fmt::format("it has no times{}. Align it in ELAN, or exclude it.",
                                                    isAlone ? "" : fmt::format(" at {}:{}", file, span.line))};
        }
        if (span.isTimed) {
            writer_.set("path", recording.path);
            writer_.set("start", fmt::format("{:.15g}", span.start + recording.offset));
            writer_.set("end", fmt::format("{:.15g}", span.end + recording.offset));
        }
        for (const auto& [column, text] : {std::pair<const char*, std::string>{"text", textOf(span, tier)},
                                           {"speaker", span.speaker},
                                           {"channel", span.channel < 0 ? "" : std::to_string(span.channel)},
                                           {"tier", tier.name == choice_.chosen ? "" : tier.name},
                                           {"origin", isAlone ? "" : fmt::format("{}:{}", file, span.line)}}) {
            if (!text.empty()) {
                writer_.set(column, text);
            }
        }
        for (std::size_t i = 0; i < span.cells.size(); ++i) {
            const std::string& name = annotations.columns[i];
            if (!name.empty() &&
                std::ranges::count(std::array{"path", "start", "end", "text", "channel"}, lowerCase(name)) == 0) {
                writer_.set(name, span.cells[i]);
            }
        }
        writer_.endRow(isAlone ? span.line : 0);
    }

    Sheet& sheet_;
    const DataSettings& settings_;
    FileSearch& search_;
    SourceChoice& choice_;
    RecordWriter writer_;
    std::map<std::string, Located> located_; ///< By what one file calls them.
    std::vector<std::string> lacking_;
    std::size_t points_ = 0;
    bool isOfPoints_ = false;
};

} // namespace

std::vector<Sheet> importAnnotations(const FoundFiles& files, DataFormat format, const DataSettings& settings,
                                     const Monitor& monitor) {
    std::map<std::optional<Part>, std::vector<std::string>> parts;
    for (const std::string& file : files.paths) {
        parts[partHeldBy(file, format)].push_back(file);
    }
    if (parts.contains(std::nullopt)) {
        parts = {{std::nullopt, files.paths}};
    }
    const std::string folder = files.folder.empty() ? "/" : files.folder;
    FileSearch search(settings.root.empty() ? folder : settings.root, monitor);
    SourceChoice choice{.key = "data.tier", .chosen = settings.tier};
    std::vector<Sheet> sheets;
    for (const auto& [part, own] : parts) {
        Sheet& sheet = sheets.emplace_back(Sheet{.format = format, .roots = {folder}, .guessesLabel = false});
        sheet.table.file = own.size() == 1 ? fs::path(folder) / own.front() : fs::path(folder);
        sheet.ownPart = parts.size() > 1 ? part : std::nullopt;
        IntervalRows rows(sheet, settings, search, choice);
        std::vector<std::optional<Part>> partsOfRows;
        for (std::int64_t done = 0; const std::string& file : own) {
            monitor.report({"Reading annotations", done++, std::ssize(own)});
            rows.add(readAnnotations(fs::path(folder) / file, format, settings, sheet), file, own.size() == 1);
            sheet.annotationFiles.push_back(fs::path(folder) / file);
            partsOfRows.resize(sheet.table.rows(), partOfAnnotation(file, format));
        }
        rows.finish();
        if (!sheet.ownPart) {
            addPartsOfAnnotations(sheet, partsOfRows);
        }
    }
    for (Sheet& sheet : sheets) {
        sheet.choice = choice;
    }
    return sheets;
}

} // namespace headroom
