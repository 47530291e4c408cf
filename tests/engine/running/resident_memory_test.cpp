#include <algorithm>

#include "core/base/platform/control_groups.h"
#include "core/plan/machine/machine.h"
#include "tests/engine/command_line.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// What the command line really holds in RAM, by the kernel's count, against its budget.
class ResidentMemoryTest : public QObject {
    Q_OBJECT

    /// A budget leaves a small run less than the whole reserve, for the sake of rehearsals. These runs are
    /// small in order to be quick, so they are allowed the rest, as a run of a real model would be.
    static int64_t allowedBy(int64_t budget) { return budget - budget / 9 + 32 * mebibyte; }

    /// The most that a process has held so far, without the code that it has paged in.
    class PeakWatch {
    public:
        explicit PeakWatch(const QProcess& process)
            : status_(concat("/proc/", process.processId(), "/status")) {}

        int64_t look() {
            const int64_t most = kernelFigure(status_, "VmHWM:").value_or(0);
            // Read afterwards, and kept at its largest, so that code is never taken for data.
            if (const auto code = kernelFigure(status_, "RssFile:")) {
                code_ = std::max(code_, *code);
                peak_ = std::max(peak_, (most - code_) * kibibyte);
            }
            return peak_;
        }

    private:
        std::filesystem::path status_;
        int64_t code_ = 0;
        int64_t peak_ = 0;
    };

    static QString promptOf(int tokens) { return " --input-ids " + QStringList(tokens, "5").join(','); }

    static QString randomFlags(std::mt19937& random) {
        const auto oneOf = [&](const QStringList& choices) {
            return " " + choices[static_cast<qsizetype>(random() % static_cast<size_t>(choices.size()))];
        };
        const bool verifies = random() % 3 == 0;
        QString flags = verifies ? "verify text" : "run text";
        flags += oneOf({"--batch 24 --max-new-tokens 24" + promptOf(2), "--max-new-tokens 40" + promptOf(90),
                        "--batch 4 --max-new-tokens 0" + promptOf(24)});
        flags += oneOf({"", "--fuse"});
        flags += oneOf({"", "--dtype bfloat16", "--store-as int8"});
        flags += oneOf({"", "--device-map disk.json", "--device-map disk.json --disk-reads buffered"});
        flags += oneOf({"--threads 1", "--threads 2"});
        if (verifies) return flags;
        flags += oneOf({"", "--outputs out.safetensors", "--outputs out.safetensors --temperature 1"});
        flags += oneOf({"--no-profile", "--trace trace.json", "--trace trace.json -o text.layerlane"});
        flags += oneOf({"", "--repeats 2", "--warm-ups 1"});
        return flags;
    }

    /// Every word of up to four letters is a token, and a merge of its start and its last letter.
    static std::string largeTokenizer(size_t size) {
        Json vocabulary = Json::object();
        Json merges = Json::array();
        std::vector<std::string> tokens{""};
        for (size_t start = 0; tokens.size() <= size; ++start) {
            for (char letter = 'a'; letter <= 'z'; ++letter) {
                if (start > 0) merges.push_back(concat(tokens[start], " ", letter));
                tokens.push_back(tokens[start] + letter);
                appendMember(vocabulary, tokens.back(), vocabulary.size());
            }
        }
        return dumpJson({{"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", merges}}}});
    }

    /// Runs it to its end, and gives the most that it held beyond what an idle engine does.
    int64_t heldBy(CommandLine& job) const {
        job.waitForStarted(-1);
        PeakWatch watch(job);
        int64_t peak = 0;
        while (job.state() != QProcess::NotRunning) {
            peak = watch.look();
            job.waitForFinished(2);
        }
        if (peak == 0) throw Error("The process's memory could not be read.");
        return peak - idle_;
    }

    TemporaryFolder folder_;
    int64_t idle_ = 0;

