#include <cmath>

#include "core/base/json_view.h"
#include "core/base/module_path.h"
#include "core/base/platform/file.h"
#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/units.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class BaseTest : public QObject {
    Q_OBJECT

private Q_SLOTS:
    void sizesAreReadInTheirUnits() {
        QCOMPARE(parseSize("8GiB"), 8 * gibibyte);
        QCOMPARE(parseSize(" 8 gb "), 8000000000);
        QCOMPARE(parseSize("7.5G"), 7500000000);
        QCOMPARE(parseSize("1.5kib"), 1536);
        QCOMPARE(parseSize("1234"), 1234);
        for (const char* bad : {"", "GiB", "-1GiB", "8 gigs", "1,5GiB", "nan", "inf", "9999999TiB"}) {
            VERIFY_THROWS(InputError, "is not a size", parseSize(bad));
        }
    }

    void figuresUseTheLargestFittingUnit() {
        QCOMPARE(formatBytes(0), "0 B");
        QCOMPARE(formatBytes(1023), "1023 B");
        QCOMPARE(formatBytes(1536), "1.50 KiB");
        QCOMPARE(formatBytes(gibibyte - 1), "1.00 GiB");
        QCOMPARE(formatSeconds(0.0123), "12.3 ms");
        QCOMPARE(formatSeconds(0.9999), "1.00 s");
        QCOMPARE(formatSeconds(std::nan("")), "–");
        QCOMPARE(formatCount(124439808), "124 M");
    }

    void pathsMatchByWholeSegments() {
        QVERIFY(isWithin("layers.1.mlp", "layers.1"));
        QVERIFY(isWithin("layers.1", ""));
        QVERIFY(!isWithin("layers.10", "layers.1"));
        QCOMPARE(nearestName("layers.3", {"model.norm", "model.layers.3"}), "model.layers.3");
        QCOMPARE(nearestName("lm_haed", {"model", "lm_head"}), "lm_head");
    }

    void controlCharactersCannotReachATerminal() { QCOMPARE(printable("a\x1b[2J\n"), "a\\x1b[2J\n"); }

    void jsonKeepsOrderAndTakesPythonsFloats() {
        COMPARE_JSON(parseJson(R"({"z": NaN, "m": -Infinity})", "test"),
                     parseJson(R"({"z": {"__float__": "NaN"}, "m": {"__float__": "-Infinity"}})", "test"));
        COMPARE_JSON(parseJson(dumpJson("\"NaN"), "test"), "\"NaN");
    }

    void badJsonNamesTheFileAndThePlace() {
        VERIFY_THROWS(InputError, "a.json is not valid JSON: parse error at line 2",
                      parseJson("{\n,}", "a.json"));
        VERIFY_THROWS(InputError, "'k' appears twice", parseJson(R"({"k": 1, "k": 2})", "a.json"));
        VERIFY_THROWS(InputError, "levels deep", parseJson(std::string(100000, '['), "a.json"));
        QCOMPARE(dumpJson(parseJson(R"({"k": 1, "k": 2})", "", DuplicateKeys::LastWins)), R"({"k":2})");
    }

    void viewsNameTheKeyAtFault() {
        const Json json = parseJson(R"({"a": {"list": [1, "two"], "big": 18446744073709551615}})", "");
        const JsonView view(json, "a.json");
        VERIFY_THROWS(InputError, R"(a.json: 'a.list[1]' is "two")", view["a"]["list"].integers());
        VERIFY_THROWS(InputError, "'a.b' is missing", view["a"]["b"].text());
        VERIFY_THROWS(InputError, "must be a whole number", view["a"]["big"].integer());
        QCOMPARE(view["absent"]["too"].integerOr(7), 7);
    }

    void textFilesFromWindowsEditorsAreRead() {
        using namespace std::string_view_literals;
        const TemporaryFolder folder;
        for (const auto bytes : {"\xEF\xBB\xBF\xC3\xA9!"sv, "\xFF\xFE\xE9\0!\0"sv, "\xFE\xFF\0\xE9\0!"sv}) {
            writeTextFile(folder.path() / "text", bytes);
            QCOMPARE(readTextFile(folder.path() / "text"), "é!");
        }
    }

    void theMarkNamesTheEncodingAndDamageIsRefused() {
        using namespace std::string_view_literals;
        const TemporaryFolder folder;
        const auto read = [&](std::string_view bytes) {
            writeTextFile(folder.path() / "text", bytes);
            return readTextFile(folder.path() / "text");
        };
        QCOMPARE(read("\xFF\xFE\0\0\xE9\0\0\0"sv), "é");
        QCOMPARE(read("\xFF\xFE\x3D\xD8\x42\xDE"), "🙂");
        // Each of these grows from two bytes to three.
        QCOMPARE(read("\xFE\xFF\x4F\x60\x59\x7D\x4F\x60\x59\x7D"), "你好你好");
        for (const char* onlyMark : {"", "\xEF\xBB\xBF", "\xFF\xFE"}) QCOMPARE(read(onlyMark), "");
        VERIFY_THROWS(InputError, "starts as UTF-16LE but is not", read("\xFF\xFE\x3D\xD8!\0"sv));
        VERIFY_THROWS(InputError, "starts as UTF-8 but is not", read("\xEF\xBB\xBF\xE9!"));
    }

    void anAbandonedWriteLeavesTheOldFileAndNoLitter() {
        const TemporaryFolder folder;
        writeTextFile(folder.path() / "file", "old");
        AtomicFile(folder.path() / "file").write("new");
        QCOMPARE(readTextFile(folder.path() / "file"), "old");
        QCOMPARE(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
    }

    void writingKeepsLinksAndPermissions() {
        SKIP_WITHOUT_LINKS();
        const TemporaryFolder folder;
        const auto target = folder.path() / "target";
        writeTextFile(target, "old");
        std::filesystem::permissions(target, std::filesystem::perms::owner_all);
        const std::filesystem::perms chosen = std::filesystem::status(target).permissions();
        std::filesystem::create_symlink(target, folder.path() / "link");
        writeTextFile(folder.path() / "link", "new");
        QCOMPARE(readTextFile(target), "new");
        QCOMPARE(std::filesystem::status(target).permissions(), chosen);
    }

    void hostMemoryIsPlausible() {
        QVERIFY(hostMemory().available > 0);
        QVERIFY(hostMemory().available <= hostMemory().total);
    }
};

LAYERLANE_SUITE(BaseTest)

}  // namespace layerlane::test

#include "base_test.moc"
