#include "core/dispatch/saving/tensor_saver.h"

#include <ATen/ATen.h>

#include "core/base/encoding_layout.h"
#include "core/base/module_path.h"
#include "core/base/units.h"
#include "core/checkpoint/quantisation/stored_planes.h"
#include "core/dispatch/sources/tensor_files.h"
#include "core/nn/dtypes.h"

namespace layerlane {
namespace {

constexpr int64_t savedPieceElements = int64_t{1} << 18;

}  // namespace

TensorSaver::TensorSaver(const SaveOptions& options, const Progress& progress)
    : options_(options), progress_(progress), wanted_(DType::named(options.dtype)) {
    if (!options.dtype.empty() && !wanted_.value_or(DType()).isComputeType())
        throw InputError(concat("A model cannot be saved in ", inQuotes(options.dtype),
                                ". Choose float32, bfloat16 or float16."));
}

DType TensorSaver::savedType(const std::string& name, const DType& dtype) const {
    return !dtype.isWideFloat() || isQuantisersTensor(name) ? dtype : wanted_.value_or(dtype);
}

TensorToWrite& TensorSaver::addEntry(Names names, const DType& saved, std::vector<int64_t> shape) {
    const std::string name = names.front();
    names.erase(names.begin());
    total_ += tensorBytes(saved, shape).value_or(0);
    return tensors_.emplace_back(TensorToWrite{name, saved, std::move(shape), {}, std::move(names)});
}

void TensorSaver::add(Names names, const TensorLocation& location, const Change& change) {
    if (location.gatheredFrom) {
        for (const auto& [name, part] : *location.gatheredFrom)
            addCopy({joinPath(parentPath(names.front()), name)}, part, part.dtype, nullptr);
        return;
    }
    if (location.isQuantised())
        throw InputError(
            concat(inQuotes(names.front()), " is stored as ", nameOf(location.encoding),
                   ", which only a GGUF can hold. Keep its file, or save the unquantised model."));
    const DType saved = savedType(names.front(), location.dtype);
    addCopy(std::move(names), location, saved, change);
}

void TensorSaver::addCopy(Names names, const TensorLocation& location, const DType& saved,
                          const Change& change) {
    TensorToWrite& entry = addEntry(std::move(names), saved, location.shape);
    entry.write = [this, location, change, name = entry.name, dtype = entry.dtype](AtomicFile& file) {
        if (change) {
            writeChanged(file, name, location, change(), dtype);
            return;
        }
        // What stays as it is goes as bytes, so LibTorch need not know its type.
        const DType read = dtype == location.dtype ? toDType(at::kByte) : location.dtype;
        const int64_t item = read.bits / 8;
        const int64_t step = dtype == location.dtype ? mebibyte : savedPieceElements * item;
        for (int64_t done = 0; done < location.bytes; done += step) {
            const int64_t bytes = std::min(step, location.bytes - done);
            writePiece(file, name,
                       readTensor({read, {bytes / item}, location.file, location.offset + done, bytes}),
                       dtype == location.dtype ? read : dtype);
        }
    };
}

void TensorSaver::add(Names names, const at::Tensor& like, std::function<at::Tensor()> fetch) {
    const DType saved = savedType(names.front(), toDType(like.scalar_type()));
    TensorToWrite& entry = addEntry(std::move(names), saved, like.sizes().vec());
    entry.write = [this, fetch = std::move(fetch), name = entry.name, dtype = entry.dtype](AtomicFile& file) {
        const at::Tensor flat = fetch().detach().reshape(-1);
        for (int64_t done = 0; done < flat.numel(); done += savedPieceElements)
            writePiece(file, name, flat.slice(0, done, done + savedPieceElements).cpu(), dtype);
    };
}

void TensorSaver::writeChanged(AtomicFile& file, const std::string& name, const TensorLocation& location,
                               const RowChange& change, const DType& dtype) {
    if (!location.dtype.isWideFloat())
        throw InputError(concat(inQuotes(name), " is stored as ", location.dtype.name,
                                ", which cannot hold a merged weight. Save without merging."));
    const int64_t rows = location.shape.front();
    const int64_t rowBytes = location.bytes / rows;
    const int64_t step = std::max<int64_t>(savedPieceElements / rowBytes, 1);
    for (int64_t first = 0; first < rows; first += step) {
        TensorLocation piece = location;
        piece.shape.front() = std::min(step, rows - first);
        piece.offset += first * rowBytes;
        piece.bytes = piece.shape.front() * rowBytes;
        writePiece(file, name, change(readTensor(piece, at::kFloat), first), dtype);
    }
}

void TensorSaver::writePiece(AtomicFile& file, const std::string& name, const at::Tensor& piece,
                             const DType& dtype) {
    const at::Tensor converted = piece.to(toScalarType(dtype));
    if (converted.scalar_type() == at::kHalf && piece.scalar_type() != at::kHalf &&
        piece.abs().amax().item<double>() > 65504 && !converted.isinf().equal(piece.isinf())) {
        throw InputError(
            concat(inQuotes(name), " has values too large for float16. Save in bfloat16 or float32."));
    }
    writeTensor(file, converted);
    done_ += static_cast<int64_t>(converted.nbytes());
    progress_.report("Saving", done_, total_);
}

SavedModel TensorSaver::write(ModelToWrite model) {
    model.tensors = std::move(tensors_);
    return writeModelFolder(std::move(model), options_, progress_);
}

}  // namespace layerlane
