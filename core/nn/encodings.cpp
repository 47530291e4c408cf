#include "core/nn/encodings.h"

#include "core/kernels/weight_rows.h"
#include "core/nn/outline_of.h"

namespace layerlane {

void adoptEncodings(Module& root, const EncodingOf& encodingOf) {
    for (const Module* module : root.subtree()) {
        const std::vector<Weight*> weights = module->weights();
        if (weights.empty() || weights.front()->peek().dim() != 2) continue;
        Weight& matrix = *weights.front();
        const Encoding encoding = encodingOf(pathFrom(root, matrix.firstTied().path()), *module, matrix);
        const bool isOwnType =
            isOneNumberEach(encoding.codec) && valueTypeOf(encoding.codec) == matrix.peek().scalar_type();
        matrix.setEncoding(encoding && !isOwnType && module->demands().takesRows ? encoding : Encoding());
    }
}

}  // namespace layerlane
