#include "core/kernels/attending.h"
#include "tests/engine/support.h"

namespace layerlane::test {

/// Both ways of attending, against the definition in float64. Each test runs with every instruction set that
/// this processor has.
class AttentionTest : public InstructionSetSuite {
    Q_OBJECT

    /// `keys` and `values` are [batch, heads, positions, size], and the queries are those of the last
    /// positions.
    static at::Tensor byDefinition(const Attending& rules, const at::Tensor& queries, const at::Tensor& keys,
                                   const at::Tensor& values, const at::Tensor& isAllowed = {}) {
        const int64_t tokens = queries.size(1);
        const int64_t end = keys.size(2);
        const auto forEachHead = [&](const at::Tensor& shared) {
            return shared.to(at::kDouble).repeat_interleave(queries.size(2) / shared.size(1), 1);
        };
        at::Tensor scores =
            queries.to(at::kDouble).transpose(1, 2).matmul(forEachHead(keys).transpose(2, 3)) *
            rules.scoring.scale;
        if (rules.scoring.cap > 0) scores = (scores / rules.scoring.cap).tanh() * rules.scoring.cap;
        const at::Tensor ahead = at::arange(end) - at::arange(end - tokens, end).unsqueeze(1);
        if (rules.bias.defined()) scores += rules.bias.index({at::indexing::Slice(), ahead + end - 1});
        at::Tensor sees =
            rules.padding.defined() ? rules.padding.view({-1, 1, 1, end}) : at::ones({1}, at::kBool);
        if (rules.isCausal) sees = (sees | ahead.eq(0)) & ahead.le(0);
        if (rules.window > 0) sees = sees & ahead.gt(-rules.window);
        if (isAllowed.defined()) sees = sees & isAllowed.unsqueeze(1);
        scores = scores.masked_fill(~sees, -HUGE_VAL);
        if (rules.sinks.defined())
            scores = at::cat({scores, rules.sinks.view({-1, 1, 1}).expand_as(scores.narrow(3, 0, 1))}, 3);
        const at::Tensor used = values.narrow(3, 0, rules.resultSize(queries));
        return scores.softmax(3).narrow(3, 0, end).matmul(forEachHead(used)).transpose(1, 2);
    }

    /// The latest positions, as a ring of that size holds them.
    static HeadTensor inRing(const HeadTensor& all, int64_t room) {
        const int64_t end = all.room();
        const auto turned = [&](const at::Tensor& tensor) {
            return tensor.defined() ? tensor.slice(2, end - room).roll(end % room, 2).contiguous() : tensor;
        };
        return {turned(all.numbers), turned(all.scales)};
    }

private Q_SLOTS:
    void everyRuleHoldsAtAwkwardSizes() {
        std::mt19937 random(1);
        const auto oneOf = [&](std::initializer_list<int64_t> choices) {
            return choices.begin()[random() % choices.size()];
        };
        constexpr std::array dtypes{std::pair(at::kFloat, 2e-5), std::pair(at::kHalf, 4e-3),
                                    std::pair(at::kBFloat16, 3e-2)};
        for (int trial = 0; trial < 120; ++trial) {
            const auto [dtype, tolerance] = dtypes.at(trial % 3);
            const int64_t size = oneOf({2, 22, 64, 160});
            const int64_t group = oneOf({1, 1, 3});
            const int64_t tokens = oneOf({1, 1, 2, 23, trial % 10 == 0 ? 300 : 70});
            const int64_t end = tokens + oneOf({0, 5, 49, 1100});
            Attending rules{{1 / std::sqrt(static_cast<double>(size)), oneOf({0, 0, 1}) == 1 ? 1.5 : 0},
                            random() % 4 != 0};
            if (rules.isCausal) rules.window = oneOf({0, 0, 1, 7, 600});
            if (random() % 2 == 0)
                rules.padding = at::arange(end).ge(at::tensor({int64_t{0}, end * 3 / 4}).unsqueeze(1));
            if (group == 1 && rules.window == 0 && random() % 2 == 0)
                rules.bias = at::randn({2, end + tokens - 1});

            if (trial % 4 == 1) rules.sinks = 3 * at::randn({2 * group});
            if (trial % 5 == 2) rules.valueSize = size * 3 / 4;

            const at::Tensor queries = at::randn({2, tokens, 2 * group, size}).to(dtype);
            const bool isInt8 = random() % 3 == 0;
            const auto stored = [&, dtype = dtype] {
                const at::Tensor numbers = at::randn({2, 2, end, size}).to(dtype);
                return isInt8 ? HeadTensor::inInt8(numbers) : HeadTensor{numbers};
            };
            const HeadTensor keys = stored();
            const HeadTensor values = trial % 10 == 2 ? keys : stored();
            const at::Tensor expected =
                byDefinition(rules, queries, keys.widened(at::kDouble), values.widened(at::kDouble));
            const int64_t room = rules.window > 0 ? std::min(end, rules.window + tokens + 3) : end;
            const KeysAndValues seen{inRing(keys, room), inRing(values, room), end};
            VERIFY_CLOSE(attendOnCpu(rules, queries, seen), expected, tolerance);
            if (dtype == at::kFloat)
                VERIFY_CLOSE(attendWithLibTorch(rules, queries, seen), expected, tolerance);
        }
    }

