#include "audio/file_kinds.h"
#include "base/cell_text.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/system.h"
#include "base/text.h"
#include "data/import/importers.h"

#include <unistd.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace headroom {
namespace {

bool isThere(const std::string& path) {
    return ::access(path.c_str(), F_OK) == 0;
}

/// Takes ":offset:length" (fairseq), ":offset" (Kaldi) or ":row7" (Parquet) off an archive's name.
Segment takeByteRange(std::string_view& path) {
    if (const std::size_t at = path.rfind(":row"); at != std::string_view::npos && at > 0) {
        if (const Segment place = Segment::ofSuffix(path.substr(at)).place(); place.suffix() == path.substr(at)) {
            path = path.substr(0, at);
            return place;
        }
    }
    std::string_view rest = path;
    std::vector<std::int64_t> numbers;
    while (numbers.size() < 2 && !rest.empty() && rest.back() >= '0' && rest.back() <= '9') {
        const std::size_t colon = rest.rfind(':');
        const auto number = colon == std::string_view::npos ? std::nullopt : parseInteger(rest.substr(colon + 1));
        if (!number || *number < 0) {
            break;
        }
        numbers.push_back(*number);
        rest = rest.substr(0, colon);
    }
    if (numbers.empty() || extensionOf(rest).empty()) {
        return {};
    }
    path = rest;
    return {.byteOffset = numbers.back(), .byteLength = numbers.size() > 1 ? numbers.front() : -1};
}

std::string_view withoutPlaceholder(std::string_view path) {
    if (path.starts_with("file://")) {
        return path.substr(7);
    }
    if (path.starts_with('{') || path.starts_with('$')) {
        const std::size_t slash = path.find_first_of("/\\");
        if (slash != std::string_view::npos && (path.starts_with('$') || path[slash - 1] == '}')) {
            return path.substr(std::min(path.find_first_not_of("/\\", slash), path.size()));
        }
    }
    return path;
}

/// Turns one sheet's cells into paths. What the first rows show is taken for all, which saves a look at every file.
class PathReader {
public:
    PathReader(const Sheet& sheet, const DataSettings& settings)
        : sheet_(sheet), literal_(sheet.listsFoundFiles()), oldRoot_(literal_ ? "" : writtenPath(settings.oldRoot)) {
        oldRoot_ += oldRoot_.empty() || oldRoot_.ends_with('/') ? "" : "/";
        std::vector<std::string> roots = sheet.roots;
        if (!literal_ && !settings.root.empty()) {
            roots = {settings.root};
            if (sheet.format == DataFormat::CommonVoice) {
                roots.push_back(settings.root + "/clips");
            }
        }
        for (const char* extension : {"", ".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".m4a", ".mp4", ".webm"}) {
            for (const std::string& root : roots) {
                root_ = root;
                extension_ = extension;
                if (literal_ || findsFirstRows()) {
                    return;
                }
            }
        }
        root_ = roots.front();
        extension_.clear();
    }

    [[nodiscard]] const std::string& root() const { return root_; }

    [[nodiscard]] bool findsFirstRows() const {
        for (std::size_t row = 0; row < std::min<std::size_t>(sheet_.table.rows(), 5); ++row) {
            std::error_code ignored;
            if (fs::is_regular_file(resolve(sheet_.cell(row, sheet_.roles.path)), ignored)) {
                return true;
            }
        }
        return false;
    }

    std::string operator()(std::string_view cell) {
        if (literal_) {
            return fmt::format("{}/{}", root_ == "/" ? "" : root_, cell);
        }
        if (cell.find('\\') != std::string_view::npos || cell.starts_with('$') || cell.starts_with('{')) {
            if (!oddNamesAreReal_) {
                oddNamesAreReal_ = isThere(rootedPath(std::string(cell), root_));
            }
            if (*oddNamesAreReal_ && isThere(rootedPath(std::string(cell), root_))) {
                return rootedPath(std::string(cell), root_);
            }
        }
        return resolve(cell);
    }

private:
    [[nodiscard]] std::string resolve(std::string_view cell) const {
        std::string written = writtenPath(cell);
        if (!oldRoot_.empty() && written.starts_with(oldRoot_)) {
            written.erase(0, oldRoot_.size());
        }
        std::string path =
            rootedPath(extension_.empty() || hasMediaExtension(written) ? written : written + extension_, root_);
        if (!isAscii(written)) { // A name that has been on macOS has its accents apart from their letters.
            const std::size_t own = path.starts_with(root_) ? root_.size() : 0;
            for (const auto form : {composedForm, decomposedForm}) {
                if (std::string other = path.substr(0, own) + form(path.substr(own));
                    other != path && !isThere(path) && isThere(other)) {
                    return other;
                }
            }
        }
        return path;
    }

    const Sheet& sheet_;
    bool literal_;
    std::string oldRoot_;
    std::string root_;
    std::string extension_;
    std::optional<bool> oddNamesAreReal_;
};

/// "1.5", "1,5", "1:02.5" or "24000 samples", in seconds unless the column's name says "ms". Throws the cause of a bad
/// one.
double readTime(std::string_view cell, const std::string& column, bool& inSamples) {
    std::string text(cell);
    if (text.ends_with(" samples")) {
        text.resize(text.size() - 8);
        inSamples = true;
    }
    if (hasDecimalComma(text) && mayMarkThousands(text)) {
        refuse(
            R"(its {} is "{}", whose comma may mark decimals or thousands. Write it with a decimal point, or with no mark.)",
            column, cell);
    }
    std::ranges::replace(text, ',', '.');
    double time = 0;
    for (const std::string& part : splitList(text, ':')) {
        const auto number = parseNumber(part);
        if (!number || std::abs(time = time * 60 + *number) > 1e15) {
            refuse(
                R"(its {} is "{}", which is no time. Write seconds, as in 1.5, or minutes and seconds, as in 1:02.5.)",
                column, cell);
        }
    }
    const std::string name = lowerCase(column);
    const bool inMilliseconds =
        column.ends_with("Ms") || std::ranges::any_of(std::array{"_ms", " ms", "-ms", "(ms)"},
                                                      [&](const char* unit) { return name.ends_with(unit); });
    return inMilliseconds && time > 0 ? time / 1000 : time;
}

/// The files that some row cuts, if another row has a length and no start. That is then the first piece of such a
/// file, and the whole of any other.
std::unordered_set<std::string_view> filesInPieces(const Sheet& sheet) {
    const auto hasStart = [&](std::size_t row) { return !sheet.cell(row, sheet.roles.start).empty(); };
    bool isAsked = false;
    for (std::size_t row = 0; sheet.roles.endIsLength && !sheet.firstFormat && !isAsked && row < sheet.table.rows();
         ++row) {
        isAsked = !hasStart(row);
    }
    std::unordered_set<std::string_view> files;
    for (std::size_t row = 0; isAsked && row < sheet.table.rows(); ++row) {
        if (hasStart(row)) {
            files.insert(sheet.cell(row, sheet.roles.path));
        }
    }
    return files;
}

void readTimes(Segment& segment, const Sheet& sheet, std::size_t row, bool isPiece) {
    const Roles& roles = sheet.roles;
    segment.inSamples = roles.inSamples;
    const std::string start = roles.start ? sheet.table.numberText(row, *roles.start) : "";
    const std::string end = roles.end ? sheet.table.numberText(row, *roles.end) : "";
    segment.start = start.empty() ? 0 : readTime(start, sheet.nameOf(roles.start), segment.inSamples);
    segment.end = end.empty() ? -1 : readTime(end, sheet.nameOf(roles.end), segment.inSamples);
    const bool toTheEnd = segment.end == -1 || (roles.endIsLength && start.empty() && !isPiece) ||
                          (sheet.format == DataFormat::SpeechBrain && segment.end == segment.start) ||
                          (sheet.format == DataFormat::Nemo && segment.end == 0);
    segment.end = toTheEnd ? -1 : segment.end + (roles.endIsLength ? segment.start : 0);
    if (segment.start < 0 || (!toTheEnd && segment.end <= segment.start)) {
        refuse("its segment starts at {} and ends at {}. Correct the times.", segment.start, segment.end);
    }
    segment.inSamples = segment.inSamples && (segment.start > 0 || !toTheEnd);
    if (const std::string_view channel = sheet.cell(row, roles.channel); !channel.empty()) {
        const std::int64_t number = parseInteger(channel).value_or(-1);
        if (number < 0 || number > 1024) {
            refuse(R"(its channel is "{}". Give a number from 0.)", channel);
        }
        segment.channel = static_cast<int>(number);
    }
}

} // namespace

std::string writtenPath(std::string_view cell) {
    takeByteRange(cell);
    std::string path(withoutPlaceholder(cell));
    std::ranges::replace(path, '\\', '/');
    return path;
}

std::string rootedPath(const std::string& written, const std::string& root) {
    if (written.size() > 2 && written[1] == ':' && written[2] == '/') {
        return written;
    }
    const bool isUntidy = written.starts_with('.') || written.starts_with('~') ||
                          written.find("/.") != std::string::npos || written.find("//") != std::string::npos ||
                          written.empty() || written.ends_with('/');
    if (!isUntidy) {
        return written.starts_with('/') ? written : (root == "/" ? root : root + '/') + written;
    }
    try {
        // The rows of a table mostly start alike, and tidying asks the file system.
        thread_local std::pair<std::string, std::string> last;
        const std::string_view name = fileNameOf(written);
        if (name.empty() || name.starts_with('.') || name == written) {
            return resolvePath(written, root);
        }
        if (const std::string start = root + '\0' + written.substr(0, written.size() - name.size());
            start != last.first) {
            last = {start, resolvePath(start.substr(root.size() + 1), root)};
        }
        return fmt::format("{}/{}", last.second == "/" ? "" : last.second, name);
    } catch (const fs::filesystem_error&) {
        return root + '/' + written; // Opening it will say what is wrong.
    }
}

bool findsFirstFiles(const Sheet& sheet, const DataSettings& settings) {
    return PathReader(sheet, settings).findsFirstRows();
}

std::string addClips(std::vector<Clip>& clips, const std::shared_ptr<Sheet>& sheet, const DataSettings& settings,
                     const Monitor& monitor) {
    PathReader pathOf(*sheet, settings);
    const RowFault command{Problem::Command,
                           fmt::format("its audio{} is a shell command, and Headroom runs none. Run such commands "
                                       "yourself, save the audio as files, and list those.",
                                       sheet->format == DataFormat::Kaldi ? " in wav.scp" : "")};
    const RowFault blank{Problem::Missing, fmt::format(R"(its "{}" cell is empty. Fill it in, or exclude the clip.)",
                                                       sheet->nameOf(sheet->roles.path))};
    const auto inPieces = filesInPieces(*sheet);
    std::string_view lastCell;
    for (std::size_t row = 0; row < sheet->table.rows(); ++row) {
        if (row % 4096 == 0) {
            monitor.report({"Listing clips", std::ssize(clips), static_cast<std::int64_t>(clips.capacity())});
        }
        Clip clip{.row = static_cast<std::uint32_t>(row), .sheet = sheet};
        std::string_view cell = sheet->cell(row, sheet->roles.path);
        if (cell.empty() || cell.ends_with('|')) {
            sheet->faults.try_emplace(row, cell.empty() ? blank : command);
            clips.push_back(std::move(clip));
            lastCell = {};
            continue;
        }
        Segment segment = takeByteRange(cell);
        if (std::exchange(lastCell, cell) == cell) {
            clip.path = clips.back().path;
        } else {
            clip.path = sheet->holdsAudio && segment != Segment() ? (fs::path(sheet->roots.front()) / cell).string()
                                                                  : pathOf(cell);
        }
        try {
            if (sheet->roles.start || sheet->roles.end || sheet->roles.channel) {
                readTimes(segment, *sheet, row, inPieces.contains(cell));
            }
            clip.segment = segment == Segment() ? nullptr : std::make_shared<const Segment>(segment);
        } catch (const Error& error) {
            sheet->faults.try_emplace(row, RowFault{Problem::BadSegment, error.what()});
            clip.path = {}; // Or it would stand for the whole file.
            lastCell = {};
        }
        clips.push_back(std::move(clip));
    }
    return pathOf.root();
}

} // namespace headroom
