#include <algorithm>
#include <map>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/formats/state_dict.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/formats/zip.h"
#include "core/checkpoint/limits.h"

namespace layerlane {

TensorLocation locateInStorage(const PickledTensor& tensor, const FileRange& storage) {
    const InputFile& file = *storage.file;
    const auto bytes = tensorBytes(tensor.dtype, tensor.shape);
    if (!bytes || *bytes > checkpoint_limit::tensorBytes)
        refuseExcess(file, checkpoint_limit::tensorBytes, concat("bytes in ", inQuotes(tensor.name)));
    if (tensor.strides.size() != tensor.shape.size())
        refuseFile(file, concat("is damaged: the shape and strides of ", inQuotes(tensor.name), " disagree"));
    if (*bytes == 0) return {tensor.dtype, tensor.shape, storage.file, storage.offset, 0};

    const int64_t itemBytes = tensor.dtype.bits / 8;
    int64_t room = storage.bytes / itemBytes - tensor.offset - 1;
    int64_t rowMajorStride = 1;
    bool isRowMajor = true;
    for (size_t dimension = tensor.shape.size(); dimension-- > 0 && room >= 0;) {
        const int64_t steps = tensor.shape[dimension] - 1;
        const int64_t stride = tensor.strides[dimension];
        if (steps == 0) continue;
        room = stride > room / steps ? -1 : room - steps * stride;
        isRowMajor = isRowMajor && stride == rowMajorStride;
        rowMajorStride *= tensor.shape[dimension];
    }
    if (room < 0)
        refuseFile(file, concat("is damaged: ", inQuotes(tensor.name), " reaches outside its storage"));
    const int64_t offset = storage.offset + tensor.offset * itemBytes;
    if (isRowMajor) return {tensor.dtype, tensor.shape, storage.file, offset, *bytes};
    return {tensor.dtype, tensor.shape,
            viewStrided(storage.file, {offset, itemBytes, tensor.shape, tensor.strides}), 0, *bytes};
}

namespace {

TorchFile indexOfPickled(StateDict pickled, const std::function<FileRange(const PickledTensor&)>& storageOf) {
    TensorIndex tensors;
    for (PickledTensor& tensor : pickled.tensors) {
        TensorLocation location = locateInStorage(tensor, storageOf(tensor));
        addTensor(tensors, std::move(tensor.name), std::move(location));
    }
    return {std::move(tensors), std::move(pickled.leftOut)};
}

[[noreturn]] void refuseMissingStorage(const InputFile& file, const PickledTensor& tensor) {
    refuseFile(file, concat("is damaged: the values of ", inQuotes(tensor.name), " are missing"));
}

[[noreturn]] void refuseBigEndian(const InputFile& file) {
    throw InputError(concat(utf8(file.path()), " was saved on a big-endian machine. ",
                            "Load it with PyTorch on this one, and save it again."));
}

}  // namespace

TorchFile readTorchArchive(const std::shared_ptr<const InputFile>& file) {
    const ZipReader archive(file);
    const auto& members = archive.members();
    const auto pickled = std::ranges::find_if(members, [](const auto& member) {
        return member.first.ends_with("/data.pkl") && std::ranges::count(member.first, '/') == 1;
    });
    if (pickled == members.end()) {
        throw InputError(concat(utf8(file->path()), " is a zip archive, but not one that torch.save wrote. ",
                                "Unpack it, and open the model inside."));
    }
    const std::string folder = pickled->first.substr(0, pickled->first.find('/') + 1);
    if (const auto order = members.find(folder + "byteorder");
        order != members.end() && order->second.bytes == 3)
        refuseBigEndian(*file);
    if (pickled->second.bytes > checkpoint_limit::headerBytes)
        refuseExcess(*file, checkpoint_limit::headerBytes, "bytes in its pickle");

    const FileRange range = archive.locate(pickled->second);
    ByteReader reader(*range.file, range.offset, range.offset + range.bytes, "its pickle");
    StateDict tensors = findStateDict(Pickle(reader), *file);
    std::map<std::string, FileRange> storages;
    return indexOfPickled(std::move(tensors), [&](const PickledTensor& tensor) {
        FileRange& storage = storages[tensor.storage.key];
        if (storage.file) return storage;
        const auto member = members.find(concat(folder, "data/", tensor.storage.key));
        if (member == members.end()) refuseMissingStorage(*file, tensor);
        // The exact place would cost a request for each tensor, and a remote file's values are not used.
        storage = file->isRemote() ? FileRange{file, member->second.estimatedOffset, member->second.bytes}
                                   : archive.locate(member->second);
        return storage;
    });
}

TorchFile readLegacyTorchFile(const std::shared_ptr<const InputFile>& file) {
    ByteReader reader(*file, 0, file->size(), "its pickle");
    // The magic number is too large to have a value.
    if (Pickle(reader).root().kind != Pickle::Kind::Other || Pickle(reader).root().number != 1001) {
        throw InputError(concat(utf8(file->path()), " is a pickle, but not one that torch.save wrote. ",
                                "Choose the model's weights."));
    }
    {
        const Pickle system(reader);
        const std::span<const Pickle::Value> facts = system.items(system.root());
        for (size_t at = 0; at + 1 < facts.size(); at += 2) {
            if (system.text(facts[at]) == "little_endian" && facts[at + 1].number == 0)
                refuseBigEndian(*file);
        }
    }
    std::map<std::string, PickledStorage, std::less<>> described;
    StateDict tensors;
    {
        const Pickle contents(reader);
        for (const PickledStorage& storage : findStorages(contents, *file))
            described.emplace(storage.key, storage);
        tensors = findStateDict(contents, *file);
    }

    // Each storage follows as its length and its values, in the order of a last pickle's keys.
    const Pickle keys(reader);
    std::map<std::string, FileRange> storages;
    int64_t offset = reader.position();
    for (const Pickle::Value key : keys.items(keys.root())) {
        const auto found = described.find(keys.text(key));
        if (found == described.end()) refuseFile(*file, "is damaged: it lists a storage that nothing uses");
        const PickledStorage& storage = found->second;
        const int64_t bytes = storage.elements * (storage.dtype.bits / 8);
        if (offset + 8 + bytes > file->size()) refuseFile(*file, "is truncated: it ends inside a tensor");
        if (!file->isRemote() &&
            ByteReader(*file, offset, offset + 8, "a tensor").number<int64_t>() != storage.elements)
            refuseFile(*file, concat("is damaged: the storage at byte ", offset, " has the wrong length"));
        if (!storages.try_emplace(storage.key, FileRange{file, offset + 8, bytes}).second)
            refuseFile(*file, "is damaged: it lists a storage twice");
        offset += 8 + bytes;
    }
    return indexOfPickled(std::move(tensors), [&](const PickledTensor& tensor) {
        const auto found = storages.find(tensor.storage.key);
        if (found == storages.end()) refuseMissingStorage(*file, tensor);
        return found->second;
    });
}

}  // namespace layerlane
