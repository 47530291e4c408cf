#include "core/engine/batches/tensor_spool.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cstring>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/units.h"
#include "core/dispatch/sources/tensor_files.h"

namespace layerlane {
namespace {

constexpr int64_t spoolPieceElements = int64_t{1} << 16;
constexpr int64_t mostSpooledInMemory = mebibyte;

void visitPieces(const at::Tensor& tensor, int64_t first,
                 const std::function<void(const at::Tensor&, int64_t)>& visit) {
    if (tensor.numel() <= spoolPieceElements) {
        if (tensor.numel() > 0) visit(tensor.cpu().resolve_conj().contiguous().view(-1), first);
        return;
    }
    const int64_t rowElements = tensor.numel() / tensor.size(0);
    const int64_t rows = std::max<int64_t>(spoolPieceElements / rowElements, 1);
    for (int64_t row = 0; row < tensor.size(0); row += rows)
        visitPieces(rows == 1 ? tensor[row] : tensor.slice(0, row, row + rows), first + row * rowElements,
                    visit);
}

std::unique_ptr<TemporaryFolder> folderAmongCaches() {
    try {
        createFolder(ownCacheFolder());
        return std::make_unique<TemporaryFolder>(ownCacheFolder());
    } catch (const Error&) {
        // A container often has no home folder that can be written to.
        return std::make_unique<TemporaryFolder>();
    }
}

int64_t bytesOfElements(int64_t count, at::ScalarType dtype) {
    return count * static_cast<int64_t>(c10::elementSize(dtype));
}

}  // namespace

void forEachPiece(const at::Tensor& tensor, const std::function<void(const at::Tensor&, int64_t)>& visit) {
    visitPieces(tensor, 0, visit);
}

int64_t TensorSpool::Entry::elements() const {
    return c10::multiply_integers(shape);
}

TensorSpool::Entry TensorSpool::Entry::operator[](int64_t index) const {
    Entry part{offset, {shape.begin() + 1, shape.end()}, dtype};
    part.offset += bytesOfElements(index * part.elements(), dtype);
    return part;
}

TensorSpool::Entry TensorSpool::add(const at::Tensor& tensor) {
    Entry entry{writer_ ? writer_->size() : std::ssize(inMemory_), tensor.sizes().vec(),
                tensor.scalar_type()};
    forEachPiece(tensor, [this](const at::Tensor& piece, int64_t /*first*/) {
        append({static_cast<const char*>(piece.const_data_ptr()), piece.nbytes()});
    });
    return entry;
}

void TensorSpool::append(std::string_view bytes) {
    if (!writer_ && std::ssize(inMemory_) + std::ssize(bytes) > mostSpooledInMemory) moveToFile();
    if (writer_) {
        writer_->append(bytes);
    } else {
        inMemory_ += bytes;
    }
}

void TensorSpool::moveToFile() {
    // The folder is removed on return, and the open file lives on.
    const auto folder = folder_.empty() ? folderAmongCaches() : std::make_unique<TemporaryFolder>(folder_);
    const std::filesystem::path path = folder->path() / "tensors";
    writer_ = std::make_unique<ResumableFile>(path);
    reader_ = std::make_unique<InputFile>(path, InputFile::Watch::Nothing);
    writer_->append(inMemory_);
    std::string().swap(inMemory_);
}

at::Tensor TensorSpool::read(const Entry& entry) const {
    return read(entry, 0, entry.elements()).view(entry.shape);
}

at::Tensor TensorSpool::read(const Entry& entry, int64_t first, int64_t count) const {
    at::Tensor tensor = at::empty({count}, entry.dtype);
    if (count == 0) return tensor;
    const int64_t offset = entry.offset + bytesOfElements(first, entry.dtype);
    if (reader_) {
        reader_->read(offset, {static_cast<std::byte*>(tensor.data_ptr()), tensor.nbytes()});
    } else {
        std::memcpy(tensor.data_ptr(), inMemory_.data() + offset, tensor.nbytes());
    }
    return tensor;
}

void TensorSpool::copyTo(AtomicFile& file, const Entry& entry) const {
    const int64_t elements = entry.elements();
    for (int64_t first = 0; first < elements; first += spoolPieceElements)
        writeTensor(file, read(entry, first, std::min(spoolPieceElements, elements - first)));
}

}  // namespace layerlane
