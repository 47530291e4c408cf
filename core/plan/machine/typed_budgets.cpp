// The readers of MachineSettings for budgets and capacities as people type or paste them.
#include <algorithm>

#include "core/base/error.h"
#include "core/base/python_literal.h"
#include "core/base/strings.h"
#include "core/base/typed_numbers.h"
#include "core/plan/machine/machine.h"

namespace layerlane {
namespace {

/// Splits at commas, but keeps "1,5GB" whole, so that it is refused as what it is. `isItem` tells the start
/// of the next item from the rest of a number, given the text before the comma and after it.
template <typename IsItem>
std::vector<std::string> itemsOfSizes(const std::string& text, IsItem isItem) {
    const auto isDigit = [](char c) { return c >= '0' && c <= '9'; };
    std::vector<std::string> items;
    for (const std::string& piece : split(text, ',')) {
        const bool isBetweenDigits = !items.empty() && !items.back().empty() &&
                                     isDigit(items.back().back()) && !piece.empty() && isDigit(piece.front());
        if (isBetweenDigits && !isItem(items.back(), piece)) {
            items.back() += "," + piece;
        } else {
            items.push_back(piece);
        }
    }
    if (items.size() > 1 && trimmed(items.back()).empty()) items.pop_back();
    return items;
}

std::vector<std::pair<std::string, std::string>> lanesAndSizes(const std::string& text) {
    std::vector<std::pair<std::string, std::string>> pairs;
    if (text.find('{') != std::string::npos) {
        const Json dict = parseBudgetsDict(text, "The text");
        for (const auto& [lane, size] : dict.items()) pairs.emplace_back(lane, size.get<std::string>());
        return pairs;
    }
    const auto separatorIn = [](const std::string& item) { return item.find_last_of("=:"); };
    const auto isBudget = [&](const std::string&, const std::string& piece) {
        return separatorIn(piece) != std::string::npos;
    };
    for (const std::string& item : itemsOfSizes(text, isBudget)) {
        const size_t separator = separatorIn(item);
        if (separator == std::string::npos)
            throw InputError(
                concat(inQuotes(item), " is not a budget. Write budgets like 0=8GiB,cpu=16GiB."));
        pairs.emplace_back(item.substr(0, separator), item.substr(separator + 1));
    }
    return pairs;
}

}  // namespace

std::map<Lane, int64_t> MachineSettings::parseBudgets(const std::string& text) {
    std::map<Lane, int64_t> budgets;
    for (auto& [name, size] : lanesAndSizes(text)) {
        const auto lane = Lane::parse(name);
        if (!lane) {
            throw InputError(concat(inQuotes(concat(name, "=", size)), " is not a budget, as ",
                                    inQuotes(name), " is not a lane. Write budgets like 0=8GiB,cpu=16GiB."));
        }
        std::erase(size, '_');  // Python's way to group digits.
        if (!budgets.emplace(*lane, parseMemory(size)).second)
            throw InputError(concat(lane->label(), " has two budgets in ", inQuotes(text), ". Keep one."));
    }
    return budgets;
}

std::vector<int64_t> MachineSettings::parseSimulatedGpus(const std::string& text) {
    const auto followsBytes = [](const std::string& before, const std::string& after) {
        return parseInteger(trimmed(before)).value_or(0) >= fewestBareBytes || trimmed(after) == "0";
    };
    std::vector<int64_t> capacities;
    for (const std::string& item : itemsOfSizes(text, followsBytes)) capacities.push_back(parseMemory(item));
    if (capacities.size() > Lane::mostGpus)
        throw InputError(concat("At most ", Lane::mostGpus, " GPUs can be simulated. Name fewer."));
    return capacities;
}

}  // namespace layerlane
