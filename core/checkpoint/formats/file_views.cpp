#include "core/checkpoint/formats/file_views.h"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/base/error.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {
namespace {

class FileView : public InputFile {
public:
    std::string identity() const override { return concat(source_->identity(), " ", description_); }
    uint64_t volume() const override { return source_->volume(); }
    bool isDeleted() const override { return source_->isDeleted(); }
    bool isRemote() const override { return source_->isRemote(); }

protected:
    /// `description` tells it from other views of the file.
    FileView(std::shared_ptr<const InputFile> source, int64_t size, std::string description)
        : InputFile(source->path(), size), source_(std::move(source)), description_(std::move(description)) {}

    const InputFile& source() const { return *source_; }

private:
    std::shared_ptr<const InputFile> source_;
    std::string description_;
};

class JoinedView final : public FileView {
public:
    JoinedView(std::vector<TensorLocation> parts, int64_t size, std::string description)
        : FileView(parts.front().file, size, std::move(description)), parts_(std::move(parts)) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        forEachPiece(offset, buffer, [](const InputFile& file, int64_t start, std::span<std::byte> piece) {
            file.read(start, piece);
            return true;
        });
    }

    /// The parts lie at other alignments than they have here, so they go by way of a buffer.
    bool readDirect(int64_t offset, std::span<std::byte> buffer) const override {
        return forEachPiece(
            offset, buffer, [](const InputFile& file, int64_t start, std::span<std::byte> piece) {
                constexpr size_t block = directAlignment;
                thread_local std::vector<std::byte> memory(mebibyte + 2 * block);
                const std::span<std::byte> room =
                    std::span(memory).subspan(-reinterpret_cast<uintptr_t>(memory.data()) % block);
                while (!piece.empty()) {
                    const size_t lead = start % directAlignment;
                    const size_t length = std::min<size_t>(piece.size(), mebibyte - lead);
                    if (!file.readDirect(start - static_cast<int64_t>(lead),
                                         room.first((lead + length + block - 1) / block * block)))
                        return false;
                    std::memcpy(piece.data(), &room[lead], length);
                    start += static_cast<int64_t>(length);
                    piece = piece.subspan(length);
                }
                return true;
            });
    }

    void listSources(int64_t /*offset*/, int64_t /*bytes*/, std::vector<SourceRange>& ranges) const override {
        for (const TensorLocation& part : parts_) part.file->listSources(part.offset, part.bytes, ranges);
    }

private:
    template <typename Read>
    bool forEachPiece(int64_t offset, std::span<std::byte> buffer, Read readPiece) const {
        for (const TensorLocation& part : parts_) {
            const int64_t length = std::min(part.bytes - offset, std::ssize(buffer));
            if (length > 0 && !readPiece(*part.file, part.offset + offset, buffer.first(length)))
                return false;
            buffer = buffer.subspan(std::max<int64_t>(length, 0));
            offset = std::max<int64_t>(offset - part.bytes, 0);
        }
        return true;
    }

    std::vector<TensorLocation> parts_;
};

class StridedView final : public FileView {
public:
    StridedView(std::shared_ptr<const InputFile> file, StridedLayout layout)
        : FileView(
              std::move(file),
              std::accumulate(layout.shape.begin(), layout.shape.end(), layout.itemBytes, std::multiplies()),
              concat(layout.offset, formatShape(layout.shape), formatShape(layout.strides))),
          layout_(std::move(layout)) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        const int64_t item = layout_.itemBytes;
        if (offset % item != 0 || std::ssize(buffer) % item != 0) {
            const int64_t lead = offset % item;
            const std::string whole =
                readString(offset - lead, (lead + std::ssize(buffer) + item - 1) / item * item);
            std::memcpy(buffer.data(), &whole[lead], buffer.size());
            return;
        }
        // Any range of elements is a few boxes.
        const int64_t first = offset / item;
        for (int64_t done = 0, wanted = std::ssize(buffer) / item; done < wanted;)
            done += readBox(first + done, wanted - done, &buffer[done * item]);
    }

    void listSources(int64_t /*offset*/, int64_t /*bytes*/, std::vector<SourceRange>& ranges) const override {
        int64_t last = 0;
        for (size_t axis = 0; axis < layout_.shape.size(); ++axis)
            last += (layout_.shape[axis] - 1) * layout_.strides[axis];
        source().listSources(layout_.offset, (last + 1) * layout_.itemBytes, ranges);
    }

