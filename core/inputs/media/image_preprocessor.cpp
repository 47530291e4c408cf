#include "core/inputs/media/image_preprocessor.h"

#include <algorithm>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/inputs/media/built_in_samples.h"
#include "core/inputs/media/picture_file.h"
#include "core/inputs/media/preprocessor_settings.h"

namespace layerlane {
namespace {

constexpr int64_t longestPictureEdge = 8192;

/// Older files give one number for a square, or a list.
PictureSize readPictureSize(const JsonView& setting, PictureSize usual) {
    const auto edge = [](const JsonView& number) { return number.integer(1, longestPictureEdge); };
    if (!setting) return usual;
    if (setting.json().is_number()) return {edge(setting), edge(setting)};
    if (!setting.json().is_array()) return {edge(setting["height"]), edge(setting["width"])};
    const std::vector<JsonView> edges = setting.elements();
    if (edges.size() != 2) setting.expect("a height and a width");
    return {edge(edges[0]), edge(edges[1])};
}

std::vector<float> readPerChannel(const JsonView& setting, int64_t channels) {
    std::vector<float> values;
    if (setting.json().is_array()) {
        for (const JsonView& element : setting.elements())
            values.push_back(static_cast<float>(element.number()));
    } else {
        values.assign(channels, static_cast<float>(setting.numberOr(0.5)));
    }
    if (std::ssize(values) != channels)
        setting.expect(concat("a number for each of the model's ", channels, " channels"));
    return values;
}

/// ITU-R 601 luma, in Pillow's fixed point.
Picture greyOf(const Picture& picture) {
    Picture grey(picture.size, 1);
    for (size_t i = 0; i < grey.bytes.size(); ++i) {
        const uint8_t* pixel = &picture.bytes[i * 3];
        grey.bytes[i] =
            static_cast<uint8_t>((pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16);
    }
    return grey;
}

}  // namespace

ImagePreprocessor::ImagePreprocessor(const JsonView& settings, ImageInputShape model)
    : model_(model),
      filter_(static_cast<ResizeFilter>(settings["resample"].integerOr(
          static_cast<int64_t>(ResizeFilter::Bilinear), 0, static_cast<int64_t>(ResizeFilter::Hamming)))),
      scale_(settings["do_rescale"].flagOr(true) ? settings["rescale_factor"].numberOr(1.0 / 255) : 1) {
    if (model.channels != 1 && model.channels != 3)
        throw InputError(concat("The model takes pictures of ", model.channels,
                                " channels, and a picture file gives 1 or 3."));
    if (std::min(model.height, model.width) < 1 || std::max(model.height, model.width) > longestPictureEdge)
        throw InputError(concat("The model's 'image_size' must be from 1 to ", longestPictureEdge, "."));
    if (settings["do_resize"].flagOr(true)) {
        const JsonView size = settings["size"];
        if (settings["crop_pct"]) {
            cropShare(size.json().is_object() ? size["shortest_edge"] : size, settings["crop_pct"]);
        } else if (size.json().contains("shortest_edge") && size["shortest_edge"]) {
            if (size["longest_edge"]) size.expect("a height and a width, or a shortest edge alone");
            shortestEdge_ = size["shortest_edge"].integer(1, longestPictureEdge);
        } else {
            exactSize_ = readPictureSize(size, {model.height, model.width});
        }
    }
    if (settings["do_center_crop"].flagOr(false))
        crop_ = readPictureSize(settings["crop_size"], {model.height, model.width});
    means_.assign(model.channels, 0);
    deviations_.assign(model.channels, 1);
    if (!settings["do_normalize"].flagOr(true)) return;
    means_ = readPerChannel(settings["image_mean"], model.channels);
    deviations_ = readPerChannel(settings["image_std"], model.channels);
    if (std::ranges::min(deviations_) <= 0) settings["image_std"].expect("above zero");
}

void ImagePreprocessor::cropShare(const JsonView& size, const JsonView& share) {
    constexpr int64_t uncroppedFrom = 384;
    const int64_t edge = size.integerOr(model_.height, 1, longestPictureEdge);
    const bool isShare = share.number() >= 0.1 && share.number() <= 1;
    if (!isShare) share.expect("a number from 0.1 to 1");
    (edge < uncroppedFrom ? crop_ : exactSize_) = PictureSize{edge, edge};
    if (crop_) shortestEdge_ = static_cast<int64_t>(static_cast<double>(edge) / share.number());
}

ImagePreprocessor ImagePreprocessor::fromFolder(const std::filesystem::path& folder, ImageInputShape model) {
    return {PreprocessorSettings(folder, "image_processor").view(), model};
}

PictureSize ImagePreprocessor::sizeAfterResizing(PictureSize size) const {
    if (!shortestEdge_) return exactSize_.value_or(size);
    const int64_t shortest = std::min(size.height, size.width);
    return {size.height * *shortestEdge_ / shortest, size.width * *shortestEdge_ / shortest};
}

Array ImagePreprocessor::process(const Picture& picture) const {
    if (picture.channels == 3 && model_.channels == 1) return process(greyOf(picture));
    const PictureSize size = sizeAfterResizing(picture.size);
    const std::string described =
        concat("A picture of ", picture.size.width, " × ", picture.size.height, " pixels");
    // The rows are resized first, while there are still as many as before.
    if (size.width > Picture::mostPixels / std::max(size.height, picture.size.height))
        throw InputError(described + " is too long and thin to be resized. Crop it first.");
    if (const PictureSize last = crop_.value_or(size); last != PictureSize{model_.height, model_.width}) {
        throw InputError(concat(described, " becomes ", last.width, " × ", last.height,
                                " under preprocessor_config.json, but the model takes ", model_.width, " × ",
                                model_.height,
                                ". Correct that file, or give a picture of the model's size."));
    }
    const Picture scaled = size == picture.size ? picture : resized(picture, size, filter_);
    return normalised(centreOf(scaled, crop_.value_or(size)));
}

Array ImagePreprocessor::normalised(const Picture& picture) const {
    Array array{{model_.channels, picture.size.height, picture.size.width}};
    array.values.reserve(picture.bytes.size());
    for (int64_t channel = 0; channel < model_.channels; ++channel) {
        // A grey picture serves for each channel.
        for (size_t at = channel % picture.channels; at < picture.bytes.size(); at += picture.channels)
            array.values.push_back((static_cast<float>(picture.bytes[at] * scale_) - means_[channel]) /
                                   deviations_[channel]);
    }
    return array;
}

Array ImagePreprocessor::processFile(const std::filesystem::path& path) const {
    return process(readPicture(path));
}

Array ImagePreprocessor::sample() const {
    return process(samplePicture({model_.height, model_.width}));
}

}  // namespace layerlane
