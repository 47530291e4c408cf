#include "core/checkpoint/formats/pickle.h"

#include <optional>

#include "core/base/strings.h"
#include "core/checkpoint/limits.h"
#include "core/checkpoint/tensor_index.h"

namespace layerlane {

class Pickle::Machine {
public:
    Machine(Pickle& pickle, ByteReader& reader) : pickle_(pickle), reader_(reader) {}

    Value run() {
        for (int64_t steps = 0;; ++steps) {
            if (steps > checkpoint_limit::pickleValues)
                refuseExcess(reader_.file(), checkpoint_limit::pickleValues, "steps in its pickle");
            const auto op = static_cast<PickleOp>(reader_.number<uint8_t>());
            if (op == PickleOp::Stop) return pop();
            if (const auto value = readValue(op)) {
                push(*value);
            } else {
                rearrange(op);
            }
        }
    }

private:
    /// Nothing if the instruction makes no value.
    std::optional<Value> readValue(PickleOp op) {
        using enum PickleOp;
        switch (op) {
        case None:
            return Value();
        case True:
            return integer(1);
        case False:
            return integer(0);
        case Int1:
            return integer(reader_.number<uint8_t>());
        case Int2:
            return integer(reader_.number<uint16_t>());
        case Int4:
            return integer(reader_.number<int32_t>());
        case Long1:
            return longInteger(reader_.number<uint8_t>());
        case Long4:
            return longInteger(reader_.number<uint32_t>());
        case Float:
            return skipped(8);
        case ShortBytes:
            return skipped(reader_.number<uint8_t>());
        case Bytes:
            return skipped(reader_.number<uint32_t>());
        case Bytes8:
        case ByteArray8:
            return skipped(reader_.number<uint64_t>());
        case ShortString:
        case ShortText:
            return readText(reader_.number<uint8_t>());
        case String:
        case Text:
            return readText(reader_.number<uint32_t>());
        case Text8:
            return readText(reader_.number<uint64_t>());
        case Global:
            return readGlobal();
        case StackGlobal:
            return popGlobal();
        case EmptyTuple:
            return tupleOf(0);
        case Tuple1:
            return tupleOf(1);
        case Tuple2:
            return tupleOf(2);
        case Tuple3:
            return tupleOf(3);
        case Tuple:
        case FrozenSet:
            return tupleOf(sinceMark());
        case EmptyList:
        case EmptySet:
            return newContainer(Kind::List, 0);
        case List:
            return newContainer(Kind::List, sinceMark());
        case EmptyDict:
            return newContainer(Kind::Dict, 0);
        case Dict:
            return newContainer(Kind::Dict, sinceMark());
        case NewObjectEx:
            pop();
            return call();
        case Reduce:
        case NewObject:
            return call();
        case PersistentId:
            return persistentId();
        case Get1:
            return remembered(reader_.number<uint8_t>());
        case Get4:
            return remembered(reader_.number<uint32_t>());
        case Dup:
            return below(0);
        default:
            return std::nullopt;
        }
    }

    void rearrange(PickleOp op) {
        using enum PickleOp;
        switch (op) {
        case Protocol:
            reader_.skip(1);
            break;
        case Frame:
            reader_.skip(8);
            break;
        case Mark:
            hold(1);
            marks_.push_back(stack_.size());
            break;
        case Pop:
            pop();
            break;
        case PopMark:
            drop(sinceMark());
            break;
        case Put1:
            remember(reader_.number<uint8_t>());
            break;
        case Put4:
            remember(reader_.number<uint32_t>());
            break;
        case Memoize:
            remember(memo_.size());
            break;
        case Append:
            extend(1);
            break;
        case SetItem:
            extend(2);
            break;
        case Appends:
        case AddItems:
        case SetItems:
            extend(sinceMark());
            break;
        case Build:
            mutableContainer(below(1)).state = below(0);
            pop();
            break;
        default:
            reader_.refuse(concat("there is no instruction ", static_cast<int>(op), " in protocols 2 to 5"));
        }
    }

    /// Counts memory in values' worth. What is dropped from the stack is given back.
    void hold(size_t values) {
        held_ += values;
        if (held_ > checkpoint_limit::pickleValues)
            refuseExcess(reader_.file(), checkpoint_limit::pickleValues, "values in its pickle");
    }

    void push(Value value) {
        hold(1);
        // These two are copied as they grow, and so for a moment take twice their room.
        constexpr size_t most = checkpoint_limit::pickleValues / 2;
        if (stack_.size() + pickle_.tupleItems_.size() > most)
            refuseExcess(reader_.file(), most, "values in its pickle's tuples");
        stack_.push_back(value);
    }

