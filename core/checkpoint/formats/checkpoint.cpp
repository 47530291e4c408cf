#include "core/checkpoint/formats/checkpoint.h"

#include <algorithm>
#include <array>
#include <deque>
#include <future>

#include "core/base/json_view.h"
#include "core/base/log.h"
#include "core/base/module_path.h"
#include "core/checkpoint/formats/offload_index.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

using CheckpointFormat = Checkpoint::Format;
/// Shard name → the tensors that an index places in it.
using WeightMap = std::map<std::string, std::vector<std::string>>;

constexpr size_t headersAtOnce = 8;

struct TensorFile {
    CheckpointFormat format = CheckpointFormat::Safetensors;
    GgufFile contents;
    std::shared_ptr<const InputFile> file;
    /// As in Checkpoint.
    std::string leftOut;

    int64_t statedCount(const char* key) const {
        const Json& count = contents.metadata[key];
        return count.is_number_integer() ? count.get<int64_t>() : 0;
    }
};

TensorFile fromTorchFile(TorchFile torch, const std::shared_ptr<const InputFile>& file) {
    TensorFile result{CheckpointFormat::Torch, {std::move(torch.tensors)}, file};
    if (!torch.leftOut.empty())
        result.leftOut = concat(utf8(file->path()), " holds ", inQuotes(torch.leftOut),
                                " in a form that is not read, such as sparse or with no values.");
    return result;
}

TensorFile readTensorFile(const std::shared_ptr<const InputFile>& file) {
    const std::string start = file->readString(0, std::min<int64_t>(file->size(), 64));
    refuseStandIn(start, file->path());
    // A safetensors header's length can begin like anything else, so this comes first.
    if (start.size() > 8 && start.compare(4, 5, std::string("\0\0\0\0{", 5)) == 0)
        return {CheckpointFormat::Safetensors, {readSafetensors(file)}, file};
    if (start.starts_with("GGUF")) return {CheckpointFormat::Gguf, readGguf(file), file};
    if (start.starts_with("PK\3\4")) return fromTorchFile(readTorchArchive(file), file);
    if (file->path().extension() == ".safetensors" && !start.starts_with("\x80\2\x8a"))
        return {CheckpointFormat::Safetensors, {readSafetensors(file)}, file};
    if (start.starts_with('\x80')) return fromTorchFile(readLegacyTorchFile(file), file);
    if (start.size() < 8) refuseFile(*file, concat("is truncated: it has ", start.size(), " bytes"));
    throw InputError(concat(utf8(file->path()),
                            " is not a kind of file that Layerlane opens. Choose a model's ",
                            "folder, its config.json, or a safetensors, PyTorch or GGUF file."));
}

WeightMap readWeightMap(const InputFile& index) {
    const Json document = readIndexJson(index);
    const JsonView weightMap = JsonView(document, utf8(index.path()))["weight_map"];
    if (!weightMap) weightMap.expect("an object of tensor names and their files");
    WeightMap shards;
    for (const JsonView& entry : weightMap.members()) {
        const auto [shard, isNew] = shards.try_emplace(entry.text());
        if (isNew && !staysInsideFolder(shard->first)) entry.expect("a file inside the model's folder");
        shard->second.push_back(entry.key());
    }
    return shards;
}

class CheckpointReader {
public:
    CheckpointReader(FileStore& files, const Progress& progress) : files_(files), progress_(progress) {}

    Checkpoint read(const std::string& name) {
        const std::string base = name.substr(subfolderOf(name).size());
        if (base == model_file::pipelineIndex) {
            readPipeline(name);
        } else if (base == model_file::offloadIndex) {
            readOffloadFolder(name);
        } else if (isShardIndexName(name)) {
            readIndexed(name, readWeightMap(*openIndex(name)));
        } else if (!readIndexThatLists(name)) {
            readNumbered(name);
        }
        checkpoint_.tensors = withoutWrappers(std::move(checkpoint_.tensors));
        return std::move(checkpoint_);
    }

private:
    std::shared_ptr<const InputFile> openIndex(const std::string& name) {
        auto file = files_.require(name);
        checkpoint_.indexes.insert(checkpoint_.file = file->path());
        return file;
    }

