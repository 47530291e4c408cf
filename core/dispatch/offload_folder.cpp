#include "core/dispatch/offload_folder.h"

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/safetensors.h"
#include "core/dispatch/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

constexpr const char* offloadIndexName = "index.json";

}  // namespace

OffloadFolder::OffloadFolder(std::filesystem::path folder) : folder_(std::move(folder)) {
    const std::filesystem::path indexFile = folder_ / offloadIndexName;
    if (!isFile(indexFile)) return;
    const Json index = readJsonFile(indexFile);
    for (const JsonView& item : JsonView(index, utf8(indexFile)).members()) {
        Entry& added = entries_[item.key()];
        added = {item["dtype"].textOr(""),
                 {},
                 item["safetensors_file"].textOr(""),
                 item["weight_name"].textOr(item.key())};
        if (added.safetensorsFile.empty()) added.shape = item["shape"].integers();
        if ((added.safetensorsFile.empty() || item["dtype"]) && !DType::named(added.dtype)) {
            item["dtype"].expect("a dtype such as float32");
        }
    }
}

const OffloadFolder::Entry& OffloadFolder::entry(const std::string& name) const {
    const auto found = entries_.find(name);
    if (found == entries_.end()) {
        throw InputError(concat(utf8(folder_ / offloadIndexName), " does not list ", inQuotes(name), "."));
    }
    return found->second;
}

std::filesystem::path OffloadFolder::dataFile(const std::string& name) const {
    if (!staysInsideFolder(name))
        throw InputError(concat(inQuotes(name), " cannot name a file in ", utf8(folder_), "."));
    return folder_ / pathFromUtf8(name + ".dat");
}

at::Tensor OffloadFolder::read(const std::string& name) const {
    const auto location = locate(name);
    return readTensor(*location, toScalarType(DType::named(entry(name).dtype).value_or(location->dtype)));
}

std::shared_ptr<const TensorLocation> OffloadFolder::locate(const std::string& name) const {
    const Entry& stored = entry(name);
    if (!stored.safetensorsFile.empty()) {
        const TensorIndex index = readSafetensors(folder_ / pathFromUtf8(stored.safetensorsFile));
        const auto found = index.find(stored.weightName);
        if (found == index.end()) {
            throw InputError(
                concat(stored.safetensorsFile, " does not hold ", inQuotes(stored.weightName), "."));
        }
        return std::make_shared<const TensorLocation>(found->second);
    }
    const auto dtype = DType::named(stored.dtype);
    const auto file = std::make_shared<const InputFile>(dataFile(name));
    if (!dtype || tensorBytes(*dtype, stored.shape) != file->size()) {
        throw InputError(concat(utf8(file->path()), " does not have the size that index.json gives it. ",
                                "Offload the model again."));
    }
    return std::make_shared<const TensorLocation>(
        TensorLocation{*dtype, stored.shape, file, 0, file->size()});
}

int64_t OffloadFolder::bytesOnDisk(const std::string& name) const {
    const Entry& stored = entry(name);
    return tensorBytes(DType::named(stored.dtype).value_or(DType()), stored.shape).value_or(0);
}

void OffloadFolder::write(const std::string& name, const at::Tensor& tensor) {
    createFolder(folder_);
    AtomicFile file(dataFile(name));
    writeTensor(file, tensor);
    file.commit();
    entries_[name] = {std::string(toDType(tensor.scalar_type()).name), tensor.sizes().vec(), "", ""};
}

void OffloadFolder::saveIndex() const {
    Json index = Json::object();
    for (const auto& [name, stored] : entries_) {
        Json item = {{"dtype", stored.dtype.empty() ? Json() : Json(stored.dtype)}};
        if (stored.safetensorsFile.empty()) {
            item["shape"] = stored.shape;
        } else {
            item.update({{"safetensors_file", stored.safetensorsFile}, {"weight_name", stored.weightName}});
        }
        appendMember(index, name, std::move(item));
    }
    createFolder(folder_);
    writeTextFile(folder_ / offloadIndexName, dumpJson(index, 2));
}

}  // namespace layerlane
