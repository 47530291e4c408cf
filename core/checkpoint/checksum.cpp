#include "core/checkpoint/checksum.h"

#include <openssl/evp.h>

#include <array>
#include <span>

#include "core/base/error.h"
#include "core/base/strings.h"

namespace layerlane {

Checksum::Checksum(Kind kind) : state_(EVP_MD_CTX_new(), &EVP_MD_CTX_free) {
    if (!state_ ||
        EVP_DigestInit_ex(state_.get(), kind == Kind::Sha1 ? EVP_sha1() : EVP_sha256(), nullptr) != 1)
        throw Error("OpenSSL cannot compute checksums here. Check its configuration.");
}

Checksum& Checksum::add(std::string_view bytes) {
    EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size());
    return *this;
}

std::string Checksum::finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> sum{};
    unsigned length = 0;
    EVP_DigestFinal_ex(state_.get(), sum.data(), &length);
    constexpr std::string_view digits = "0123456789abcdef";
    std::string text;
    for (const unsigned char byte : std::span(sum).first(length))
        text += concat(digits[byte / 16], digits[byte % 16]);
    return text;
}

}  // namespace layerlane
