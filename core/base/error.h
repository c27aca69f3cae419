#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace headroom {

enum class ErrorKind { Internal, BadInput, OutOfMemory, DiskFull, Interrupted, DeviceFailure };

/// The one exception of the core. Its message is written for the user: the place, the cause and the fix.
class Error : public std::runtime_error {
public:
    Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
    [[nodiscard]] ErrorKind kind() const { return kind_; }

private:
    ErrorKind kind_;
};

/// An error as a value, for crossing threads and going into files.
struct Failure {
    ErrorKind kind = ErrorKind::Internal;
    std::string message;
    bool operator==(const Failure&) const = default;
};

inline Failure stoppedOnRequest() {
    return {ErrorKind::Interrupted, "Stopped on request."};
}

/// Describes the exception being handled. Call it only inside a catch block.
Failure currentFailure();

std::string_view errorKindName(ErrorKind kind);
ErrorKind errorKindNamed(std::string_view name);
int exitStatus(ErrorKind kind);

} // namespace headroom
