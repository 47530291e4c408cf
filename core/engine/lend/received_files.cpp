#include "core/engine/lend/received_files.h"

#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/checkpoint/checksum.h"
#include "core/checkpoint/hub/hub_settings.h"
#include "core/plan/machine/added_host.h"
#include "core/report/protocol/folder_listing.h"

namespace layerlane {
namespace {

std::filesystem::path below(const std::filesystem::path& folder, const JsonView& name) {
    if (!staysInsideFolder(name.text())) name.expect("a path inside a folder");
    return folder / pathFromUtf8(name.text());
}

}  // namespace

std::filesystem::path folderOfSentFiles(const JsonView& host) {
    return ownCacheFolder() / "sent" / ("to-" + readHost(host).name());
}

ModelReference modelAt(const JsonView& place) {
    const std::filesystem::path sent = folderOfSentFiles(place["host"]) / "files";
    const std::string root = place["in"].text();
    ModelReference model{.dtype = place["dtype"].text(), .adapter = {AdapterChoice::Kind::None}};
    if (root != "demo") {
        model.kind = ModelReference::Kind::Path;
        model.location =
            utf8(root == "home"
                     ? std::filesystem::absolute(pathFromUtf8(protocol::withoutTilde(place["path"].text())))
                     : below(root == "hub" ? HubSettings::cacheFromEnvironment() : sent, place["path"]));
    }
    if (place["adapter"]) model.adapter = {AdapterChoice::Kind::Path, utf8(below(sent, place["adapter"]))};
    return model;
}

ReceivedFiles::ReceivedFiles(const JsonView& expectation, const Progress& progress) {
    const std::filesystem::path folder = folderOfSentFiles(expectation["host"]);
    createFolder(folder);
    lock_.emplace(folder / "lock", [&] { progress.report("Waiting for another engine's files", 0, 0); });
    Json ranges = Json::array();
    for (const JsonView& file : expectation["files"].elements()) {
        const std::filesystem::path journal =
            folder / "journals" / Checksum().add(file["name"].text()).finish();
        if (expectation["afresh"].flag()) std::filesystem::remove(journal);
        ByteRanges wanted;
        for (const JsonView& range : file["ranges"].elements()) {
            const std::vector<int64_t> ends = range.integers();
            wanted.add(ends.at(0), ends.at(1));
        }
        const ByteRanges missing = copies_
                                       .emplace_back(below(folder / "files", file["name"]), journal,
                                                     file["size"].integer(), file["identity"].text())
                                       .missingOf(std::move(wanted));
        ranges.push_back(missing.ends());
        awaitedBytes_ += missing.bytes();
    }
    requireFreeSpace(folder, awaitedBytes_, "the model's weights");
    missing_ = {{"missing", std::move(ranges)}, {"bytes", awaitedBytes_}};
}

void ReceivedFiles::write(const Message& piece) {
    const at::Tensor& bytes = piece.tensors.at(0);
    copies_.at(piece.view()["file"].integer())
        .write(piece.view()["offset"].integer(),
               {static_cast<const std::byte*>(bytes.const_data_ptr()), bytes.nbytes()});
    awaitedBytes_ -= bytes.numel();
}

}  // namespace layerlane
