#include "core/kernels/recurrence.h"

#include "tests/engine/support.h"

namespace layerlane::test {

/// The arithmetic of recurrent layers, against its definition in float64.
class RecurrenceTest : public InstructionSetSuite {
    Q_OBJECT

    /// Gives the output, and leaves the last state in `state`.
    static at::Tensor byDefinition(const LinearAttention& call, at::Tensor& state) {
        const int64_t heads = call.values.size(2);
        const int64_t keyHeads = call.keys.size(2);
        const at::Tensor numbers = at::arange(heads, at::kLong);
        const auto forEachHead = [&](const at::Tensor& vectors) {
            const at::Tensor own =
                vectors.to(at::kDouble)
                    .index_select(
                        2, call.headsAreTiled ? numbers % keyHeads : numbers.div(heads / keyHeads, "floor"));
            return call.isDeltaRule ? own / (own.square().sum(3, /*keepdim=*/true) + 1e-6).sqrt() : own;
        };
        const at::Tensor keys = forEachHead(call.keys).unsqueeze(4);
        const at::Tensor queries =
            forEachHead(call.queries).unsqueeze(4) / (call.isDeltaRule ? std::sqrt(keys.size(3)) : 1);
        std::vector<at::Tensor> outputs;
        for (int64_t token = 0; token < keys.size(1); ++token) {
            state = state * call.logDecays.select(1, token).to(at::kDouble).exp().unsqueeze(3);
            at::Tensor update = call.values.select(1, token).to(at::kDouble);
            if (call.isDeltaRule) update = update - (state * keys.select(1, token)).sum(2);
            state = state + keys.select(1, token) *
                                (update * call.strengths.select(1, token).unsqueeze(2)).unsqueeze(2);
            outputs.push_back((state * queries.select(1, token)).sum(2));
        }
        return at::stack(outputs, 1);
    }

    static LinearAttention randomCall(int64_t tokens, int64_t keySize, int64_t valueSize, bool decaysByRow) {
        return {at::randn({2, tokens, 2, keySize}) / 3, at::randn({2, tokens, 2, keySize}) / 3,
                at::randn({2, tokens, 4, valueSize}),
                -at::rand({2, tokens, 4, decaysByRow ? keySize : 1}).pow(4) * 3, at::rand({2, tokens, 4})};
    }

private Q_SLOTS:
    void bothWaysFollowTheDefinition() {
        std::mt19937 random(1);
        const auto oneOf = [&](std::initializer_list<int64_t> choices) {
            return choices.begin()[random() % choices.size()];
        };
        for (int trial = 0; trial < 24; ++trial) {
            const int64_t keySize = oneOf({3, 16, 37});
            const int64_t valueSize = oneOf({5, 32, 83});
            LinearAttention call = randomCall(oneOf({1, 1, 2, 45}), keySize, valueSize, trial % 3 == 0);
            call.isDeltaRule = trial % 4 != 0;
            call.headsAreTiled = random() % 2 == 0;
            const at::Tensor start = at::randn({2, 4, keySize, valueSize});
            at::Tensor expectedState = start.to(at::kDouble);
            const at::Tensor expected = byDefinition(call, expectedState);
            for (const auto advance : {&advanceOnCpu, &advanceWithLibTorch}) {
                const at::Tensor state = start.clone();
                const at::Tensor output = at::empty_like(call.values);
                advance(call, state, output);
                VERIFY_CLOSE(output, expected, 2e-5);
                VERIFY_CLOSE(state, expectedState, 2e-5);
            }
        }
    }

    void howTheTokensAreDividedChangesNoBit() {
        const LinearAttention call = randomCall(50, 16, 80, false);
        const auto inPartsOf = [&](int64_t count) {
            const at::Tensor state = at::zeros({2, 4, 16, 80});
            at::Tensor output = at::empty_like(call.values);
            for (int64_t first = 0; first < 50; first += count)
                call.part(first, count).advance(state, output.narrow(1, first, count));
            return output;
        };
        QVERIFY(inPartsOf(1).equal(inPartsOf(50)));
        QVERIFY(inPartsOf(10).equal(inPartsOf(50)));
    }

    void theConvolutionIsLibTorchs() {
        for (const auto& [channels, width, dilation] :
             {std::tuple(7, 4, 1), std::tuple(1100, 3, 2), std::tuple(512, 1, 1)}) {
            const ChannelConvolution call{at::randn({channels, 1, width}),
                                          width == 3 ? at::randn({channels}) : at::Tensor(), dilation};
            const at::Tensor input = at::randn({2, 45, channels});
            const int64_t earlier = int64_t{width - 1} * dilation;
            const at::Tensor expected =
                at::conv1d(input.transpose(1, 2), call.weight, call.bias, 1, earlier, dilation, channels)
                    .narrow(2, 0, 45);
            const at::Tensor history = at::zeros({2, earlier, channels});
            const at::Tensor output = at::empty_like(input);
            for (const auto& [first, count] :
                 {std::pair(0, 1), std::pair(1, 2), std::pair(3, 41), std::pair(44, 1)})
                call.advance(history, input.narrow(1, first, count), output.narrow(1, first, count));
            VERIFY_CLOSE(output, expected.transpose(1, 2), 1e-5);
        }
    }
};

LAYERLANE_SUITE(RecurrenceTest)

}  // namespace layerlane::test

#include "recurrence_test.moc"
