#include "remote/download.h"

#include "base/format.h"
#include "base/paths.h"

#include <deque>

namespace headroom {
namespace {

/// So much of a log's end is read again, to see that both copies have the same past.
constexpr std::int64_t overlapBytes = 256;

bool holdsLines(const std::string& name) {
    return name == "events.jsonl" || fileNameOf(name) == "memory.jsonl" || fileNameOf(name) == "facts.jsonl";
}

std::int64_t sizeHere(const fs::path& folder, const std::string& name) {
    return versionOf(folder, name).value_or(FileVersion()).size;
}

[[noreturn]] void refuseParted(const fs::path& file, const std::string& host) {
    refuse(
        "{0}: is no longer the start of the one on {1}, as when the run was also resumed here. To keep the run as it "
        "is here, delete its server.json. To get the server's, move this file away and try again.",
        file, host);
}

class Download {
public:
    Download(ServerLink& link, const fs::path& folder) : link_(link), folder_(folder), inbox_(folder) {}

    void add(const FileVersion& file, bool isLog) {
        std::int64_t held = isLog ? sizeHere(folder_, file.name) : inbox_.heldBytes(file);
        if (held > file.size) {
            held = startOver(file);
        }
        if (!isLog || held < file.size || !fs::exists(pathWithin(folder_, file.name))) {
            waiting_.push_back({file, held, file.size - held, isLog});
            progress_.total += file.size - held;
        }
    }

    bool run(const std::string& root, const std::function<void(const FileVersion&)>& arrived, const Monitor& monitor) {
        bool isWhole = true;
        while (!waiting_.empty()) {
            if (progress_.total > mebibyte) {
                monitor.report(progress_);
            }
            const std::vector<WantedRange> ranges = nextRanges();
            const auto answers = link_.askOnce(RangesQuery{root, ranges}, monitor);
            for (std::size_t i = 0; i < ranges.size(); ++i) {
                WantedRange& rest = waiting_.front();
                const std::optional<std::string>& bytes = answers.at(i);
                const bool isSound = bytes && take(rest, ranges[i], *bytes);
                if (isSound && rest.count > 0) {
                    break;
                }
                if (isSound && !rest.mayHaveGrown) {
                    arrived(rest.file);
                }
                isWhole = isWhole && isSound;
                unfinished_.clear();
                waiting_.pop_front();
            }
        }
        return isWhole;
    }

private:
    [[nodiscard]] std::vector<WantedRange> nextRanges() const {
        std::vector<WantedRange> ranges;
        std::int64_t room = link_.pieceBytes();
        for (auto rest = waiting_.begin(); rest != waiting_.end() && room > 0; ++rest) {
            const std::int64_t count = std::min(rest->count, room);
            const bool isOnDisk = rest != waiting_.begin() || unfinished_.empty();
            const std::int64_t again = rest->mayHaveGrown && isOnDisk ? std::min(rest->offset, overlapBytes) : 0;
            ranges.push_back({rest->file, rest->offset - again, count + again, rest->mayHaveGrown});
            room -= count;
        }
        return ranges;
    }

    /// Moves `rest` on past what it has stored. False if the file has to be listed again.
    bool take(WantedRange& rest, const WantedRange& range, const std::string& bytes) {
        const auto again = static_cast<std::size_t>(rest.offset - range.offset);
        const std::string_view fresh = std::string_view(bytes).substr(again);
        if (!rest.mayHaveGrown) {
            inbox_.store({rest.file, rest.offset, bytes});
        } else if (const fs::path file = pathWithin(folder_, rest.file.name);
                   readRange(file, range.offset, rest.offset - range.offset) != bytes.substr(0, again)) {
            startOver(rest.file);
            return false;
        } else {
            append(file, fresh);
        }
        rest.offset += std::ssize(fresh);
        rest.count -= std::ssize(fresh);
        progress_.done += std::ssize(fresh);
        return true;
    }

    /// A resume cuts off a line that a crash has torn, so only whole lines are sure to stay.
    void append(const fs::path& file, std::string_view bytes) {
        fs::create_directories(file.parent_path());
        OutputFile output(file, OutputFile::Mode::Append);
        unfinished_ += bytes;
        const std::size_t sure =
            holdsLines(file.lexically_relative(folder_)) ? unfinished_.rfind('\n') + 1 : unfinished_.size();
        output.write(std::string_view(unfinished_).substr(0, sure));
        unfinished_.erase(0, sure);
    }

    std::int64_t startOver(const FileVersion& file) const {
        if (holdsLines(file.name)) {
            refuseParted(pathWithin(folder_, file.name), link_.server().host);
        }
        fs::remove(pathWithin(folder_, file.name));
        return 0;
    }

    ServerLink& link_;
    fs::path folder_;
    Inbox inbox_;
    std::deque<WantedRange> waiting_; ///< What is left of each file.
    std::string unfinished_;          ///< The start of a line of the first of them.
    Progress progress_{"Copying from " + link_.server().host, 0, 0, true};
};

} // namespace

bool isAppendedTo(const std::string& name) {
    return holdsLines(name) || name.starts_with("tensorboard/") || name.ends_with(".log");
}

bool downloadFiles(ServerLink& link, const std::string& root, const std::vector<FileVersion>& files,
                   const fs::path& folder, const std::function<void(const FileVersion&)>& arrived,
                   const Monitor& monitor) {
    Download download(link, folder);
    for (const FileVersion& file : files) {
        download.add(file, isAppendedTo(file.name));
    }
    return download.run(root, arrived, monitor);
}

void downloadGrowingFile(ServerLink& link, const std::string& root, const FileVersion& file, const fs::path& folder,
                         const Monitor& monitor) {
    Download download(link, folder);
    download.add(file, true);
    if (!download.run(root, {}, monitor)) {
        refuse("{}: {}/{} was replaced while it was being copied. Try again.", link.server().host, root, file.name);
    }
}

void requireBehind(const fs::path& folder, const FileVersion& events, const std::string& host) {
    if (sizeHere(folder, events.name) > events.size) {
        refuseParted(folder / events.name, host);
    }
}

} // namespace headroom
