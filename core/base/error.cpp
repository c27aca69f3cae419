#include "base/error.h"

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <new>

namespace headroom {
namespace {

struct ErrorKindRow {
    ErrorKind kind;
    std::string_view name;
    int exitStatus;
};

constexpr std::array errorKinds{
    ErrorKindRow{ErrorKind::Internal, "internal", 1},
    ErrorKindRow{ErrorKind::BadInput, "bad_input", 2},
    ErrorKindRow{ErrorKind::OutOfMemory, "out_of_memory", 3},
    ErrorKindRow{ErrorKind::DiskFull, "disk_full", 4},
    ErrorKindRow{ErrorKind::Interrupted, "interrupted", 130},
    ErrorKindRow{ErrorKind::DeviceFailure, "device_failure", 1},
};

const ErrorKindRow& rowOf(ErrorKind kind) {
    return *std::ranges::find(errorKinds, kind, &ErrorKindRow::kind);
}

} // namespace

Failure currentFailure() {
    try {
        throw;
    } catch (const Error& error) {
        return {error.kind(), error.what()};
    } catch (const std::bad_alloc&) {
        return {ErrorKind::OutOfMemory, "The computer ran out of RAM. Close other programs and try again."};
    } catch (const std::filesystem::filesystem_error& error) {
        const bool full = error.code().value() == ENOSPC || error.code().value() == EDQUOT;
        return {full ? ErrorKind::DiskFull : ErrorKind::BadInput,
                error.path1().string() + ": " + error.code().message() +
                    (full ? ". Free some space and try again." : ". Check the path and its permissions.")};
    } catch (const std::exception& error) {
        return {ErrorKind::Internal, error.what()};
    } catch (...) {
        return {ErrorKind::Internal, "An unknown error occurred."};
    }
}

std::string_view errorKindName(ErrorKind kind) {
    return rowOf(kind).name;
}

ErrorKind errorKindNamed(std::string_view name) {
    const auto* row = std::ranges::find(errorKinds, name, &ErrorKindRow::name);
    return row == errorKinds.end() ? ErrorKind::Internal : row->kind;
}

int exitStatus(ErrorKind kind) {
    return rowOf(kind).exitStatus;
}

} // namespace headroom
