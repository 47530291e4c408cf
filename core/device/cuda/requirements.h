#pragma once

#include <compare>
#include <string>
#include <string_view>
#include <vector>

// Which drivers and cards a build of LibTorch works with, and what to tell someone whose are others.
namespace layerlane::cuda {

/// The generation of a card, as NVIDIA numbers it.
struct Capability {
    int major = 0;
    int minor = 0;

    auto operator<=>(const Capability&) const = default;
    std::string text() const;
};

struct Card {
    std::string name;
    Capability capability;
};

struct Driver {
    /// As in "535.247.01"; empty if that is not known.
    std::string release;
    /// The newest CUDA that it serves, as CUDA numbers versions: 12020 is 12.2.
    int cudaVersion = 0;

    /// "535.247.01 (for CUDA 12.2)".
    std::string text() const;
};

class Requirements {
public:
    /// Of any build for this version of CUDA.
    explicit Requirements(int cudaVersion) : cudaVersion_(cudaVersion) {}

    /// Narrows them to the cards that one build has kernels for, by the compiler flags in its description.
    void narrowTo(std::string_view buildDescription);

    /// These are empty if nothing is wrong. `cards` are those of the computer, if they are known.
    std::string faultOf(const Driver& driver, const std::vector<Card>& cards) const;
    std::string faultOf(const Card& card) const;

private:
    int cudaVersion_;
    /// A kernel runs on later cards of its own generation only, while portable code is compiled for any later
    /// card.
    std::vector<Capability> kernels_;
    std::vector<Capability> portableCode_;
};

}  // namespace layerlane::cuda
