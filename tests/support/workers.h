#pragma once

#include "base/files.h"

#include <fstream>
#include <sstream>

namespace headroom::test {

/// The ids of the living workers of that name, as "train" or "rank-1", whose environment has this text.
inline std::vector<int> workersNamed(const std::string& name, const std::string& variable) {
    const auto textOf = [](const fs::path& file) {
        std::ostringstream text;
        text << std::ifstream(file).rdbuf();
        return text.str();
    };
    std::vector<int> ids;
    for (const auto& entry : fs::directory_iterator("/proc")) {
        if (textOf(entry.path() / "cmdline").find(std::string("headroom-worker") + '\0' + name) != std::string::npos &&
            textOf(entry.path() / "environ").find(variable) != std::string::npos) {
            ids.push_back(std::stoi(entry.path().filename()));
        }
    }
    return ids;
}

} // namespace headroom::test
