#include "tests/engine/toy_modules.h"

namespace layerlane::test {

class AlignmentTest : public GpuSuite {
    Q_OBJECT

    static void align(Module& module, AlignmentOptions options) {
        module.hooks().add("alignment", std::make_shared<AlignmentHook>(std::move(options)));
    }

    const at::Tensor input_ = at::linspace(-1, 1, 2 * toyWidth).view({2, toyWidth});

private Q_SLOTS:
    void printsItsOptions() {
        QCOMPARE(AlignmentHook({.offload = true, .coverSubmodules = true, .skipKeys = {"a", "b"}}).describe(),
                 "AlignmentHook(executionDevice=cpu, offload=true, returnOutput=false, source=false, "
                 "offloadBuffers=false, coverSubmodules=true, skipKeys={a, b})");
    }

    void withoutOffloadTensorsMoveOnAttach() {
        Shifted module;
        const at::Tensor expected = module(input_);
        align(module, {.executionDevice = gpu(1)});
        QCOMPARE(placeOf(module, "shift"), gpu(1));
        QCOMPARE(placeOf(module, "linear.weight"), cpuDevice);
        removeHooks(module);

        align(module, {.executionDevice = gpu(1), .coverSubmodules = true});
        QCOMPARE(placeOf(module, "linear.weight"), gpu(1));
        QCOMPARE(module(input_).device(), gpu(1));
        VERIFY_CLOSE(module(input_), expected, 1e-5);
    }

    void offloadedWeightsAreThereOnlyDuringTheCall() {
        Linear module(toyWidth, toyWidth);
        const at::Tensor expected = module(input_);
        align(module, {.executionDevice = gpu(0), .offload = true});
        std::optional<c10::Device> during;
        addLambdaHook(module).during = [&] { during = placeOf(module, "weight"); };
        QCOMPARE(placeOf(module, "weight"), metaDevice);
        VERIFY_CLOSE(module(input_), expected, 1e-5);
        QCOMPARE(during, gpu(0));
        QCOMPARE(placeOf(module, "weight"), metaDevice);
    }

    void sourcesAreLazyAndCanBeViewedUnderAPrefix() {
        const auto source = std::make_shared<WatchedWeights>(std::make_shared<MemoryWeights>(
            std::map<std::string, at::Tensor>{{"a.b.weight", 3 * at::eye(toyWidth)}}));
        Linear module(toyWidth, toyWidth, {.bias = false});
        VERIFY_THROWS(InputError, "nowhere to fetch 'weight'",
                      align(module, {.offload = true, .source = source}));
        align(module, {.executionDevice = gpu(0), .offload = true, .source = viewUnder(source, "a.b")});
        QVERIFY(source->takeReads().empty());
        VERIFY_CLOSE(module(input_), 3 * input_, 1e-6);
        QCOMPARE(source->takeReads(), std::vector<std::string>{"a.b.weight"});
    }

    void buffersStayUnlessAskedAndTransientOnesAlways() {
        for (const bool offloadBuffers : {false, true}) {
            Shifted module;
            const at::Tensor expected = module(input_);
            align(module, {.executionDevice = gpu(0),
                           .offload = true,
                           .offloadBuffers = offloadBuffers,
                           .coverSubmodules = true});
            VERIFY_CLOSE(module(input_), expected, 1e-5);
            QCOMPARE(placeOf(module, "shift"), offloadBuffers ? metaDevice : gpu(0));
            QCOMPARE(placeOf(module, "scale"), gpu(0));
        }
    }

    void inputsMoveAtAnyDepthExceptUnderSkippedKeys() {
        Echo module;
        align(module, {.executionDevice = gpu(0), .returnOutput = true, .skipKeys = {"cache"}});
        const Value nested =
            Value::List{{Value::of(7), Value::Tuple{{Value::Map{{{"deep", input_.to(gpu(1))}}}}}}};
        const Value output = module.call({{nested}, {{{"mask", input_}, {"cache", Value::List{{input_}}}}}});

        const auto deep = [](const Value& value) {
            return value.items()[1].items()[0].map()["deep"].tensor().device();
        };
        QCOMPARE(deep(module.received.positional[0]), gpu(0));
        QCOMPARE(module.received.positional[0].items()[0].as<int>(), 7);
        QVERIFY(module.received.positional[0].items()[1].isTuple());
        QCOMPARE(module.received.keywords["mask"].tensor().device(), gpu(0));
        QCOMPARE(module.received.keywords["cache"].items()[0].tensor().device(), cpuDevice);

        QCOMPARE(deep(output.items()[0].items()[0]), gpu(1));
        QCOMPARE(output.items()[1].map()["mask"].tensor().device(), gpu(1));
        QCOMPARE(output.items()[1].map()["cache"].items()[0].tensor().device(), cpuDevice);
    }

    void detachingReturnsTensorsToTheirOriginalDevices() {
        const BuildScope onSecondGpu(gpu(1));
        ToyModel model;
        const auto before = tensorsOf(model);
        align(model, {.executionDevice = gpu(0), .offload = true, .coverSubmodules = true});
        model(input_);
        removeHooks(model);
        for (const auto& [name, tensor] : before)
            QVERIFY2(model.weight(name).get().equal(tensor), name.c_str());
        QCOMPARE(placeOf(model, "shifted.scale"), gpu(1));
        QVERIFY(model.weight("last.weight").get().is_same(model.weight("first.weight").get()));
    }

    void aFailedOrCancelledCallReleasesItsWeights() {
        Linear module(toyWidth, toyWidth);
        const at::Tensor expected = module(input_);
        align(module, {.executionDevice = gpu(0), .offload = true});
        module(input_);
        const int64_t idle = bytesOn(gpu(0));
        VERIFY_THROWS(c10::Error, "cannot be multiplied", module(at::zeros({1, 3})));
        QCOMPARE(placeOf(module, "weight"), metaDevice);
        addLambdaHook(module).during = [] { throw Cancelled(); };
        VERIFY_THROWS(Cancelled, "Stopped", module(input_));
        QCOMPARE(bytesOn(gpu(0)), idle);
        module.hooks().remove("lambda");
        VERIFY_CLOSE(module(input_), expected, 1e-5);
    }
};

LAYERLANE_SUITE(AlignmentTest)

}  // namespace layerlane::test

#include "alignment_test.moc"
