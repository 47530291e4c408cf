#include "core/base/encoding_layout.h"
#include "core/plan/cards.h"
#include "core/plan/precision_rules.h"
#include "core/report/view/precision_offers.h"
#include "core/report/view/problems.h"
#include "tests/core/toy_outline.h"
#include "tests/support/testing.h"

namespace layerlane::test {

class StoredTypesTest : public QObject {
    Q_OBJECT

    static constexpr int64_t layers = 40;
    /// The weights of an "up" matrix, of a "down" matrix, and of the table. Only down's rows are not whole
    /// blocks of 256.
    static constexpr int64_t up = int64_t{4128} * 1024;
    static constexpr int64_t down = up;
    static constexpr int64_t table = int64_t{512} * 1024;
    static constexpr int64_t normBytes = int64_t{4} * 1024;

    /// A bfloat16 model with float32 norms and a tied head. The codecs are those that its checkpoint has.
    static Outline model(Codec upCodec = Codec::None, Codec downCodec = Codec::None) {
        std::vector<OutlineModule> modules{{.className = "Toy", .role = ModuleRole::Pipeline}};
        const auto addMatrix = [&](const std::string& path, int64_t rows, int64_t width, Codec codec) {
            const int64_t bytes =
                EncodingLayout({codec == Codec::None ? Codec::BFloat16 : codec}, rows, width).bytes();
            modules.push_back({.path = path, .className = "Linear"});
            modules.back().demands.takesRows = true;
            modules.back().tensors = {{.name = path + ".weight",
                                       .shape = {rows, width},
                                       .dtype = "bfloat16",
                                       .bytes = bytes,
                                       .storage = (path == "head" ? "embed" : path) + ".weight",
                                       .encoding = {codec}}};
        };
        addMatrix("embed", 512, 1024, Codec::None);
        modules.push_back({.path = "layers", .className = "ModuleList", .role = ModuleRole::List});
        for (int index = 0; index < layers; ++index) {
            const std::string layer = concat("layers.", index);
            modules.push_back({.path = layer, .className = "Block"});
            modules.push_back({.path = layer + ".norm", .className = "RMSNorm"});
            modules.back().tensors = {
                {layer + ".norm.weight", {1024}, "float32", normBytes, layer + ".norm.weight"}};
            addMatrix(layer + ".up", 4128, 1024, upCodec);
            addMatrix(layer + ".down", 1024, 4128, downCodec);
        }
        addMatrix("head", 512, 1024, Codec::None);
        return Outline(std::move(modules));
    }

    static Plan planOf(const Outline& outline, const std::string& rules) {
        return PrecisionRules(rules, outline).applyTo({{"", {.packing = Packing::Nowhere}}}, outline);
    }

    static StoredSummary summaryOf(const Outline& outline, const std::string& rules,
                                   const std::string& path) {
        return {Layout(outline, planOf(outline, rules)), outline.find(path).value_or(rootModule)};
    }

    static std::string offersFor(const Outline& outline, const std::string& rules, const std::string& path) {
        std::vector<std::string> labels;
        for (const PrecisionOffer& offer : precisionOffers(Layout(outline, planOf(outline, rules)),
                                                           {outline.find(path).value_or(rootModule)}))
            labels.push_back(offer.label + (offer.isChosen ? "*" : ""));
        return join(labels, "; ");
    }

    /// What Problems offers for the best plan within this much RAM.
    std::optional<Problem::Fix> fixWithin(int64_t mebibytes, const std::string& rules = "model") const {
        const Machine machine = toyMachine({{Lane::cpu(), mebibytes * mebibyte}});
        const Situation start(plain_, planOf(plain_, rules), machine, {});
        for (const Problem& problem : findProblems(start.with(start.replanned()), machine)) {
            if (problem.kind == Problem::Kind::DiskBound) return problem.fix;
        }
        return std::nullopt;
    }

