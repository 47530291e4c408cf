#include "core/graph/archive.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/state_dict.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/formats/zip.h"
#include "core/checkpoint/limits.h"
#include "core/graph/program_reader.h"

namespace layerlane {
namespace {

/// Minor versions only add to it.
constexpr int64_t knownSchema = 8;
constexpr const char* exportAgain = "Export the model again with PyTorch 2.11.";

std::shared_ptr<const InputFile> requireZip(std::shared_ptr<const InputFile> file) {
    const std::string start = file->readString(0, std::min<int64_t>(file->size(), 64));
    refuseStandIn(start, file->path());
    if (!start.starts_with("PK\3\4"))
        throw InputError(concat(utf8(file->path()), " is not an archive. Write it with torch.export.save."));
    return file;
}

class ArchiveReader {
public:
    explicit ArchiveReader(const std::shared_ptr<const InputFile>& file)
        : file_(requireZip(file)), source_(utf8(file->path())), zip_(file) {}

    GraphArchive read() {
        const std::string model = findModel();
        if (const auto* order = find("byteorder"); order != nullptr && order->bytes == 3)
            throw InputError(source_ + " was saved on a big-endian machine. Export the model on this one.");
        if (find("extra/layerlane.json") != nullptr) archive_.notes = readJson("extra/layerlane.json");
        archive_.state = readPayloads("data/weights/", model + "_weights_config.json");
        const TensorIndex constants = readPayloads("data/constants/", model + "_constants_config.json");

        const Json document = readJson(concat("models/", model, ".json"));
        const JsonView program(document, source_);
        const JsonView version = program["schema_version"];
        const bool isKnown = version["major"].integer() == knownSchema;
        if (!isKnown) {
            archive_.obstacle = concat("Its graph has schema version ", version["major"].integer(), ".",
                                       version["minor"].integerOr(0), ", and Layerlane runs version ",
                                       knownSchema, ". ", exportAgain);
        }
        try {
            Graph graph = readProgram(program, source_);
            if (!archive_.obstacle.empty()) graph.obstacle = archive_.obstacle;
            for (GraphWeight& weight : graph.weights) locate(weight, graph, constants);
            archive_.graph = std::move(graph);
        } catch (const InputError&) {
            if (isKnown) throw;
        }
        return std::move(archive_);
    }

private:
    /// Gives its name, and notes the folder that everything is in.
    std::string findModel() {
        const auto& members = zip_.members();
        folder_ =
            members.empty() ? "" : members.begin()->first.substr(0, members.begin()->first.find('/') + 1);
        std::vector<std::string> names;
        for (const auto& [name, member] : members) {
            const std::string prefix = folder_ + "models/";
            if (name.starts_with(prefix) && name.ends_with(".json"))
                names.push_back(name.substr(prefix.size(), name.size() - prefix.size() - 5));
        }
        if (std::ranges::count(names, "model") > 0) return "model";
        if (names.size() == 1) return names.front();
        if (!names.empty())
            throw InputError(
                concat(source_, " holds ", names.size(), " programs. Save each with torch.export.save."));
        if (members.contains("serialized_exported_program.json")) refuseAsOld();
        throw InputError(source_ +
                         " holds no exported graph. Write it with torch.export.save, rather than "
                         "torch.save or AOTInductor.");
    }

    [[noreturn]] void refuseAsOld() const {
        throw InputError(
            concat(source_, " is from before PyTorch 2.9, and keeps its weights in a pickle. ", exportAgain));
    }

    const ZipReader::Member* find(const std::string& name) const {
        const auto member = zip_.members().find(folder_ + name);
        return member == zip_.members().end() ? nullptr : &member->second;
    }

    FileRange require(const std::string& name) const {
        const ZipReader::Member* member = find(name);
        if (member == nullptr) refuseFile(*file_, concat("is damaged: it lacks ", inQuotes(name)));
        return zip_.locate(*member);
    }

    Json readJson(const std::string& name) const {
        const FileRange range = require(name);
        if (range.bytes > checkpoint_limit::headerBytes)
            refuseExcess(*file_, checkpoint_limit::headerBytes, concat("bytes in ", inQuotes(name)));
        const std::string text = range.file->readString(range.offset, range.bytes);
        JsonCensus::of(text).requireModest(source_);
        return parseJson(text, concat(source_, " (", name, ")"));
    }

    TensorIndex readPayloads(const std::string& folder, const std::string& list) {
        if (find(folder + list) == nullptr) refuseAsOld();
        const Json document = readJson(folder + list);
        TensorIndex tensors;
        std::map<std::string, FileRange> records;
        for (const JsonView& entry :
             JsonView(document, concat(source_, " (", list, ")"))["config"].members()) {
            const std::string record = folder + entry["path_name"].text();
            if (entry["use_pickle"].flagOr(false)) {
                if (archive_.obstacle.empty())
                    archive_.obstacle =
                        concat(inQuotes(entry.key()),
                               " is a pickled object, such as a quantised tensor, and "
                               "Layerlane runs no pickle. Export a model with plain tensors.");
                continue;
            }
            FileRange& storage = records[record];
            if (!storage.file) storage = require(record);
            const PickledTensor tensor = readView(entry.key(), entry["tensor_meta"]);
            // A weight that was fake when it was exported has an empty record.
            if (storage.bytes > 0 || std::ranges::count(tensor.shape, 0) > 0)
                addTensor(tensors, entry.key(), locateInStorage(tensor, storage));
        }
        return tensors;
    }

    static PickledTensor readView(const std::string& name, const JsonView& meta) {
        const auto number = [](const JsonView& size) {
            return size["as_int"].integer(0, checkpoint_limit::tensorBytes);
        };
        PickledTensor tensor{
            .name = name, .dtype = readScalarType(meta["dtype"]), .offset = number(meta["storage_offset"])};
        for (const JsonView& size : meta["sizes"].elements()) tensor.shape.push_back(number(size));
        for (const JsonView& stride : meta["strides"].elements()) tensor.strides.push_back(number(stride));
        return tensor;
    }

    void locate(GraphWeight& weight, const Graph& graph, const TensorIndex& constants) const {
        const TensorIndex& index = weight.kind == GraphWeight::Kind::Constant ? constants : archive_.state;
        const auto found = index.find(weight.name);
        if (found == index.end()) return;
        if (found->second.shape != weight.shape || found->second.dtype != graph.values[weight.value].dtype)
            refuseFile(*file_,
                       concat("is damaged: ", inQuotes(weight.name), " is not as its graph describes it"));
        weight.location = found->second;
    }

    std::shared_ptr<const InputFile> file_;
    std::string source_;
    ZipReader zip_;
    std::string folder_;
    GraphArchive archive_;
};

}  // namespace

GraphArchive GraphArchive::read(const std::shared_ptr<const InputFile>& file) {
    return ArchiveReader(file).read();
}

}  // namespace layerlane