    std::span<const Value> top(size_t count) const {
        if (count > stack_.size() - (marks_.empty() ? 0 : marks_.back()))
            reader_.refuse("an instruction has nothing to work on");
        return std::span(stack_).last(count);
    }

    Value below(size_t depth) const { return top(depth + 1).front(); }

    void drop(size_t count) {
        stack_.resize(stack_.size() - top(count).size());
        held_ -= count;
    }

    Value pop() {
        const Value value = below(0);
        drop(1);
        return value;
    }

    size_t sinceMark() {
        if (marks_.empty()) reader_.refuse("a sequence ends that never began");
        const size_t count = stack_.size() - marks_.back();
        marks_.pop_back();
        --held_;
        return count;
    }

    static Value integer(int64_t number) { return {Kind::Integer, 0, number}; }

    Value skipped(uint64_t length) {
        reader_.skip(length);
        return {};
    }

    Value longInteger(uint32_t length) {
        if (length == 0) return integer(0);
        if (length > sizeof(int64_t)) return skipped(length);
        const std::string_view bytes = reader_.take(length);
        int64_t number = (bytes.back() & 0x80) != 0 ? -1 : 0;
        std::memcpy(&number, bytes.data(), length);
        return integer(number);
    }

    Value keep(Kind kind, std::string_view text) {
        hold(text.size() / sizeof(Value));
        const Value value{kind, static_cast<uint32_t>(text.size()), std::ssize(pickle_.texts_)};
        pickle_.texts_ += text;
        return value;
    }

    Value readText(uint64_t length) {
        return length > UINT16_MAX ? skipped(length) : keep(Kind::Text, reader_.take(length));
    }

    Value readGlobal() {
        const std::string module = reader_.line();
        return keep(Kind::Global, concat(module, ".", reader_.line()));
    }

    Value popGlobal() {
        const std::string name = concat(pickle_.text(below(1)), ".", pickle_.text(below(0)));
        drop(2);
        return keep(Kind::Global, name);
    }

    void moveTop(size_t count, std::vector<Value>& into) {
        const std::span<const Value> items = top(count);
        into.insert(into.end(), items.begin(), items.end());
        stack_.resize(stack_.size() - count);
    }

    Value tupleOf(size_t count) {
        const Value tuple{Kind::Tuple, static_cast<uint32_t>(count), std::ssize(pickle_.tupleItems_)};
        moveTop(count, pickle_.tupleItems_);
        return tuple;
    }

    Value persistentId() {
        const Value id = pop();
        if (id.kind != Kind::Tuple) return {};
        hold(1);
        return pickle_.persistentIds_.emplace_back(Value{Kind::PersistentId, id.length, id.number});
    }

    Value newContainer(Kind kind, size_t count) {
        constexpr size_t valuesInContainer = 5;
        hold(valuesInContainer);
        moveTop(count, pickle_.containers_.emplace_back().items);
        return {kind, 0, std::ssize(pickle_.containers_) - 1};
    }

    Container& mutableContainer(Value value) {
        if (value.kind < Kind::List) reader_.refuse("something is added to a value that holds nothing");
        return pickle_.containers_[value.number];
    }

    void extend(size_t count) { moveTop(count, mutableContainer(below(count)).items); }

    Value call() {
        const Value object = newContainer(Kind::Object, 0);
        pickle_.containers_.back().arguments = pop();
        pickle_.containers_.back().callee = pop();
        return object;
    }

    void remember(size_t slot) {
        if (slot >= memo_.size()) {
            hold(slot + 1 - memo_.size());
            memo_.resize(slot + 1);
        }
        memo_[slot] = below(0);
    }

    Value remembered(size_t slot) const {
        if (slot >= memo_.size()) reader_.refuse("it refers to something that it never made");
        return memo_[slot];
    }

    Pickle& pickle_;
    ByteReader& reader_;
    std::vector<Value> stack_;
    std::vector<size_t> marks_;
    std::deque<Value> memo_;
    size_t held_ = 0;
};

Pickle::Pickle(ByteReader& reader) : root_(Machine(*this, reader).run()) {}

std::string_view Pickle::text(Value value) const {
    if (value.kind != Kind::Text && value.kind != Kind::Global) return {};
    return std::string_view(texts_).substr(value.number, value.length);
}

std::span<const Pickle::Value> Pickle::items(Value value) const {
    if (value.kind != Kind::Tuple && value.kind != Kind::PersistentId) return container(value).items;
    return std::span(tupleItems_).subspan(value.number, value.length);
}

const Pickle::Container& Pickle::container(Value value) const {
    static const Container none;
    return value.kind >= Kind::List ? containers_[value.number] : none;
}

}  // namespace layerlane