private:
    /// How far apart a box's elements are along one dimension, in bytes.
    struct Axis {
        int64_t size = 1;
        int64_t inFile = 0;
        int64_t inBuffer = 0;
    };

    /// Reads the largest box that starts at element `first` and has at most `most`. Gives how many it has.
    int64_t readBox(int64_t first, int64_t most, std::byte* out) const {
        std::vector<Axis> axes;
        int64_t offset = layout_.offset;
        int64_t elements = 1;
        bool mayGrow = true;
        for (size_t dimension = layout_.shape.size(); dimension-- > 0;) {
            const int64_t size = layout_.shape[dimension];
            const int64_t index = std::exchange(first, first / size) % size;
            if (size == 1) continue;
            const int64_t stride = layout_.strides[dimension] * layout_.itemBytes;
            offset += index * stride;
            if (!mayGrow) continue;
            const int64_t taken = std::min(size - index, most / elements);
            if (taken > 1) axes.push_back({taken, stride, elements * layout_.itemBytes});
            elements *= taken;
            mayGrow = taken == size;
        }
        std::ranges::sort(axes, std::greater(), &Axis::inFile);
        readAxes(axes, offset, out);
        return elements;
    }

    /// Splits the box along its widest axis until it spans little enough of the file to read at once.
    void readAxes(std::span<Axis> axes, int64_t offset, std::byte* out) const {
        int64_t span = layout_.itemBytes;
        int64_t wanted = layout_.itemBytes;
        for (const Axis& axis : axes) {
            span += (axis.size - 1) * axis.inFile;
            wanted *= axis.size;
        }
        if (span <= std::clamp(4 * wanted, 4 * kibibyte, 256 * kibibyte)) {
            scatter(axes, source().readString(offset, span).data(), out);
            return;
        }
        Axis& widest = axes.front();
        const int64_t size = widest.size;
        if (size == 1) {
            readAxes(axes.subspan(1), offset, out);
            return;
        }
        widest.size = size / 2;
        readAxes(axes, offset, out);
        widest.size = size - size / 2;
        readAxes(axes, offset + size / 2 * widest.inFile, out + size / 2 * widest.inBuffer);
        widest.size = size;
    }

    void scatter(std::span<const Axis> axes, const char* in, std::byte* out) const {
        const Axis axis = axes.empty() ? Axis() : axes.front();
        for (int64_t index = 0; index < axis.size; ++index) {
            if (axes.size() > 1) {
                scatter(axes.subspan(1), in + index * axis.inFile, out + index * axis.inBuffer);
            } else {
                std::memcpy(out + index * axis.inBuffer, in + index * axis.inFile, layout_.itemBytes);
            }
        }
    }

    StridedLayout layout_;
};

class LessOneView final : public FileView {
public:
    explicit LessOneView(const TensorLocation& tensor)
        : FileView(tensor.file, tensor.bytes, concat("less one ", tensor.offset)), offset_(tensor.offset) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        const size_t lead = static_cast<size_t>(offset) % sizeof(float);
        std::vector<float> numbers((lead + buffer.size() + sizeof(float) - 1) / sizeof(float));
        const std::span<std::byte> bytes = std::as_writable_bytes(std::span(numbers));
        source().read(offset_ + offset - static_cast<int64_t>(lead), bytes);
        for (float& number : numbers) number -= 1;
        std::ranges::copy(bytes.subspan(lead, buffer.size()), buffer.begin());
    }

    void listSources(int64_t /*offset*/, int64_t /*bytes*/, std::vector<SourceRange>& ranges) const override {
        source().listSources(offset_, size(), ranges);
    }

private:
    int64_t offset_;
};

class IntegersView final : public FileView {
public:
    IntegersView(std::shared_ptr<const InputFile> file, std::vector<int64_t> numbers)
        : FileView(std::move(file), 8 * std::ssize(numbers), formatShape(numbers)),
          numbers_(std::move(numbers)) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        std::ranges::copy(std::as_bytes(std::span(numbers_)).subspan(offset, buffer.size()), buffer.begin());
    }

    void listSources(int64_t /*offset*/, int64_t /*bytes*/,
                     std::vector<SourceRange>& /*ranges*/) const override {}

private:
    std::vector<int64_t> numbers_;
};

class InflatedView final : public FileView {
public:
    InflatedView(std::shared_ptr<const InputFile> file, int64_t offset, int64_t packedBytes, int64_t bytes)
        : FileView(std::move(file), bytes, concat("inflated ", offset)),
          offset_(offset),
          packedBytes_(packedBytes) {}

