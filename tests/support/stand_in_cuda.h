#pragma once

#include <QCoreApplication>
#include <QFileInfo>

#include "tests/support/testing.h"

namespace layerlane::test {

/// While it exists, the program at path() finds this driver and these cards; see tests/gpu/stand_in_cuda.cpp.
class StandInCuda {
public:
    /// `changes` replace members of a machine with a good driver and a good card. Beside those it may have
    /// "has_libraries", "fails_while_there_is" (a file), and the planted faults "drops_waits" and
    /// "block_growth".
    explicit StandInCuda(const Json& changes = Json::object())
        : variables_({{"LAYERLANE_STAND_IN_CUDA", describe(changes)}, {"CUDA_VISIBLE_DEVICES", "0,1"}}) {}

    static QString path() { return QCoreApplication::applicationDirPath() + "/stand_in_cli"; }

    static Json card(const char* name, int capability) {
        return {{"name", name}, {"capability", capability}};
    }
    /// Debian 12's own.
    static Json oldDriver() { return {{"driver", "535.247.01"}, {"cuda", 12020}}; }
    static Json oldCard() { return {{"cards", Json::array({card("Tesla P40", 61)})}}; }

private:
    static std::string describe(const Json& changes) {
        Json machine = {{"driver", "580.65.06"},
                        {"cuda", 13000},
                        {"cards", Json::array({card("NVIDIA GeForce RTX 4090", 89)})}};
        machine.update(changes);
        return dumpJson(machine);
    }

    ScopedVariables variables_;
};

}  // namespace layerlane::test

#define SKIP_WITHOUT_STAND_IN()                                       \
    do {                                                              \
        if (!QFileInfo::exists(layerlane::test::StandInCuda::path())) \
            QSKIP("The stand-in for CUDA is not built here.");        \
    } while (false)
