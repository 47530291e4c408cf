// The loops of block_kernels.h, for whichever instruction set includes them.

// std::array would drop the vector types' attributes.
// NOLINTBEGIN(modernize-avoid-c-arrays,portability-simd-intrinsics)

constexpr int spanWeights = roundedSpanInputs;
constexpr int partsInSpan = spanWeights / 16 / lanes;
/// Rows are multiplied in strips of four, and summed in chunks that stay in a core's first-level cache when
/// they are unpacked.
constexpr int stripRows = 4;
constexpr int64_t chunkSpans = 16;
constexpr int64_t chunkParts = chunkSpans * partsInSpan;

/// Groups of 16 numbers, one group in each lane. For weights, the offset is what is taken from each number;
/// for inputs, it is the sum of the group's numbers, negated.
struct Part {
    Bytes codes[4];
    Floats scales;
    Floats offsets;
};
static_assert(sizeof(Part) * partsInSpan == roundedSpanBytes);

/// Writes group `group` of a span.
HWY_INLINE void setGroup(Part* span, int group, codec::Bits64 early, codec::Bits64 late, float scale,
                         float offset) {
    const int words = 4 * laneOfGroup(lanes, group % lanes);
    std::byte* part = reinterpret_cast<std::byte*>(span + group / lanes) + words;
    const unsigned all[]{static_cast<unsigned>(early), static_cast<unsigned>(early >> 32),
                         static_cast<unsigned>(late),  static_cast<unsigned>(late >> 32),
                         codec::bitsOfFloat(scale),    codec::bitsOfFloat(offset)};
    HWY_UNROLL(6)
    for (size_t i = 0; i < 6; ++i) std::memcpy(part + i * sizeof(Bytes), all + i, 4);
}

/// The sum of each of four vectors' lanes.
HWY_INLINE __m128 totals(const Floats* sums) {
    const __m256 folded = _mm256_hadd_ps(_mm256_hadd_ps(foldedToEight(sums[0]), foldedToEight(sums[1])),
                                         _mm256_hadd_ps(foldedToEight(sums[2]), foldedToEight(sums[3])));
    return _mm_add_ps(_mm256_castps256_ps128(folded), _mm256_extractf128_ps(folded, 1));
}

