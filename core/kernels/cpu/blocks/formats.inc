// How the commonest of GGUF's types are unpacked with vectors; core/kernels/codecs/gguf_blocks.h gives their
// fields. Each Format takes a span, the blocks of 256 weights, and has:
//   range          how large its codes are
//   codes<run>()   a vector of codes, from that run of 32 weights on
//   or words<part, k>(), if it can give vector k of a part with its groups in their lanes already
//   scaling<part>() the scale and the offset of each group in that part: a weight is scale × code - offset

// NOLINTBEGIN(portability-simd-intrinsics,bugprone-implicit-widening-of-multiplication-result)

HWY_INLINE Scaling withZero(Floats scales, int zero) {
    return {scales, times(scales, everyLane(static_cast<float>(zero)))};
}

HWY_INLINE __m128i sixteenBytes(codec::Bits64 low, codec::Bits64 high) {
    return _mm_set_epi64x(static_cast<int64_t>(high), static_cast<int64_t>(low));
}

/// Gives each lane the signed byte of its group. They start at byte `first`, and so many groups share one.
template <int part, int groupsEach, int first = 0>
HWY_INLINE Floats ofGroups(__m128i bytes) {
    static constexpr auto numbers = scaleNumbers<Byte, lanes>(part, groupsEach, first);
    return floatsOfBytes(_mm_shuffle_epi8(bytes, load16(numbers.data())));
}

/// Gives each lane the number of its run of 32 weights.
template <int part>
HWY_INLINE Floats ofRuns(__m256 eight) {
    static constexpr auto numbers = scaleNumbers<int, lanes>(part, 2, 0);
    return chosen(eight, numbers.data());
}

constexpr Place stripe(int start, int bits, int wantedAt, int run) {
    return {start + 32 * (run * bits / 8), run * bits % 8 - wantedAt};
}

/// As codec::stripedFields(), moved up to bit `wantedAt`.
template <int start, int bits, int wantedAt, int run>
HWY_INLINE Bytes striped(const Byte* span) {
    return masked(runs<stripe(start, bits, wantedAt, run), stripe(start, bits, wantedAt, run + 1)>(span),
                  ((1 << bits) - 1) << wantedAt);
}

HWY_INLINE Bytes iq4Codes(Bytes indices) {
    constexpr codec::Bits64 flip = (128 - signedZero) * codec::eachByte;
    return lookedUp(indices, sixteenBytes(codec::iq4Values.low ^ flip, codec::iq4Values.high ^ flip));
}

/// A type without a Format of its own is unpacked by its codec, a pack at a time.
template <Codec kind>
struct Format {
    static constexpr Range range = Range::UpTo128;
};

/// Q4_0, Q4_1, Q5_0 and Q5_1: a scale, perhaps an offset, perhaps fifth bits, and 16 bytes of low bits.
template <bool hasOffset, bool hasFifthBits>
struct SmallBlocks {
    static constexpr Range range = Range::UpTo32;
    static constexpr int bytes = 18 + (hasOffset ? 2 : 0) + (hasFifthBits ? 4 : 0);

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        const Byte* low = span + (run + 1) * bytes - 16;
        return withFifthBits(nibbles(low, bytes), low - 4, bytes);
    }
    template <int part, int k>
        requires(!hasFifthBits)
    static HWY_INLINE Bytes words(const Byte* span) {
        return nibbleWords<k>(span + (4 * part + 1) * bytes - 16, bytes);
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        const Floats scales = halfOfEachBlock<part, 0, bytes>(span);
        return hasOffset ? Scaling{scales, times(halfOfEachBlock<part, 2, bytes>(span), everyLane(-1))}
                         : withZero(scales, hasFifthBits ? 16 : 8);
    }
};

template <>
struct Format<Codec::Q4_0> : SmallBlocks<false, false> {};
template <>
struct Format<Codec::Q4_1> : SmallBlocks<true, false> {};
template <>
struct Format<Codec::Q5_0> : SmallBlocks<false, true> {};
template <>
struct Format<Codec::Q5_1> : SmallBlocks<true, true> {};

template <>
struct Format<Codec::Q8_0> {
    static constexpr Range range = Range::Signed;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return fromSigned(runs<Place{34 * run + 2, 0}, Place{34 * run + 36, 0}>(span));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return withZero(halfOfEachBlock<part, 0, 34>(span), signedZero);
    }
};

template <>
struct Format<Codec::Q2_K> {
    static constexpr Range range = Range::UpTo32;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return striped<16, 2, 0, run>(span);
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        const __m128i mask = _mm_set1_epi8(15);
        const __m128i minima = _mm_and_si128(_mm_srli_epi64(load16(span), 4), mask);
        return {times(everyLaneHalf(span + 80), ofGroups<part, 1>(_mm_and_si128(load16(span), mask))),
                times(everyLaneHalf(span + 82), ofGroups<part, 1>(minima))};
    }
};

