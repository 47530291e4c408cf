#include "core/plan/machine/added_host.h"

#include "core/base/error.h"
#include "core/base/strings.h"
#include "core/base/units.h"

namespace layerlane {

AddedHost AddedHost::parse(const std::string& text) {
    const size_t equals = text.find('=');
    const std::string_view name = trimmed(std::string_view(text).substr(0, equals));
    const std::optional<Host> host = Host::named(name);
    if (!host)
        throw InputError(concat(inQuotes(name), " is not a host. Give a name from your ssh configuration, ",
                                "or user@host, or user@host:port."));
    return {*host, equals == std::string::npos ? "" : text.substr(equals + 1)};
}

Host readHost(const JsonView& view) {
    const std::optional<Host> host = Host::named(view.text());
    if (!host) view.expect("a computer's name, of letters, digits and ._-:@");
    return *host;
}

std::string LinkRates::describe() const {
    return concat(formatSeconds(delaySeconds), " each way, ",
                  formatBytes(static_cast<int64_t>(bytesPerSecond)), "/s, ",
                  source != Rates::Source::Measured ? Rates{source}.sourceName() + " figures"
                  : isDirect                        ? "direct and not encrypted"
                                                    : "through SSH");
}

Json LinkRates::toJson() const {
    return {{"source", Rates{source}.sourceName()},
            {"delay_seconds", delaySeconds},
            {"bytes_per_second", bytesPerSecond},
            {"direct", isDirect}};
}

LinkRates LinkRates::fromJson(const JsonView& view) {
    return {readRateSource(view["source"]), readRate(view["delay_seconds"]),
            readRate(view["bytes_per_second"]), view["direct"].flag()};
}

}  // namespace layerlane
