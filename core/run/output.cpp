#include "run/output.h"

#include "base/cache_folder.h"
#include "base/format.h"
#include "run/run_folder.h"

#include <fstream>

namespace headroom {
namespace {

bool hasContent(const fs::path& file) {
    std::error_code absent;
    return fs::is_regular_file(file, absent) && fs::file_size(file) > 0;
}

fs::path receiptsOf(const std::string& kind, const fs::path& file) {
    return ownCacheFolder() / "outputs" / fmt::format("{}-{}", kind, fs::file_size(file));
}

/// An empty file named for an output's kind, size and checksum. Without it the output counts as the user's own.
fs::path receiptOf(const std::string& kind, const fs::path& file) {
    return receiptsOf(kind, file) / checksumOf(file);
}

/// Empty if the file is no unchanged output of that kind. Its size spares reading most that are not.
fs::path findReceipt(const std::string& kind, const fs::path& file) {
    std::error_code absent;
    if (!hasContent(file) || !fs::exists(receiptsOf(kind, file), absent)) {
        return {};
    }
    const fs::path receipt = receiptOf(kind, file);
    return fs::exists(receipt, absent) ? receipt : fs::path();
}

bool needsForce(const fs::path& file, bool isOwn) {
    if (const auto run = RunFolder::ownerOf(file)) {
        refuse("{}: is one of the files of the run {}. Choose another name.", file, run->root());
    }
    if (isOwn || !hasContent(file)) {
        return false;
    }
    if (hasCheckpointEnding(file)) {
        refuse("{}: exists, and may hold a model's weights, which Headroom never replaces. Choose another name.", file);
    }
    return true;
}

} // namespace

bool needsForce(const fs::path& file, const std::string& kind) {
    return needsForce(file, !findReceipt(kind, file).empty());
}

Output::Output(fs::path file, std::string kind, bool force)
    : file_(std::move(file)), kind_(std::move(kind)), formerReceipt_(findReceipt(kind_, file_)) {
    if (!file_.empty() && needsForce(file_, !formerReceipt_.empty()) && !force) {
        refuse("{}: exists, and is not as this command wrote it. Choose another name, or add --force to replace it.",
               file_);
    }
}

void Output::remember() const {
    if (!hasContent(file_)) {
        return;
    }
    std::error_code ignored; // Without a receipt, the next output only asks for --force.
    if (!formerReceipt_.empty()) {
        fs::remove(formerReceipt_, ignored);
        fs::remove(formerReceipt_.parent_path(), ignored);
    }
    const fs::path receipt = receiptOf(kind_, file_);
    fs::create_directories(receipt.parent_path(), ignored);
    const std::ofstream created(receipt);
}

} // namespace headroom
