#include "hub/torch_file.h"

#include "base/format.h"
#include "base/pickle.h"
#include "base/units.h"
#include "hub/zip_index.h"

#include <algorithm>
#include <array>

namespace headroom {
namespace {

constexpr std::int64_t largestPickle = 32 * mebibyte;

/// The storages come first, in the order of `storageTypes`.
constexpr auto expectedNames = std::to_array<std::string_view>(
    {"torch.FloatStorage", "torch.HalfStorage", "torch.BFloat16Storage", "torch.DoubleStorage", "torch.LongStorage",
     "torch.IntStorage", "torch.ByteStorage", "torch.BoolStorage", "torch._utils._rebuild_tensor_v2",
     "torch._utils._rebuild_parameter", "collections.OrderedDict", "argparse.Namespace"});
constexpr std::array storageTypes{"F32", "F16", "BF16", "F64", "I64", "I32", "U8", "BOOL"};

/// Finds tensors in a pickle, given where each storage lies.
class StateDict {
public:
    StateDict(const CheckpointBytes& bytes, std::string pickled, std::size_t start)
        : bytes_(bytes), pickle_(std::move(pickled), bytes.file(), expectedNames, start) {}

    [[nodiscard]] std::size_t end() const { return pickle_.end(); }

    /// The type of each storage that the pickle refers to, wherever it does.
    [[nodiscard]] std::map<std::string_view, std::string> storages() const {
        std::map<std::string_view, std::string> types;
        for (Pickle::Id value = 0; value < pickle_.values(); ++value) {
            if (const auto id = argumentsOf(value, ""); id.size() >= 5) {
                types[pickle_.text(id[2])] = typeOf(id[1]);
            }
        }
        return types;
    }

    [[nodiscard]] std::vector<StoredTensor> tensors(const std::map<std::string, ByteRange>& storages) const {
        Pickle::Id dict = pickle_.root();
        for (const char* key : {"model", "state_dict", "model_state_dict", "module"}) {
            const Pickle::Id inner = pickle_.field(dict, key);
            dict = pickle_.typeOf(inner) == Pickle::Type::Dict ? inner : dict;
        }
        std::vector<StoredTensor> found;
        const auto entries = pickle_.entries(dict);
        bytes_.require(entries.size() <= 200'000, "it has more tensors than any model");
        for (std::size_t i = 0; i < entries.size(); i += 2) {
            const auto parameter = argumentsOf(entries[i + 1], "torch._utils._rebuild_parameter");
            const auto view =
                argumentsOf(parameter.empty() ? entries[i + 1] : parameter.front(), "torch._utils._rebuild_tensor_v2");
            if (view.size() >= 4) {
                found.push_back(place(std::string(pickle_.text(entries[i]).substr(0, 500)), view, storages));
            }
        }
        if (found.empty()) {
            refuse("{}: holds no state dict. Save one with torch.save(model.state_dict(), file).", bytes_.file());
        }
        return found;
    }

    [[nodiscard]] Json settings() const {
        constexpr std::size_t mostKeys = 500;
        Json found = Json::object();
        const Pickle::Id cfg = pickle_.field(pickle_.root(), "cfg");
        for (const Pickle::Id dict : {cfg, pickle_.field(cfg, "task"), pickle_.field(cfg, "model")}) {
            const auto entries = pickle_.entries(dict);
            for (std::size_t i = 0; i < std::min(entries.size(), 2 * mostKeys); i += 2) {
                const std::string key(pickle_.text(entries[i]).substr(0, 100));
                if (const auto whole = pickle_.integer(entries[i + 1])) {
                    found[key] = *whole;
                } else if (const auto real = pickle_.real(entries[i + 1])) {
                    found[key] = *real;
                } else if (pickle_.typeOf(entries[i + 1]) == Pickle::Type::Text) {
                    found[key] = pickle_.text(entries[i + 1]).substr(0, 1000);
                }
            }
        }
        return found;
    }

private:
    /// Empty unless the value is a call of that name. A persistent id has the empty name.
    [[nodiscard]] std::span<const Pickle::Id> argumentsOf(Pickle::Id value, std::string_view name) const {
        const auto call = pickle_.items(value);
        return pickle_.typeOf(value) == Pickle::Type::Call && pickle_.text(call[0]) == name
                   ? pickle_.items(call[1])
                   : std::span<const Pickle::Id>();
    }

    [[nodiscard]] std::string typeOf(Pickle::Id storage) const {
        const auto place =
            static_cast<std::size_t>(std::ranges::find(expectedNames, pickle_.text(storage)) - expectedNames.begin());
        bytes_.require(place < storageTypes.size(), "a storage has no type");
        return storageTypes[place];
    }

    [[nodiscard]] std::int64_t count(Pickle::Id value) const {
        const std::int64_t number = pickle_.integer(value).value_or(-1);
        bytes_.require(number >= 0 && number <= bytes_.size(), "a tensor has a size or an offset beyond the file's");
        return number;
    }

    [[nodiscard]] Shape counts(Pickle::Id tuple) const {
        bytes_.require(pickle_.items(tuple).size() <= 8, "a tensor has over 8 dimensions");
        Shape numbers;
        for (const Pickle::Id item : pickle_.items(tuple)) {
            numbers.push_back(count(item));
        }
        return numbers;
    }

    /// `view` is a storage, an offset, a shape and strides.
    [[nodiscard]] StoredTensor place(const std::string& name, std::span<const Pickle::Id> view,
                                     const std::map<std::string, ByteRange>& storages) const {
        const auto id = argumentsOf(view[0], "");
        const auto storage =
            id.size() >= 5 ? storages.find(std::string(pickle_.text(id[2]).substr(0, 500))) : storages.end();
        bytes_.require(storage != storages.end(), fmt::format("the data of {} is not in it", name));
        StoredTensor tensor{name, typeOf(id[1]), counts(view[2]), bytes_.file(), 0, 0, counts(view[3])};
        bytes_.require(tensor.strides.size() == tensor.shape.size(), fmt::format("{} lacks strides", name));
        // In doubles, which cannot overflow and are exact for all that passes.
        double elements = 1;
        double span = 1;
        bool inOrder = true;
        for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
            const auto size = static_cast<double>(tensor.shape[axis]);
            const auto stride = static_cast<double>(tensor.strides[axis]);
            inOrder = inOrder && (size == 1 || stride == elements);
            span += std::max(size - 1, 0.0) * stride;
            elements *= std::max(size, 1.0);
        }
        const std::int64_t itemBytes = bitsPerElement(tensor.type) / 8;
        const std::int64_t room = storage->second.bytes / itemBytes - count(view[1]);
        const bool isEmpty = std::ranges::count(tensor.shape, 0) > 0;
        bytes_.require(elements <= static_cast<double>(bytes_.size()) &&
                           (isEmpty ? 0 : span) <= static_cast<double>(room),
                       fmt::format("the shape of {} does not fit its data", name));
        tensor.offset = storage->second.offset + count(view[1]) * itemBytes;
        tensor.bytes = isEmpty ? 0 : static_cast<std::int64_t>(span) * itemBytes;
        tensor.strides.resize(inOrder ? 0 : tensor.strides.size());
        return tensor;
    }

