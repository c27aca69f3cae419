#include "setup/wheels.h"

#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/units.h"
#include "hub/download.h"

#include <sys/utsname.h>
#ifdef HEADROOM_DOWNLOADS
#include <zip.h>
#endif

#include <algorithm>
#include <memory>
#include <regex>

namespace headroom {
namespace {

constexpr std::size_t longestWheelLine = 2000; // std::regex takes stack for each character.

bool fitsThisMachine(std::string_view file) {
    utsname system{};
    ::uname(&system);
    const std::string_view platform = file.substr(file.rfind('-') + 1);
    return platform == "any.whl" ||
           (platform.starts_with("manylinux") && platform.ends_with(fmt::format("_{}.whl", system.machine)));
}

bool isOfVersion(const std::string& version, const std::string& wanted) {
    return wanted.ends_with(".*") ? (version + ".").starts_with(wanted.substr(0, wanted.size() - 1))
                                  : version == wanted;
}

[[maybe_unused]] bool isWantedMember(const std::string& member) {
    const std::string_view name = fileNameOf(member);
    if (name.empty() || member.starts_with('/') || member.find("..") != std::string::npos) {
        return false;
    }
    const bool isLibrary = (member.starts_with("torch/lib/") || member.starts_with("nvidia/")) &&
                           name.find(".so") != std::string_view::npos && name != "libtorch_python.so";
    return isLibrary || member == "torch/version.py" || member.find(".dist-info/") != std::string::npos;
}

} // namespace

std::vector<Requirement> cudaRequirementsIn(const std::string& metadata, const std::vector<std::string>& extras) {
    static const std::regex pinned(
        R"(^Requires-Dist: *(nvidia-[\w-]+|cuda-toolkit) *(?:\[([\w, -]*)\])? *\(?==([\w.*]+))");
    static const std::regex ofExtra(R"(extra *== *['"]([\w-]+))");
    std::vector<Requirement> requirements;
    for (std::string line : splitList(metadata, '\n')) {
        line.resize(std::min(line.size(), longestWheelLine));
        std::smatch match;
        std::smatch extra;
        if (std::regex_search(line, match, pinned) &&
            (!std::regex_search(line, extra, ofExtra) || std::ranges::count(extras, extra.str(1)) > 0)) {
            requirements.push_back({match.str(1), match.str(3), splitList(match.str(2))});
        }
    }
    return requirements;
}

std::optional<Wheel> wheelOnPage(const std::string& html, const std::string& pageUrl, const std::string& version) {
    static const std::regex link(R"(href=["']([^"'#]+\.whl)(?:#sha256=([0-9a-f]{64})|#(?!sha256=)[^"']*)?["'])");
    static const std::regex encodedPlus("%2[Bb]");
    std::optional<Wheel> newest;
    std::string newestVersion;
    for (std::size_t at = html.find("href="); at != std::string::npos; at = html.find("href=", at + 1)) {
        const std::string text = html.substr(at, longestWheelLine);
        std::smatch match;
        if (!std::regex_search(text, match, link, std::regex_constants::match_continuous)) {
            continue;
        }
        const std::string file = std::regex_replace(std::string(fileNameOf(match.str(1))), encodedPlus, "+");
        const std::vector<std::string> parts = splitList(file, '-');
        if (parts.size() >= 5 && isOfVersion(parts[1], version) && fitsThisMachine(file) &&
            (!newest || naturalLess(newestVersion, parts[1]) ||
             (newestVersion == parts[1] && newest->sha256.empty()))) {
            newest = {file, resolveUrl(pageUrl, match.str(1)), match.str(2)};
            newestVersion = parts[1];
        }
    }
    return newest;
}

#ifdef HEADROOM_DOWNLOADS
std::string unpackWheel(const fs::path& wheel, const fs::path& folder, const Monitor& monitor) {
    const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open(wheel.c_str(), ZIP_RDONLY, nullptr), zip_discard);
    const auto require = [&](bool holds) {
        if (!holds) {
            discardDamaged(wheel, wheel.filename());
        }
    };
    require(archive != nullptr);
    std::string metadata;
    std::vector<char> block(mebibyte);
    for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
        zip_stat_t facts{};
        require(zip_stat_index(archive.get(), index, 0, &facts) == 0);
        const std::string member = facts.name;
        if (!isWantedMember(member)) {
            continue;
        }
        const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> input(zip_fopen_index(archive.get(), index, 0),
                                                                      zip_fclose);
        require(input != nullptr);
        fs::create_directories((folder / member).parent_path());
        OutputFile output(folder / member, OutputFile::Mode::Replace);
        Progress progress{fmt::format("Unpacking {}", fileNameOf(member)), 0, static_cast<std::int64_t>(facts.size),
                          true};
        while (const zip_int64_t count = zip_fread(input.get(), block.data(), block.size())) {
            require(count > 0); // At the end of a member, libzip checks its length and its CRC.
            output.write({block.data(), static_cast<std::size_t>(count)});
            progress.done += count;
            monitor.report(progress);
        }
        output.finish();
        if (member.ends_with(".dist-info/METADATA")) {
            metadata = readText(folder / member, 16 * mebibyte);
        }
    }
    return metadata;
}
#else
std::string unpackWheel(const fs::path& wheel, const fs::path& /*folder*/, const Monitor& /*monitor*/) {
    refuse("{}: this build of Headroom cannot unpack it.", wheel);
}
#endif

} // namespace headroom