template <>
struct Format<Codec::Q3_K> {
    static constexpr Range range = Range::UpTo32;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return either(striped<32, 2, 0, run>(span), striped<0, 1, 2, run>(span));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        using codec::fieldsOf;
        const auto low = codec::load<codec::Bits64>(span + 96);
        const codec::Bits64 word = codec::load<unsigned>(span + 104);
        const codec::Bits64 high = word | word >> 2 << 32;
        const __m128i scales = sixteenBytes(fieldsOf(low, 0, 4) | fieldsOf(high, 0, 2) << 4,
                                            fieldsOf(low, 4, 4) | fieldsOf(high, 4, 2) << 4);
        return withZero(
            times(everyLaneHalf(span + 108), ofGroups<part, 1>(_mm_sub_epi8(scales, _mm_set1_epi8(32)))), 4);
    }
};

/// As codec::runScalesOf(): eight scales, and then eight minima.
HWY_INLINE __m128i runScalesOf(__m128i header) {
    const __m128i low = _mm_srlv_epi32(_mm_shuffle_epi32(header, 0xed), _mm_setr_epi32(0, 0, 0, 4));
    const __m128i high = _mm_srli_epi32(_mm_shuffle_epi32(header, 0xa5), 2);
    return _mm_or_si128(_mm_and_si128(low, _mm_setr_epi32(0x3f3f3f3f, 0x0f0f0f0f, 0x3f3f3f3f, 0x0f0f0f0f)),
                        _mm_and_si128(high, _mm_setr_epi32(0, 0x30303030, 0, 0x30303030)));
}

template <>
struct Format<Codec::Q4_K> {
    static constexpr Range range = Range::UpTo32;

    template <int part, int k>
    static HWY_INLINE Bytes words(const Byte* span) {
        return wordsOfPairedRuns<part, k>(span + 16);
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return scalingOfRuns<part>(runScalesOf(load16(span)), span, 1.0F / oddRunsFactor);
    }
};

template <>
struct Format<Codec::Q5_K> {
    static constexpr Range range = Range::UpTo32;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return either(striped<48, 4, 0, run>(span), striped<16, 1, 4, run>(span));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return scalingOfRuns<part>(runScalesOf(load16(span)), span, 1);
    }
};

constexpr Place lowBitsOfQ6(int run) {
    return {64 * (run / 4) + 32 * (run % 2), 4 * (run / 2 % 2)};
}

template <>
struct Format<Codec::Q6_K> {
    static constexpr Range range = Range::UpTo128;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return either(masked(runs<lowBitsOfQ6(run), lowBitsOfQ6(run + 1)>(span), 15),
                      striped<128, 2, 4, run>(span));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return withZero(times(everyLaneHalf(span + 208), ofGroups<part, 1>(load16(span + 192))), 32);
    }
};

template <>
struct Format<Codec::IQ4_NL> {
    static constexpr Range range = Range::Signed;

    template <int part, int k>
    static HWY_INLINE Bytes words(const Byte* span) {
        return iq4Codes(nibbleWords<k>(span + 72 * part + 2, 18));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return withZero(halfOfEachBlock<part, 0, 18>(span), signedZero);
    }
};

template <>
struct Format<Codec::IQ4_XS> {
    static constexpr Range range = Range::Signed;

    template <int part, int k>
    static HWY_INLINE Bytes words(const Byte* span) {
        return iq4Codes(nibbleWords<k>(span + 64 * part + 8, 16));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        const __m256i low =
            _mm256_srlv_epi32(_mm256_set1_epi32(static_cast<int>(codec::load<unsigned>(span + 4))),
                              _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
        const __m256i high =
            _mm256_srlv_epi32(_mm256_set1_epi32(static_cast<int>(codec::load16(span + 2) << 4)),
                              _mm256_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14));
        const __m256i scales = _mm256_or_si256(_mm256_and_si256(low, _mm256_set1_epi32(15)),
                                               _mm256_and_si256(high, _mm256_set1_epi32(48)));
        const __m256 eight = _mm256_cvtepi32_ps(_mm256_sub_epi32(scales, _mm256_set1_epi32(32)));
        return withZero(times(everyLaneHalf(span), ofRuns<part>(eight)), signedZero);
    }
};

template <>
struct Format<Codec::MXFP4> {
    static constexpr Range range = Range::UpTo32;

    template <int part, int k>
    static HWY_INLINE Bytes words(const Byte* span) {
        return lookedUp(nibbleWords<k>(span + 68 * part + 1, 17),
                        sixteenBytes(codec::float4Values.low, codec::float4Values.high));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* span) {
        return withZero(halvedPowerOfEachBlock<part>(span), 12);
    }
};

/// MXFP4 in planes. Its scaling() takes the span's eight scales, which lie apart from the codes.
template <>
struct Format<Codec::PackedFloat4> {
    static constexpr Range range = Range::UpTo32;

    template <int run>
    static HWY_INLINE Bytes codes(const Byte* span) {
        return lookedUp(adjacentNibbles(span + 16 * run),
                        sixteenBytes(codec::float4Values.low, codec::float4Values.high));
    }
    template <int part>
    static HWY_INLINE Scaling scaling(const Byte* scales) {
        const __m128i halved =
            _mm_subs_epu8(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(scales)), _mm_set1_epi8(1));
        const __m256 eight = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu8_epi32(halved), 23));
        return withZero(ofRuns<part>(eight), 12);
    }
};

// NOLINTEND(portability-simd-intrinsics,bugprone-implicit-widening-of-multiplication-result)
