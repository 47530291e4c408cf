// Highway includes this file once for each instruction set.

#include "core/kernels/cpu/vector_steps.h"

#include <array>
#include <cmath>
#include <cstring>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/kernels/cpu/vector_steps.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which sets the target.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace layerlane::simd::HWY_NAMESPACE {
namespace {

#include "core/kernels/cpu/vectors.inc"

static_assert(stepMultiple % lanes == 0);
constexpr hn::Rebind<hwy::bfloat16_t, Floats> halves;

struct InFloat32 {
    static Vector load(const void* from, int64_t at) {
        return hn::LoadU(floats, static_cast<const float*>(from) + at);
    }
    static Vector rounded(Vector vector) { return vector; }
    static void store(Vector vector, void* to, int64_t at) {
        hn::StoreU(vector, floats, static_cast<float*>(to) + at);
    }
};

struct InBFloat16 {
    static Vector load(const void* from, int64_t at) {
        return hn::PromoteTo(floats, hn::LoadU(halves, static_cast<const hwy::bfloat16_t*>(from) + at));
    }
    static Vector rounded(Vector vector) { return nearestBFloat16(vector); }
    static void store(Vector vector, void* to, int64_t at) {
        hn::StoreU(hn::DemoteTo(halves, rounded(vector)), halves, static_cast<hwy::bfloat16_t*>(to) + at);
    }
};

template <typename Type>
Vector inverseRootMeanSquare(const VectorStep& step, float epsilon) {
    Vector squares = hn::Zero(floats);
    for (int64_t at = 0; at < step.size; at += lanes) {
        const Vector numbers = Type::load(step.input, at);
        squares = hn::MulAdd(numbers, numbers, squares);
    }
    const float mean = sumOf(squares) / static_cast<float>(step.size);
    return hn::Set(floats, 1 / std::sqrt(mean + epsilon));
}

template <typename Type>
void normaliseWideIn(const VectorStep& step, const void* weights, float epsilon, float offset) {
    const Vector scale = inverseRootMeanSquare<Type>(step, epsilon);
    for (int64_t at = 0; at < step.size; at += lanes) {
        Vector scaled = hn::Mul(Type::load(step.input, at), scale);
        if (weights != nullptr)
            scaled = hn::Mul(scaled, hn::Add(Type::load(weights, at), hn::Set(floats, offset)));
        Type::store(scaled, step.output, at);
    }
}

template <typename Type>
void normaliseIn(const VectorStep& step, const void* weights, float epsilon) {
    const Vector scale = inverseRootMeanSquare<Type>(step, epsilon);
    for (int64_t at = 0; at < step.size; at += lanes) {
        const Vector scaled = Type::rounded(hn::Mul(Type::load(step.input, at), scale));
        Type::store(hn::Mul(scaled, Type::load(weights, at)), step.output, at);
    }
}

template <typename Type>
void rotateIn(const VectorStep& step, const void* cosines, const void* sines) {
    for (int64_t at = 0; at < step.size; at += lanes) {
        const int64_t later = at + step.size;
        const Vector first = Type::load(step.input, at);
        const Vector second = Type::load(step.input, later);
        Type::store(hn::Sub(Type::rounded(hn::Mul(first, Type::load(cosines, at))),
                            Type::rounded(hn::Mul(second, Type::load(sines, at)))),
                    step.output, at);
        Type::store(hn::Add(Type::rounded(hn::Mul(second, Type::load(cosines, later))),
                            Type::rounded(hn::Mul(first, Type::load(sines, later)))),
                    step.output, later);
    }
}

void normaliseHere(const VectorStep& step, const void* weights, float epsilon) {
    (step.type == Codec::Float32 ? &normaliseIn<InFloat32> : &normaliseIn<InBFloat16>)(step, weights,
                                                                                       epsilon);
}

void normaliseWideHere(const VectorStep& step, const void* weights, float epsilon, float offset) {
    (step.type == Codec::Float32 ? &normaliseWideIn<InFloat32>
                                 : &normaliseWideIn<InBFloat16>)(step, weights, epsilon, offset);
}

void rotateHalvesHere(const VectorStep& step, const void* cosines, const void* sines) {
    (step.type == Codec::Float32 ? &rotateIn<InFloat32> : &rotateIn<InBFloat16>)(step, cosines, sines);
}

}  // namespace
}  // namespace layerlane::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace layerlane::simd {

HWY_EXPORT(normaliseHere);
HWY_EXPORT(normaliseWideHere);
HWY_EXPORT(rotateHalvesHere);

void normalise(const VectorStep& step, const void* weights, float epsilon) {
    HWY_DYNAMIC_DISPATCH(normaliseHere)(step, weights, epsilon);
}

void normaliseWide(const VectorStep& step, const void* weights, float epsilon, float offset) {
    HWY_DYNAMIC_DISPATCH(normaliseWideHere)(step, weights, epsilon, offset);
}

void rotateHalves(const VectorStep& step, const void* cosines, const void* sines) {
    HWY_DYNAMIC_DISPATCH(rotateHalvesHere)(step, cosines, sines);
}

}  // namespace layerlane::simd
#endif
