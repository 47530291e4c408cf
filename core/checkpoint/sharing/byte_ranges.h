#pragma once

#include <cstdint>
#include <map>

namespace layerlane {

/// Some of a file's bytes, as ranges that neither touch nor overlap.
class ByteRanges {
public:
    /// The end of each range, by its beginning.
    using Ends = std::map<int64_t, int64_t>;

    void add(int64_t begin, int64_t end);
    void remove(int64_t begin, int64_t end);

    const Ends& ends() const { return ends_; }
    int64_t bytes() const;

private:
    Ends ends_;
};

}  // namespace layerlane
