#include "hardware/torch/host_store.h"

#include "base/error.h"
#include "base/mapping.h"
#include "base/system.h"
#include "base/units.h"

#include <ATen/ops/from_blob.h>
#include <c10/util/accumulate.h>

namespace headroom {
namespace {

/// What a tensor's storage owns.
struct Backing {
    std::unique_ptr<Mapping> mapping;
    std::shared_ptr<OffDevice> counts; ///< Null for a checkpoint.
    std::int64_t bytes = 0;

    void count(std::int64_t sign) const {
        if (counts) {
            (mapping->isOfFile() ? counts->fileBytes : counts->ramBytes) += sign * bytes;
        }
    }
};

void releaseBacking(void* context) {
    std::unique_ptr<Backing>(static_cast<Backing*>(context))->count(-1);
}

at::Tensor tensorOver(Backing backing, at::IntArrayRef shape, at::ScalarType type) {
    char* data = backing.mapping->data();
    auto* owned = new Backing(std::move(backing));
    owned->count(1);
    return at::for_blob(data, shape).context(owned, releaseBacking).options(type).make_tensor();
}

const Mapping* mappingOf(const at::Tensor& tensor) {
    const Backing* backing = tensor.storage().data_ptr().cast_context<Backing>(releaseBacking);
    return backing == nullptr ? nullptr : backing->mapping.get();
}

} // namespace

at::Tensor HostStore::zeros(std::int64_t count, bool inFile) const {
    const std::int64_t bytes = 4 * count;
    if (inFile) {
        const std::string& folder = compute_.stateFolder;
        if (const std::int64_t free = freeDiskBytes(folder);
            free >= bytes && free - bytes < compute_.keepFreeDiskBytes) {
            throw Error(ErrorKind::DiskFull,
                        c10::str(folder, ": the state that RAM cannot hold has taken ", formatBytes(held_->fileBytes),
                                 " there, and more would leave no room for a checkpoint of ",
                                 formatBytes(compute_.keepFreeDiskBytes),
                                 ". Free some space, or set memory.cache_folder to another disk."));
        }
        try {
            return tensorOver({Mapping::ofNewFile(folder, bytes), held_, bytes}, {count}, at::kFloat);
        } catch (const Error& error) {
            throw Error(error.kind(), c10::str(error.what(), " Or choose another with memory.cache_folder."));
        }
    }
    // Linux grants memory that it does not have, and later ends a process.
    const bool isFree = bytes < mebibyte || availableHostBytes() - compute_.keepFreeBytes >= bytes + 128 * mebibyte;
    auto mapping = isFree ? Mapping::ofRam(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, mapping != nullptr, "Tried to allocate ", formatBytes(bytes), " of RAM with ",
                     formatBytes(held_->ramBytes), " kept off the device, and the machine has no more to give.");
    return tensorOver({std::move(mapping), held_, bytes}, {count}, at::kFloat);
}

at::Tensor mappedTensor(const std::filesystem::path& file, std::int64_t offset, at::IntArrayRef shape,
                        at::ScalarType type) {
    const auto itemBytes = static_cast<std::int64_t>(c10::elementSize(type));
    auto mapping = Mapping::ofFile(file, offset, c10::multiply_integers(shape) * itemBytes);
    return mapping ? tensorOver({std::move(mapping)}, shape, type) : at::Tensor();
}

bool isInFile(const at::Tensor& tensor) {
    const Mapping* mapping = mappingOf(tensor);
    return mapping != nullptr && mapping->isOfFile();
}

void dropPages(const at::Tensor& tensor) {
    if (const Mapping* mapping = mappingOf(tensor)) {
        mapping->dropPages(tensor.const_data_ptr(), static_cast<std::int64_t>(tensor.nbytes()));
    }
}

} // namespace headroom
