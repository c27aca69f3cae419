#include "hub/hub.h"

#include "base/files.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "base/units.h"
#include "hub/download.h"

#include <algorithm>
#include <fstream>

namespace headroom {
namespace {

#ifdef HEADROOM_DOWNLOADS
constexpr bool canDownload = true;
#else
constexpr bool canDownload = false;
#endif

fs::path hubHome() {
    return resolvePath(environment("HF_HOME").value_or(userCacheFolder() / "huggingface"));
}

bool isSwitchedOn(const char* variable) {
    const std::string value = lowerCase(environment(variable).value_or(""));
    return value == "1" || value == "true" || value == "yes" || value == "on";
}

long timeoutFrom(const char* variable, long otherwise) {
    return std::clamp<long>(parseInteger(environment(variable).value_or("")).value_or(otherwise), 1, 3600);
}

std::optional<std::string> shortFileText(const fs::path& file) {
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) ? std::optional<std::string>(trim(readText(file, kibibyte)))
                                              : std::nullopt;
}

std::string hubToken() {
    if (isSwitchedOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
        return {};
    }
    if (const auto token = environment("HF_TOKEN")) {
        return *token;
    }
    return shortFileText(resolvePath(environment("HF_TOKEN_PATH").value_or(hubHome() / "token"))).value_or("");
}

/// These come from the server and become file names, so only letters and digits are kept.
std::string identifierIn(std::string header) {
    if (header.starts_with("W/")) {
        header.erase(0, 2);
    }
    std::erase_if(header, [](char letter) { return !isAlphanumeric(letter); });
    return header;
}

fs::path withFolder(const fs::path& file) {
    fs::create_directories(file.parent_path());
    return file;
}

/// A cache that several people share may be read-only. The hub is then asked again next time.
void noteAbsence(const fs::path& marker) {
    std::error_code ignored;
    fs::create_directories(marker.parent_path(), ignored);
    const std::ofstream created(marker);
}

} // namespace

fs::path hubCacheFolder() {
    const auto cache = environment("HF_HUB_CACHE") ? environment("HF_HUB_CACHE") : environment("HUGGINGFACE_HUB_CACHE");
    return cache ? resolvePath(*cache) : hubHome() / "hub";
}

struct HubModel::Remote {
    std::string commit;
    std::string etag; ///< The SHA-256 of a large file.
    std::int64_t size = 0;
};

bool isHubName(std::string_view name) {
    const auto allowed = [](char letter) { return isAlphanumeric(letter, "-_./"); };
    return !name.empty() && isAlphanumeric(name.front()) && !name.ends_with('/') &&
           std::ranges::all_of(name, allowed) && std::ranges::count(name, '/') <= 1 &&
           name.find("..") == std::string_view::npos;
}

HubModel::HubModel(std::string name)
    : name_(std::move(name)), endpoint_(environment("HF_ENDPOINT").value_or("https://huggingface.co")),
      token_(hubToken()), folder_(hubCacheFolder() / fmt::format("models--{}", fmt::join(splitList(name_, '/'), "--"))),
      offline_(isSwitchedOn("HF_HUB_OFFLINE") || isSwitchedOn("TRANSFORMERS_OFFLINE")) {
    endpoint_.erase(endpoint_.find_last_not_of('/') + 1);
}

std::optional<std::string> HubModel::cachedCommit() const {
    return shortFileText(folder_ / "refs" / "main");
}

/// A mirror's bare 404 may not last, so it is kept apart from Python's records, and counts only when nobody can be
/// asked.
fs::path HubModel::mirrorsDenial(const std::string& commit, const std::string& file) const {
    return folder_ / ".headroom_not_found" / commit / file;
}

std::optional<fs::path> HubModel::fetch(const std::string& file, bool required, const Monitor& monitor) const {
    const auto commit = cachedCommit();
    if (commit) {
        if (const fs::path cached = folder_ / "snapshots" / *commit / file; fs::exists(cached)) {
            return cached;
        }
        if (fs::exists(folder_ / ".no_exist" / *commit / file)) {
            return std::nullopt;
        }
    }
    const bool asks = !offline_ && !whySilent_ && (required || canDownload);
    if (const auto remote = asks ? describe(file, monitor) : std::nullopt) {
        fs::path link = download(*remote, file, monitor);
        writeAtomically(withFolder(folder_ / "refs" / "main"), remote->commit);
        return link;
    }
    if (!required || (commit && fs::exists(mirrorsDenial(*commit, file)))) {
        return std::nullopt;
    }
    if (offline_) {
        refuse("{}: {} is not in the cache at {}, and HF_HUB_OFFLINE forbids downloads. Unset it, or give the "
               "model's folder.",
               name_, file, folder_);
    }
    if (whySilent_) {
        throw Error(whySilent_->kind, whySilent_->message);
    }
    return std::nullopt;
}