    void forEachFile(const std::vector<std::string>& names, const std::string& namedBy,
                     const std::function<void(size_t, TensorFile)>& visit) {
        const bool isRemote =
            files_.opensRemotely() && names.size() > 1 && std::ranges::all_of(names, &isWeightsName);
        const auto readOne = [&](size_t index) {
            return readTensorFile(files_.require(names[index], namedBy));
        };
        std::deque<std::future<TensorFile>> ahead;
        for (size_t index = 0; index < names.size(); ++index) {
            progress_.throwIfStopped();
            if (isRemote) progress_.report("Reading headers", 0, 0);
            while (isRemote && ahead.size() < headersAtOnce && index + ahead.size() < names.size())
                ahead.push_back(std::async(std::launch::async, readOne, index + ahead.size()));
            TensorFile file = isRemote ? ahead.front().get() : readOne(index);
            if (isRemote) ahead.pop_front();
            checkpoint_.format = file.format;
            if (!file.leftOut.empty()) {
                warn(file.leftOut + " Such tensors are left out.");
                checkpoint_.leftOut = file.leftOut;
            }
            visit(index, std::move(file));
        }
    }

    void readIndexed(const std::string& index, const WeightMap& weightMap) {
        const std::string folder = subfolderOf(index);
        std::vector<std::string> names;
        for (const auto& [shard, tensors] : weightMap) names.push_back(folder + shard);
        forEachFile(names, index + " lists it", [&](size_t number, TensorFile shard) {
            if (!checkpoint_.metadata.file) checkpoint_.metadata = std::move(shard.contents.metadata);
            for (const std::string& name : weightMap.at(names[number].substr(folder.size()))) {
                auto tensor = shard.contents.tensors.extract(name);
                if (tensor.empty()) {
                    throw InputError(
                        concat(utf8(shard.file->path()), " does not hold ", inQuotes(name), ", though ",
                               index, " says so. Take the index and the shards from the same download."));
                }
                checkpoint_.tensors.insert(std::move(tensor));
            }
        });
    }

    bool readIndexThatLists(const std::string& name) {
        if (name.ends_with(".gguf")) return false;
        return std::ranges::any_of(possibleIndexNames(name), [&](const std::string& index) {
            if (!files_.has(index, false)) return false;
            const WeightMap weightMap = readWeightMap(*openIndex(index));
            if (!weightMap.contains(name.substr(subfolderOf(name).size()))) return false;
            readIndexed(index, weightMap);
            return true;
        });
    }

    /// A single file, or a set that only its names hold together.
    void readNumbered(const std::string& name) {
        const auto shard = ShardName::parse(name);
        std::vector<std::string> names;
        // Some publishers count from nought.
        for (int64_t number = shard && files_.has(shard->sibling(0), true) ? 0 : 1;
             shard && number <= shard->count(); ++number)
            names.push_back(shard->sibling(number));
        if (!shard) names = {name};
        int64_t statedTensors = 0;
        forEachFile(names, shard ? concat(name, " is one of ", shard->count()) : "",
                    [&](size_t number, TensorFile file) {
                        if (const int64_t parts = file.statedCount("split.count");
                            parts > 1 && parts != std::ssize(names)) {
                            throw InputError(concat(utf8(file.file->path()), " is one of ", parts,
                                                    " parts, but is not named so. ",
                                                    "Give the parts their names back, such as ",
                                                    ShardName::make("model.gguf", 1, parts), "."));
                        }
                        if (number == 0) {
                            checkpoint_.file = file.file->path();
                            checkpoint_.config = file.contents.metadata.config();
                            statedTensors = file.statedCount("split.tensors.count");
                            checkpoint_.metadata = std::move(file.contents.metadata);
                        }
                        merge("", std::move(file.contents.tensors));
                    });
        if (statedTensors != 0 && statedTensors != std::ssize(checkpoint_.tensors)) {
            throw InputError(concat(utf8(checkpoint_.file), " speaks of ", statedTensors,
                                    " tensors, but its parts hold ", checkpoint_.tensors.size(),
                                    ". Take all parts from the same download."));
        }
    }

