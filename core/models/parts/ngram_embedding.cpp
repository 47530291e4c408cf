#include "core/models/parts/ngram_embedding.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <limits>
#include <map>
#include <span>

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/device/devices.h"
#include "core/models/parts/config_limits.h"
#include "core/models/parts/latest_rows.h"

namespace layerlane {
namespace {

constexpr int64_t longestNGram = 8;
constexpr int64_t mostHeadsOfEachLength = 64;
constexpr int64_t mostRowsOfAHead = int64_t{1} << 28;
constexpr int64_t mostTableShards = 1 << 12;
/// For each row that is looked up, its number in a few copies.
constexpr int64_t rowNumberBytes = 32;

int64_t primeAfter(int64_t number) {
    for (int64_t candidate = std::max<int64_t>(number + 1, 2);; ++candidate) {
        int64_t divisor = 2;
        while (divisor * divisor <= candidate && candidate % divisor != 0) ++divisor;
        if (divisor * divisor > candidate) return candidate;
    }
}

/// Odd numbers from the generator SplitMix64, small enough to be multiplied by any id.
std::vector<int64_t> hashMultipliers(uint64_t state, int64_t count, int64_t vocabulary) {
    const auto bound = static_cast<uint64_t>(std::numeric_limits<int64_t>::max() / vocabulary / 2);
    constexpr uint64_t step = 0x9E3779B97F4A7C15;
    std::vector<int64_t> multipliers;
    for (state += step; std::ssize(multipliers) < count;) {
        uint64_t bits = state += step;
        bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EB;
        multipliers.push_back(static_cast<int64_t>((bits ^ (bits >> 31U)) % bound * 2 + 1));
    }
    return multipliers;
}

std::span<const int64_t> integersIn(const at::Tensor& onCpu) {
    return {onCpu.const_data_ptr<int64_t>(), static_cast<size_t>(onCpu.numel())};
}

/// Looks up a list of rows in a table whose parts are its children.
class ShardedTable final : public Composite {
public:
    ShardedTable(Origin origin, const NGramShape& shape)
        : Composite(std::move(origin)),
          width_(shape.width / shape.heads()),
          rowsEach_((shape.rows + shape.shards - 1) / shape.shards) {
        setCalls({.share = static_cast<double>(shape.heads())});
        for (int64_t first = 0; first < shape.rows; first += rowsEach_) {
            const int64_t rows = std::min(rowsEach_, shape.rows - first);
            const double share = static_cast<double>(shape.heads() * rows) / static_cast<double>(shape.rows);
            add<CalledAs<Embedding>>(concat("shard_", children().size()), CallPattern{.share = share}, rows,
                                     width_, dtype());
        }
    }

    ModuleDemands demands() const override {
        const int64_t held = bytes(width_) + rowNumberBytes;
        ModuleDemands own{.inputBytes = sizeof(int64_t),
                          .outputBytes = bytes(width_),
                          .cpuWorkingBytes = held + bytes(width_),
                          .gpuWorkingBytes = held + bytes(width_),
                          .operators = 5,
                          .calls = calls()};
        for (const auto& shard : children()) own.heldBytes[shard->name()] = held;
        return own;
    }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor& wanted = arguments.tensor(0);
        const at::Tensor onCpu = moveTensor(wanted, at::kCPU);
        // For each shard: the rows that are wanted of it, and their places in the result.
        std::map<int64_t, std::array<std::vector<int64_t>, 2>> shares;
        int64_t place = 0;
        for (const int64_t row : integersIn(onCpu)) {
            auto& [rows, places] = shares[row / rowsEach_];
            rows.push_back(row % rowsEach_);
            places.push_back(place++);
        }
        const at::Tensor result = at::empty({wanted.numel(), width_}, wanted.options().dtype(dtype()));
        for (const auto& [shard, share] : shares) {
            const auto list = [&](const std::vector<int64_t>& numbers) {
                return moveTensor(at::tensor(numbers, at::kLong), wanted.device());
            };
            result.index_copy_(0, list(share[1]), (*children().at(shard))(list(share[0])));
        }
        return result;
    }

private:
    int64_t width_;
    int64_t rowsEach_;
};

}  // namespace

NGramShape NGramShape::read(const JsonView& config, int64_t vocabulary, int64_t hidden, int64_t number) {
    const JsonView ends = config["eos_token_id"];
    const std::vector<JsonView> listed = ends.json().is_array() ? ends.elements() : std::vector{ends};
    if (listed.empty()) ends.expect("a token, at which n-grams end");
    NGramShape shape{.longest = config["ngram_size"].integerOr(3, 2, longestNGram),
                     .headsOfEachLength = config["heads_per_ngram"].integerOr(8, 1, mostHeadsOfEachLength),
                     .width = config["ple_embed_dim"].integerOr(hidden, 1, config_limit::hidden),
                     .boundary = listed.front().integer(0, config_limit::vocabulary),
                     .shards = config["split_ngram_parts"].integerOr(512, 1, mostTableShards)};
    if (shape.width % shape.heads() != 0)
        config["ple_embed_dim"].expect(concat("a multiple of the ", shape.heads(), " heads of n-grams"));
    const auto seed = static_cast<uint64_t>(config["seed"].integerOr(1234));
    shape.multipliers =
        hashMultipliers(seed + 10007 * static_cast<uint64_t>(number), shape.longest, vocabulary);

    // The heads of all the model's tables take the primes in turn.
    int64_t prime = config["ngram_vocab_size_base"].integerOr(20000000, 1, mostRowsOfAHead) - 1;
    for (int64_t head = -number * shape.heads(); head < shape.heads(); ++head) {
        prime = primeAfter(prime);
        if (head < 0) continue;
        shape.sizes.push_back(prime);
        shape.offsets.push_back(std::exchange(shape.rows, shape.rows + prime));
    }
    const int64_t multiple = config["make_ngram_vocab_size_divisible_by"].integerOr(128, 1, mostRowsOfAHead);
    shape.rows = (shape.rows + multiple - 1) / multiple * multiple;
    return shape;
}