    const Outline plain_ = model();

private Q_SLOTS:
    void aModuleHasTheTypesAndSizesOfItsBlocks() {
        const StoredSummary layer = summaryOf(plain_, "q4_k", "layers.3");
        QCOMPARE(layer.briefTypes(), "Q5_0, Q4_K");
        QCOMPARE(layer.bytes(), up / 256 * 144 + down / 32 * 22 + normBytes);
        QCOMPARE(summaryOf(plain_, "Q5_K", "layers.3").bytes(), up / 256 * 176 + down / 32 * 24 + normBytes);
        QCOMPARE(summaryOf(plain_, "q6_k", "layers.3").bytes(), up / 256 * 210 + down / 32 * 34 + normBytes);
        QCOMPARE(summaryOf(plain_, "q8_0", "layers.3").briefTypes(), "Q8_0");
        QCOMPARE(summaryOf(plain_, "q4_k", "layers.3.norm").briefTypes(), "fp32");
        QCOMPARE(summaryOf(plain_, "model", "").briefTypes(), "bf16");

        const StoredSummary whole = summaryOf(plain_, "q4_k,layers.0=int8,layers.1.up=model", "");
        QCOMPARE(whole.briefTypes(), "Q5_0, Q4_K +2");
        QCOMPARE(join(whole.types(), " "), "Q5_0 Q4_K int8 bf16");
    }

    void tiedWeightsCountOnceForEachType() {
        const int64_t inLayers = layers * (2 * up + 2 * down + normBytes);
        QCOMPARE(summaryOf(plain_, "embed=q4_k,head=q4_k", "").bytes(), inLayers + table / 256 * 144);
        QCOMPARE(summaryOf(plain_, "embed=q4_k,head=q6_k", "").bytes(), inLayers + table / 256 * (144 + 210));
    }

    void keptSummariesAreTheSame() {
        const Layout layout(plain_, planOf(plain_, "q6_k,layers.7=q4_k"));
        const StoredSummaries summaries;
        for (ModuleId id = 0; id < plain_.size(); ++id) {
            QCOMPARE(summaries.of(layout, id).bytes(), StoredSummary(layout, id).bytes());
            QCOMPARE(summaries.of(layout, id).types(), StoredSummary(layout, id).types());
        }
    }

    void aQuantisedCheckpointOnlyShrinks() {
        const Outline quantised = model(Codec::Q6_K, Codec::Q4_0);
        QCOMPARE(summaryOf(quantised, "int8", "layers.0").briefTypes(), "Q6_K, Q4_0");
        QCOMPARE(summaryOf(quantised, "q5_k", "layers.0").briefTypes(), "Q5_K, Q4_0");
        QCOMPARE(offersFor(quantised, "model", "layers.0.up"), "Q6_K, the model's own*; Q5_K; Q4_K");
        QCOMPARE(offersFor(quantised, "model", "layers.0.down"), "Q4_0, the model's own*");
    }

    void anOfferSaysWhatItGives() {
        QCOMPARE(offersFor(plain_, "q5_k", "layers.0.down"),
                 "bf16, the model's own; fp8; int8; Q8_0; Q6_K (gives Q8_0); Q5_K (gives Q5_1)*; Q4_K (gives "
                 "Q5_0)");
    }

    void aCardHasTheTypesOfAllItsLayers() {
        const std::vector<Card> cards =
            foldCards(plain_, cardsOf(Layout(plain_, planOf(plain_, "layers=q4_k"))));
        QCOMPARE(cards.size(), 3);
        QCOMPARE(cards[0].stored.briefTypes(), "bf16");
        QCOMPARE(cards[1].stored.briefTypes(), "Q5_0, Q4_K");
        QCOMPARE(cards[1].stored.bytes(), layers * (up / 256 * 144 + down / 32 * 22 + normBytes));
    }

    void theFixForTheDiskIsTheFinestTypeThatFreesTheModelFromIt() {
        // The model takes 646 MiB, and 324 as int8, 304 as Q6_K, 232 as Q5_K and 202 as Q4_K.
        const auto labelWithin = [&](int64_t mebibytes) {
            return fixWithin(mebibytes).value_or(Problem::Fix()).label;
        };
        QCOMPARE(labelWithin(360), "Store as int8");
        QCOMPARE(labelWithin(260), "Store as Q5_K");
        QCOMPARE(labelWithin(215), "Store as Q4_K");
        QCOMPARE(labelWithin(60), "Store as int8");
    }

    void theFixMakesNothingLarger() {
        const Problem::Fix fix = fixWithin(360, "layers.5=q4_k").value_or(Problem::Fix());
        QCOMPARE(fix.label, "Store as int8");
        const Layout layout(plain_, fix.plan.value_or(Plan()));
        QCOMPARE(StoredSummary(layout, plain_.find("layers.5").value_or(rootModule)).briefTypes(),
                 "Q5_0, Q4_K");
        QVERIFY(!fixWithin(60, "q4_k"));
    }
};

LAYERLANE_SUITE(StoredTypesTest)

}  // namespace layerlane::test

#include "stored_types_test.moc"
