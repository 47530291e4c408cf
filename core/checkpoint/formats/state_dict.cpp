#include "core/checkpoint/formats/state_dict.h"

#include <algorithm>
#include <array>

#include "core/base/error.h"
#include "core/base/module_path.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {
namespace {

using PickleKind = Pickle::Kind;
using PickleValue = Pickle::Value;
using StorageClass = std::pair<std::string_view, std::string_view>;

constexpr auto storageClasses = std::to_array<StorageClass>({
    {"FloatStorage", "float32"},
    {"HalfStorage", "float16"},
    {"BFloat16Storage", "bfloat16"},
    {"DoubleStorage", "float64"},
    {"LongStorage", "int64"},
    {"IntStorage", "int32"},
    {"ShortStorage", "int16"},
    {"CharStorage", "int8"},
    {"ByteStorage", "uint8"},
    {"BoolStorage", "bool"},
    {"ComplexFloatStorage", "complex64"},
    {"ComplexDoubleStorage", "complex128"},
    {"UntypedStorage", "uint8"},
    {"QInt8Storage", "int8"},
    {"QUInt8Storage", "uint8"},
    {"QInt32Storage", "int32"},
});

/// Where trainers put the model, beside the optimiser and the rest. The likeliest come first.
constexpr std::array stateDictKeys{"state_dict", "model_state_dict", "model", "module", "model_state", "net"};

int64_t pickledCount(PickleValue value, const InputFile& file) {
    if (value.kind != PickleKind::Integer || value.number < 0)
        refuseFile(file, "is damaged: a tensor's size, stride or offset is not a whole number");
    if (value.number > checkpoint_limit::tensorBytes)
        refuseExcess(file, checkpoint_limit::tensorBytes, "bytes in a tensor");
    return value.number;
}

PickledStorage pickledStorage(const Pickle& pickle, PickleValue id, const InputFile& file) {
    const std::span<const PickleValue> fields = pickle.items(id);
    if (id.kind != PickleKind::PersistentId || fields.size() < 5 || pickle.text(fields[0]) != "storage" ||
        pickle.text(fields[2]).size() > checkpoint_limit::nesting)
        refuseFile(file, "is damaged: a tensor has no storage");
    const std::string_view type = pickle.text(fields[1]);
    const auto known = std::ranges::find(storageClasses, lastSegment(type), &StorageClass::first);
    const auto dtype = known == storageClasses.end() ? std::nullopt : DType::named(known->second);
    if (!dtype || (fields.size() > 5 && fields[5].kind != PickleKind::Other)) {
        throw InputError(concat(utf8(file.path()), " keeps tensors in a kind of ", inQuotes(type),
                                " that Layerlane does not read. Save it again with a current PyTorch."));
    }
    return {std::string(pickle.text(fields[2])), *dtype, pickledCount(fields[4], file)};
}

class StateDictFinder {
public:
    StateDictFinder(const Pickle& pickle, const InputFile& file) : pickle_(pickle), file_(file) {}

    StateDict find() {
        // The names are counted first, so that a file with too many costs little.
        const PickleValue model = unwrapped(pickle_.root(), 0);
        tensors_.reserve(countTensors(model));
        isCollecting_ = true;
        countTensors(model);
        return {std::move(tensors_), std::move(skipped_)};
    }

private:
    PickleValue unwrapped(PickleValue value, int depth) {
        const std::span<const PickleValue> items =
            value.kind == PickleKind::List ? std::span<const PickleValue>() : pickle_.container(value).items;
        for (const char* key : stateDictKeys) {
            for (size_t at = 0; at + 1 < items.size() && depth < 4; at += 2) {
                if (pickle_.text(items[at]) == key && !isTensor(items[at + 1]) &&
                    countTensors(items[at + 1]) > 0)
                    return unwrapped(items[at + 1], depth + 1);
            }
        }
        return value;
    }

    size_t countTensors(PickleValue value) {
        count_ = 0;
        std::string name;
        visit(value, name, 0);
        return count_;
    }

    bool isTensor(PickleValue value) const {
        const std::string_view callee = pickle_.text(pickle_.container(value).callee);
        return callee.starts_with("torch.") && lastSegment(callee).starts_with("_rebuild_");
    }

    void visit(PickleValue value, std::string& name, int depth) {
        // Containers may be shared, so a small file can have very many paths.
        if (++visits_ > checkpoint_limit::pickleValues)
            refuseExcess(file_, checkpoint_limit::pickleValues, "values in its pickle");
        if (value.kind < PickleKind::Tuple || value.kind == PickleKind::PersistentId) return;
        if (depth > checkpoint_limit::nesting)
            refuseExcess(file_, checkpoint_limit::nesting, "levels of nesting");
        if (isTensor(value)) {
            if (++count_ > checkpoint_limit::tensors)
                refuseExcess(file_, checkpoint_limit::tensors, "tensors");
            if (isCollecting_) addTensor(value, name.empty() ? "tensor" : name, 0);
            return;
        }
        // Something that holds its own holder has nothing new.
        const Pickle::Container* container = &pickle_.container(value);
        if (value.kind != PickleKind::Tuple && std::ranges::count(ancestors_, container) > 0) return;
        ancestors_.push_back(container);
        visitItems(value, name, depth + 1);
        visit(container->state, name, depth + 1);
        ancestors_.pop_back();
    }

