#include "core/checkpoint/folder/checkpoint_writer.h"

#include <algorithm>
#include <utility>

#include "core/base/log.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/folder/companion_files.h"
#include "core/checkpoint/folder/folder_update.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

void copyFileTo(const std::filesystem::path& path, const InputFile& source, const Progress& progress) {
    AtomicFile copy(path);
    for (int64_t done = 0; done < source.size(); done += mebibyte) {
        progress.throwIfStopped();
        copy.write(source.readString(done, std::min(mebibyte, source.size() - done)));
    }
    copy.commit();
}

TensorLocation asBytes(const std::shared_ptr<const InputFile>& file) {
    return {DType::named("uint8").value_or(DType()), {file->size()}, file, 0, file->size()};
}

class ModelFolderWriter {
public:
    ModelFolderWriter(ModelToWrite model, const SaveOptions& options)
        : model_(std::move(model)),
          folder_(options.folder),
          isTorch_(options.format == SaveOptions::Format::Torch),
          single_(isTorch_ ? model_file::torchWeights : model_file::weights),
          index_(single_ + ".index.json") {
        divide(options.maxShardBytes);
        nameFiles();
    }

    SavedModel write(const Progress& progress) {
        // Before the folder is touched, since it may be the source's own; and again once it is ours alone.
        filesToReplace();
        FolderUpdate update(folder_, progress);
        std::vector<std::string> going = filesToReplace();
        const std::vector<std::string> kept = filesToSetAside();
        std::erase_if(going, [&](const std::string& name) { return std::ranges::count(kept, name) > 0; });
        int64_t room = saved_.bytes;
        for (const auto& [name, file] : model_.copies) room += file->size();
        requireFreeSpace(folder_, room, "the model");
        for (const auto& [name, file] : model_.copies) copyFileTo(update.draftOf(name), *file, progress);
        for (const auto& [name, bytes] : model_.otherFiles) writeTextFile(update.draftOf(name), bytes);
        for (size_t shard = 0; shard < shards_.size(); ++shard)
            (isTorch_ ? &writeTorchArchive : &writeSafetensors)(update.draftOf(shardName(shard)),
                                                                shards_[shard]);
        progress.throwIfStopped();
        saved_.setAside = update.commit(going, kept, saved_.files);
        if (!kept.empty())
            warn(concat(utf8(folder_),
                        " held files of an earlier model, which would have been loaded with this "
                        "one. They are now ",
                        join(saved_.setAside, ", "), "."));
        return std::move(saved_);
    }

private:
    void divide(int64_t maxShardBytes) {
        int64_t inShard = 0;
        for (TensorToWrite& tensor : model_.tensors) {
            if (!isTorch_ && tensor.dtype.name == "complex128")
                throw InputError(concat("safetensors has no complex128, the type of ", inQuotes(tensor.name),
                                        ". Save in PyTorch's format."));
            const int64_t bytes = tensorBytes(tensor.dtype, tensor.shape).value_or(0);
            if (shards_.empty() || (inShard > 0 && inShard + bytes > maxShardBytes)) {
                shards_.emplace_back();
                inShard = 0;
            }
            inShard += bytes;
            saved_.bytes += bytes;
            if (!isTorch_)
                std::ranges::copy(std::exchange(tensor.tiedNames, {}),
                                  std::back_inserter(saved_.droppedNames));
            shards_.back().push_back(std::move(tensor));
        }
        if (shards_.empty()) throw InputError("The model has no weights to save.");
        if (std::ssize(shards_) > checkpoint_limit::shards)
            throw InputError(concat("The model would need ", shards_.size(), " shards. Allow larger ones."));
        // The widest first, which leaves every tensor aligned.
        for (auto& shard : shards_)
            std::ranges::sort(shard, {}, [](const TensorToWrite& tensor) {
                return std::pair(-tensor.dtype.bits, std::string_view(tensor.name));
            });
    }

    std::string shardName(size_t shard) const {
        return shards_.size() == 1
                   ? single_
                   : ShardName::make(single_, static_cast<int64_t>(shard) + 1, std::ssize(shards_));
    }

    void nameFiles() {
        for (const auto& [name, bytes] : model_.otherFiles) saved_.files.push_back(name);
        for (const auto& [name, file] : model_.copies) saved_.files.push_back(name);
        Json weightMap = Json::object();
        for (size_t shard = 0; shard < shards_.size(); ++shard) {
            saved_.files.push_back(shardName(shard));
            for (const TensorToWrite& tensor : shards_[shard]) {
                appendMember(weightMap, tensor.name, shardName(shard));
                for (const std::string& name : tensor.tiedNames)
                    appendMember(weightMap, name, shardName(shard));
            }
        }
        if (shards_.size() == 1) return;
        model_.otherFiles[index_] =
            dumpJson({{"metadata", {{"total_size", saved_.bytes}}}, {"weight_map", std::move(weightMap)}},
                     2) +
            "\n";
        saved_.files.push_back(index_);
    }

    /// Those of the same names, and an earlier save's weights, which would be taken for these or waste room.
    std::vector<std::string> filesToReplace() const {
        std::vector<std::string> going;
        for (const std::string& name : LocalFiles(folder_).list("")) {
            const bool isEntry = name == single_ || name == index_;
            const auto shard = ShardName::parse(name);
            if (model_.isSource(folder_ / pathFromUtf8(name))) {
                throw InputError(concat(utf8(folder_ / pathFromUtf8(name)),
                                        " is one of the model's own files, which are never overwritten. Save "
                                        "into another folder."));
            }
            if (isTorch_ && (name == model_file::weights || name == model_file::weightsIndex)) {
                throw InputError(concat(utf8(folder_), " holds ", name,
                                        ", which would be loaded in place of ", single_,
                                        ". Delete it, or save into another folder."));
            }
            if (isEntry || (shard && shard->single() == single_) || model_.otherFiles.contains(name))
                going.insert(isEntry ? going.begin() : going.end(), name);
        }
        for (const auto& [name, file] : model_.copies) {
            if (LocalFiles(folder_).has(name, true)) going.push_back(name);
        }
        return going;
    }

    /// Whether the folder has that file already, just as it is to be.
    bool holdsCopy(const std::string& name) const {
        const auto coming = model_.copies.find(name);
        const auto present = LocalFiles(folder_).open(name);
        return coming != model_.copies.end() && present && present->size() == coming->second->size() &&
               haveSameContents(asBytes(present), asBytes(coming->second));
    }

    /// Those that would be loaded with this model and are not its own. Another adapter is kept whole even
    /// where this model's takes its names, since it may be the only copy.
    std::vector<std::string> filesToSetAside() const {
        if (!model_.isWholeModel) return {};
        std::vector<std::string> names = filesInForce(folder_);
        const bool holdsOtherAdapter = std::ranges::any_of(
            names, [&](const std::string& name) { return isAdapterName(name) && !holdsCopy(name); });
        std::erase_if(names, [&](const std::string& name) {
            return isAdapterName(name) ? !holdsOtherAdapter
                                       : model_.otherFiles.contains(name) || model_.copies.contains(name);
        });
        return names;
    }

    ModelToWrite model_;
    std::filesystem::path folder_;
    bool isTorch_;
    std::string single_;
    std::string index_;
    std::vector<std::vector<TensorToWrite>> shards_;
    SavedModel saved_;
};

}  // namespace

SavedModel writeModelFolder(ModelToWrite model, const SaveOptions& options, const Progress& progress) {
    if (options.folder.empty()) throw InputError("No folder is named to save the model in.");
    return ModelFolderWriter(std::move(model), options).write(progress);
}

}  // namespace layerlane
