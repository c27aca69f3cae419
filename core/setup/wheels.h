#pragma once

// Python's package indexes (PEP 503) and wheels, as far as fetching LibTorch needs them.

#include "base/monitor.h"

#include <filesystem>
#include <optional>
#include <vector>

namespace headroom {

struct Requirement {
    std::string name;
    std::string version; ///< Exact, or ending in ".*".
    std::vector<std::string> extras;
    bool operator==(const Requirement&) const = default;
};

/// Of a wheel's METADATA, those pinned requirements that hold CUDA's libraries, given the wheel's chosen extras.
std::vector<Requirement> cudaRequirementsIn(const std::string& metadata, const std::vector<std::string>& extras);

struct Wheel {
    std::string file;
    std::string url;
    std::string sha256; ///< Empty where the index gives none.
};

/// The newest wheel for this machine on the page of a project.
std::optional<Wheel> wheelOnPage(const std::string& html, const std::string& pageUrl, const std::string& version);

/// Unpacks the libraries, the licences and torch's version into `folder`. Returns the METADATA. A wheel that fails its
/// own checksums is deleted.
std::string unpackWheel(const std::filesystem::path& wheel, const std::filesystem::path& folder,
                        const Monitor& monitor);

} // namespace headroom
