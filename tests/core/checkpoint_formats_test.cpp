#include <cstring>
#include <numeric>
#include <random>

#include "core/base/platform/system.h"
#include "core/base/platform/temporary_folder.h"
#include "core/base/strings.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/formats/byte_reader.h"
#include "core/checkpoint/formats/file_views.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/formats/zip.h"
#include "core/checkpoint/limits.h"
#include "tests/support/memory_files.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class CheckpointFormatsTest : public QObject {
    Q_OBJECT

    static std::filesystem::path sample(const std::string& name) {
        return fixture("checkpoints/small/" + name);
    }

    /// Every name, type, shape and value.
    static std::string contentsOf(const TensorIndex& tensors) {
        std::string text;
        for (const auto& [name, tensor] : tensors) {
            const std::string values = tensor.file->readString(tensor.offset, tensor.bytes);
            text += concat(name, " ", tensor.dtype.name, formatShape(tensor.shape),
                           QByteArray::fromStdString(values).toHex().toStdString(), "\n");
        }
        return text;
    }

    static TensorIndex parse(const std::string& bytes, const std::string& name = "x.bin") {
        MemoryFiles files;
        files.contents[name] = bytes;
        return Checkpoint::read(files, name).tensors;
    }

    static TensorIndex open(const std::filesystem::path& path) {
        const ModelFolder folder(path);
        const ModelFolder::Weights weights = folder.findWeights();
        if (weights.name.empty()) throw InputError(weights.whyNone);
        return Checkpoint::read(folder.files(), weights.name).tensors;
    }

    static std::string repeated(const std::string& text, int64_t times) {
        return QByteArray::fromStdString(text).repeated(times).toStdString();
    }

    static std::string safetensorsWith(const std::string& header) {
        std::string bytes;
        appendNumber<uint64_t>(bytes, header.size());
        return bytes + header;
    }

    TensorIndex parsePickle(const std::string& program) const {
        ZipWriter archive(folder_->path() / "x.pt");
        archive.add("x/data.pkl", [&](AtomicFile& file) { file.write("\x80\2" + program); });
        archive.commit();
        return readCheckpoint(folder_->path() / "x.pt");
    }

    std::unique_ptr<TemporaryFolder> folder_;

