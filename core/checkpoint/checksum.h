#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace layerlane {

/// A checksum of bytes that come piece by piece.
class Checksum {
public:
    enum class Kind : uint8_t { Sha256, Sha1 };

    /// Throws Error if OpenSSL cannot compute it.
    explicit Checksum(Kind kind = Kind::Sha256);

    Checksum& add(std::string_view bytes);
    /// In hexadecimal. Nothing can be added afterwards.
    std::string finish();

private:
    std::shared_ptr<evp_md_ctx_st> state_;
};

}  // namespace layerlane
