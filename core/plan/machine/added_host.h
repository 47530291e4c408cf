#pragma once

#include <optional>
#include <string>

#include "core/base/json_view.h"
#include "core/plan/machine/host.h"
#include "core/plan/machine/rates.h"

namespace layerlane {

/// Another computer whose lanes a plan may use.
struct AddedHost {
    /// How the user wants it reached. A project never holds this, so none can make a connection by itself.
    struct Access {
        /// A name on that computer's PATH, or a path there.
        std::string program = "layerlane-cli";
        /// Whether traffic goes straight there, unencrypted, once SSH has started the engine.
        bool isDirect = false;

        bool operator==(const Access&) const = default;
    };

    Host host;
    /// Where it has its own copy of the model; empty if that is to be found there, or sent.
    std::string modelPath;
    /// Nothing unless the user has entered this host.
    std::optional<Access> access;

    bool operator==(const AddedHost&) const = default;

    /// Reads NAME or NAME=PATH. Throws InputError.
    static AddedHost parse(const std::string& text);
};

/// Reads a computer's name. Throws InputError.
Host readHost(const JsonView& view);

/// How fast messages go between this computer and another.
struct LinkRates {
    /// The default figures are those of Gigabit Ethernet.
    Rates::Source source = Rates::Source::Typical;
    /// The time that a small message takes one way.
    double delaySeconds = 250e-6;
    double bytesPerSecond = 112e6;
    bool isDirect = false;

    /// As in "0.31 ms each way, 107 MiB/s, through SSH".
    std::string describe() const;
    Json toJson() const;
    static LinkRates fromJson(const JsonView& view);
};

}  // namespace layerlane
