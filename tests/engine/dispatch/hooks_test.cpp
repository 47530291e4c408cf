#include <c10/core/GradMode.h>

#include "tests/engine/toy_modules.h"

namespace layerlane::test {

class HooksTest : public SimulatedSuite {
    Q_OBJECT

    /// Notes its events, and takes the output x to 10x + its digit.
    class Digit final : public StatefulHook {
    public:
        Digit(int digit, std::string& log) : digit_(digit), log_(log) {}

        void attached(Module& /*module*/) override { note("attach"); }
        void detached(Module& /*module*/) override { note("detach"); }
        void beforeForward(Module& /*module*/, Arguments& /*arguments*/) override { note("before"); }
        void forwardFailed(Module& /*module*/) noexcept override { note("failed"); }
        void reset(Module& /*module*/) override { note("reset"); }
        std::string describe() const override { return concat("Digit(", digit_, ")"); }
        void afterForward(Module& /*module*/, Value& output) override {
            note("after");
            output = output.tensor() * 10 + digit_;
        }

    private:
        void note(const char* event) { log_ += concat(event, digit_, " "); }

        int digit_;
        std::string& log_;
    };

    class Negate final : public Hook {
    public:
        Value forward(Module& /*module*/, Arguments& arguments, const Forward& /*next*/) override {
            return -arguments.tensor(0);
        }
        bool disablesGradients() const override { return true; }
    };

    std::shared_ptr<Hook> digit(int value) { return std::make_shared<Digit>(value, log_); }
    std::string takeLog() { return std::exchange(log_, ""); }
    static int outputOf(Module& module, int input = 0) { return module(at::full({1}, input)).item<int>(); }
    static Function identity() {
        return {"Identity", [](const at::Tensor& x) { return x; }};
    }

    std::string log_;

private Q_SLOTS:
    void cleanup() { log_.clear(); }

    void aHookHasFourEventsAndMayRewrite() {
        Function module = identity();
        module.hooks().add("digit", digit(1));
        addLambdaHook(module).before = [](Arguments& arguments) {
            arguments.positional[0] = arguments.tensor(0) + 2;
        };
        QCOMPARE(outputOf(module, 5), 71);
        module.hooks().remove("digit");
        QCOMPARE(takeLog(), "attach1 before1 after1 detach1 ");
    }

    void aHookMayReplaceTheForwardAndSwitchOffGradients() {
        Function module = identity();
        const at::Tensor input = at::ones({1}).requires_grad_();
        QVERIFY(module(input).requires_grad());
        module.hooks().add("negate", std::make_shared<Negate>());
        QCOMPARE(module(input).item<int>(), -1);
        QVERIFY(!module(input).requires_grad());
        QVERIFY(c10::GradMode::is_enabled());
    }

    void theRegistryKeepsNamedHooksInOrder() {
        Function module = identity();
        for (const int value : {1, 2, 3}) module.hooks().add(concat("h", value), digit(value));
        QCOMPARE(module.hooks().describe(), "h1: Digit(1)\nh2: Digit(2)\nh3: Digit(3)\n");
        QCOMPARE(outputOf(module), 321);

        const Warnings warnings;
        takeLog();
        module.hooks().add("h1", digit(7));
        VERIFY_CONTAINS(warnings.text, "'h1' on the whole model is being replaced");
        QCOMPARE(takeLog(), "detach1 attach7 ");
        module.hooks().remove("h2");
        QCOMPARE(outputOf(module), 37);
        QVERIFY(module.hooks().get("h3") && !module.hooks().get("h2"));
        VERIFY_THROWS(Error, "no hook 'h2' on the whole model. It has h1, h3", module.hooks().remove("h2"));
    }

    void aSequentialHookRunsInOrderAtEveryEvent() {
        Function module = identity();
        module.hooks().append("digits", std::make_shared<SequentialHook>(std::vector{digit(1), digit(2)}));
        module.hooks().append("digits", digit(3));
        QCOMPARE(outputOf(module), 123);
        module.hooks().clear();
        QCOMPARE(
            takeLog(),
            "attach1 attach2 attach3 before1 before2 before3 after1 after2 after3 detach1 detach2 detach3 ");
    }

    void removalRestoresThePlainForwardInASubtree() {
        Sequential model;
        for (const int value : {1, 2}) {
            model.append<Function>("Identity", [](const at::Tensor& x) { return x; })
                .hooks()
                .add("digit", digit(value));
        }
        QCOMPARE(outputOf(model), 12);
        removeHooks(model[0]);
        QCOMPARE(outputOf(model), 2);
        removeHooks(model);
        QCOMPARE(outputOf(model), 0);
    }

    void oneCallResetsAllStatefulHooks() {
        static_assert(std::is_abstract_v<StatefulHook>, "a stateful hook must say how it resets");
        ToyModel model;
        model.hooks().add("digit", digit(1));
        model.module("shifted.linear")
            .hooks()
            .add("both", std::make_shared<SequentialHook>(
                             std::vector<std::shared_ptr<Hook>>{std::make_shared<Negate>(), digit(2)}));
        takeLog();
        resetStatefulHooks(model);
        QCOMPARE(takeLog(), "reset1 reset2 ");
    }

    void onlyHooksThatBeganHearOfAFailure() {
        Function module = identity();
        const auto thrower = std::make_shared<LambdaHook>();
        thrower->before = [](Arguments&) { throw Cancelled(); };
        module.hooks().add("first", digit(1));
        module.hooks().add("pair", std::make_shared<SequentialHook>(
                                       std::vector<std::shared_ptr<Hook>>{digit(2), thrower, digit(3)}));
        module.hooks().add("last", digit(4));
        takeLog();
        QVERIFY_THROWS_EXCEPTION(Cancelled, outputOf(module));
        QCOMPARE(takeLog(), "before1 before2 failed2 failed1 ");
    }

    void aHookMayRemoveItselfDuringACall() {
        Function module = identity();
        addLambdaHook(module).before = [&](Arguments&) { module.hooks().remove("lambda"); };
        module.hooks().add("digit", digit(1));
        QCOMPARE(outputOf(module), 1);
        QCOMPARE(module.hooks().names(), std::vector<std::string>{"digit"});
    }

    void unknownPathsNameTheNearest() {
        ToyModel model;
        VERIFY_THROWS(InputError, "Did you mean 'shifted.linear'?", model.module("shifted.liner"));
        VERIFY_THROWS(InputError, "Did you mean 'first.bias'?", model.weight("first.bais"));
    }
};

LAYERLANE_SUITE(HooksTest)

}  // namespace layerlane::test

#include "hooks_test.moc"
