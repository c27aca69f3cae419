#pragma once

#include "base/error.h"
#include "base/monitor.h"

#include <filesystem>
#include <optional>

namespace headroom {

/// Whether the text has the form "name" or "owner/name".
bool isHubName(std::string_view name);

std::filesystem::path hubCacheFolder();

/// A model on huggingface.co, read through the cache that Python's huggingface_hub shares.
/// A file in the cache is used with no network access, and all files come from one commit.
class HubModel {
public:
    /// Reads the HF_* environment variables.
    explicit HubModel(std::string name);

    /// The file's place in the cache, downloaded if need be. Nothing when the model has no such file.
    /// Where the hub cannot be asked and the cache does not know, a file that is `required` is refused.
    [[nodiscard]] std::optional<std::filesystem::path> fetch(const std::string& file, bool required,
                                                             const Monitor& monitor) const;

private:
    struct Remote;

    [[nodiscard]] std::optional<std::string> cachedCommit() const;
    /// Nothing if the file is absent, or if the hub did not say, which sets `whySilent_`.
    [[nodiscard]] std::optional<Remote> describe(const std::string& file, const Monitor& monitor) const;
    [[nodiscard]] std::filesystem::path mirrorsDenial(const std::string& commit, const std::string& file) const;
    /// Returns its place in the snapshot.
    [[nodiscard]] std::filesystem::path download(const Remote& remote, const std::string& file,
                                                 const Monitor& monitor) const;

    std::string name_;
    std::string endpoint_;
    std::string token_;
    std::filesystem::path folder_;
    bool offline_;
    mutable std::optional<Failure> whySilent_;
};

/// Where torch.hub and torchaudio keep their downloads.
std::filesystem::path torchHubCacheFolder();

} // namespace headroom
