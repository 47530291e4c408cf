#include "core/engine/cluster/model_copy.h"

#include <ATen/ATen.h>

#include <deque>

#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/hub/hub_settings.h"
#include "core/checkpoint/sharing/byte_ranges.h"
#include "core/device/host_allocator.h"
#include "core/engine/cluster/model_checksums.h"
#include "core/engine/hosts/orders.h"

namespace layerlane {
namespace {

using Files = std::set<std::filesystem::path>;

/// Sent files keep their whole path, below a folder of the other computer's cache.
std::string nameToSendAs(const std::filesystem::path& path) {
    return utf8(std::filesystem::absolute(path).lexically_normal().relative_path());
}

Json placeOfCopy(const OpenModel& model, Host host, const char* root, const std::string& path) {
    const ModelReference& reference = model.filesToShare().reference;
    Json place = {{"host", host.name()}, {"in", root}, {"path", path}, {"dtype", reference.dtype}};
    if (reference.adapter.kind == AdapterChoice::Kind::Path)
        place["adapter"] = nameToSendAs(pathFromUtf8(reference.adapter.location));
    return place;
}

std::vector<SourceRange> sourcesOf(const std::vector<TensorLocation>& planes) {
    std::vector<SourceRange> ranges;
    for (const TensorLocation& plane : planes) plane.file->listSources(plane.offset, plane.bytes, ranges);
    return ranges;
}

/// All of each file but the tensors that those blocks do not use. Headers stay, and so do small tensors of no
/// module, since opening a model reads some of those.
std::map<std::filesystem::path, ByteRanges> bytesNeededOf(const Files& files, const OpenModel& model,
                                                          const std::vector<int64_t>& blocks) {
    std::map<std::filesystem::path, ByteRanges> needed;
    for (const std::filesystem::path& file : files) {
        if (isFile(file)) needed[file].add(0, static_cast<int64_t>(std::filesystem::file_size(file)));
    }
    std::vector<TensorLocation> unused = planesOf(model, rootModule);
    std::ranges::copy_if(model.tensors(), std::back_inserter(unused),
                         [](const TensorLocation& tensor) { return tensor.bytes > mebibyte; });
    for (const SourceRange& range : sourcesOf(unused)) {
        if (needed.contains(range.path)) needed[range.path].remove(range.begin, range.end);
    }
    const Outline& outline = model.outline();
    for (const int64_t block : blocks) {
        for (const SourceRange& range :
             sourcesOf(planesOf(model, outline[outline.blockList()].children[block]))) {
            if (needed.contains(range.path)) needed[range.path].add(range.begin, range.end);
        }
    }
    return needed;
}

class CopyProvider {
public:
    CopyProvider(Hosts& hosts, const AddedHost& added, const OpenModel& model,
                 const std::vector<int64_t>& blocks)
        : hosts_(hosts), added_(added), model_(model), blocks_(blocks) {}

    void provide() {
        const FilesToShare& files = model_.filesToShare();
        // An adapter is small, and so is not looked for.
        send(files.ofAdapter, false);
        std::string fault;
        for (const Json& place : placesOfOwnCopies(model_, added_)) {
            fault = faultOf(place);
            if (fault.empty()) return;
        }
        if (!added_.modelPath.empty())
            throw InputError(concat("The model at ", added_.modelPath, " on ", added_.host.name(),
                                    " cannot be used. ", fault,
                                    " Name a true copy, or none, so that it is sent."));
        // What an earlier try left there may be damaged.
        for (const bool afresh : {false, true}) {
            if (afresh) send(files.ofAdapter, true);
            send(files.ofBase, afresh);
            fault = faultOf(placeOfCopy(model_, added_.host, "sent",
                                        nameToSendAs(pathFromUtf8(files.reference.location))));
            if (fault.empty()) return;
        }
        throw Error(concat("The copy that was sent to ", added_.host.name(), " cannot be used. ", fault));
    }

private:
    /// Why the copy in that place is of no use; empty if it is the same.
    std::string faultOf(const Json& place) {
        const Message answer =
            hosts_.ask(added_.host, {{{"order", order::check}, {"place", place}, {"blocks", blocks_}}});
        if (const JsonView obstacle = answer.view()["obstacle"]) return obstacle.text();
        if (own_.empty()) own_ = checksumsOf(model_, blocks_, hosts_.progress());
        const std::vector<JsonView> theirs = answer.view()["checksums"].elements();
        const auto other = std::ranges::mismatch(own_, theirs, {}, {}, &JsonView::text).in1 - own_.begin();
        if (other == std::ssize(own_)) return "";
        if (other == 0) return "Its config differs from the one here.";
        const Outline& outline = model_.outline();
        const ModuleId block = outline[outline.blockList()].children[blocks_[other - 1]];
        return concat("Its weights in ", inQuotes(outline[block].path), " differ from those here.");
    }