void roundSpan(const float* input, std::byte* rounded) {
    for (int group = 0; group < spanWeights / 16; ++group, input += 16) {
        const __m256 early = _mm256_loadu_ps(input);
        const __m256 late = _mm256_loadu_ps(input + 8);
        // As whole numbers, among which NaN is the largest, so that it reaches the scale and is not lost.
        const __m256i magnitude = _mm256_set1_epi32(0x7fffffff);
        __m256i most = _mm256_max_epi32(_mm256_and_si256(_mm256_castps_si256(early), magnitude),
                                        _mm256_and_si256(_mm256_castps_si256(late), magnitude));
        most = _mm256_max_epi32(most, _mm256_permute2x128_si256(most, most, 1));
        most = _mm256_max_epi32(most, _mm256_shuffle_epi32(most, 0x4e));
        most = _mm256_max_epi32(most, _mm256_shuffle_epi32(most, 0xb1));
        const float largest = _mm256_cvtss_f32(_mm256_castsi256_ps(most));
        const bool isNothing = largest < 1e-30F;
        const __m256 factor = _mm256_set1_ps(isNothing ? 0 : 127 / largest);
        const __m256i words =
            _mm256_permute4x64_epi64(_mm256_packs_epi32(_mm256_cvtps_epi32(_mm256_mul_ps(early, factor)),
                                                        _mm256_cvtps_epi32(_mm256_mul_ps(late, factor))),
                                     0xd8);
        const __m128i codes =
            _mm_packs_epi16(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
        const __m128i halves = _mm_sad_epu8(_mm_xor_si128(codes, _mm_set1_epi8(-128)), _mm_setzero_si128());
        const int sum = _mm_cvtsi128_si32(halves) + _mm_extract_epi16(halves, 4) - 16 * 128;
        const float scale = isNothing ? 0 : largest * (1.0F / 127);
        setGroup(
            reinterpret_cast<Part*>(rounded), group, static_cast<codec::Bits64>(_mm_cvtsi128_si64(codes)),
            static_cast<codec::Bits64>(_mm_extract_epi64(codes, 1)), scale, scale * static_cast<float>(-sum));
    }
}

template <Codec kind>
constexpr bool hasFormat = requires(const Byte* span) { Format<kind>::template scaling<0>(span); };

constexpr bool hasScalesApart(Codec kind) {
    return kind == Codec::PackedFloat4;
}

/// A block, less any scale that lies apart.
constexpr BlockSize blockIn(Codec kind) {
    return hasScalesApart(kind) ? BlockSize{32, 16} : blockOf(kind);
}

constexpr int64_t bytesOfBlocks(Codec kind, int64_t weights) {
    return weights / blockIn(kind).weights * blockIn(kind).bytes;
}

/// Where a run of blocks starts. `scales` is only for a type that has them apart.
struct Blocks {
    const Byte* codes;
    const Byte* scales;
};

/// So many blocks further on.
HWY_INLINE Blocks skipping(Codec kind, Blocks blocks, int64_t count) {
    return {blocks.codes + count * blockIn(kind).bytes,
            hasScalesApart(kind) ? blocks.scales + count : nullptr};
}

template <Codec kind, int part>
HWY_INLINE Part partOf(Blocks blocks) {
    using Own = Format<kind>;
    const Byte* span = blocks.codes;
    const Scaling scaling = Own::template scaling<part>(hasScalesApart(kind) ? blocks.scales : span);
    if constexpr (requires { Own::template words<part, 0>(span); }) {
        return {{Own::template words<part, 0>(span), Own::template words<part, 1>(span),
                 Own::template words<part, 2>(span), Own::template words<part, 3>(span)},
                scaling.scales,
                scaling.offsets};
    } else {
        constexpr int step = lanes / 8;
        Part unpacked{
            {Own::template codes<4 * part>(span), Own::template codes<4 * part + step>(span),
             Own::template codes<4 * part + 2 * step>(span), Own::template codes<4 * part + 3 * step>(span)},
            scaling.scales,
            scaling.offsets};
        transpose(unpacked.codes[0], unpacked.codes[1], unpacked.codes[2], unpacked.codes[3]);
        return unpacked;
    }
}

/// Scales a part's exact sums of products, and adds them to `sums`. Signed codes have no offsets.
template <Range range>
HWY_INLINE Floats withScaled(Floats sums, Bytes products, const Part& weights, const Part& inputs) {
    if (range != Range::Signed || signedZero != 0) sums = timesPlus(weights.offsets, inputs.offsets, sums);
    return timesPlus(floatsOfSums<range>(products), times(weights.scales, inputs.scales), sums);
}

template <Range range>
HWY_INLINE Floats withProducts(Floats sums, const Part& weights, const Part& inputs) {
    Bytes products = {};
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) products = withProductsOf<range>(products, weights.codes[k], inputs.codes[k]);
    return withScaled<range>(sums, products, weights, inputs);
}

/// A row's last blocks, if they are less than a span, followed by blocks that are harmless: the inputs that
/// they meet are zeros.
template <Codec kind>
struct PaddedSpan {
    PaddedSpan() { std::memset(bytes, 0x38, sizeof(bytes)); }

    Blocks holding(Blocks blocks, int64_t weights) {
        constexpr BlockSize block = blockIn(kind);
        for (int64_t index = 0; index < weights / block.weights; ++index) {
            std::memcpy(bytes + index * block.bytes, blocks.codes + index * block.bytes, block.bytes);
            if constexpr (hasScalesApart(kind)) bytes[codeBytes + index] = blocks.scales[index];
        }
        return {bytes, bytes + codeBytes};
    }

    static constexpr int64_t codeBytes = bytesOfBlocks(kind, spanWeights);
    Byte bytes[codeBytes + (hasScalesApart(kind) ? spanWeights / blockIn(kind).weights : 0)];
};