    void visitItems(PickleValue value, std::string& name, int depth) {
        const bool hasKeys = value.kind == PickleKind::Dict || value.kind == PickleKind::Object;
        const std::span<const PickleValue> items = pickle_.items(value);
        for (size_t at = hasKeys ? 1 : 0; at < items.size(); at += hasKeys ? 2 : 1) {
            const size_t length = name.size();
            if (isCollecting_ && items[at].kind >= PickleKind::Tuple)
                appendKey(name, hasKeys ? items[at - 1]
                                        : PickleValue{PickleKind::Integer, 0, static_cast<int64_t>(at)});
            visit(items[at], name, depth);
            name.resize(length);
        }
    }

    void appendKey(std::string& name, PickleValue key) const {
        const std::string_view text = pickle_.text(key);
        // The tables in which a module keeps its parts.
        if (text == "_modules" || text == "_parameters" || text == "_buffers") return;
        if (!name.empty()) name += '.';
        if (key.kind == PickleKind::Integer) name += concat(key.number);
        name += text.substr(0, checkpoint_limit::nameBytes + 1);
    }

    std::vector<int64_t> counts(PickleValue value) const {
        // A torch.Size is a call with the tuple.
        const std::span<const PickleValue> arguments = pickle_.items(pickle_.container(value).arguments);
        const std::span<const PickleValue> items =
            pickle_.items(arguments.empty() ? value : arguments.front());
        if (items.size() > checkpoint_limit::dimensions)
            refuseExcess(file_, checkpoint_limit::dimensions, "dimensions in a tensor");
        std::vector<int64_t> numbers;
        for (const PickleValue item : items) numbers.push_back(pickledCount(item, file_));
        return numbers;
    }

    void addTensor(PickleValue value, const std::string& name, int depth) {
        if (name.size() > checkpoint_limit::nameBytes)
            refuseExcess(file_, checkpoint_limit::nameBytes, "bytes in a tensor's name");
        std::string_view callee = lastSegment(pickle_.text(pickle_.container(value).callee));
        std::span<const PickleValue> arguments = pickle_.items(pickle_.container(value).arguments);
        if (callee == "_rebuild_from_type_v2" && arguments.size() > 2) {
            callee = lastSegment(pickle_.text(arguments[0]));
            arguments = pickle_.items(arguments[2]);
        }
        if (callee.starts_with("_rebuild_parameter") && !arguments.empty() && depth < 2) {
            addTensor(arguments[0], name, depth + 1);
        } else if ((callee.starts_with("_rebuild_tensor") || callee == "_rebuild_qtensor") &&
                   arguments.size() >= 4) {
            tensors_.push_back(plainTensor(callee, arguments, name));
        } else if (skipped_.empty()) {
            skipped_ = name;
        }
    }

    PickledTensor plainTensor(std::string_view callee, std::span<const PickleValue> arguments,
                              const std::string& name) const {
        const PickledStorage storage = pickledStorage(pickle_, arguments[0], file_);
        std::optional<DType> dtype = storage.dtype;
        size_t flagsAt = 6;
        if (callee == "_rebuild_tensor_v3" && arguments.size() > 6) {
            const std::string_view type = lastSegment(pickle_.text(arguments[flagsAt++]));
            // Two elements to the byte, which the shape counts as one.
            dtype = DType::named(type == "float4_e2m1fn_x2" ? "uint8" : type);
        }
        const bool hasFlags = flagsAt < arguments.size() && !pickle_.items(arguments[flagsAt]).empty();
        if (!dtype || dtype->bits % 8 != 0 || hasFlags) {
            throw InputError(
                concat(utf8(file_.path()), " holds ", inQuotes(name),
                       " in a type that Layerlane does not read, or as a negated or conjugated view. "
                       "Save it as a plain tensor."));
        }
        return {name,
                storage,
                *dtype,
                pickledCount(arguments[1], file_),
                counts(arguments[2]),
                counts(arguments[3])};
    }

    const Pickle& pickle_;
    const InputFile& file_;
    bool isCollecting_ = false;
    int64_t visits_ = 0;
    size_t count_ = 0;
    std::vector<const Pickle::Container*> ancestors_;
    std::vector<PickledTensor> tensors_;
    std::string skipped_;
};

}  // namespace

StateDict findStateDict(const Pickle& pickle, const InputFile& file) {
    return StateDictFinder(pickle, file).find();
}

std::vector<PickledStorage> findStorages(const Pickle& pickle, const InputFile& file) {
    if (std::ssize(pickle.persistentIds()) > 2 * checkpoint_limit::tensors)
        refuseExcess(file, 2 * checkpoint_limit::tensors, "storages");
    std::vector<PickledStorage> storages;
    for (const PickleValue id : pickle.persistentIds()) {
        const std::span<const PickleValue> fields = pickle.items(id);
        // Old files name the source code of classes in the same way.
        if (!fields.empty() && pickle.text(fields[0]) == "storage")
            storages.push_back(pickledStorage(pickle, id, file));
    }
    return storages;
}

std::optional<std::string> storageClassOf(const DType& dtype) {
    const auto found = std::ranges::find(storageClasses, dtype.name, &StorageClass::second);
    return found == storageClasses.end() ? std::nullopt : std::optional(concat("torch.", found->first));
}

}  // namespace layerlane