    void readOffloadFolder(const std::string& name) {
        checkpoint_.format = CheckpointFormat::OffloadFolder;
        OffloadLocator locator(files_, subfolderOf(name));
        for (const auto& [tensor, entry] : OffloadIndex::read(*openIndex(name)).entries)
            addTensor(checkpoint_.tensors, tensor, locator.locate(tensor, entry));
    }

    void readPipeline(const std::string& name) {
        checkpoint_.format = CheckpointFormat::Pipeline;
        const Json document = readIndexJson(*openIndex(name));
        const JsonView pipeline(document, utf8(checkpoint_.file));
        Json& components = checkpoint_.config["components"] = Json::object();
        for (const JsonView& component : pipeline.members()) {
            // A component is its library and its class, or two nulls.
            const Json& type = component.json();
            if (!type.is_array() || type.size() != 2 || !type[1].is_string()) continue;
            if (!staysInsideFolder(component.key()))
                component.fail("points outside the pipeline's folder. Remove it.");
            const std::string folder = concat(subfolderOf(name), component.key(), "/");
            const std::vector<std::string> found = checkpointsAmong(files_.list(folder));
            if (found.empty() || !isUsualWeightsName(found.front())) {
                requireWeightless(folder, name);
                continue;
            }
            Checkpoint part = Checkpoint::read(files_, found.front(), progress_);
            checkpoint_.indexes.merge(part.indexes);
            merge(component.key(), std::move(part.tensors));
            appendMember(components, component.key(), type[1]);
        }
        checkpoint_.config["architectures"] =
            Json::array({pipeline["_class_name"].textOr("DiffusionPipeline")});
    }

    /// Schedulers and tokenizers name their settings otherwise than models do.
    void requireWeightless(const std::string& folder, const std::string& index) {
        if (!files_.has(folder + model_file::config, false)) return;
        throw InputError(concat(utf8(files_.pathOf(folder)), " has no weights, though ", index,
                                " lists that component. ",
                                files_.adviceOnAbsence(folder + model_file::weights)));
    }

    void merge(const std::string& prefix, TensorIndex tensors) {
        if (prefix.empty() && checkpoint_.tensors.empty()) std::swap(tensors, checkpoint_.tensors);
        while (!tensors.empty()) {
            auto entry = tensors.extract(tensors.begin());
            addTensor(checkpoint_.tensors, joinPath(prefix, entry.key()), std::move(entry.mapped()));
        }
    }

    FileStore& files_;
    const Progress& progress_;
    Checkpoint checkpoint_;
};

}  // namespace

Checkpoint Checkpoint::read(FileStore& files, const std::string& name, const Progress& progress) {
    return CheckpointReader(files, progress).read(name);
}

std::string Checkpoint::formatName() const {
    constexpr std::array names{"safetensors", "torch", "gguf", "offload_folder", "diffusers"};
    return names.at(static_cast<size_t>(format));
}

bool Checkpoint::isRemote() const {
    return std::ranges::any_of(tensors, [](const auto& entry) { return entry.second.file->isRemote(); });
}

std::optional<std::string> findUsualCheckpoint(FileStore& files, const std::string& subfolder) {
    // Whatever is here already wins over what would have to be fetched.
    for (const bool cheaply : {true, false}) {
        for (const char* name : {model_file::weights, model_file::weightsIndex, model_file::torchWeights,
                                 model_file::torchWeightsIndex, model_file::pipelineIndex}) {
            if (files.has(subfolder + name, cheaply)) return subfolder + name;
        }
    }
    const std::string offloadIndex = subfolder + model_file::offloadIndex;
    return files.has(offloadIndex, true) ? std::optional(offloadIndex) : std::nullopt;
}

TensorIndex readCheckpoint(const std::filesystem::path& file) {
    LocalFiles files(file.parent_path());
    return Checkpoint::read(files, utf8(file.filename())).tensors;
}

std::vector<std::string> shardNames(const std::filesystem::path& indexFile) {
    std::vector<std::string> names;
    for (const auto& [shard, tensors] : readWeightMap(InputFile(indexFile))) names.push_back(shard);
    return names;
}

}  // namespace layerlane