    void send(const Files& paths, bool afresh) {
        std::deque<InputFile> files;
        Json list = Json::array();
        for (const auto& [path, ranges] : bytesNeededOf(paths, model_, blocks_)) {
            const InputFile& file = files.emplace_back(path);
            list.push_back({{"name", nameToSendAs(path)},
                            {"size", file.size()},
                            {"identity", file.identity()},
                            {"ranges", ranges.ends()}});
        }
        if (files.empty()) return;
        const Message answer = hosts_.ask(
            added_.host,
            {{{"order", order::expect}, {"host", added_.host.name()}, {"files", list}, {"afresh", afresh}}});
        total_ = answer.view()["bytes"].integer();
        done_ = 0;
        const std::vector<JsonView> missing = answer.view()["missing"].elements();
        for (size_t index = 0; index < files.size(); ++index) {
            for (const JsonView& range : missing.at(index).elements()) {
                const std::vector<int64_t> ends = range.integers(0, files[index].size());
                sendRange(files[index], index, ends.at(0), ends.at(1));
            }
        }
        awaitPieces(0);
    }

    void sendRange(const InputFile& file, size_t index, int64_t begin, int64_t end) {
        constexpr int64_t pieceBytes = 2 * mebibyte;
        constexpr size_t piecesUnderWay = 4;
        // The link may keep the last pieces a little longer, and they are no part of a run's memory.
        const HostUseScope apart(HostUse::Uncounted);
        for (; begin < end; begin += pieceBytes) {
            hosts_.progress().report("Sending weights to " + added_.host.name(), done_, total_);
            const at::Tensor piece = at::empty({std::min(pieceBytes, end - begin)}, at::kByte);
            file.read(begin, {static_cast<std::byte*>(piece.mutable_data_ptr()), piece.nbytes()});
            tickets_.push_back(hosts_.post(
                added_.host, {{{"order", order::piece}, {"file", index}, {"offset", begin}}, {piece}}));
            done_ += piece.numel();
            awaitPieces(piecesUnderWay);
        }
    }

    /// Until no more than so many are under way.
    void awaitPieces(size_t left) {
        for (; tickets_.size() > left; tickets_.pop_front()) hosts_.await(tickets_.front());
    }

    Hosts& hosts_;
    const AddedHost& added_;
    const OpenModel& model_;
    const std::vector<int64_t>& blocks_;
    /// The checksums of the model here, once they have been needed.
    std::vector<std::string> own_;
    std::deque<int64_t> tickets_;
    int64_t done_ = 0;
    int64_t total_ = 0;
};

}  // namespace

Json placesOfOwnCopies(const OpenModel& model, const AddedHost& added) {
    const ModelReference& reference = model.filesToShare().reference;
    if (!added.modelPath.empty())
        return Json::array({placeOfCopy(model, added.host, "home", added.modelPath)});
    if (reference.kind == ModelReference::Kind::Demo)
        return Json::array({placeOfCopy(model, added.host, "demo", "")});
    Json places = Json::array();
    const std::string inCache =
        utf8(pathFromUtf8(reference.location).lexically_relative(HubSettings::cacheFromEnvironment()));
    if (staysInsideFolder(inCache)) places.push_back(placeOfCopy(model, added.host, "hub", inCache));
    // A shared file system has it under the same path.
    places.push_back(placeOfCopy(model, added.host, "home", reference.location));
    return places;
}

void provideCopy(Hosts& hosts, const AddedHost& added, const OpenModel& model,
                 const std::vector<int64_t>& blocks) {
    CopyProvider(hosts, added, model, blocks).provide();
}

}  // namespace layerlane
