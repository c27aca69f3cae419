#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace headroom {

/// An experiment that comes with Headroom. Its data is the user's to give.
struct Example {
    std::string name; ///< "long-clips"
    std::string notes;
    std::filesystem::path file;
};

std::vector<Example> listExamples();
/// Refuses a name that is not among them.
Example exampleNamed(const std::string& name);

/// Copies an example, and any file that it needs, into `folder`. It replaces nothing. Returns the experiment's path.
std::filesystem::path copyExample(const std::string& name, const std::filesystem::path& folder);

} // namespace headroom
