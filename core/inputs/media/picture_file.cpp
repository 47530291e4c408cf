#include "core/inputs/media/picture_file.h"

#include <libexif/exif-data.h>
#include <stb_image.h>
#include <turbojpeg.h>

#include <algorithm>
#include <memory>

#include "core/base/error.h"
#include "core/base/platform/file.h"
#include "core/base/strings.h"
#include "core/base/units.h"
#include "core/inputs/media/picture_geometry.h"

namespace layerlane {
namespace {

class PictureDecoder {
public:
    explicit PictureDecoder(const std::filesystem::path& path) : name_(utf8(path)) {
        constexpr int64_t mostBytes = 512 * mebibyte;
        const InputFile file(path);
        if (file.size() == 0) fail("is empty. Choose another file.");
        if (file.size() > mostBytes)
            fail(concat("is larger than ", formatBytes(mostBytes), ". Scale it down first."));
        content_ = file.readString(0, file.size());
        refuseStandIn(content_, path);
    }

    Picture decode() const {
        if (content_.starts_with("\xFF\xD8")) return turnedUpright(decodeJpeg(), orientation());
        if (content_.starts_with("\x89PNG")) return decodeWithStb("PNG");
        if (content_.starts_with("BM")) return decodeWithStb("BMP");
        fail("is not a PNG, JPEG or BMP picture. Convert it to one of those.");
    }

private:
    const unsigned char* data() const { return reinterpret_cast<const unsigned char*>(content_.data()); }

    [[noreturn]] void fail(const std::string& problem) const {
        throw InputError(concat(name_, " ", problem));
    }

    [[noreturn]] void failToDecode(const char* format, const char* reason) const {
        fail(concat("cannot be read as a ", format, " picture (",
                    printable(reason != nullptr ? reason : "damaged"),
                    "). Copy it again, or save it anew as a PNG."));
    }

    PictureSize modestSize(int64_t height, int64_t width) const {
        if (height < 1 || width < 1) fail("has no pixels. Choose another file.");
        if (height * width > Picture::mostPixels) {
            fail(concat("has ", width, " × ", height, " pixels, and at most ",
                        formatCount(Picture::mostPixels), " are read. Scale it down first."));
        }
        return {height, width};
    }

    int64_t littleEndianAt(size_t offset, size_t length) const {
        int64_t number = 0;
        for (size_t at = std::min(offset + length, content_.size()); at-- > offset;)
            number = number * 256 + data()[at];
        return number;
    }

    /// stb would make the missing rows black, without a word.
    void requireWholeBitmap(PictureSize size) const {
        constexpr size_t pixelsOffsetAt = 10;
        constexpr size_t headerSizeAt = 14;
        const int64_t bitsPerPixel = littleEndianAt(littleEndianAt(headerSizeAt, 4) == 12 ? 24 : 28, 2);
        const int64_t rowBytes = (size.width * bitsPerPixel + 31) / 32 * 4;
        if (littleEndianAt(pixelsOffsetAt, 4) + rowBytes * size.height > std::ssize(content_))
            failToDecode("BMP", "it is cut short");
    }

    Picture decodeWithStb(const char* format) const {
        const int length = static_cast<int>(content_.size());
        int width = 0;
        int height = 0;
        int channels = 0;
        if (stbi_info_from_memory(data(), length, &width, &height, &channels) == 0)
            failToDecode(format, "its header is damaged, or it is compressed in an unusual way");
        // A bitmap that is stored from the top down has a negative height.
        const PictureSize size = modestSize(std::abs(int64_t{height}), width);
        if (content_.starts_with("BM")) requireWholeBitmap(size);
        const std::unique_ptr<stbi_uc, decltype(&stbi_image_free)> pixels(
            stbi_load_from_memory(data(), length, &width, &height, &channels, 3), &stbi_image_free);
        if (!pixels) failToDecode(format, "it is damaged or cut short");
        Picture picture({height, width});
        std::copy_n(pixels.get(), picture.bytes.size(), picture.bytes.begin());
        return picture;
    }

    /// Pillow decodes with the same library, so the pixels are the same.
    Picture decodeJpeg() const {
        const std::unique_ptr<void, decltype(&tjDestroy)> decoder(tjInitDecompress(), &tjDestroy);
        int width = 0;
        int height = 0;
        int subsampling = 0;
        int colours = 0;
        const auto check = [&](int status) {
            if (status == 0) return;
            // Cameras leave harmless oddities, of which the library warns. It also merely warns of an early
            // end.
            const char* reason = tjGetErrorStr2(decoder.get());
            if (tjGetErrorCode(decoder.get()) == TJERR_FATAL ||
                lowered(reason).find("premature end") != std::string::npos)
                failToDecode("JPEG", reason);
        };
        const auto size = static_cast<unsigned long>(content_.size());
        check(tjDecompressHeader3(decoder.get(), data(), size, &width, &height, &subsampling, &colours));
        const bool inks = colours == TJCS_CMYK || colours == TJCS_YCCK;
        Picture picture(modestSize(height, width), inks ? 4 : 3);
        check(tjDecompress2(decoder.get(), data(), size, picture.bytes.data(), width, 0, height,
                            inks ? TJPF_CMYK : TJPF_RGB, TJFLAG_ACCURATEDCT | TJFLAG_LIMITSCANS));
        if (inks) return coloursOfInks(picture);
        return picture;
    }

    /// JPEG stores each ink inverted, with black last.
    static Picture coloursOfInks(const Picture& inks) {
        Picture picture(inks.size);
        for (size_t i = 0; i < picture.bytes.size(); ++i) {
            const uint8_t* pixel = &inks.bytes[i / 3 * 4];
            picture.bytes[i] = static_cast<uint8_t>((pixel[i % 3] * pixel[3] + 127) / 255);
        }
        return picture;
    }

    int orientation() const {
        const std::unique_ptr<ExifData, decltype(&exif_data_unref)> exif(
            exif_data_new_from_data(data(), static_cast<unsigned>(content_.size())), &exif_data_unref);
        const ExifEntry* entry =
            exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
        if (entry == nullptr || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
        return exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
    }

    std::string name_;
    std::string content_;
};

}  // namespace

Picture readPicture(const std::filesystem::path& path) {
    return PictureDecoder(path).decode();
}

}  // namespace layerlane