void NGramEmbedding::addChildren() {
    const auto addConstants = [&](const std::string& name, const std::vector<int64_t>& values) {
        return &addBuffer(name, at::tensor(values, at::kLong),
                          materials().stored && findInCheckpoint(name) == nullptr
                              ? Weight::Kind::TransientBuffer
                              : Weight::Kind::Buffer);
    };
    constants_ = {addConstants("layer_multipliers", shape_.multipliers),
                  addConstants("ngram_heads_vocab_sizes", shape_.sizes),
                  addConstants("ngram_heads_offsets", shape_.offsets)};
    if (findInCheckpoint("ngram_embedding.weight") != nullptr) {
        table_ = &add<CalledAs<Embedding>>("ngram_embedding",
                                           CallPattern{.share = static_cast<double>(shape_.heads())},
                                           shape_.rows, shape_.width / shape_.heads(), dtype());
    } else {
        table_ = &addPart<ShardedTable>("ngram_embedding", "Embedding", shape_);
    }
}

ModuleDemands NGramEmbedding::demands() const {
    const int64_t held = bytes(shape_.width) + 16 * shape_.heads() + rowNumberBytes;
    const int64_t working = held + bytes(shape_.width / shape_.heads());
    return {.inputBytes = sizeof(int64_t),
            .outputBytes = bytes(shape_.width),
            .cpuWorkingBytes = working,
            .gpuWorkingBytes = working,
            .heldBytes = {{table_->name(), held}},
            .operators = 10 + shape_.heads(),
            .stateBytes = RecurrentState::keptBytes(8 * (shape_.longest - 1)),
            .rewindBytes = 8 * (shape_.longest - 1)};
}

at::Tensor NGramEmbedding::idsWithHistory(const Arguments& arguments) const {
    // They are counted from the boundary, because a history starts as zeros.
    const at::Tensor ids = arguments.tensor(0) - shape_.boundary;
    if (const Value& mask = arguments.keywords[keyword::attentionMask]; mask.isTensor())
        ids.masked_fill_(mask.tensor().slice(1, -ids.size(1)).eq(0), 0);
    const at::Tensor all = afterLatestRows(*this, arguments, ids.unsqueeze(2), shape_.longest - 1);
    return moveTensor(all.squeeze(2) + shape_.boundary, at::kCPU).contiguous();
}

at::Tensor NGramEmbedding::rowsFor(const at::Tensor& ids) const {
    std::array<at::Tensor, 3> onCpu;
    std::ranges::transform(constants_, onCpu.begin(),
                           [](const Weight* weight) { return moveTensor(weight->get(), at::kCPU); });
    const std::span multipliers = integersIn(onCpu[0]);
    const std::span sizes = integersIn(onCpu[1]);
    const std::span offsets = integersIn(onCpu[2]);
    for (size_t head = 0; head < sizes.size(); ++head) {
        if (sizes[head] < 1 || offsets[head] < 0 || sizes[head] > shape_.rows - offsets[head])
            throw InputError(concat("The checkpoint's ", inQuotes(constants_[1]->path()),
                                    " reaches outside its table. Use the config.json that came with it."));
    }

    const int64_t tokens = ids.size(1) - (shape_.longest - 1);
    const int64_t count = ids.size(0) * tokens;
    at::Tensor result = at::empty({shape_.heads(), count}, at::kLong);
    auto* const rows = result.mutable_data_ptr<int64_t>();
    for (int64_t token = 0; token < count; ++token) {
        const int64_t* own = ids.const_data_ptr<int64_t>() + token / tokens * ids.size(1) + token % tokens +
                             shape_.longest - 1;
        uint64_t hash = static_cast<uint64_t>(*own) * static_cast<uint64_t>(multipliers[0]);
        bool isCutOff = false;
        for (int64_t back = 1; back < shape_.longest; ++back) {
            isCutOff = isCutOff || *(own - back) == shape_.boundary;
            hash ^= static_cast<uint64_t>(isCutOff ? shape_.boundary : *(own - back)) *
                    static_cast<uint64_t>(multipliers[back]);
            for (int64_t head = (back - 1) * shape_.headsOfEachLength; head < back * shape_.headsOfEachLength;
                 ++head) {
                const int64_t rest = static_cast<int64_t>(hash) % sizes[head];
                rows[head * count + token] = offsets[head] + (rest < 0 ? rest + sizes[head] : rest);
            }
        }
    }
    return result;
}

Value NGramEmbedding::forward(Arguments& arguments) {
    const at::Tensor& ids = arguments.tensor(0);
    const at::Tensor rows = moveTensor(rowsFor(idsWithHistory(arguments)), ids.device());
    const at::Tensor result =
        at::empty({ids.numel(), shape_.heads(), shape_.width / shape_.heads()}, ids.options().dtype(dtype()));
    for (int64_t head = 0; head < shape_.heads(); ++head) result.select(1, head).copy_((*table_)(rows[head]));
    return result.view({ids.size(0), ids.size(1), shape_.width});
}

}  // namespace layerlane