    void read(int64_t offset, std::span<std::byte> buffer) const override {
        if (size() <= smallMember) {
            std::string bytes;
            inflateAll([&](std::string_view piece) { bytes += piece; });
            std::ranges::copy(std::as_bytes(std::span(bytes)).subspan(offset, buffer.size()), buffer.begin());
        } else {
            unpacked().read(offset, buffer);
        }
    }

    void listSources(int64_t /*offset*/, int64_t /*bytes*/, std::vector<SourceRange>& ranges) const override {
        source().listSources(offset_, packedBytes_, ranges);
    }

private:
    /// Not worth a file.
    static constexpr int64_t smallMember = 256 * kibibyte;

    const InputFile& unpacked() const {
        const std::lock_guard lock(mutex_);
        if (unpacked_) return *unpacked_;
        createFolder(ownCacheFolder());
        requireFreeSpace(ownCacheFolder(), size(), concat("unpacking ", utf8(path())));
        const TemporaryFolder folder(ownCacheFolder());
        AtomicFile file(folder.path() / "member");
        inflateAll([&](std::string_view piece) { file.write(piece); });
        file.commit();
        unpacked_ = std::make_unique<InputFile>(folder.path() / "member", Watch::Nothing);
        return *unpacked_;
    }

    void inflateAll(const std::function<void(std::string_view)>& receive) const {
        z_stream stream{};
        if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
        const std::unique_ptr<z_stream, decltype(&inflateEnd)> finish(&stream, &inflateEnd);
        std::string packed;
        std::string plain(std::min(size(), smallMember) + 1, '\0');
        int64_t taken = 0;
        int64_t made = 0;
        for (int status = Z_OK; status != Z_STREAM_END;) {
            if (stream.avail_in == 0) {
                packed = source().readString(offset_ + taken, std::min(smallMember, packedBytes_ - taken));
                taken += std::ssize(packed);
                stream.next_in = reinterpret_cast<Bytef*>(packed.data());
                stream.avail_in = static_cast<uInt>(packed.size());
            }
            stream.next_out = reinterpret_cast<Bytef*>(plain.data());
            stream.avail_out = static_cast<uInt>(plain.size());
            status = inflate(&stream, Z_NO_FLUSH);
            const std::string_view piece(plain.data(), plain.size() - stream.avail_out);
            made += std::ssize(piece);
            if (status == Z_STREAM_END ? made != size() : status != Z_OK || made > size())
                refuseFile(source(), concat("is damaged: its member at byte ", offset_, " does not unpack"));
            receive(piece);
        }
    }

    int64_t offset_;
    int64_t packedBytes_;
    mutable std::mutex mutex_;
    mutable std::unique_ptr<InputFile> unpacked_;
};

}  // namespace

TensorLocation viewJoined(std::vector<TensorLocation> parts) {
    TensorLocation joined{parts.front().dtype, parts.front().shape};
    joined.shape.front() = 0;
    std::string description;
    for (const TensorLocation& part : parts) {
        if (part.dtype != joined.dtype)
            throw InputError(
                concat(utf8(part.file->path()),
                       " holds tensors that are to be joined in different dtypes. Save the model in one."));
        joined.shape.front() += part.shape.front();
        joined.bytes += part.bytes;
        description += concat(part.file->identity(), "@", part.offset, "+", part.bytes, " ");
    }
    joined.file = std::make_shared<JoinedView>(std::move(parts), joined.bytes, std::move(description));
    return joined;
}

TensorLocation viewLessOne(TensorLocation tensor) {
    tensor.file = std::make_shared<const LessOneView>(tensor);
    tensor.offset = 0;
    return tensor;
}

TensorLocation viewIntegers(std::shared_ptr<const InputFile> file, std::vector<int64_t> numbers) {
    TensorLocation tensor{DType::named("int64").value_or(DType()), {std::ssize(numbers)}};
    tensor.file = std::make_shared<const IntegersView>(std::move(file), std::move(numbers));
    tensor.bytes = tensor.file->size();
    return tensor;
}

std::shared_ptr<const InputFile> viewStrided(std::shared_ptr<const InputFile> file, StridedLayout layout) {
    return std::make_shared<const StridedView>(std::move(file), std::move(layout));
}

std::shared_ptr<const InputFile> viewInflated(std::shared_ptr<const InputFile> file, int64_t offset,
                                              int64_t packedBytes, int64_t bytes) {
    return std::make_shared<const InflatedView>(std::move(file), offset, packedBytes, bytes);
}

}  // namespace layerlane