/// The hardware's own prefetcher loses the trail at the end of every page.
template <int64_t bytes>
HWY_INLINE void fetchAhead(const Byte* from, int64_t distance) {
    HWY_UNROLL(8)
    for (int64_t line = 0; line < bytes; line += 64) {
        // As an integer, since the address may lie past the end.
        const uintptr_t address = reinterpret_cast<uintptr_t>(from) + distance + line;
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        _mm_prefetch(reinterpret_cast<const char*>(address), _MM_HINT_T0);
    }
}

/// Unpacks at most a chunk of a row. `ahead` is the distance to what will be unpacked next.
template <Codec kind>
void unpack(Blocks blocks, int64_t weights, int64_t ahead, Part* parts) {
    constexpr int64_t spanBytes = bytesOfBlocks(kind, spanWeights);
    PaddedSpan<kind> padded;
    for (int64_t left = weights; left > 0; left -= spanWeights, parts += partsInSpan) {
        Blocks span = skipping(kind, blocks, (weights - left) / blockIn(kind).weights);
        fetchAhead<spanBytes>(span.codes, ahead);
        if (blockIn(kind).weights < spanWeights && left < spanWeights) span = padded.holding(span, left);
        if constexpr (hasFormat<kind>) {
            parts[0] = partOf<kind, 0>(span);
            if constexpr (partsInSpan == 2) parts[1] = partOf<kind, partsInSpan - 1>(span);
        } else {
            // From a copy, which the compiler knows that setGroup() does not change.
            Byte own[spanBytes];
            std::memcpy(own, span.codes, spanBytes);
            HWY_UNROLL(16)
            for (int group = 0; group < spanWeights / 16; ++group) {
                const codec::Quants early = codec::unpackBlocks(kind, own, 16 * group);
                setGroup(parts, group, early.codes, codec::unpackBlocks(kind, own, 16 * group + 8).codes,
                         early.scale, early.scale * static_cast<float>(early.zero) + early.minimum);
            }
        }
    }
}

/// Makes GCC have the vector in a register at this point. It would otherwise load one again for each use, and
/// put off a sum until all its terms are known, for which AVX2 has too few registers.
HWY_INLINE Bytes inRegister(Bytes vector) {
#if defined(__GNUC__)
    asm volatile("" : "+v"(vector));
#endif
    return vector;
}

/// Adds the products of one part of a strip's rows with some tokens to `sums`, which has a strip for each
/// token.
template <Range range, int tokens>
HWY_INLINE void addPart(const Part* strip, const Part* inputs, int64_t inputStride, Floats* sums) {
    Bytes products[tokens * stripRows];
    HWY_UNROLL(4)
    for (int k = 0; k < 4; ++k) {
        Bytes numbers[tokens];
        HWY_UNROLL(4)
        for (int t = 0; t < tokens; ++t) numbers[t] = inRegister(inputs[t * inputStride].codes[k]);
        HWY_UNROLL(4)
        for (int row = 0; row < stripRows; ++row) {
            const Bytes codes = inRegister(strip[row * chunkParts].codes[k]);
            HWY_UNROLL(4)
            for (int t = 0; t < tokens; ++t) {
                Bytes& own = products[t * stripRows + row];
                own = inRegister(withProductsOf<range>(k == 0 ? Bytes{} : own, codes, numbers[t]));
            }
        }
    }
    HWY_UNROLL(16)
    for (int i = 0; i < tokens * stripRows; ++i)
        sums[i] = withScaled<range>(sums[i], products[i], strip[i % stripRows * chunkParts],
                                    inputs[i / stripRows * inputStride]);
}

/// Adds the products of a strip's unpacked chunk with some tokens to the strip's four totals for each token.
template <Range range, int tokens>
HWY_INLINE void addTile(const Part* strip, int64_t parts, const Part* inputs, int64_t inputStride,
                        __m128* sums) {
    Floats own[tokens * stripRows];
    HWY_UNROLL(16)
    for (Floats& sum : own) sum = everyLane(0);
    for (int64_t part = 0; part < parts; ++part)
        addPart<range, tokens>(strip + part, inputs + part, inputStride, own);
    HWY_UNROLL(4)
    for (int t = 0; t < tokens; ++t) sums[t] = _mm_add_ps(sums[t], totals(own + t * stripRows));
}

using Unpack = void (*)(Blocks blocks, int64_t weights, int64_t ahead, Part* parts);

