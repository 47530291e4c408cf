#include "core/checkpoint/hub.h"

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/checkpoint/model_folder.h"
#include "core/checkpoint/model_reference.h"
#include "core/checkpoint/safetensors.h"
#include "core/platform/system.h"

namespace layerlane {
namespace {

std::optional<std::string> firstVariable(std::initializer_list<const char*> names) {
    for (const char* name : names) {
        if (auto value = environmentVariable(name)) return value;
    }
    return std::nullopt;
}

std::filesystem::path pathVariable(std::initializer_list<const char*> names,
                                   const std::function<std::filesystem::path()>& fallback) {
    const auto value = firstVariable(names);
    return value ? pathFromUtf8(*value) : fallback();
}

/// Commits and etags become file names, so nothing else may pass for one.
bool isHash(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string bareEtag(std::string etag) {
    if (etag.starts_with("W/")) etag.erase(0, 2);
    std::erase(etag, '"');
    return etag;
}

void linkIntoSnapshot(const std::filesystem::path& blob, const std::filesystem::path& file) {
    createFolder(file.parent_path());
    std::error_code error;
    if (!isFile(file)) std::filesystem::remove(file, error);  // A link whose blob was deleted.
    std::filesystem::create_symlink(blob.lexically_relative(file.parent_path()), file, error);
    // Where links are not supported, the snapshot holds the file itself.
    if (!isFile(file)) std::filesystem::rename(blob, file);
}

}  // namespace

HubSettings HubSettings::fromEnvironment() {
    const auto home = [] {
        return pathVariable({"HF_HOME"}, [] { return userCacheFolder() / "huggingface"; });
    };
    HubSettings settings;
    settings.endpoint = environmentVariable("HF_ENDPOINT").value_or("https://huggingface.co");
    while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
    settings.cache = pathVariable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, [&] { return home() / "hub"; });

    auto token = firstVariable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"});
    const auto tokenFile = pathVariable({"HF_TOKEN_PATH"}, [&] { return home() / "token"; });
    if (!token && isFile(tokenFile)) token = readTextFile(tokenFile);
    settings.token = trimmed(token.value_or(""));

    const std::string offline =
        lowered(firstVariable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}).value_or(""));
    settings.offline = offline == "1" || offline == "on" || offline == "yes" || offline == "true";
    return settings;
}

HubRepository::HubRepository(std::string id, HubSettings settings, Progress progress)
    : id_(std::move(id)), settings_(std::move(settings)), progress_(std::move(progress)) {
    if (!isHubId(id_)) {
        throw InputError(concat(inQuotes(id_), " is not a Hub id. Write it like openai-community/gpt2."));
    }
    folder_ = settings_.cache / concat("models--", join(split(id_, '/'), "--"));
    if (const auto reference = folder_ / "refs" / "main"; isFile(reference)) {
        commit_ = trimmed(readTextFile(reference));
        if (!isHash(commit_)) commit_.clear();
    }
}

std::filesystem::path HubRepository::fetchConfig() {
    if (!fetch(model_file::config)) {
        throw InputError(concat(inQuotes(id_),
                                " is not a folder here, and the Hub has no config.json under that ",
                                "id. Check the spelling."));
    }
    return snapshot();
}

void HubRepository::fetchTokenizer() {
    fetchOptional(model_file::tokenizer);
}

void HubRepository::fetchGenerationConfig() {
    fetchOptional(model_file::generationConfig);
}

void HubRepository::fetchWeights() {
    if (!isCached(model_file::weightsIndex) && fetch(model_file::weights)) return;
    if (!fetch(model_file::weightsIndex)) return;
    for (const std::string& shard : shardNames(snapshot() / model_file::weightsIndex)) {
        if (!fetch(shard)) {
            throw InputError(concat("The shard ", inQuotes(shard), " is missing from ", id_,
                                    " on the Hub, though its index lists it. Tell the model's publisher."));
        }
    }
}

std::filesystem::path HubRepository::absenceMarker(const std::string& name) const {
    return folder_ / ".no_exist" / commit_ / pathFromUtf8(name);
}

bool HubRepository::isCached(const std::string& name) const {
    return !commit_.empty() && isFile(snapshot() / pathFromUtf8(name));
}

void HubRepository::fetchOptional(const std::string& name) {
    if (settings_.offline) return;
    try {
        fetch(name);
    } catch (const NetworkError& error) {
        warn(concat("Going on without ", name, ". ", error.what()));
    }
}

