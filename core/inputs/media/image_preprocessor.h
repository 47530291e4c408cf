#pragma once

#include <filesystem>
#include <optional>

#include "core/base/json_view.h"
#include "core/inputs/media/picture_geometry.h"

namespace layerlane {

/// What a model's config says that it takes.
struct ImageInputShape {
    /// 3, or 1 for grey.
    int64_t channels = 3;
    int64_t height = 224;
    int64_t width = 224;
};

/// Turns pictures into pixel values, as transformers' ViT and ConvNeXt processors do.
class ImagePreprocessor {
public:
    /// What `settings` leave out is ViT's default, but for the size, which is the model's.
    ImagePreprocessor(const JsonView& settings, ImageInputShape model);
    static ImagePreprocessor fromFolder(const std::filesystem::path& folder, ImageInputShape model);

    /// These give [channels, height, width], and throw InputError if that is not what the model takes.
    Array process(const Picture& picture) const;
    Array processFile(const std::filesystem::path& path) const;
    /// Of a landscape that needs no file.
    Array sample() const;

private:
    /// ConvNeXt's way: a square that is this share of the shortest edge.
    void cropShare(const JsonView& size, const JsonView& share);
    PictureSize sizeAfterResizing(PictureSize size) const;
    Array normalised(const Picture& picture) const;

    ImageInputShape model_;
    /// At most one of these two is set.
    std::optional<PictureSize> exactSize_;
    std::optional<int64_t> shortestEdge_;
    ResizeFilter filter_;
    std::optional<PictureSize> crop_;
    double scale_;
    std::vector<float> means_;
    std::vector<float> deviations_;
};

}  // namespace layerlane
