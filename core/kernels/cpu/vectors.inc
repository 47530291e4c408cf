// Vectors of float32, and how to fill them from narrower numbers. Include this in the namespace of a Highway
// target.

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::CappedTag<float, 16>;
using Vector = hn::Vec<Floats>;
constexpr Floats floats;
constexpr auto lanes = static_cast<int64_t>(hn::MaxLanes(floats));

/// A float8_e4m3fn.
enum class Float8 : int8_t {};

HWY_INLINE Vector load(const float* from) {
    return hn::LoadU(floats, from);
}

template <typename Narrow>
HWY_INLINE Vector load(const Narrow* from) {
    return hn::PromoteTo(floats, hn::LoadU(hn::Rebind<Narrow, Floats>(), from));
}

HWY_INLINE HWY_MAYBE_UNUSED Vector load(const int8_t* from) {
    const auto bytes = hn::LoadU(hn::Rebind<int8_t, Floats>(), from);
    return hn::ConvertTo(floats, hn::PromoteTo(hn::Rebind<int32_t, Floats>(), bytes));
}

// By way of float16, whose exponent is biased by 8 more. Going straight to float32 would meet subnormals,
// which many processors multiply slowly.
HWY_INLINE HWY_MAYBE_UNUSED Vector load(const Float8* from) {
    const hn::Rebind<int16_t, Floats> words;
    const auto bytes = hn::LoadU(hn::Rebind<int8_t, Floats>(), reinterpret_cast<const int8_t*>(from));
    const auto bits = hn::AndNot(hn::Set(words, 0x4000), hn::ShiftLeft<7>(hn::PromoteTo(words, bytes)));
    return hn::Mul(hn::PromoteTo(floats, hn::BitCast(hn::Rebind<hwy::float16_t, Floats>(), bits)),
                   hn::Set(floats, 256));
}

/// Fewer elements than a vector holds, and then zeros.
template <typename T>
Vector loadPart(const T* from, int64_t count) {
    std::array<T, lanes> padded{};
    std::memcpy(padded.data(), from, count * sizeof(T));
    return load(padded.data());
}

/// Rounds to the nearest bfloat16, and a tie to the even one. Highway's own conversion only cuts bits off.
HWY_INLINE HWY_MAYBE_UNUSED Vector nearestBFloat16(Vector vector) {
    const hn::RebindToUnsigned<Floats> words;
    const auto bits = hn::BitCast(words, vector);
    const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(words, 1));
    const auto nearest =
        hn::And(hn::Add(hn::Add(bits, odd), hn::Set(words, 0x7fff)), hn::Set(words, 0xffff0000U));
    return hn::IfThenElse(hn::IsNaN(vector), hn::Set(floats, NAN), hn::BitCast(floats, nearest));
}

float sumOf(Vector vector) {
    return hn::GetLane(hn::SumOfLanes(floats, vector));
}

/// The hardware's own prefetcher loses the trail at the end of every page.
template <typename T>
HWY_INLINE void prefetch(const T* from, int64_t elementsAhead) {
    // As an integer, since the address may lie past the end.
    const uintptr_t address = reinterpret_cast<uintptr_t>(from) + elementsAhead * sizeof(T);
    hwy::Prefetch(reinterpret_cast<const char*>(address));  // NOLINT(performance-no-int-to-ptr)
}

template <typename T>
constexpr int64_t perCacheLine = 64 / sizeof(T);
