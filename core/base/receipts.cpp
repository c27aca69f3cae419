#include "base/receipts.h"

#include "base/digest.h"
#include "base/system.h"

#include <fstream>

namespace headroom {
namespace {

fs::path receiptOf(const fs::path& file) {
    std::error_code absent;
    return ownCacheFolder() / "outputs" / Digest().with(fs::canonical(file, absent).native()).text();
}

} // namespace

void writeReceipt(const fs::path& file, std::string_view kind) {
    std::error_code ignored; // Without a receipt, the next output only asks for --force.
    fs::create_directories(receiptOf(file).parent_path(), ignored);
    std::ofstream(receiptOf(file)) << kind << ' ' << checksumOf(file) << '\n';
}

bool isUnchangedOutput(const fs::path& file, std::string_view kind) {
    std::string writtenKind;
    std::string checksum;
    return std::ifstream(receiptOf(file)) >> writtenKind >> checksum && writtenKind == kind &&
           checksum == checksumOf(file);
}

} // namespace headroom
