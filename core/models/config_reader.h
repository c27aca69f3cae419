#pragma once

#include "base/format.h"
#include "base/json.h"
#include "experiment/values.h"

namespace headroom {

/// Checked access to a JSON file's keys.
class ConfigReader {
public:
    ConfigReader(std::filesystem::path file, Json json) : file_(std::move(file)), json_(std::move(json)) {}
    /// Of a config that leaves every key at its default.
    ConfigReader() = default;

    template <typename Parse>
    auto get(const char* key, const Json& otherwise, Parse parse) const {
        try {
            return parse(has(key) ? json_[key] : otherwise);
        } catch (const Error& error) {
            refuse("{}: {} {}", file_, key, error.what());
        }
    }

    /// The same file, with these values for the keys that it omits.
    [[nodiscard]] ConfigReader withDefaults(Json defaults) const {
        defaults.update(json_.is_object() ? json_ : Json::object());
        return {file_, std::move(defaults)};
    }

    /// Whether the key is there, and null.
    [[nodiscard]] bool unsets(const char* key) const { return json_.contains(key) && json_[key].is_null(); }
    [[nodiscard]] bool has(const char* key) const { return json_.contains(key) && !json_[key].is_null(); }
    [[nodiscard]] bool flag(const char* key, bool otherwise) const { return get(key, otherwise, values::flag); }

    [[nodiscard]] std::int64_t size(const char* key, std::int64_t otherwise, std::int64_t least = 1,
                                    std::int64_t most = 1 << 18) const {
        return get(key, otherwise, [=](const Json& value) { return values::integer(value, least, most); });
    }

    [[nodiscard]] double share(const char* key, double otherwise, double most = 1) const {
        return get(key, otherwise, [=](const Json& value) { return values::number(value, 0, most); });
    }

    [[nodiscard]] std::vector<std::int64_t> sizes(const char* key, const Json& otherwise, std::int64_t most) const {
        return get(key, otherwise, [=](const Json& value) {
            if (!value.is_array() || value.empty() || value.size() > 32) {
                refuse("must be a list of 1 to 32 whole numbers.");
            }
            std::vector<std::int64_t> items;
            for (const Json& item : value) {
                items.push_back(values::integer(item, 1, most));
            }
            return items;
        });
    }

    /// The first of `choices` is the default.
    std::size_t choice(const char* key, const std::vector<std::string>& choices) const {
        return get(key, choices.front(), [&](const Json& value) { return values::choice(value, choices); });
    }

    /// Those of "architectures", as one text to search in.
    [[nodiscard]] std::string classNames() const {
        return dumpJson(json_.contains("architectures") ? json_["architectures"] : Json());
    }

    void require(bool holds, std::string_view otherwise) const {
        if (!holds) {
            refuse("{}: {}", file_, otherwise);
        }
    }

private:
    std::filesystem::path file_;
    Json json_;
};

} // namespace headroom
