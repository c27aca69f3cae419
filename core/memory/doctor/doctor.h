#pragma once

#include "memory/doctor/readers.h"
#include "memory/trace/snapshot.h"

namespace headroom {

/// Reads a log of any size, in pieces of any size, in bounded memory.
class LogReader {
public:
    LogReader();
    LogReader(const LogReader&) = delete;
    LogReader& operator=(const LogReader&) = delete;

    void feed(std::string_view bytes);
    LogFacts finish();

private:
    LogFacts facts_;
    PhraseScanner scanner_;
    MessageReader messages_;
    TableReader tables_;
    LineReader rows_;
    LogLines lines_;
    std::string head_;
};

LogFacts readLog(std::string_view bytes);

/// Any input gets an answer. Where it cannot decide, the cause is unknown and the headline says why.
Diagnosis diagnoseLog(const LogFacts& facts);
Diagnosis diagnoseSnapshot(const Snapshot& snapshot);

} // namespace headroom