    const CheckpointBytes& bytes_;
    Pickle pickle_;
};

TorchFile readZipped(const CheckpointBytes& bytes) {
    std::map<std::string, ByteRange> storages;
    ByteRange pickle;
    for (const auto& [path, range] : readZipIndex(bytes)) {
        const std::string name = path.substr(path.find('/') + 1);
        if (name.starts_with("data/")) {
            storages[name.substr(5)] = range;
        } else if (name == "data.pkl") {
            pickle = range;
        } else if (name == "byteorder" && bytes.read(range.offset, 3) == "big") {
            refuse("{}: is from a big-endian machine. Load it and save it again on this one.", bytes.file());
        }
    }
    bytes.require(pickle.bytes > 0 && pickle.bytes <= largestPickle,
                  "the archive has no data.pkl of a state dict's size");
    const StateDict dict(bytes, bytes.read(pickle.offset, pickle.bytes), 0);
    return {dict.tensors(storages), dict.settings()};
}

/// Five pickles (a magic number, a version, the system, the object, the storages' keys), then each storage behind its
/// length.
TorchFile readLegacy(const CheckpointBytes& bytes) {
    const std::string head = bytes.read(0, std::min(bytes.size(), largestPickle));
    std::size_t at = 0;
    for (int preamble = 0; preamble < 3; ++preamble) {
        at = Pickle(head, bytes.file(), expectedNames, at).end();
    }
    const StateDict dict(bytes, head, at);
    const auto types = dict.storages();
    const Pickle keys(head, bytes.file(), {}, dict.end());
    std::map<std::string, ByteRange> storages;
    auto offset = static_cast<std::int64_t>(keys.end());
    for (const Pickle::Id key : keys.items(keys.root())) {
        const auto type = types.find(keys.text(key));
        bytes.require(type != types.end(), "it lists a storage that no tensor has");
        const ByteRange range{offset + 8, bytes.number(offset, 8) * (bitsPerElement(type->second) / 8)};
        offset = range.offset + range.bytes;
        bytes.require(offset <= bytes.size(), "a storage ends beyond the file");
        storages[std::string(type->first.substr(0, 500))] = range;
    }
    return {dict.tensors(storages), dict.settings()};
}

} // namespace

std::optional<TorchFile> readTorchFile(const CheckpointBytes& bytes) {
    const std::string head = bytes.read(0, std::min<std::int64_t>(bytes.size(), 9));
    if (head.ends_with('{') || !(head.starts_with("PK\3\4") || Pickle::beginsWith(head))) {
        return std::nullopt;
    }
    return head.starts_with("PK") ? readZipped(bytes) : readLegacy(bytes);
}

} // namespace headroom
