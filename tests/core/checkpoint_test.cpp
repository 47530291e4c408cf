#include "core/base/platform/temporary_folder.h"
#include "core/checkpoint/folder/model_folder.h"
#include "core/checkpoint/formats/safetensors.h"
#include "core/checkpoint/model_reference.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class CheckpointTest : public QObject {
    Q_OBJECT

    static std::string withLength(const std::string& header) {
        std::string bytes(8, '\0');
        bytes[0] = static_cast<char>(header.size() % 256);
        bytes[1] = static_cast<char>(header.size() / 256);
        return bytes + header;
    }

    TensorIndex read(const std::string& bytes) const {
        writeTextFile(folder_.path() / "x.safetensors", bytes);
        return readSafetensors(folder_.path() / "x.safetensors");
    }

    TemporaryFolder folder_;

private Q_SLOTS:
    void locatesScalarsEmptyAndMisalignedTensors() {
        const std::string header =
            R"({"__metadata__":{"a":"b"},"s":{"dtype":"F32","shape":[],"data_offsets":[1,5]},)"
            R"("e":{"dtype":"F16","shape":[0,3],"data_offsets":[1,1]},)"
            R"("n":{"dtype":"F4","shape":[2],"data_offsets":[0,1]}} )";
        const TensorIndex tensors = read(withLength(header) + "nssss");
        QCOMPARE(tensors.size(), 3);
        QCOMPARE(tensors.at("s").file->readString(tensors.at("s").offset, tensors.at("s").bytes), "ssss");
        QCOMPARE(tensors.at("e").shape, (std::vector<int64_t>{0, 3}));
    }

    void refusesDamagedFiles() {
        const auto tensor = [](const std::string& shape, const std::string& offsets,
                               const std::string& dtype = "U8") {
            return withLength(R"({"t":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
                              offsets + "}}");
        };
        VERIFY_THROWS(InputError, "x.safetensors is truncated", read(tensor("[4]", "[0,4]") + "abc"));
        VERIFY_THROWS(InputError, "is too long", read(tensor("[4]", "[0,4]") + "abcde"));
        VERIFY_THROWS(InputError, "spans 4 bytes", read(tensor("[5]", "[0,4]") + "abcd"));
        VERIFY_THROWS(InputError, "spans 0 bytes", read(tensor("[4294967296,4294967296]", "[0,0]")));
        VERIFY_THROWS(InputError, "leave a gap", read(tensor("[3]", "[1,4]") + "abcd"));
        VERIFY_THROWS(InputError, "a safetensors dtype", read(tensor("[4]", "[0,4]", "U3") + "abcd"));
        VERIFY_THROWS(InputError, "git lfs pull",
                      read("version https://git-lfs.github.com/spec/v1\noid sha256:00"));
        VERIFY_THROWS(InputError, "is a web page", read("<!DOCTYPE html><title>404</title>"));
        VERIFY_THROWS(InputError, "is truncated", read(""));
    }

    void aShardOrTheIndexOpensTheWholeModel() {
        const auto folder = fixture("models/llama");
        const auto shards = shardNames(folder / model_file::weightsIndex);
        QVERIFY(shards.size() > 1);
        for (const auto& path :
             {folder, folder / shards.back(), folder / model_file::weightsIndex, folder / "config.json"}) {
            // Two layers of seven projections with biases and two norms; the embedding, the norm and the
            // head.
            QCOMPARE(readCheckpoint(folder / ModelFolder(path).findWeights().name).size(), 2 * 16 + 3);
        }
    }

    void everyShardIsCheckedAtOpen() {
        const auto index = copyOfModel("llama", folder_.path()) / model_file::weightsIndex;
        const std::string last = shardNames(index).back();
        const auto shard = index.parent_path() / last;
        std::filesystem::resize_file(shard, std::filesystem::file_size(shard) - 1);
        VERIFY_THROWS(InputError, last + " is truncated", readCheckpoint(index));
        std::filesystem::remove(shard);
        VERIFY_THROWS(InputError, last + " is missing", readCheckpoint(index));
        editFile(index, last, "../" + last);
        VERIFY_THROWS(InputError, "a file inside the model's folder", readCheckpoint(index));
    }

    void stopTokensComeFromTheGenerationConfigFirst() {
        writeTextFile(folder_.path() / "config.json", R"({"eos_token_id": 2})");
        QCOMPARE(ModelFolder(folder_.path()).stopTokens(), std::vector<int64_t>{2});
        writeTextFile(folder_.path() / "generation_config.json", R"({"eos_token_id": [5, 7]})");
        QCOMPARE(ModelFolder(folder_.path()).stopTokens(), (std::vector<int64_t>{5, 7}));
    }

    void referencesTellPathsFromHubIds() {
        using Kind = ModelReference::Kind;
        QCOMPARE(ModelReference::parse("demo").kind, Kind::Demo);
        QCOMPARE(ModelReference::parse("owner/name-1.5").kind, Kind::Hub);
        QCOMPARE(ModelReference::parse("https://huggingface.co/owner/name").location, "owner/name");
        QCOMPARE(ModelReference::parse(utf8(fixture("models/gpt2")) + "/").name(), "gpt2");
        for (const char* path : {"./absent", "../absent", "/absent", "a/b/c", "absent/config.json"}) {
            QCOMPARE(ModelReference::parse(path).kind, Kind::Path);
        }
    }
};

LAYERLANE_SUITE(CheckpointTest)

}  // namespace layerlane::test

#include "checkpoint_test.moc"