    void aQuerySeesOnlyItsOwnChunk() {
        const at::Tensor starts = at::tensor({int64_t{0}, int64_t{3}}).view({2, 1, 1});
        const at::Tensor positions = at::arange(40, at::kLong);
        const Attending rules{{0.3}, true, 7, positions.ge(starts.squeeze(2))};
        const at::Tensor queries = at::randn({2, 17, 4, 6});
        const HeadTensor keys{at::randn({2, 2, 40, 6})};
        const HeadTensor values{at::randn({2, 2, 40, 6})};
        const at::Tensor chunks = (positions - starts).div(7, "floor");
        const at::Tensor isAllowed = chunks.eq(chunks.transpose(1, 2).slice(1, 23));
        VERIFY_CLOSE(rules.withinChunks(queries, {inRing(keys, 24), inRing(values, 24), 40}),
                     byDefinition(rules, queries, keys.numbers, values.numbers, isAllowed).flatten(2), 2e-5);
    }

    void aQuerySeesOnlyItsChosenKeys() {
        const Attending rules{.scoring = {0.3}, .isCausal = false, .sinks = at::randn({4}), .valueSize = 40};
        const at::Tensor queries = at::randn({2, 7, 4, 64});
        const at::Tensor numbers = at::randn({2, 2, 30, 64});
        const at::Tensor chosen = at::rand({2, 7, 30}).argsort(int64_t{2}).narrow(2, 0, 6).contiguous();
        const at::Tensor isAllowed =
            at::zeros({2, 7, 30}, at::kBool).scatter_(2, chosen.narrow(2, 0, 5), true);
        chosen.select(2, 5).fill_(-1);
        for (const HeadTensor& keys : {HeadTensor{numbers}, HeadTensor::inInt8(numbers)}) {
            const at::Tensor wide = keys.widened(at::kDouble);
            VERIFY_CLOSE(rules.toChosen(chosen, queries, {keys, keys}),
                         byDefinition(rules, queries, wide, wide, isAllowed).flatten(2), 2e-5);
        }
    }

    void aQueryDoesNotDependOnThoseThatComeWithIt() {
        const Attending rules{{0.2}, true, 100};
        const at::Tensor queries = at::randn({1, 200, 6, 32});
        const HeadTensor keys{at::randn({1, 2, 200, 32})};
        const HeadTensor values{at::randn({1, 2, 200, 32})};
        QVERIFY(attendOnCpu(rules, queries.slice(1, 131, 150), {keys, values, 150})
                    .equal(attendOnCpu(rules, queries, {keys, values}).slice(1, 131, 150)));
    }

    void eightBitsAreWithinHalfAStepOfTheirGroup() {
        const at::Tensor numbers =
            at::randn({1, 2, 9, 64}) * at::tensor({1.0F, 100.0F}).repeat_interleave(32);
        numbers[0][0][0] = 0;
        const at::Tensor error = (HeadTensor::inInt8(numbers).widened(at::kFloat) - numbers).abs();
        const at::Tensor step = numbers.view({-1, 32}).abs().amax(1, /*keepdim=*/true) / 127;
        QVERIFY(error.view({-1, 32}).le(0.501 * step).all().item<bool>());
    }

    void aNotANumberIsNeverLost() {
        const at::Tensor keys = at::ones({1, 1, 3, 20});
        keys[0][0][1][7] = NAN;
        for (const int64_t tokens : {1, 2}) {
            for (const HeadTensor& stored : {HeadTensor{keys}, HeadTensor::inInt8(keys)}) {
                for (const double cap : {0.0, 5.0})
                    QVERIFY(
                        attendOnCpu({{1, cap}}, at::ones({1, tokens, 1, 20}), {stored, {at::ones_like(keys)}})
                            .isnan()
                            .all()
                            .item<bool>());
            }
        }
    }
};

LAYERLANE_SUITE(AttentionTest)

}  // namespace layerlane::test

#include "attention_test.moc"