private Q_SLOTS:
    void init() { folder_ = std::make_unique<TemporaryFolder>(); }

    void viewsOfOneStorageReadAsPyTorchShowsThem() {
        const std::string expected = contentsOf(readSafetensors(sample("views.safetensors")));
        for (const char* name :
             {"views.pt", "views_legacy.pt", "deflated.pt", "protocol5.ckpt", "protocol4_legacy.ckpt"}) {
            const TensorIndex tensors = readCheckpoint(sample(name));
            QCOMPARE(contentsOf(tensors), expected);
            QVERIFY(tensors.at("whole").file == tensors.at("tied").file &&
                    tensors.at("whole").offset == tensors.at("tied").offset);
        }
        // The last two would have made it, had they been executed.
        QVERIFY(!isFolder("made-by-a-pickle"));
    }

    void everyTypeReadsAlikeInBothFormats() {
        const TensorIndex tensors = readSafetensors(sample("dtypes.safetensors"));
        QCOMPARE(tensors.size(), 19);
        for (const auto& [name, tensor] : tensors) QCOMPARE(std::string(tensor.dtype.name), name);
        QCOMPARE(contentsOf(readCheckpoint(sample("dtypes.pt"))), contentsOf(tensors));
    }

    void aWholeModuleGivesItsStateDict() {
        std::vector<std::string> names;
        for (const auto& [name, tensor] : readCheckpoint(sample("module_legacy.pth"))) names.push_back(name);
        QCOMPARE(join(names, " "),
                 "0.bias 0.weight 1.bias 1.num_batches_tracked 1.running_mean 1.running_var 1.weight");
    }

    void anyPartOfAStridedViewIsWhatIndexingGives() {
        std::mt19937 random(3);
        std::string storage(1 << 20, '\0');
        std::ranges::generate(storage, [&] { return static_cast<char>(random()); });
        const auto file = std::make_shared<const MemoryFile>("storage", storage);
        for (int trial = 0; trial < 300; ++trial) {
            StridedLayout layout{static_cast<int64_t>(random() % 9), int64_t{1} << random() % 3};
            for (auto rank = 1 + random() % 4; rank > 0; --rank) {
                layout.shape.push_back(1 + static_cast<int64_t>(random() % 7));
                layout.strides.push_back(static_cast<int64_t>(random() % (random() % 2 == 0 ? 4 : 10000)));
            }
            const auto view = viewStrided(file, layout);
            std::string expected;
            for (int64_t element = 0; element < view->size() / layout.itemBytes; ++element) {
                int64_t place = 0;
                for (int64_t rest = element, axis = std::ssize(layout.shape); axis-- > 0;
                     rest /= layout.shape[axis])
                    place += rest % layout.shape[axis] * layout.strides[axis];
                expected += storage.substr(layout.offset + place * layout.itemBytes, layout.itemBytes);
            }
            const auto first = static_cast<int64_t>(random() % expected.size());
            const auto length = static_cast<int64_t>(1 + random() % (expected.size() - first));
            QVERIFY(view->readString(first, length) == expected.substr(first, length));
        }
    }

    void aLargeDeflatedMemberIsUnpackedOnceAndLeavesNoFile() {
        const QByteArray plain = QByteArray("0123456789").repeated(100000);
        // Less Qt's length and zlib's header and checksum.
        const std::string packed = qCompress(plain).mid(6).chopped(4).toStdString();
        const auto file = std::make_shared<const MemoryFile>("x.bin", packed);
        QCOMPARE(viewInflated(file, 0, file->size(), plain.size())->readString(999993, 7), "3456789");
        QVERIFY(std::filesystem::is_empty(ownCacheFolder()));
        VERIFY_THROWS(InputError, "does not unpack",
                      viewInflated(file, 0, file->size() - 9, plain.size())->readString(0, 1));
    }

    void ggufSizesAreThoseOfItsOwnLibrary() {
        const Json facts = readJsonFile(fixture("checkpoints/gguf/facts.json"));
        for (const auto& [file, source] :
             std::map<std::string, std::string>{{"llama.gguf", "llama.gguf"},
                                                {"types.gguf", "types.gguf"},
                                                {"split-00002-of-00003.gguf", "llama.gguf"}}) {
            const TensorIndex tensors = open(fixture("checkpoints/gguf") / file);
            QCOMPARE(tensors.size(), facts[source].size());
            for (const auto& [name, tensor] : tensors) {
                std::vector<int64_t> bytesAndShape = tensor.shape;
                bytesAndShape.insert(bytesAndShape.begin(), tensor.bytes);
                COMPARE_JSON(bytesAndShape, facts[source][name]);
            }
        }
    }

    void anyShardOrIndexOpensItsOwnVariant() {
        const auto folder = copyOfCheckpoint("variant", folder_->path());
        const auto index = folder / "model.safetensors.index.fp16.json";
        const std::string whole = contentsOf(open(folder));
        QCOMPARE(open(folder).size(), 2 + 2 * 9);
        std::filesystem::copy(fixture("checkpoints/plain/model.safetensors"), folder);
        QCOMPARE(open(folder).begin()->second.dtype.name, "float32");
        const auto shard = folder / shardNames(index).back();
        QCOMPARE(contentsOf(open(index)), whole);
        QCOMPARE(contentsOf(open(shard)), whole);
        std::filesystem::remove(index);
        QCOMPARE(contentsOf(open(shard)), whole);
    }

    void wrappersComeOffInAnyOrder() {
        const auto unwrapped = [](const std::vector<std::string>& names) {
            TensorIndex tensors;
            for (const std::string& name : names)
                tensors[name] = {.file = std::make_shared<const MemoryFile>("x", "")};
            std::vector<std::string> plain;
            for (const auto& [name, tensor] : withoutWrappers(tensors)) plain.push_back(name);
            return join(plain, " ");
        };
        QCOMPARE(unwrapped({"_orig_mod.module._fsdp_wrapped_module.module.a._orig_mod.w",
                            "module.module.b.module.w"}),
                 "a.w b.module.w");
        QCOMPARE(unwrapped({"module.w", "other.w"}), "module.w other.w");
        VERIFY_THROWS(InputError, "a second tensor called 'w'", unwrapped({"w", "_orig_mod.w"}));
    }

    void aTensorOver4GBIsLocatedWithoutBeingRead() {
        const std::string start =
            safetensorsWith(R"({"big":{"dtype":"F32","shape":[1250000000],"data_offsets":[0,5000000000]},)"
                            R"("last":{"dtype":"U8","shape":[2],"data_offsets":[5000000000,5000000002]}})");
        const auto file = folder_->path() / "sparse.safetensors";
        writeTextFile(file, start);
        std::filesystem::resize_file(file, start.size() + 5000000002);
        const TensorLocation last = readCheckpoint(file).at("last");
        QCOMPARE(last.offset, std::ssize(start) + 5000000000);
        QCOMPARE(last.file->readString(last.offset, 2), std::string(2, '\0'));
    }

    void whatIsNotACheckpointIsNamedForWhatItIs() {
        for (const char* name : {"x.bin", "x.gguf", "x.safetensors", "x.safetensors.index.json"}) {
            VERIFY_THROWS(InputError, "git lfs pull",
                          parse("version https://git-lfs.github.com/spec/v1\n", name));
            VERIFY_THROWS(InputError, "is a web page",
                          parse("\r\n<!DOCTYPE html><title>Log in</title>", name));
        }
        VERIFY_THROWS(InputError, "is truncated: it has 0 bytes", parse(""));
        VERIFY_THROWS(InputError, "not a kind of file that Layerlane opens", parse("Just some notes."));
        VERIFY_THROWS(InputError, "a pickle, but not one that torch.save wrote", parse("\x80\2}."));
        VERIFY_THROWS(InputError, "GGUF version 1", parse(std::string("GGUF\1\0\0\0", 8)));
        ZipWriter archive(folder_->path() / "x.bin");
        archive.add("notes.txt", [](AtomicFile&) {});
        archive.commit();
        VERIFY_THROWS(InputError, "a zip archive, but not one that torch.save wrote",
                      open(folder_->path() / "x.bin"));
    }

    void everyTruncationIsNoticedAtOpening() {
        for (const char* name : {"views.pt", "views_legacy.pt", "views.safetensors", "tiny.gguf"}) {
            const std::string bytes = bytesOfFile(sample(name));
            // GGUF pads its last tensor to 32 bytes.
            for (size_t length = 16; length + 32 < bytes.size(); length += 13)
                VERIFY_THROWS(InputError, "is truncated", parse(bytes.substr(0, length), name));
        }
    }

    void anArchiveThatMisstatesItselfIsRefused() {
        const auto path = folder_->path() / "x.pt";
        ZipWriter archive(path);
        archive.add("x/data.pkl", [](AtomicFile& file) { file.write("\x80\2}."); });
        archive.commit();
        const std::string bytes = bytesOfFile(path);
        const auto changed = [&](const std::map<size_t, uint64_t>& numbers) {
            std::string copy = bytes;
            for (const auto& [position, number] : numbers)
                std::memcpy(&copy[position], &number, sizeof number);
            return copy;
        };
        // The positions are those of the zip format: an entry's 64-bit field, and the 64-bit end record.
        const size_t entry = bytes.find("PK\1\2");
        const size_t size = entry + 46 + 10 + 4;
        const size_t packedSize = size + 8;
        const size_t header = size + 16;
        const size_t count = bytes.find("PK\6\6") + 24;
        VERIFY_THROWS(InputError, "too large for the file", parse(changed({{size, 5}})));
        VERIFY_THROWS(InputError, "too large for the file", parse(changed({{packedSize, bytes.size() + 1}})));
        VERIFY_THROWS(InputError, "ends inside a member", parse(changed({{packedSize, bytes.size()}})));
        for (const uint64_t wrong : {uint64_t{1}, uint64_t{bytes.size() - 2}, uint64_t{1} << 62})
            VERIFY_THROWS(InputError, "a member's header", parse(changed({{header, wrong}})));
        VERIFY_THROWS(InputError, "directory cannot be read", parse(changed({{count, 2}, {count + 8, 2}})));
        VERIFY_THROWS(InputError, "members in its archive",
                      parse(changed({{count, 800001}, {count + 8, 800001}})));

        constexpr size_t flags = 8;
        constexpr size_t method = 10;
        std::string packed = changed({{size, 4 * 1032 + 1}});
        packed[entry + method] = 8;
        VERIFY_THROWS(InputError, "too large for the file", parse(packed));
        std::string encrypted = bytes;
        encrypted[entry + flags] = 1;
        VERIFY_THROWS(InputError, "is encrypted", parse(encrypted));
    }

    void everyMemberOfALongDirectoryIsFound() {
        const auto path = folder_->path() / "x.zip";
        ZipWriter writer(path);
        for (int index = 0; index < 2000; ++index)
            writer.add(concat(index), [&](AtomicFile& file) { file.write(concat(index)); });
        writer.commit();
        const ZipReader reader(std::make_shared<const InputFile>(path));
        QCOMPARE(std::ssize(reader.members()), 2000);
        for (const auto& [name, member] : reader.members()) {
            const FileRange range = reader.locate(member);
            QCOMPARE(range.offset % 64, 0);
            QCOMPARE(range.file->readString(range.offset, range.bytes), name);
        }
    }

    void aViewCannotLeaveItsStorage() {
        std::string bytes = bytesOfFile(sample("views_legacy.pt"));
        const std::string strides = "K<K\x14K\5K\1";
        bytes.replace(bytes.find(strides), 2, "K=");
        VERIFY_THROWS(InputError, "'whole' reaches outside its storage", parse(bytes));
    }

    void missingPartsAreNamed() {
        const auto shards = copyOfCheckpoint("sharded_bin", folder_->path());
        const auto shard = shards / "pytorch_model-00002-of-00002.bin";
        std::filesystem::remove(shard);
        VERIFY_THROWS(InputError, "00002.bin is missing, though pytorch_model.bin.index.json lists it",
                      open(shards));
        if (canMakeLinks()) {
            const auto blob = std::filesystem::path("../../blobs/abc").make_preferred();
            std::filesystem::create_symlink(blob, shard);
            VERIFY_THROWS(InputError, "a link to " + utf8(blob) + ", which is not there", open(shards));
        }

        const auto split = copyOfCheckpoint("small/split", folder_->path());
        std::filesystem::rename(split / "tiny-00001-of-00002.gguf", split / "tiny.gguf");
        VERIFY_THROWS(InputError, "tiny-00001-of-00002.gguf is missing",
                      open(split / "tiny-00002-of-00002.gguf"));
        VERIFY_THROWS(InputError, "one of 2 parts, but is not named so", open(split / "tiny.gguf"));

        const auto pipeline = copyOfCheckpoint("diffusers", folder_->path());
        std::filesystem::remove(pipeline / "unet/diffusion_pytorch_model.fp16.safetensors");
        VERIFY_THROWS(InputError, "unet/ has no weights", open(pipeline));
        editFile(pipeline / "model_index.json", "\"unet\"", "\"../unet\"");
        VERIFY_THROWS(InputError, "points outside", open(pipeline));

        const auto offloaded = copyOfCheckpoint("small/offloaded", folder_->path());
        editFile(offloaded / "index.json", "\"b\"", "\"../b\"");
        VERIFY_THROWS(InputError, "points outside that folder", open(offloaded));
    }

    void theLargestRealModelsAreWithinTheLimits() {
        constexpr int tensors = 200000;
        std::string header = "{";
        std::string index = R"({"weight_map": {)";
        for (int number = 0; number < tensors; ++number) {
            const std::string name = concat("\"model.language_model.layers.", number / 2000, ".mlp.experts.",
                                            number % 2000, ".gate_proj.weight\":");
            header += concat(name, R"({"dtype":"U8","shape":[1,1],"data_offsets":[)", number, ",", number + 1,
                             "]},");
            index +=
                concat("\n        ", name, std::string(10, ' '), R"("model-00001-of-00001.safetensors",)");
        }
        header.back() = index.back() = '}';
        MemoryFiles files;
        files.contents = {
            {model_file::weightsIndex, index + "}"},
            {"model-00001-of-00001.safetensors", safetensorsWith(header) + std::string(tensors, 'x')}};
        QVERIFY(index.size() > 23500000);
        QCOMPARE(Checkpoint::read(files, model_file::weightsIndex).tensors.size(), tensors);
    }

    void whatIsPastTheLimitsIsRefused() {
        const std::string members = "{" + repeated(R"("":0,)", checkpoint_limit::tensors + 2);
        VERIFY_THROWS(InputError, "limit of 400000 tensors", parse(safetensorsWith(members)));
        VERIFY_THROWS(InputError, "limit of 400000 tensors", parse(members, model_file::weightsIndex));
        VERIFY_THROWS(InputError, "limit of 5000000 values",
                      parse(safetensorsWith("{\"\":[" + repeated("0,", 5000001))));
        VERIFY_THROWS(InputError, "more than 100 levels",
                      parse(safetensorsWith("{\"\":" + repeated("[", 101))));
        VERIFY_THROWS(InputError, "limit of 100000000 bytes in its header",
                      parse(std::string("\1\xe1\xf5\5\0\0\0\0{", 9)));
        const auto tensor = [](const std::string& name, const std::string& shape) {
            return safetensorsWith(
                concat("{\"", name, "\":", R"({"dtype":"U8","data_offsets":[0,0],"shape":[0)", shape, "]}}"));
        };
        VERIFY_THROWS(InputError, "1024 bytes in a tensor's name", parse(tensor(repeated("a", 1025), "")));
        VERIFY_THROWS(InputError, "64 parts in a tensor's name", parse(tensor(repeated("a.", 64), "")));
        VERIFY_THROWS(InputError, "32 dimensions", parse(tensor("a", repeated(",1", 32))));
        VERIFY_THROWS(InputError, "bytes in 'a'", parse(tensor("a", ",1099511627777")));

        VERIFY_THROWS(InputError, "64 levels of nesting", parsePickle(")" + repeated("\x85", 100000) + "."));
        // Each tuple holds the one before it twice.
        VERIFY_THROWS(InputError, "values in its pickle", parsePickle(")" + repeated("2\x86", 60) + "."));
        VERIFY_THROWS(InputError, "values in its pickle", parsePickle("Nr\xff\xff\xff\xff."));
        VERIFY_THROWS(InputError, "limit of 400000 tensors",
                      parse(std::string("GGUF\3\0\0\0", 8) + repeated("\x7f", 16)));

        writeTextFile(folder_->path() / "config.json",
                      "{}" + std::string(checkpoint_limit::configBytes, ' '));
        VERIFY_THROWS(InputError, "limit of 16777216 bytes", open(folder_->path()));
    }

    void oldKernelsAreWarnedOf() {
#ifdef _WIN32
        VERIFY_CONTAINS(kernelWarning("10.0.17763").value_or(""), "Before Windows 10 version 1903");
        for (const char* release : {"10.0.18362", "10.0.22631", "unknown"}) QVERIFY(!kernelWarning(release));
#else
        for (const char* release : {"4.18.0-553.el8_10.x86_64", "5.4.0-42-generic"})
            VERIFY_CONTAINS(kernelWarning(release).value_or(""), "runs can hang");
        for (const char* release : {"5.5.0", "5.15.0", "6.1", "unknown"}) QVERIFY(!kernelWarning(release));
#endif
    }
};

LAYERLANE_SUITE(CheckpointFormatsTest)

}  // namespace layerlane::test

#include "checkpoint_formats_test.moc"
