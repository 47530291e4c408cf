#include "core/checkpoint/formats/offload_index.h"

#include "core/base/error.h"
#include "core/base/json_view.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/limits.h"

namespace layerlane {

OffloadIndex OffloadIndex::read(const InputFile& file) {
    const Json document = readIndexJson(file);
    OffloadIndex index;
    for (const JsonView& item : JsonView(document, utf8(file.path())).members()) {
        Entry& entry = index.entries[item.key()];
        entry = {item["dtype"].textOr(""),
                 {},
                 item["safetensors_file"].textOr(""),
                 item["weight_name"].textOr(item.key())};
        if (item["shape"].json().size() > checkpoint_limit::dimensions)
            refuseExcess(file, checkpoint_limit::dimensions, concat("dimensions in ", inQuotes(item.key())));
        if (entry.safetensorsFile.empty()) entry.shape = item["shape"].integers();
        if ((entry.safetensorsFile.empty() || item["dtype"]) && !DType::named(entry.dtype))
            item["dtype"].expect("a dtype such as float32");
    }
    return index;
}

std::string OffloadIndex::text() const {
    Json document = Json::object();
    for (const auto& [name, entry] : entries) {
        Json item = {{"dtype", entry.dtype.empty() ? Json() : Json(entry.dtype)}};
        if (entry.safetensorsFile.empty()) {
            item["shape"] = entry.shape;
        } else {
            item.update({{"safetensors_file", entry.safetensorsFile}, {"weight_name", entry.weightName}});
        }
        appendMember(document, name, std::move(item));
    }
    return dumpJson(document, 2);
}

std::string OffloadLocator::dataFileFor(const std::string& name) const {
    if (!staysInsideFolder(name)) {
        throw InputError(concat(inQuotes(name), " cannot name a file in ", utf8(files_.pathOf(subfolder_)),
                                ", since it points outside that folder. Offload the model again."));
    }
    return concat(subfolder_, name, ".dat");
}

TensorLocation OffloadLocator::locate(const std::string& name, const OffloadIndex::Entry& entry) {
    if (entry.safetensorsFile.empty()) {
        const auto file = files_.require(dataFileFor(name), "index.json lists it");
        const auto dtype = DType::named(entry.dtype);
        if (!dtype || tensorBytes(*dtype, entry.shape) != file->size()) {
            throw InputError(concat(utf8(file->path()), " does not have the size that index.json gives it. ",
                                    "Offload the model again."));
        }
        return {*dtype, entry.shape, file, 0, file->size()};
    }
    // accelerate names the original checkpoint here, wherever that is.
    const std::string& source = entry.safetensorsFile;
    const auto [checkpoint, isNew] = checkpoints_.try_emplace(source);
    if (isNew) {
        checkpoint->second = readSafetensors(files_.require(
            pathFromUtf8(source).is_absolute() ? source : subfolder_ + source, "index.json refers to it"));
    }
    const auto found = checkpoint->second.find(entry.weightName);
    if (found == checkpoint->second.end()) {
        throw InputError(concat(source, " does not hold ", inQuotes(entry.weightName),
                                ", though index.json says so. Offload the model again."));
    }
    return found->second;
}

}  // namespace layerlane
