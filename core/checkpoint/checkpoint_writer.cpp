#include "core/checkpoint/checkpoint_writer.h"

#include <algorithm>
#include <utility>

#include "core/base/strings.h"
#include "core/checkpoint/file_store.h"
#include "core/checkpoint/folder_update.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/safetensors.h"
#include "core/checkpoint/torch_file.h"
#include "core/checkpoint/weight_names.h"

namespace layerlane {
namespace {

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
        const std::vector<std::string> going = filesToReplace();
        requireFreeSpace(folder_, saved_.bytes, "the model");
        for (const auto& [name, bytes] : model_.otherFiles) writeTextFile(update.draftOf(name), bytes);
        for (size_t shard = 0; shard < shards_.size(); ++shard)
            (isTorch_ ? &writeTorchArchive : &writeSafetensors)(update.draftOf(shardName(shard)),
                                                                shards_[shard]);
        progress.throwIfStopped();
        update.commit(going, saved_.files);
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
        return going;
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
