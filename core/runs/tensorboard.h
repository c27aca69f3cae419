#pragma once

#include "base/files.h"
#include "runs/events.h"

namespace headroom {

/// Writes a run's curves as TensorBoard's event files: one for each start or resume.
class TensorBoardWriter {
public:
    explicit TensorBoardWriter(fs::path folder) : folder_(std::move(folder)) {}

    /// After a failure the file is as it was, and the call may be repeated.
    void write(const Event& event);

private:
    void begin(std::int64_t step);
    void append(const std::string& records);

    fs::path folder_;
    fs::path path_;
    std::unique_ptr<OutputFile> file_;
    std::uintmax_t size_ = 0;

    std::int64_t stepPeakBytes_ = 0;
};

} // namespace headroom
