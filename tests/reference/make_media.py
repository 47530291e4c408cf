"""Write small pictures and sounds in many forms, and what transformers' processors make of them."""

from typing import Any

import numpy as np
import soundfile
import soxr
from make_text import FIXTURES, write_rows
from PIL import Image
from transformers import ViTImageProcessorPil, WhisperFeatureExtractor
from transformers.image_utils import load_image

MEDIA = FIXTURES / "media"
ORIENTATION = 0x0112


def write_pictures() -> list[str]:
    y, x = np.mgrid[:22, :29]
    noise = np.random.default_rng(0).integers(0, 256, x.shape)
    colour = Image.fromarray(np.dstack([x * 9, (x // 3 + y // 4) % 2 * 255, noise]).astype(np.uint8))
    alpha = colour.copy()
    alpha.putalpha(Image.fromarray((y * 12).astype(np.uint8)))
    pictures: dict[str, tuple[Image.Image, dict[str, Any]]] = {
        "colour.png": (colour, {}),
        "grey.png": (colour.convert("L"), {}),
        "alpha.png": (alpha, {}),
        "grey_alpha.png": (alpha.convert("LA"), {}),
        "palette.png": (colour.quantize(12), {"transparency": 1}),
        "one_bit.png": (colour.convert("1"), {}),
        "colour.bmp": (colour, {}),
        "palette.bmp": (colour.quantize(12), {}),
        "colour.jpg": (colour, {}),
        "progressive.jpg": (colour, {"progressive": True, "subsampling": 0}),
        "grey.jpg": (colour.convert("L"), {}),
        "inks.jpg": (Image.merge("CMYK", alpha.split()), {}),
    }
    for orientation in range(2, 9):
        exif = Image.Exif()
        exif[ORIENTATION] = orientation
        pictures[f"turned_{orientation}.jpg"] = (colour.crop((0, 0, 11, 8)), {"exif": exif, "optimize": True})
    for name, (picture, options) in pictures.items():
        picture.save(MEDIA / name, **options)
    return list(pictures)


def write_sounds() -> list[str]:
    sounds = {
        "mono.wav": (16000, 1, 0.3, "PCM_16"),
        "stereo_44100.wav": (44100, 2, 0.05, "PCM_24"),
        "float_48000.wav": (48000, 1, 0.05, "FLOAT"),
        "long_8000.wav": (8000, 1, 1.2, "PCM_U8"),
        "stereo_22050.flac": (22050, 2, 0.1, "PCM_16"),
    }
    generator = np.random.default_rng(0)
    for name, (rate, channels, seconds, subtype) in sounds.items():
        time = np.arange(int(rate * seconds))[:, None] / rate
        chirps = np.sin(2 * np.pi * (200 * np.arange(1, channels + 1) + 1200 * time) * time)
        soundfile.write(MEDIA / name, 0.4 * chirps + 0.05 * generator.normal(size=chirps.shape), rate, subtype)
    return list(sounds)


def summary(array: np.ndarray) -> dict[str, Any]:
    """The whole would be large, so keep the mean, and about 60 values that are not the least, as padding is."""
    places = np.unique(np.random.default_rng(0).choice(np.flatnonzero(array > array.min()), 60))
    values = [round(float(value), 6) for value in array.ravel()[places]]
    return {"shape": array.shape, "mean": array.mean(dtype=np.float64), "places": places.tolist(), "values": values}


def picture_case(name: str, file: str, settings: dict[str, Any], mode: str = "RGB") -> dict[str, Any]:
    picture = load_image(str(MEDIA / file)).convert(mode)
    array = np.asarray(ViTImageProcessorPil(**settings)(picture)["pixel_values"][0])
    return {"name": name, "file": file, "settings": settings} | summary(array)


def sound_case(name: str, file: str, settings: dict[str, Any]) -> dict[str, Any]:
    extractor = WhisperFeatureExtractor(**settings)
    samples, rate = soundfile.read(MEDIA / file, dtype="float32", always_2d=True)
    # What transformers' load_audio has librosa do.
    samples = soxr.resample(samples.mean(axis=1), rate, extractor.sampling_rate, quality="HQ")
    array = extractor(samples, sampling_rate=extractor.sampling_rate)["input_features"][0]
    case = {"name": name, "file": file, "settings": settings, "cut": len(samples) > extractor.n_samples}
    return case | summary(array)


def main() -> None:
    MEDIA.mkdir(exist_ok=True)
    pictures = [picture_case(file, file, {"size": {"height": 12, "width": 17}}) for file in write_pictures()]
    imagenet = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    settings: dict[str, dict[str, Any]] = {
        "defaults": {},
        "one number": {"size": 16, "image_mean": 0.4, "image_std": 0.3},
        "shortest edge": {"size": {"shortest_edge": 15}, "do_center_crop": True, "crop_size": 12} | imagenet,
        "border": {"do_resize": False, "do_center_crop": True, "crop_size": {"height": 27, "width": 20}},
        "unscaled": {"size": [7, 29], "do_rescale": False, "do_normalize": False},
        "other scale": {"size": 8, "rescale_factor": 0.01, "do_normalize": False},
    }
    settings |= {f"filter {n}": {"size": {"height": 50, "width": 9}, "resample": n} for n in range(6)}
    pictures += [picture_case(name, "colour.png", setting) for name, setting in settings.items()]
    pictures.append(picture_case("grey model", "colour.png", {"size": 9, "image_mean": [0.1], "image_std": [2]}, "L"))
    write_rows(MEDIA / "pictures.json", pictures)

    sounds = [sound_case(file, file, {"chunk_length": 1}) for file in write_sounds()]
    unusual = {"chunk_length": 1, "feature_size": 24, "sampling_rate": 22050, "n_fft": 462, "hop_length": 200}
    sounds.append(sound_case("defaults", "mono.wav", {}))
    sounds.append(sound_case("128 bins", "mono.wav", {"chunk_length": 2, "feature_size": 128}))
    sounds.append(sound_case("unusual", "stereo_22050.flac", unusual | {"padding_value": 0.01}))
    write_rows(MEDIA / "sounds.json", sounds)


if __name__ == "__main__":
    main()
