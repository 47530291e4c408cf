#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/formats/state_dict.h"
#include "core/checkpoint/formats/torch_file.h"
#include "core/checkpoint/formats/zip.h"

namespace layerlane {
namespace {

/// Keeps to the instructions that torch.load accepts with weights_only.
class StateDictPickler {
public:
    StateDictPickler() {
        op(PickleOp::Protocol);
        bytes_ += '\2';
        op(PickleOp::EmptyDict);
    }

    void add(const std::string& name, const TensorToWrite& tensor, const std::string& key) {
        if (tensor.dtype.bits % 8 != 0) {
            throw InputError(concat("PyTorch's format has no ", tensor.dtype.name, ", the type of ",
                                    inQuotes(name), ". Save as safetensors."));
        }
        std::vector<int64_t> strides(tensor.shape.size());
        int64_t elements = 1;
        for (size_t dimension = strides.size(); dimension-- > 0; elements *= tensor.shape[dimension])
            strides[dimension] = elements;
        const auto storageClass = storageClassOf(tensor.dtype);

        text(name);
        global(storageClass ? "torch._utils._rebuild_tensor_v2" : "torch._utils._rebuild_tensor_v3");
        op(PickleOp::Mark);
        op(PickleOp::Mark);
        text("storage");
        global(storageClass.value_or("torch.storage.UntypedStorage"));
        text(key);
        text("cpu");
        integer(storageClass ? elements : elements * tensor.dtype.bits / 8);
        op(PickleOp::Tuple, PickleOp::PersistentId);
        integer(0);
        tuple(tensor.shape);
        tuple(strides);
        op(PickleOp::False);
        global("collections.OrderedDict");
        op(PickleOp::EmptyTuple, PickleOp::Reduce);
        if (!storageClass) global(concat("torch.", tensor.dtype.name));
        op(PickleOp::Tuple, PickleOp::Reduce, PickleOp::SetItem);
    }

    std::string finish() {
        op(PickleOp::Stop);
        return std::move(bytes_);
    }

private:
    template <typename... Ops>
    void op(Ops... ops) {
        (appendNumber(bytes_, ops), ...);
    }

    void text(std::string_view value) {
        op(PickleOp::Text);
        appendNumber(bytes_, static_cast<uint32_t>(value.size()));
        bytes_ += value;
    }

    void global(std::string_view name) {
        op(PickleOp::Global);
        bytes_ += concat(parentPath(name), "\n", lastSegment(name), "\n");
    }

    void integer(int64_t value) {
        if (value <= INT32_MAX) {
            op(PickleOp::Int4);
            appendNumber(bytes_, static_cast<int32_t>(value));
            return;
        }
        op(PickleOp::Long1);
        appendNumber(bytes_, uint8_t{sizeof value});
        appendNumber(bytes_, value);
    }

    void tuple(const std::vector<int64_t>& values) {
        op(PickleOp::Mark);
        for (const int64_t value : values) integer(value);
        op(PickleOp::Tuple);
    }

    std::string bytes_;
};

}  // namespace

void writeTorchArchive(const std::filesystem::path& path, const std::vector<TensorToWrite>& tensors) {
    StateDictPickler pickler;
    for (size_t key = 0; key < tensors.size(); ++key) {
        pickler.add(tensors[key].name, tensors[key], concat(key));
        for (const std::string& name : tensors[key].tiedNames) pickler.add(name, tensors[key], concat(key));
    }
    ZipWriter archive(path);
    const auto addText = [&](const char* name, const std::string& text) {
        archive.add(concat("archive/", name), [&](AtomicFile& file) { file.write(text); });
    };
    addText("data.pkl", pickler.finish());
    addText("byteorder", "little");
    for (size_t key = 0; key < tensors.size(); ++key)
        archive.add(concat("archive/data/", key), tensors[key].write);
    addText("version", "3\n");
    archive.commit();
}

}  // namespace layerlane
