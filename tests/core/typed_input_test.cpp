#include "core/base/control_characters.h"
#include "core/base/platform/file.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/platform/text_stream.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/base/units.h"
#include "core/plan/cost/fit.h"
#include "core/plan/machine/gpu_presets.h"
#include "core/plan/machine/machine.h"
#include "core/plan/planners/planner.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class TypedInputTest : public QObject {
    Q_OBJECT

    static MachineDescription readMachine(const char* text) {
        const Json json = parseJson(text, "machine");
        return MachineDescription::fromWritten(JsonView(json, "machine"));
    }

private Q_SLOTS:
    void countsAreDecimalAndTakeSuffixes() {
        const std::map<std::string, int64_t> counts{{"010", 10},         {"08", 8},       {" 32K ", 32768},
                                                    {"1.5k", 1536},      {"1M", 1048576}, {"32,768", 32768},
                                                    {"131_072", 131072}, {"4 096", 4096}, {"0", 0}};
        for (const auto& [text, count] : counts) QCOMPARE(parseCount(text).value_or(-1), count);
        for (const char* bad : {"", "k", "0x10", "1,5", "0,500", "1,5k", "4.096", "0.001k", "-1", "1e3",
                                "1,000,", "99999999999999999999", "99999999999999m"})
            QVERIFY2(!parseCount(bad), bad);
    }

    void anAmbiguousSizeIsNamed() {
        VERIFY_THROWS(InputError, "Write 24GiB, 24GB or 24MiB", parseSize("24"));
        VERIFY_THROWS(InputError, "without a unit", parseSize("2400.5"));
        VERIFY_THROWS(InputError, "'1,5GB' is not a size. Its comma is ambiguous",
                      MachineSettings::parseBudgets("cpu=1,5GB,0=1GB"));
        VERIFY_THROWS(InputError, "'1,5GB' is not a size",
                      MachineSettings::parseBudgets("{0: 1,5GB, cpu: 2GB}"));
        VERIFY_THROWS(InputError, "'1,5GB' is not a size", MachineSettings::parseSimulatedGpus("8GB,1,5GB"));
        QCOMPARE(MachineSettings::parseSimulatedGpus("1048576,2GB"),
                 (std::vector<int64_t>{mebibyte, 2'000'000'000}));
        VERIFY_THROWS(InputError, "24576MiB", MachineSettings::parseBudgets("0=24576"));
        QCOMPARE(parseSize("0"), 0);
        QCOMPARE(parseSize("24 B"), 24);
        QCOMPARE(parseSize("010\xC2\xA0MiB"), 10 * mebibyte);
    }

    void budgetsAreReadAsAccelerateTakesThem() {
        const std::map<Lane, int64_t> expected{
            {Lane::gpu(0), 8 * gibibyte}, {Lane::gpu(1), 0}, {Lane::cpu(), 16'000'000'000}};
        for (const char* text :
             {"0=8GiB,1=0,cpu=16GB", "cuda:0=8GiB, 1=0, CPU = 16 GB,", "0:8GiB,1:0,cpu:16GB",
              R"({0: "8GiB", 1: 0, "cpu": "16GB"})", R"({"0": 8589934592, "1": "0GiB", "cpu": 16e9})",
              "max_memory = {\n 0: '8GiB',  # the card\n 1: 0,\n 'cpu': 16_000_000_000,\n}",
              "{0: 8589934592,1: 0, cpu: 16GB}"})
            QCOMPARE(MachineSettings::parseBudgets(text), expected);
        VERIFY_THROWS(InputError, "two budgets",
                      MachineSettings::parseBudgets("{0: '1GB', 'cuda:0': '2GB'}"));
        VERIFY_THROWS(InputError, "'mps' is not a lane", MachineSettings::parseBudgets("{'mps': '1GB'}"));
        VERIFY_THROWS(InputError, "'24 * 1024**3' is not a size",
                      MachineSettings::parseBudgets("{0: 24 * 1024**3}"));
        VERIFY_THROWS(InputError, "without a unit", MachineSettings::parseBudgets("{0: 24}"));
    }

    void cardsAreKnownByTheNamesThatPeopleUse() {
        const auto listed = [](const char* text) { return join(gpuPresetsListed(text), ","); };
        QCOMPARE(listed("RTX 4090, rtx4090, 4090, NVIDIA GeForce RTX 4090 24GB"),
                 "rtx-4090,rtx-4090,rtx-4090,rtx-4090");
        QCOMPARE(listed("2x RTX 3090 + Tesla T4 x 2"), "rtx-3090,rtx-3090,t4,t4");
        QCOMPARE(listed("NVIDIA A100-SXM4-40GB,NVIDIA H100 80GB HBM3,4060 Ti"), "a100-40,h100,rtx-4060-ti");
        for (const DescribedDevice& preset : gpuPresets()) {
            QCOMPARE(gpuPresetNamed(preset.preset), preset);
            QCOMPARE(gpuPresetNamed(preset.name), preset);
        }
        VERIFY_THROWS(InputError, "'A100' is ambiguous. Name a100-40 or a100-80", listed("A100"));
        for (const char* other :
             {"RTX 4070 Ti", "RTX 3080 12GB", "RTX 4090 Laptop GPU", "H100 PCIe", "L40", ""})
            VERIFY_THROWS(InputError, "is not a preset", listed(other));
    }

    void aMachinesFileIsReadWholeOrRefused() {
        VERIFY_THROWS(InputError,
                      "'gpus[0].memory_gbps' is not a key of a machine. Did you mean 'memory_gb_per_s'",
                      readMachine(R"({"gpus": [{"memory": "24GiB", "memory_gbps": 2000}]})"));
        VERIFY_THROWS(InputError, "Did you mean 'gpus'", readMachine(R"({"gpu": ["t4"]})"));
        VERIFY_THROWS(InputError, "'disk.write'",
                      readMachine(R"({"disk": {"read_gb_per_s": 1, "write": 1}})"));
        for (const char* text : {R"({"cpu": {"memory": 24}})", R"({"cpu": {"memory": "24"}})",
                                 R"({"gpus": [{"memory": 24576}]})", R"({"gpus": [{"memory": 24.0}]})"})
            VERIFY_THROWS(InputError, "ambiguous without a unit", readMachine(text));
        QCOMPARE(readMachine(R"({"_note": "mine", "gpus": ["RTX 3060"]})").gpus.front().memory,
                 12 * gibibyte);
    }

    void theUsualSlipsInJsonAreNamed() {
        VERIFY_THROWS(InputError, "It is empty", readMachine(" \n"));
        VERIFY_THROWS(InputError, "code fence", readMachine("```json\n{}\n```"));
        VERIFY_THROWS(InputError, "Remove the comment", readMachine("{\n  // mine\n}"));
        VERIFY_THROWS(InputError, "double quotes", readMachine("{'gpus': []}"));
        VERIFY_THROWS(InputError, "comma after the last item", readMachine("{\"gpus\": [\"t4\"],\r\n}"));
        VERIFY_THROWS(InputError, "'disk.read_gb_per_s' is NaN.",
                      readMachine(R"({"disk": {"read_gb_per_s": NaN}})"));
    }

    void cardsBeforeAmpereMultiplyBfloat16AtTheirFloat32Rate() {
        const auto share = [](const DescribedDevice& card) {
            return card.rates(Rates::typicalGpu()).bfloat16Share;
        };
        QCOMPARE(share(gpuPresetNamed("Tesla T4")), 8.1 / 65);
        QCOMPARE(share(gpuPresetNamed("Tesla V100-SXM2-32GB")), 15.7 / 125);
        QCOMPARE(share(gpuPresetNamed("GeForce RTX 2080 Ti")), 13.4 / 53.8);
        QCOMPARE(share(gpuPresetNamed("RTX 3060")), 1.0);
        const MachineDescription machine =
            readMachine(R"({"gpus": [{"memory": "8GB", "fp16_tflops": 40, "bf16_tflops": 10}]})");
        QCOMPARE(share(machine.gpus.front()), 0.25);
        QCOMPARE(readMachine(dumpJson(machine.toJson()).c_str()).gpus, machine.gpus);
    }

    void memoryThatIsSharedIsCountedOnce() {
        const Outline outline = toyOutline();
        const PlanRequest request = PlanRequest::of({.context = 16});
        for (const int mebibytes : {200, 300, 400}) {
            const Json device = {{"memory", mebibytes * mebibyte}};
            Json described = {{"gpus", Json::array({device})}, {"cpu", device}};
            described["gpus"][0]["shares_cpu_memory"] = true;
            // So slow that the card is worth the memory that its context takes.
            described["cpu"]["memory_gb_per_s"] = 0.1;
            const Machine machine = toyMachine({{Lane::cpu(), gibibyte}}).with({.described = described});
            const Fit fit(Layout(outline, makePlan(outline, machine, request)), machine, request.fitShape);
            QVERIFY2(fit.fits(), fit.describeShortfall().c_str());
            const LaneUse& card = fit.lanes().at(Lane::gpu(0));
            QVERIFY(card.weights > 0);
            QVERIFY(card.peak() + fit.lanes().at(Lane::cpu()).peak() <= mebibytes * mebibyte / 10 * 9);
        }
    }

    void aPromptIsTheSameHoweverItsFileWasSaved() {
        const TemporaryFolder folder;
        const auto read = [&](const std::string& bytes) {
            writeTextFile(folder.path() / "prompt.txt", bytes);
            return readPromptFile(utf8(folder.path() / "prompt.txt"));
        };
        for (const char* bytes : {"é \nb", "é \nb\n", "é \r\nb\r\n", "é \rb\r", "\xEF\xBB\xBFé \nb"})
            QCOMPARE(read(bytes), "é \nb");
        QCOMPARE(read(std::string("\xFF\xFE\xE9\0\r\0\n\0", 8)), "é");
        QCOMPARE(read("a\n\n"), "a\n");
        VERIFY_THROWS(InputError, "line 2 is not UTF-8", read("a\ncaf\xE9 b"));
        VERIFY_THROWS(InputError, "line 1 is not UTF-8", read(std::string("a\0b\0", 4)));
        VERIFY_THROWS(InputError, "is empty", read("\n"));
    }

    void controlsThatAreNotAsciiAreSpelledOutToo() {
        const auto character = [](char16_t code) { return QString(QChar(code)).toStdString(); };
        const std::string name =
            concat("é你🙂", character(0x9b), character(0x202e), character(0x2066), "\x7f");
        QCOMPARE(printable(name + "\x9b\xC2"), R"(é你🙂\u009b\u202e\u2066\x7f\x9b\xc2)");
        QCOMPARE(printableLine("a\nb\tc"), R"(a\nb\tc)");
        QCOMPARE(dumpJson(name), R"("é你🙂\u009b\u202e\u2066\u007f")");
        QCOMPARE(parseJson(dumpJson(name), "name").get<std::string>(), name);
    }
};

LAYERLANE_SUITE(TypedInputTest)

}  // namespace layerlane::test

#include "typed_input_test.moc"
