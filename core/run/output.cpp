#include "run/output.h"

#include "base/cache_folder.h"
#include "base/digest.h"
#include "base/format.h"
#include "run/run_folder.h"

#include <fstream>

namespace headroom {
namespace {

bool hasContent(const fs::path& file) {
    std::error_code absent;
    return fs::is_regular_file(file, absent) && fs::file_size(file) > 0;
}

/// It holds the kind and the checksum of what was last written at that path. Without it a file counts as the user's
/// own.
fs::path receiptOf(const fs::path& file) {
    return ownCacheFolder() / "outputs" / Digest().with(fs::canonical(file).native()).text();
}

bool isUnchangedOutput(const fs::path& file, const std::string& kind) {
    std::string writtenKind;
    std::string checksum;
    return std::ifstream(receiptOf(file)) >> writtenKind >> checksum && writtenKind == kind &&
           checksum == checksumOf(file);
}

} // namespace

bool needsForce(const fs::path& file, const std::string& kind) {
    if (const auto run = RunFolder::ownerOf(file)) {
        refuse("{}: is one of the files of the run {}. Choose another name.", file, run->root());
    }
    if (!hasContent(file) || isUnchangedOutput(file, kind)) {
        return false;
    }
    if (hasCheckpointEnding(file)) {
        refuse("{}: exists, and may hold a model's weights, which Headroom never replaces. Choose another name.", file);
    }
    return true;
}

Output::Output(fs::path file, std::string kind, bool force) : file_(std::move(file)), kind_(std::move(kind)) {
    if (!file_.empty() && needsForce(file_, kind_) && !force) {
        refuse("{}: exists, and is not as this command wrote it. Choose another name, or add --force to replace it.",
               file_);
    }
}

void Output::remember() const {
    if (hasContent(file_)) {
        std::error_code ignored; // Without a receipt, the next output only asks for --force.
        fs::create_directories(receiptOf(file_).parent_path(), ignored);
        std::ofstream(receiptOf(file_)) << kind_ << ' ' << checksumOf(file_) << '\n';
    }
}

} // namespace headroom