/// Unpacks each chunk of a strip once, for all the tokens.
template <Range range>
void multiplyUnpacked(const Rows& rows, Unpack unpackChunk, const Part* inputs, int64_t tokens,
                      simd::Output out) {
    const int64_t rowBytes = bytesOfBlocks(rows.codec, rows.width);
    const int64_t rowBlocks = rows.width / blockIn(rows.codec).weights;
    const int64_t allParts = (rows.width + spanWeights - 1) / spanWeights * partsInSpan;
    Part strip[stripRows * chunkParts];
    __m128 sums[mostRoundedTokens];
    for (int64_t first = 0; first < allParts; first += chunkParts) {
        const int64_t column = first / partsInSpan * spanWeights;
        const Blocks chunk =
            skipping(rows.codec, {rows.data, rows.scales}, column / blockIn(rows.codec).weights);
        const int64_t parts = std::min(chunkParts, allParts - first);
        for (int64_t row = 0; row < rows.count; row += stripRows) {
            const int64_t count = std::min<int64_t>(stripRows, rows.count - row);
            // Room that no row takes repeats the last one.
            for (int64_t r = 0; r < stripRows; ++r) {
                unpackChunk(skipping(rows.codec, chunk, (row + std::min(r, count - 1)) * rowBlocks),
                            std::min(chunkSpans * spanWeights, rows.width - column), stripRows * rowBytes,
                            strip + r * chunkParts);
            }
            for (int64_t t = 0; t < tokens; ++t)
                sums[t] = first == 0 ? _mm_setzero_ps() : _mm_loadu_ps(out[t] + row);
            int64_t t = 0;
            for (; t + 3 <= tokens; t += 3)
                addTile<range, 3>(strip, parts, inputs + t * allParts + first, allParts, sums + t);
            if (t + 2 == tokens)
                addTile<range, 2>(strip, parts, inputs + t * allParts + first, allParts, sums + t);
            if (t + 1 == tokens)
                addTile<range, 1>(strip, parts, inputs + t * allParts + first, allParts, sums + t);
            for (t = 0; t < tokens; ++t) _mm_storeu_ps(out[t] + row, sums[t]);
        }
    }
}

template <Codec kind>
HWY_INLINE Floats withSpan(Floats sums, Blocks span, const Part* inputs) {
    constexpr Range range = Format<kind>::range;
    sums = withProducts<range>(sums, partOf<kind, 0>(span), inputs[0]);
    if constexpr (partsInSpan == 2)
        sums = withProducts<range>(sums, partOf<kind, partsInSpan - 1>(span), inputs[1]);
    return sums;
}

/// For a single token, the codes go from memory to the sums in registers. A strip has a row from each
/// quarter: memory delivers four long runs faster than one, or than many short ones.
template <Codec kind>
void multiplyOneToken(const Rows& rows, const Part* inputs, float* out) {
    constexpr int64_t spanBytes = bytesOfBlocks(kind, spanWeights);
    constexpr int64_t spanBlocks = spanWeights / blockIn(kind).weights;
    const int64_t rowBlocks = rows.width / blockIn(kind).weights;
    const int64_t wholeSpans = rows.width / spanWeights;
    const int64_t rest = rows.width % spanWeights;
    const int64_t quarter = (rows.count + stripRows - 1) / stripRows;
    PaddedSpan<kind> padded;
    for (int64_t strip = 0; strip < quarter; ++strip) {
        int64_t row[stripRows];
        Blocks starts[stripRows];
        for (int r = 0; r < stripRows; ++r) {
            row[r] = std::min(strip + r * quarter, rows.count - 1);
            starts[r] = skipping(kind, {rows.data, rows.scales}, row[r] * rowBlocks);
        }
        __m128 sums = _mm_setzero_ps();
        for (int64_t first = 0; first * spanWeights < rows.width; first += chunkSpans) {
            Floats own[stripRows] = {};
            for (int64_t span = first; span < std::min(first + chunkSpans, wholeSpans); ++span) {
                HWY_UNROLL(4)
                for (int r = 0; r < stripRows; ++r) {
                    const Blocks blocks = skipping(kind, starts[r], span * spanBlocks);
                    fetchAhead<spanBytes>(blocks.codes, 1024);
                    if constexpr (hasScalesApart(kind)) fetchAhead<1>(blocks.scales, 128);
                    own[r] = withSpan<kind>(own[r], blocks, inputs + span * partsInSpan);
                }
            }
            if (blockIn(kind).weights < spanWeights && rest > 0 && wholeSpans < first + chunkSpans) {
                HWY_UNROLL(4)
                for (int r = 0; r < stripRows; ++r) {
                    const Blocks blocks = skipping(kind, starts[r], wholeSpans * spanBlocks);
                    own[r] = withSpan<kind>(own[r], padded.holding(blocks, rest),
                                            inputs + wholeSpans * partsInSpan);
                }
            }
            sums = _mm_add_ps(sums, totals(own));
        }
        float four[stripRows];
        _mm_storeu_ps(four, sums);
        for (int r = 0; r < stripRows; ++r) out[row[r]] = four[r];
    }
}

