#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/checkpoint/formats/byte_reader.h"

namespace layerlane {

/// The instructions of Python's pickle protocols 2 to 5.
enum class PickleOp : uint8_t {
    Mark = '(',
    Stop = '.',
    Pop = '0',
    PopMark = '1',
    Dup = '2',
    Bytes = 'B',
    ShortBytes = 'C',
    Float = 'G',
    Int4 = 'J',
    Int1 = 'K',
    Int2 = 'M',
    None = 'N',
    PersistentId = 'Q',
    Reduce = 'R',
    String = 'T',
    ShortString = 'U',
    Text = 'X',
    Append = 'a',
    Build = 'b',
    Global = 'c',
    Dict = 'd',
    Appends = 'e',
    Get1 = 'h',
    Get4 = 'j',
    List = 'l',
    Put1 = 'q',
    Put4 = 'r',
    SetItem = 's',
    Tuple = 't',
    SetItems = 'u',
    EmptyDict = '}',
    EmptyList = ']',
    EmptyTuple = ')',
    Protocol = 0x80,
    NewObject = 0x81,
    Tuple1 = 0x85,
    Tuple2 = 0x86,
    Tuple3 = 0x87,
    True = 0x88,
    False = 0x89,
    Long1 = 0x8a,
    Long4 = 0x8b,
    ShortText = 0x8c,
    Text8 = 0x8d,
    Bytes8 = 0x8e,
    EmptySet = 0x8f,
    AddItems = 0x90,
    FrozenSet = 0x91,
    NewObjectEx = 0x92,
    StackGlobal = 0x93,
    Memoize = 0x94,
    Frame = 0x95,
    ByteArray8 = 0x96,
};

/// What a pickle would build, as inert data. Nothing is imported or called: a call is only written down.
class Pickle {
public:
    enum class Kind : uint8_t {
        /// None, or something whose value nobody needs: a float, bytes, a huge integer, a long text.
        Other,
        Integer,
        Text,
        /// The name of a class or function, as "module.name".
        Global,
        Tuple,
        /// Has the items of the tuple that names something outside the pickle.
        PersistentId,
        List,
        Dict,
        /// The result of a call.
        Object,
    };

    struct Value {
        Kind kind = Kind::Other;
        uint32_t length = 0;
        /// An integer's value, or where the contents are kept.
        int64_t number = 0;
    };

    struct Container {
        /// A list's items; or a dict's or an object's keys and values in turn.
        std::vector<Value> items;
        // Of an object.
        Value callee;
        Value arguments;
        Value state;
    };

    /// Reads up to the pickle's end, and leaves the reader just past it.
    explicit Pickle(ByteReader& reader);

    Value root() const { return root_; }
    // Each is empty for a value of another kind.
    std::string_view text(Value value) const;
    std::span<const Value> items(Value value) const;
    const Container& container(Value value) const;

    const std::vector<Value>& persistentIds() const { return persistentIds_; }

private:
    class Machine;

    std::string texts_;
    std::vector<Value> tupleItems_;
    std::deque<Container> containers_;
    std::vector<Value> persistentIds_;
    Value root_;
};

}  // namespace layerlane
