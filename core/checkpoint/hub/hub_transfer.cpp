#include "core/checkpoint/hub/hub_transfer.h"

#include <algorithm>
#include <utility>

#include "core/base/platform/shared_files.h"
#include "core/base/strings.h"
#include "core/checkpoint/checksum.h"
#include "core/checkpoint/limits.h"

namespace layerlane {
namespace {

/// Enough for most safetensors headers.
constexpr int64_t firstRemoteBytes = 128 * kibibyte;

/// An etag is a large file's SHA-256, or a small one's hash in Git. A mirror's may be neither, and passes.
bool matchesEtag(const InputFile& file, const std::string& etag, const std::string& stage,
                 const Progress& progress) {
    const bool isGitHash = etag.size() == 40;
    if (!isGitHash && etag.size() != 64) return true;
    Checksum sum(isGitHash ? Checksum::Kind::Sha1 : Checksum::Kind::Sha256);
    if (isGitHash) sum.add(concat("blob ", file.size(), '\0'));
    for (int64_t done = 0; done < file.size(); done += mebibyte) {
        if (done > 0) progress.report(stage, done, file.size());
        sum.add(file.readString(done, std::min(mebibyte, file.size() - done)));
    }
    return sum.finish() == etag;
}

void fetchTheRest(const HubClient& hub, const std::string& name, std::optional<int64_t> size,
                  ResumableFile& file, const Progress& progress) {
    const std::string stage = concat("Downloading ", name);
    bool hasBegun = false;
    const auto response =
        hub.get(name, file.size() > 0 ? concat(file.size(), "-") : "",
                [&](const HttpResponse& answer, std::string_view piece) {
                    if (!std::exchange(hasBegun, true) && answer.extent().first != file.size()) {
                        // A server may answer a request for the rest with the whole.
                        file.clear();
                        if (answer.extent().first != 0) throw NetworkError("the wrong part arrived");
                    }
                    if (size && file.size() + std::ssize(piece) > *size)
                        throw NetworkError("more arrived than was announced");
                    file.append(piece);
                    progress.report(stage, file.size(), size.value_or(0));
                    return true;
                });
    if (!response) throw NetworkError("HTTP 404");
    if (size && file.size() != *size)
        throw NetworkError(concat(file.size(), " bytes arrived where ", *size, " were announced"));
}

void fetchUntilWhole(const HubClient& hub, const std::string& name, std::optional<int64_t> size,
                     ResumableFile& file, const Progress& progress) {
    // Only attempts that get no further count against it, so a long download survives any number of breaks.
    int64_t furthest = file.size();
    for (int failures = 0; file.size() != size;) {
        hub.pauseBefore(failures);
        try {
            fetchTheRest(hub, name, size, file, progress);
            return;
        } catch (const ServerFault&) {
            throw;
        } catch (const NetworkError&) {
            failures = file.size() > furthest ? 0 : failures + 1;
            furthest = std::max(furthest, file.size());
            if (failures == HubClient::attempts) throw;
        }
    }
}

struct RemotePart {
    std::string bytes;
    /// Of the whole file.
    std::optional<int64_t> total;
};

/// As much of the range as the file has. Nothing if there is no such file.
std::optional<RemotePart> fetchPart(const HubClient& hub, const std::string& name, int64_t offset,
                                    int64_t length) {
    RemotePart part;
    int64_t position = -1;
    const auto response =
        hub.get(name, concat(offset, "-", offset + length - 1),
                [&](const HttpResponse& answer, std::string_view piece) {
                    if (position < 0) {
                        position = answer.extent().first;
                        part.total = answer.extent().total;
                        // A server may ignore the range, which will do for a header at the start.
                        if (position > offset || offset - position > checkpoint_limit::headerBytes)
                            throw ServerFault("the server does not send parts of files");
                    }
                    const int64_t early = std::clamp<int64_t>(offset - position, 0, std::ssize(piece));
                    part.bytes += piece.substr(early, length - part.bytes.size());
                    position += std::ssize(piece);
                    return std::ssize(part.bytes) < length;
                });
    if (!response) return std::nullopt;
    if (position < 0) part.total = 0;
    if (!part.total || std::ssize(part.bytes) != std::min(length, *part.total - offset))
        throw NetworkError("less arrived than was asked for");
    return part;
}

std::optional<RemotePart> fetchPartPatiently(const HubClient& hub, const std::string& name, int64_t offset,
                                             int64_t length) {
    for (int attempt = 0;; ++attempt) {
        hub.pauseBefore(attempt);
        try {
            return fetchPart(hub, name, offset, length);
        } catch (const ServerFault& error) {
            throw hub.explained(error, name);
        } catch (const NetworkError& error) {
            if (attempt == 2) throw hub.explained(error, name);
        }
    }
}

class RemoteFile final : public InputFile {
public:
    RemoteFile(const HubClient& hub, std::string name, RemotePart start)
        : InputFile(pathFromUtf8(concat(hub.id(), ":", name)), start.total.value_or(0)),
          hub_(hub),
          name_(std::move(name)),
          start_(std::move(start.bytes)) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        std::string bytes = offset < std::ssize(start_) ? start_.substr(offset, buffer.size()) : "";
        if (const int64_t have = std::ssize(bytes); have < std::ssize(buffer))
            bytes += fetchPartPatiently(hub_, name_, offset + have, std::ssize(buffer) - have)
                         .value_or(RemotePart())
                         .bytes;
        if (bytes.size() != buffer.size())
            throw hub_.explained(NetworkError("it has changed meanwhile"), name_);
        std::ranges::copy(std::as_bytes(std::span(bytes)), buffer.begin());
    }

    bool isRemote() const override { return true; }

private:
    HubClient hub_;
    std::string name_;
    std::string start_;
};

}  // namespace

void downloadFromHub(const HubClient& hub, const std::string& name, const HubClient::FileFacts& facts,
                     const std::filesystem::path& to, const Progress& progress) try {
    createFolder(to.parent_path());
    const std::filesystem::path partial = std::filesystem::path(to) += ".incomplete";
    ResumableFile file(partial);
    if (file.size() > facts.size.value_or(0)) file.clear();
    requireFreeSpace(to.parent_path(), facts.size.value_or(0) - file.size(), name);
    // What an earlier attempt left may be damaged, and so may one transfer.
    for (int attempt = 0; attempt < 2; ++attempt) {
        fetchUntilWhole(hub, name, facts.size, file, progress);
        if (matchesEtag(InputFile(partial), facts.etag, concat("Checking ", name), progress)) {
            file.finishAs(to);
            return;
        }
        file.clear();
    }
    std::error_code ignored;
    std::filesystem::remove(systemPath(partial), ignored);
    throw NetworkError("what arrived does not have the checksum that the Hub gives, twice over");
} catch (const NetworkError& error) {
    throw hub.explained(error, name);
}

std::shared_ptr<const InputFile> openOnHub(const HubClient& hub, const std::string& name) {
    auto start = fetchPartPatiently(hub, name, 0, firstRemoteBytes);
    return start ? std::make_shared<const RemoteFile>(hub, name, std::move(*start)) : nullptr;
}

}  // namespace layerlane
