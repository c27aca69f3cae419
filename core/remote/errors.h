#pragma once

#include "base/error.h"

namespace headroom {

/// The server cannot be reached just now. Unlike other errors of a link, it may pass by itself.
class LinkLost : public Error {
public:
    explicit LinkLost(const std::string& message) : Error(ErrorKind::Internal, message) {}
};

/// The server has no Headroom, or another one. Installing this one there helps.
class NeedsInstall : public Error {
public:
    NeedsInstall(const std::string& cause, const std::string& fix)
        : Error(ErrorKind::BadInput, cause + fix), causeLength_(cause.size()) {}
    /// The message without its fix.
    [[nodiscard]] std::string_view cause() const { return {what(), causeLength_}; }

private:
    std::size_t causeLength_;
};

} // namespace headroom
