#include "memory/doctor/doctor.h"

namespace headroom {

LogReader::LogReader()
    : messages_(scanner_, facts_), tables_(scanner_, facts_), rows_(facts_), lines_([this](const LogLine& line) {
          rows_.read(line);
          scanner_.add(line);
      }) {
    listenForClues(scanner_, facts_);
}

void LogReader::feed(std::string_view bytes) {
    head_ += bytes.substr(0, 4 - head_.size());
    constexpr std::size_t piece = 1 << 16;
    for (std::size_t first = 0; first < bytes.size(); first += piece) {
        lines_.feed(bytes.substr(first, piece));
    }
}

LogFacts LogReader::finish() {
    lines_.finish();
    scanner_.finish();
    messages_.finish();
    tables_.finish();
    using enum LogFacts::Content;
    facts_.content = lines_.isBlank() ? Blank : lines_.looksBinary() ? Binary : Text;
    // gzip, zip, xz, zstd, bzip2
    for (const std::string_view magic : {"\x1F\x8B", "PK\x03\x04", "\xFD\x37zX", "\x28\xB5\x2F\xFD", "BZh"}) {
        facts_.content = head_.starts_with(magic) && lines_.looksBinary() ? Compressed : facts_.content;
    }
    return std::move(facts_);
}

LogFacts readLog(std::string_view bytes) {
    LogReader reader;
    reader.feed(bytes);
    return reader.finish();
}

} // namespace headroom
