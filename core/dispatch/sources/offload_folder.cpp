#include "core/dispatch/sources/offload_folder.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/checkpoint/formats/offload_index.h"
#include "core/checkpoint/weight_names.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

const OffloadIndex::Entry& offloadedEntry(const OffloadIndex& index, const std::string& name,
                                          const std::filesystem::path& folder) {
    const auto found = index.entries.find(name);
    if (found == index.entries.end())
        throw InputError(
            concat(utf8(folder / model_file::offloadIndex), " does not list ", inQuotes(name), "."));
    return found->second;
}

}  // namespace

OffloadFolder::OffloadFolder(std::filesystem::path folder)
    : folder_(std::move(folder)), index_(std::make_shared<OffloadIndex>()) {
    if (const auto file = LocalFiles(folder_).open(model_file::offloadIndex))
        *index_ = OffloadIndex::read(*file);
}

bool OffloadFolder::contains(const std::string& name) const {
    return index_->entries.contains(name);
}

at::Tensor OffloadFolder::read(const std::string& name) const {
    const auto location = locate(name);
    const auto dtype = DType::named(offloadedEntry(*index_, name, folder_).dtype);
    return readTensor(*location, toScalarType(dtype.value_or(location->dtype)));
}

std::shared_ptr<const TensorLocation> OffloadFolder::locate(const std::string& name) const {
    // write() replaces files that are still open, which is no cause for a warning.
    LocalFiles files(folder_, InputFile::Watch::Nothing);
    return std::make_shared<const TensorLocation>(
        OffloadLocator(files).locate(name, offloadedEntry(*index_, name, folder_)));
}

int64_t OffloadFolder::bytesOnDisk(const std::string& name) const {
    const OffloadIndex::Entry& stored = offloadedEntry(*index_, name, folder_);
    return tensorBytes(DType::named(stored.dtype).value_or(DType()), stored.shape).value_or(0);
}

void OffloadFolder::write(const std::string& name, const at::Tensor& tensor) {
    createFolder(folder_);
    LocalFiles files(folder_);
    AtomicFile file(files.pathOf(OffloadLocator(files).dataFileFor(name)));
    writeTensor(file, tensor);
    file.commit();
    index_->entries[name] = {std::string(toDType(tensor.scalar_type()).name), tensor.sizes().vec(), "", ""};
}

void OffloadFolder::saveIndex() const {
    createFolder(folder_);
    writeTextFile(folder_ / model_file::offloadIndex, index_->text());
}

}  // namespace layerlane
