#include <algorithm>
#include <numeric>
#include <set>

#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/inputs/media/audio_preprocessor.h"
#include "core/inputs/media/image_preprocessor.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// Expected values come from tests/reference/make_media.py.
class MediaTest : public QObject {
    Q_OBJECT

    static void addCases(const std::string& file) {
        QTest::addColumn<std::string>("description");
        for (const Json& row : readJsonFile(fixture("media/" + file)))
            QTest::newRow(row["name"].get<std::string>().c_str()) << dumpJson(row);
    }

    /// With no settings, the folder has no file.
    static void writeSettings(const TemporaryFolder& folder, const Json& settings) {
        if (!settings.empty()) writeTextFile(folder.path() / "preprocessor_config.json", dumpJson(settings));
    }

    static void compareArray(const Array& array, const Json& expected, double tolerance,
                             double meanTolerance) {
        COMPARE_JSON(Json(array.shape), expected["shape"]);
        double worst = 0;
        for (size_t i = 0; i < expected["places"].size(); ++i) {
            const double value = array.values.at(expected["places"][i].get<size_t>());
            QVERIFY(std::isfinite(value));
            worst = std::max(worst, std::abs(value - expected["values"][i].get<double>()));
        }
        QCOMPARE_LE(worst, tolerance);
        const double sum = std::accumulate(array.values.begin(), array.values.end(), 0.0);
        QCOMPARE_LE(std::abs(sum / static_cast<double>(array.values.size()) - expected["mean"].get<double>()),
                    meanTolerance);
    }

    static ImagePreprocessor forPictures(const std::string& settings, ImageInputShape model = {}) {
        const Json json = parseJson(settings, "");
        return {JsonView(json, "preprocessor_config.json"), model};
    }

    static AudioPreprocessor forSounds(const std::string& settings, AudioInputShape model = {}) {
        const Json json = parseJson(settings, "");
        return {JsonView(json, "preprocessor_config.json"), model};
    }

    static std::string bytesOf(const std::string& name) { return bytesOfFile(fixture("media/" + name)); }

    std::filesystem::path fileOf(const std::string& bytes) const {
        writeTextFile(scratch_.path() / "input", bytes);
        return scratch_.path() / "input";
    }

    TemporaryFolder scratch_;

private Q_SLOTS:
    void picturesMatchTransformers_data() { addCases("pictures.json"); }

