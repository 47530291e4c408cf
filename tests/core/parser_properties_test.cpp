#include <random>

#include "tests/fuzz/targets.h"
#include "tests/support/testing.h"

namespace layerlane::test {

/// The fuzzers' properties, on a few thousand seeded mutations.
class ParserPropertiesTest : public QObject {
    Q_OBJECT

    static std::string mutated(std::string bytes, std::mt19937& random) {
        for (auto edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
            const size_t at = random() % bytes.size();
            const size_t length = 1 + random() % 8;
            switch (random() % 8) {
            case 0:
                bytes.resize(at);
                break;
            case 1:
                bytes.erase(at, length);
                break;
            case 2:
                bytes.insert(at, bytes.substr(random() % bytes.size(), length));
                break;
            case 3:
                bytes.replace(at, length, length, '\xFF');
                break;
            case 4:
                bytes[at] = static_cast<char>('0' + random() % 10);
                break;
            case 5:
                bytes[at] = static_cast<char>(bytes[at] + 1);
                break;
            default:
                bytes[at] = static_cast<char>(random());
            }
        }
        return bytes;
    }

private Q_SLOTS:
    void damageIsRefusedOrHarmless_data() {
        QTest::addColumn<size_t>("index");
        for (size_t index = 0; index < fuzzTargets().size(); ++index)
            QTest::newRow(fuzzTargets()[index].name) << index;
    }

    void damageIsRefusedOrHarmless() {
        QFETCH(const size_t, index);
        const FuzzTarget& target = fuzzTargets()[index];
        const Warnings ignored;
        std::mt19937 random(7);
        const std::vector<std::string> seeds = target.seeds(fixture(""));
        for (const std::string& seed : seeds) QVERIFY_THROWS_NO_EXCEPTION(target.parse(seed));
        int accepted = 0;
        constexpr int trials = 1500;
        for (int trial = 0; trial < trials; ++trial)
            QVERIFY_THROWS_NO_EXCEPTION(accepted +=
                                        target.accepts(mutated(seeds[trial % seeds.size()], random)) ? 1 : 0);
        QVERIFY(accepted > 0 && accepted < trials);
    }
};

LAYERLANE_SUITE(ParserPropertiesTest)

}  // namespace layerlane::test

#include "parser_properties_test.moc"