template <Codec kind>
void multiplyAs(const Rows& rows, const Part* inputs, int64_t tokens, simd::Output out) {
    static_assert(hasFormat<kind> == unpacksWithVectors(kind));
    if constexpr (hasFormat<kind>) {
        if (tokens == 1) return multiplyOneToken<kind>(rows, inputs, out.data);
    }
    multiplyUnpacked<rangeUsedFor(Format<kind>::range)>(rows, &unpack<kind>, inputs, tokens, out);
}

template <Codec kind>
struct MultiplyAs {
    static constexpr auto value = &multiplyAs<kind>;
};

void multiply(const Rows& rows, const std::byte* rounded, int64_t tokens, simd::Output out) {
    const auto loop = hasScalesApart(rows.codec)
                          ? &multiplyAs<Codec::PackedFloat4>
                          : chosenFor<MultiplyAs, Codec::Q4_0, Codec::NVFP4>(rows.codec);
    loop(rows, reinterpret_cast<const Part*>(rounded), tokens, out);
}

template <Codec kind>
struct UnpackAs {
    static constexpr auto value = &unpack<kind>;
};

template <Codec kind>
struct RangeOf {
    static constexpr Range value = Format<kind>::range;
};

/// Writes the first `groups` of a part in float32.
void widenPart(Part part, int groups, bool isSigned, float* out) {
    transpose(part.codes[0], part.codes[1], part.codes[2], part.codes[3]);
    const auto* codes = reinterpret_cast<const Byte*>(part.codes);
    const auto* scales = reinterpret_cast<const float*>(&part.scales);
    const auto* offsets = reinterpret_cast<const float*>(&part.offsets);
    for (int64_t pack = 0; pack < int64_t{2} * groups; ++pack) {
        const int lane = laneOfGroup(lanes, static_cast<int>(pack / 2));
        const __m128i bytes = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(codes + 8 * pack));
        const __m256 numbers =
            _mm256_cvtepi32_ps(isSigned ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
        _mm256_storeu_ps(out + 8 * pack, _mm256_fmsub_ps(numbers, _mm256_broadcast_ss(scales + lane),
                                                         _mm256_broadcast_ss(offsets + lane)));
    }
}

void widen(const Rows& row, float* out) {
    const Unpack unpackChunk = chosenFor<UnpackAs, Codec::Q4_0, Codec::NVFP4>(row.codec);
    const bool isSigned =
        signedZero == 0 && chosenFor<RangeOf, Codec::Q4_0, Codec::NVFP4>(row.codec) == Range::Signed;
    constexpr int64_t partWeights = spanWeights / partsInSpan;
    Part parts[chunkParts];
    for (int64_t column = 0; column < row.width; column += chunkSpans * spanWeights) {
        const int64_t weights = std::min(chunkSpans * spanWeights, row.width - column);
        unpackChunk({row.data + codec::rowBytesOf(row.codec, column), nullptr}, weights, 1024, parts);
        for (int64_t at = 0; at < weights; at += partWeights)
            widenPart(parts[at / partWeights], static_cast<int>(std::min(partWeights, weights - at) / 16),
                      isSigned, out + column + at);
    }
}

// NOLINTEND(modernize-avoid-c-arrays,portability-simd-intrinsics)