private Q_SLOTS:
    void initTestCase() {
        for (const char* name : {"text", "pictures"}) createFolder(folder_.path() / name);
        // One position's logits take 128 KiB, and one picture 2.3 MiB.
        Json config = {{"model_type", "llama"},   {"vocab_size", 32768},     {"hidden_size", 16},
                       {"intermediate_size", 64}, {"num_hidden_layers", 12}, {"num_attention_heads", 2}};
        writeModel(config, folder_.path() / "text", "float32");
        config.update(
            {{"model_type", "vit"}, {"image_size", 448}, {"patch_size", 64}, {"num_hidden_layers", 1}});
        writeModel(config, folder_.path() / "pictures", "float32");
        std::filesystem::copy(fixture("hub/clock.png"), folder_.path() / "clock.png");
        writeTextFile(folder_.path() / "disk.json", R"({"": "disk"})");

        CommandLine engine(folder_.path(), "serve");
        QVERIFY(engine.waitForReadyRead(-1));
        idle_ = PeakWatch(engine).look();
        QCOMPARE(engine.finish().status, 0);
        QCOMPARE_GT(idle_, 0);
    }

    void theBudgetHoldsWhateverTheFlags_data() {
        QTest::addColumn<QString>("flags");
        QTest::addColumn<int>("budgetMebibytes");
        QTest::newRow("a long trace")
            << "run text --max-new-tokens 250 --trace trace.json" + promptOf(2) << 16;
        QTest::newRow("verifying a batch")
            << "verify text --batch 128 --max-new-tokens 2" + promptOf(2) << 64;
        QTest::newRow("verifying many steps")
            << "verify text --batch 32 --max-new-tokens 24" + promptOf(2) << 24;
        QTest::newRow("repeated outputs")
            << "run text --max-new-tokens 2 --repeats 2 --outputs out.safetensors" + promptOf(600) << 100;
        QTest::newRow("many pictures") << "run pictures" + QString(" --image clock.png").repeated(30) << 24;
        for (unsigned seed = 0; seed < 8; ++seed) {
            std::mt19937 random(seed);
            QTest::addRow("seed %u", seed) << randomFlags(random) << 32;
        }
    }

    void theBudgetHoldsWhateverTheFlags() {
        QFETCH(const QString, flags);
        QFETCH(const int, budgetMebibytes);
        std::filesystem::remove(folder_.path() / "text.layerlane");
        CommandLine job(folder_.path(), flags + QString(" --max-memory 0=0,cpu=%1MiB").arg(budgetMebibytes));
        const int64_t held = heldBy(job);
        const CommandLine::Outcome outcome = job.finish();
        const std::string figures =
            concat(flags.toStdString(), ": held ", formatBytes(held), ". ", outcome.errors);
        QVERIFY2(outcome.status == 0, figures.c_str());
        QVERIFY2(held <= allowedBy(budgetMebibytes * mebibyte), figures.c_str());
        qInfo("%s", formatBytes(held).c_str());
    }

    void theModulesOfManyExpertsAreWithinTheBudget() {
        // The weights take 120 MiB, and the 20,000 modules more than that.
        const std::filesystem::path model = folder_.path() / "experts";
        createFolder(model);
        writeModel({{"model_type", "qwen3_moe"},
                    {"vocab_size", 64},
                    {"hidden_size", 64},
                    {"moe_intermediate_size", 32},
                    {"num_hidden_layers", 20},
                    {"num_attention_heads", 4},
                    {"num_experts", 256}},
                   model, "float32");
        constexpr int64_t budget = 256 * mebibyte;
        for (const char* command : {"run", "verify"}) {
            CommandLine job(folder_.path(),
                            QString("%1 experts --max-new-tokens 2 --input-ids 5,6 --max-memory 0=0,cpu=%2")
                                .arg(command)
                                .arg(budget));
            const int64_t held = heldBy(job);
            const CommandLine::Outcome outcome = job.finish();
            const std::string figures = concat(command, " held ", formatBytes(held), ". ", outcome.errors);
            QVERIFY2(outcome.status == 0 && held <= budget, figures.c_str());
            qInfo("%s", formatBytes(held).c_str());
        }
    }

    void aLargeTokenizerIsWithinTheBudget() {
        // The weights take 128 MiB, and the tokenizer about 50, or 100 while it loads.
        const std::filesystem::path model = folder_.path() / "wordy";
        createFolder(model);
        writeModel({{"model_type", "llama"},
                    {"vocab_size", 64},
                    {"hidden_size", 256},
                    {"intermediate_size", 1024},
                    {"num_hidden_layers", 32},
                    {"num_attention_heads", 4}},
                   model, "float32");
        writeTextFile(model / "tokenizer.json", largeTokenizer(250'000));
        for (const int64_t budget : {160 * mebibyte, 48 * mebibyte}) {
            CommandLine job(
                folder_.path(),
                QString("run wordy --max-new-tokens 2 --input-ids 5,6 --max-memory 0=0,cpu=%1").arg(budget));
            const int64_t held = heldBy(job);
            const CommandLine::Outcome outcome = job.finish();
            const std::string figures = concat("It held ", formatBytes(held), ". ", outcome.errors);
            QVERIFY2(held <= budget, figures.c_str());
            if (budget > 100 * mebibyte) {
                QVERIFY2(outcome.status == 0, figures.c_str());
            } else {
                VERIFY_CONTAINS(outcome.errors, "Loading the model's tokenizer takes");
            }
        }
    }
};

LAYERLANE_SUITE(ResidentMemoryTest)

}  // namespace layerlane::test

#include "resident_memory_test.moc"
