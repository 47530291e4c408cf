#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "core/base/gguf_vocabulary.h"
#include "core/base/json_view.h"

namespace layerlane {

/// A vocabulary and a way to spell words in it: the "model" section of tokenizer.json.
class TokenModel {
public:
    static constexpr int64_t largestId = std::numeric_limits<int32_t>::max();

    static std::shared_ptr<const TokenModel> fromJson(const JsonView& section);

    TokenModel() = default;
    virtual ~TokenModel() = default;
    TokenModel(const TokenModel&) = delete;
    TokenModel& operator=(const TokenModel&) = delete;

    virtual void appendIds(const std::string& word, std::vector<int64_t>& ids) const = 0;
    virtual std::unordered_map<int64_t, std::string> tokensById() const;
    std::optional<int64_t> find(const std::string& token) const;
    /// One more than the highest id.
    int64_t idCount() const { return idCount_; }

protected:
    void readVocabulary(const JsonView& object);
    void readVocabulary(const GgufVocabulary& vocabulary);
    void addToken(const std::string& token, int64_t id);
    /// In bytes.
    size_t longestToken() const { return longestToken_; }
    /// Spells `text` in tokens such as "<0x0A>". False, and appends nothing, if one of them is lacking.
    bool appendFallbackBytes(std::string_view text, std::vector<int64_t>& ids) const;

private:
    std::unordered_map<std::string, int64_t> vocabulary_;
    size_t longestToken_ = 0;
    int64_t idCount_ = 0;
};

}  // namespace layerlane