    void picturesMatchTransformers() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        const TemporaryFolder folder;
        writeSettings(folder, row["settings"]);
        const auto preprocessor =
            ImagePreprocessor::fromFolder(folder.path(), {row["shape"][0], row["shape"][1], row["shape"][2]});
        compareArray(preprocessor.processFile(fixture("media/" + row["file"].get<std::string>())), row, 1e-6,
                     1e-7);
    }

    void soundsMatchTransformers_data() { addCases("sounds.json"); }

    void soundsMatchTransformers() {
        QFETCH(const std::string, description);
        const Json row = parseJson(description, "");
        if (isUnderWine() && row["file"].get<std::string>().ends_with(".flac"))
            QSKIP("The libsndfile that is built for Wine reads no FLAC.");
        const TemporaryFolder folder;
        writeSettings(folder, row["settings"]);
        const AudioFeatures features =
            AudioPreprocessor::fromFolder(folder.path(), {row["shape"][0], row["shape"][1]})
                .processFile(fixture("media/" + row["file"].get<std::string>()));
        QCOMPARE(features.wasCut, row["cut"].get<bool>());
        compareArray(features.array, row, 1e-4, 1e-5);
    }

    void settingsMayBeInTheProcessorsFile() {
        const TemporaryFolder folder;
        writeTextFile(folder.path() / "processor_config.json",
                      R"({"image_processor": {"image_mean": 3, "image_std": 2}})");
        const Array black = ImagePreprocessor::fromFolder(folder.path(), {1, 1, 2}).process(Picture({5, 5}));
        QCOMPARE(black.values, (std::vector<float>{-1.5, -1.5}));
    }

    void samplesHaveTheModelsShape() {
        const Array picture = forPictures("{}", {3, 30, 40}).sample();
        QCOMPARE(picture.shape, (std::vector<int64_t>{3, 30, 40}));
        QVERIFY(std::set(picture.values.begin(), picture.values.end()).size() > 50);
        const AudioFeatures whole = forSounds("{}").sample();
        QCOMPARE(whole.array.shape, (std::vector<int64_t>{80, 3000}));
        QVERIFY(whole.seconds == 2 && !whole.wasCut);
        const AudioFeatures part = forSounds("{}", {8, 50}).sample();
        QCOMPARE(part.array.shape, (std::vector<int64_t>{8, 50}));
        QVERIFY(part.seconds == 0.5 && part.wasCut);
    }

    void namesWhatIsWrongWithAPicture() {
        const auto read = [&](const std::string& bytes) { forPictures("{}").processFile(fileOf(bytes)); };
        VERIFY_THROWS(InputError, "absent.png", forPictures("{}").processFile(fixture("absent.png")));
        VERIFY_THROWS(InputError, "is empty", read(""));
        VERIFY_THROWS(InputError, "not a PNG, JPEG or BMP", read(bytesOf("mono.wav")));
        VERIFY_THROWS(InputError, "is a web page", read("<!DOCTYPE html>"));
        VERIFY_THROWS(InputError, "cut short", read(bytesOf("colour.png").substr(0, 700)));
        VERIFY_THROWS(InputError, "cut short", read(bytesOf("colour.bmp").substr(0, 700)));
        VERIFY_THROWS(InputError, "Premature end", read(bytesOf("colour.jpg").substr(0, 700)));
        VERIFY_THROWS(InputError, "8224 × 24672 pixels",
                      read(bytesOf("colour.bmp").replace(18, 2, "  ").replace(22, 2, "``")));
        VERIFY_THROWS(InputError, "too long and thin", forPictures("{}").process(Picture({1000000, 1})));
    }

    void namesWhatIsWrongWithASound() {
        const auto read = [&](const std::string& bytes) { forSounds("{}").processFile(fileOf(bytes)); };
        VERIFY_THROWS(InputError, "absent.wav", forSounds("{}").processFile(fixture("absent.wav")));
        VERIFY_THROWS(InputError, "is empty", read(""));
        VERIFY_THROWS(InputError, "cannot be read as sound", read(bytesOf("colour.png")));
        VERIFY_THROWS(InputError, "holds no sound", read(bytesOf("mono.wav").substr(0, 44)));
        VERIFY_THROWS(InputError, "has 257 samples a second",
                      read(bytesOf("mono.wav").replace(24, 2, "\1\1")));
        VERIFY_THROWS(InputError, "not numbers", read(bytesOf("float_48000.wav").replace(400, 8, 8, '\xFF')));
    }

    void namesWhatIsWrongWithTheSettings() {
        VERIFY_THROWS(InputError, "'resample'", forPictures(R"({"resample": 6})"));
        VERIFY_THROWS(InputError, "'size.width'", forPictures(R"({"size": {"height": 5, "width": 0}})"));
        VERIFY_THROWS(InputError, "each of the model's 3 channels", forPictures(R"({"image_mean": [1, 2]})"));
        VERIFY_THROWS(InputError, "above zero", forPictures(R"({"image_std": 0})"));
        VERIFY_THROWS(InputError, "4 channels", forPictures("{}", {.channels = 4}));
        VERIFY_THROWS(InputError, "but the model takes 224 × 224", forPictures(R"({"size": 256})").sample());
        VERIFY_THROWS(InputError, "'feature_size'", forSounds(R"({"feature_size": 128})"));
        VERIFY_THROWS(InputError, "gives 1000 frames", forSounds(R"({"chunk_length": 10})"));
        VERIFY_THROWS(InputError, "'n_fft'", forSounds("{}", {80, 2}));
    }
};

LAYERLANE_SUITE(MediaTest)

}  // namespace layerlane::test

#include "media_test.moc"
