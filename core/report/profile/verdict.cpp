#include "core/report/profile/verdict.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/enum_names.h"
#include "core/base/module_path.h"
#include "core/base/units.h"

namespace layerlane {
namespace {

constexpr std::array<std::string_view, 3> verdictNames{"identical", "within_tolerance", "different"};

}  // namespace

std::string Verdict::describe() const {
    std::string compared =
        steps <= std::max<int64_t>(batches, 1) ? "the outputs" : concat("the logits of ", steps, " steps");
    if (batches > 1) compared += concat(" in ", batches, " batches");
    if (kind == Kind::Identical)
        return concat("Identical: ", compared, " match a plain CPU run bit for bit.");
    std::string text = concat(kind == Kind::Different ? "Different: " : "Within tolerance: ", compared,
                              " differ from a plain CPU run by ", formatNumber(difference),
                              " of the largest, where ", formatNumber(tolerance), " is allowed.");
    if (cost) {
        text += concat(" With the stored precision, the likeliest token is the same in ", cost->sameTokens,
                       " of ", cost->tokens, " cases, and the mean KL divergence is ",
                       formatNumber(cost->divergence), ".");
    }
    if (kind == Kind::Different && batches > 1) text += concat(" The difference is in batch ", batches, ".");
    if (firstModule) {
        text += concat(" The first module to differ is ", describePath(*firstModule), ", by ",
                       formatNumber(moduleDifference), ".");
    }
    return text;
}

Json Verdict::toJson() const {
    return {{"verdict", verdictNames.at(static_cast<size_t>(kind))},
            {"difference", difference},
            {"tolerance", tolerance},
            {"steps", steps},
            {"batches", batches},
            {"first_module", firstModule ? Json(*firstModule) : Json()},
            {"module_difference", moduleDifference},
            {"precision_cost", cost ? Json{{"tokens", cost->tokens},
                                           {"same_tokens", cost->sameTokens},
                                           {"kl_divergence", cost->divergence}}
                                    : Json()}};
}

Verdict Verdict::fromJson(const JsonView& view) {
    // JSON has no infinity, so it travels as null.
    constexpr double infinity = std::numeric_limits<double>::infinity();
    const auto kind = enumNamed<Kind>(verdictNames, view["verdict"].text());
    if (!kind) view["verdict"].expect("a verdict");
    Verdict verdict{*kind,
                    view["difference"].numberOr(infinity),
                    view["tolerance"].number(),
                    view["steps"].integer(),
                    std::nullopt,
                    view["module_difference"].numberOr(infinity)};
    verdict.batches = view["batches"].integerOr(1);
    if (view["first_module"]) verdict.firstModule = view["first_module"].text();
    if (const JsonView cost = view["precision_cost"]) {
        verdict.cost = {cost["tokens"].integer(), cost["same_tokens"].integer(),
                        cost["kl_divergence"].numberOr(infinity)};
    }
    return verdict;
}

}  // namespace layerlane