std::optional<HubModel::Remote> HubModel::describe(const std::string& file, const Monitor& monitor) const {
    monitor.report({fmt::format("Looking up {}", name_)});
    const auto commit = cachedCommit();
    const auto ask = [&](const std::string& revision) {
        const HttpRequest request{fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, revision, file), token_,
                                  timeoutFrom("HF_HUB_ETAG_TIMEOUT", 10)};
        HttpReply reply = httpHead(request, monitor);
        for (int tries = 1; backOff(reply, tries, monitor); ++tries) {
            reply = httpHead(request, monitor);
        }
        return reply;
    };
    HttpReply reply = ask("main");
    if (const std::string newest = identifierIn(reply.header("x-repo-commit"));
        commit && newest != *commit && (reply.status == 200 || !newest.empty())) {
        reply = ask(*commit); // The model has moved on since its other files were cached.
    }
    const std::string answeredFor = identifierIn(reply.header("x-repo-commit"));
    const std::string code = reply.header("x-error-code");
    if (reply.status == 404 && (code.empty() || code == "EntryNotFound")) {
        if (!code.empty() && !answeredFor.empty()) {
            noteAbsence(folder_ / ".no_exist" / answeredFor / file);
        } else if (commit) {
            noteAbsence(mirrorsDenial(*commit, file));
        }
        return std::nullopt;
    }
    const std::string opening =
        fmt::format("{}: there is no such folder here, and {}", name_, withoutCredentials(endpoint_));
    if (reply.status == 401 || reply.status == 403 || reply.status == 404) {
        whySilent_ = {ErrorKind::BadInput,
                      fmt::format("{} does not know the name or denies access (HTTP {}). Check the spelling; for a "
                                  "private or gated model, set HF_TOKEN.",
                                  opening, reply.status)};
        return std::nullopt;
    }
    const auto either = [&](const char* first, const char* second) {
        return reply.header(reply.headers.contains(first) ? first : second);
    };
    Remote remote{commit.value_or(answeredFor), identifierIn(either("x-linked-etag", "etag")),
                  parseInteger(either("x-linked-size", "content-length")).value_or(0)};
    if (!reply.failure.empty() || remote.commit.empty() || remote.etag.empty()) {
        whySilent_ = {ErrorKind::Internal,
                      fmt::format("{} gave no usable answer for {} ({}). Check the connection and HF_ENDPOINT, or give "
                                  "the model's folder.",
                                  opening, file,
                                  reply.status == 0 ? reply.failure : fmt::format("HTTP {}", reply.status))};
        return std::nullopt;
    }
    return remote;
}

fs::path HubModel::download(const Remote& remote, const std::string& file, const Monitor& monitor) const {
    const FileLock lock(withFolder(folder_.parent_path() / ".locks" / folder_.filename() / (remote.etag + ".lock")));
    lock.lock(monitor, fmt::format("Waiting for another program that downloads {}", file));
    const fs::path blob = withFolder(folder_ / "blobs" / remote.etag);
    fs::path link = withFolder(folder_ / "snapshots" / remote.commit / file);
    if (fs::exists(link)) {
        return link;
    }
    if (!fs::exists(blob)) {
        const fs::path partial = blob.string() + ".incomplete";
        const HttpRequest request{fmt::format("{}/{}/resolve/{}/{}", endpoint_, name_, remote.commit, file), token_,
                                  timeoutFrom("HF_HUB_DOWNLOAD_TIMEOUT", 30)};
        constexpr std::size_t sha256Digits = 64;
        downloadWhole({request, fmt::format("{} of {}", file, name_), remote.size,
                       remote.etag.size() == sha256Digits ? remote.etag : ""},
                      partial, monitor);
        renameDurably(partial, blob);
    }
    if (!replaceLink(link, "../../blobs/" + remote.etag)) {
        renameDurably(blob, link);
    }
    return link;
}

fs::path torchHubCacheFolder() {
    return resolvePath(environment("TORCH_HOME").value_or(userCacheFolder() / "torch")) / "hub" / "checkpoints";
}

} // namespace headroom
