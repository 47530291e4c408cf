#pragma once

#include "tests/engine/support.h"

// Modules as a user of the library would write them: none knows of devices.
namespace layerlane::test {

constexpr int64_t toyWidth = 4;

/// Has a buffer, a transient buffer and a child.
class Shifted final : public Module {
public:
    Shifted() : Module("Shifted") {}

protected:
    Value forward(Arguments& arguments) override {
        return linear_(arguments.tensor(0) + shift_.get()) * scale_.get();
    }

private:
    Weight& shift_ = addBuffer("shift", at::randn({toyWidth}));
    Weight& scale_ = addBuffer("scale", at::full({toyWidth}, 2.0), Weight::Kind::TransientBuffer);
    Module& linear_ = add<Linear>("linear", toyWidth, toyWidth);
};

/// Uses its child's weight without calling the child.
class Borrower final : public Module {
public:
    Borrower() : Module("Borrower") {}

protected:
    Value forward(Arguments& arguments) override {
        return at::linear(arguments.tensor(0), inner_.weight("weight").get());
    }

private:
    Module& inner_ = add<Linear>("inner", toyWidth, toyWidth);
};

/// first → shifted (with a residual) → borrower → last, where `last.weight` is tied to `first.weight`.
class ToyModel final : public Module {
public:
    ToyModel() : Module("ToyModel") { last_.weight("weight").tieTo(first_.weight("weight")); }

protected:
    Value forward(Arguments& arguments) override {
        const at::Tensor hidden = first_(arguments.tensor(0));
        return last_(borrower_(hidden + shifted_(hidden)));
    }

private:
    Module& first_ = add<Linear>("first", toyWidth, toyWidth);
    Module& shifted_ = add<Shifted>("shifted");
    Module& borrower_ = add<Borrower>("borrower");
    Module& last_ = add<Linear>("last", toyWidth, toyWidth);
};

/// Calls `linear`, and never its `tower`.
class WithTower final : public Module {
public:
    WithTower() : Module("WithTower") { add<Tower>("tower"); }

protected:
    Value forward(Arguments& arguments) override { return linear_(arguments.tensor(0)); }

private:
    class Tower final : public Module {
    public:
        Tower() : Module("Tower") { add<Linear>("inner", toyWidth, toyWidth); }
        ModuleDemands demands() const override { return {.isDormant = true}; }

    protected:
        Value forward(Arguments& /*arguments*/) override { throw Error("A dormant module was called."); }
    };

    Module& linear_ = add<Linear>("linear", toyWidth, toyWidth);
};

/// Returns its arguments, as {positional, keywords}, and keeps them.
class Echo final : public Module {
public:
    Echo() : Module("Echo") {}

    Arguments received;

protected:
    Value forward(Arguments& arguments) override {
        received = arguments;
        return Value::Tuple{{Value::List{arguments.positional}, arguments.keywords}};
    }
};

inline c10::Device placeOf(Module& model, const std::string& weight) {
    return model.weight(weight).peek().device();
}

inline std::map<std::string, at::Tensor> tensorsOf(Module& model) {
    std::map<std::string, at::Tensor> tensors;
    for (const Module* module : model.subtree()) {
        for (const Weight* weight : module->weights()) {
            if (weight->kind() != Weight::Kind::TransientBuffer)
                tensors[weight->path()] = weight->get().clone();
        }
    }
    return tensors;
}

}  // namespace layerlane::test