bool HubRepository::fetch(const std::string& name) {
    if (isCached(name)) return true;
    if (!commit_.empty() && isFile(absenceMarker(name))) return false;
    if (settings_.offline) {
        throw InputError(concat(name, " of ", inQuotes(id_), " is not in the cache at ",
                                utf8(settings_.cache),
                                ", and offline mode is on. Check the name, or unset HF_HUB_OFFLINE."));
    }
    try {
        const auto remote = describe(name);
        if (!remote) {
            if (commit_.empty()) return false;
            createFolder(absenceMarker(name).parent_path());
            writeTextFile(absenceMarker(name), "");
            return false;
        }
        if (commit_.empty()) {
            commit_ = remote->commit;
            createFolder(folder_ / "refs");
            writeTextFile(folder_ / "refs" / "main", commit_);
        }
        const std::filesystem::path blob = folder_ / "blobs" / remote->etag;
        if (!isFile(blob)) download(name, *remote, blob);
        linkIntoSnapshot(blob, snapshot() / pathFromUtf8(name));
        return true;
    } catch (const NetworkError& error) {
        throw NetworkError(concat(
            "Cannot download ", name, " of ", inQuotes(id_), " from ", settings_.endpoint, ": ", error.what(),
            commit_.empty() ? ". If you meant a folder, check its path; else check the connection."
                            : ". Check the connection and try again."));
    }
}

HttpRequest HubRepository::requestFor(const std::string& name) const {
    std::string url = concat(settings_.endpoint, "/", id_, "/resolve/", commit_.empty() ? "main" : commit_);
    for (const std::string& segment : split(name, '/')) url += "/" + encodeUrlSegment(segment);
    return {url, settings_.token, progress_.stop};
}

std::optional<HubRepository::RemoteFile> HubRepository::describe(const std::string& name) const {
    const HttpResponse response = httpHead(requestFor(name));
    const std::string code = response.header("x-error-code");
    if (response.status == 404 && (code.empty() || code == "EntryNotFound")) return std::nullopt;
    if (response.status >= 400) refuse(name, response);

    // A large file answers with a redirect, and describes its target in headers of its own.
    const std::string linkedEtag = response.header("x-linked-etag");
    RemoteFile remote{response.header("x-repo-commit"),
                      bareEtag(linkedEtag.empty() ? response.header("etag") : linkedEtag),
                      parseInteger(response.header("x-linked-size"))};
    if (!remote.size && response.status == 200) remote.size = parseInteger(response.header("content-length"));
    if (!isHash(remote.commit) || !isHash(remote.etag)) throw NetworkError("the answer is not the Hub's");
    return remote;
}

void HubRepository::download(const std::string& name, const RemoteFile& remote,
                             const std::filesystem::path& to) const {
    createFolder(to.parent_path());
    AtomicFile file(to);
    const std::string stage = concat("Downloading ", name);
    int64_t received = 0;
    const HttpResponse response = httpGet(requestFor(name), [&](std::string_view bytes) {
        file.write(bytes);
        received += std::ssize(bytes);
        progress_.report(stage, received, remote.size.value_or(0));
    });
    if (response.status != 200) refuse(name, response);
    if (remote.size && received != *remote.size) {
        throw NetworkError(concat(received, " bytes arrived where ", *remote.size, " were announced"));
    }
    file.commit();
}

void HubRepository::refuse(const std::string& name, const HttpResponse& response) const {
    const std::string code = response.header("x-error-code");
    if (code == "GatedRepo") {
        throw InputError(concat(inQuotes(id_), " is gated. Accept its terms at ", settings_.endpoint, "/",
                                id_, ", and set HF_TOKEN to a token of that account."));
    }
    if (code == "RevisionNotFound") {
        throw InputError(concat("The Hub no longer has the cached revision of ", inQuotes(id_),
                                ", which lacks ", name, ". Delete ", utf8(folder_),
                                " to fetch the current one."));
    }
    if (response.status == 401 || response.status == 403 || response.status == 404) {
        throw InputError(concat(inQuotes(id_), " is not a folder here, and the Hub does not offer its ", name,
                                " (HTTP ", response.status,
                                "). Check the spelling; for a private model, set HF_TOKEN."));
    }
    throw NetworkError(concat("HTTP ", response.status));
}

}  // namespace layerlane
