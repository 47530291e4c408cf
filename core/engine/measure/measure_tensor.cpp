#include "core/engine/measure/measure_tensor.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <cmath>

#include "core/base/strings.h"
#include "core/dispatch/sources/disk_weight.h"

namespace layerlane {

TensorStatistics measureTensor(const OpenModel& model, const std::string& name, const Progress& progress) {
    const auto location = model.locate(name);
    if (!location) throw InputError(concat("The checkpoint has no tensor called ", inQuotes(name), "."));
    const DiskWeight weight(*location);
    const int64_t bytes = weight.bytesOf(weight.rows());
    const auto forEachValue = [&](int64_t pass, auto visit) {
        weight.forEachSlice([&](int64_t row, const at::Tensor& slice) {
            progress.report("Reading " + name, pass * bytes + weight.bytesOf(row), 2 * bytes);
            const at::Tensor wide = slice.to(at::kDouble).contiguous();
            std::for_each_n(wide.const_data_ptr<double>(), wide.numel(), visit);
        });
    };

    TensorStatistics result{.name = name, .least = HUGE_VAL, .most = -HUGE_VAL};
    double sum = 0;
    forEachValue(0, [&](double value) {
        if (!std::isfinite(value)) {
            ++(std::isnan(value) ? result.notANumber : result.infinite);
            return;
        }
        ++result.finite;
        sum += value;
        result.least = std::min(result.least, value);
        result.most = std::max(result.most, value);
    });
    if (result.finite == 0) return {name, 0, result.notANumber, result.infinite};

    result.mean = sum / static_cast<double>(result.finite);
    result.histogram.resize(TensorStatistics::bins);
    const double range = result.most - result.least;
    const double scale = std::isnormal(range) ? TensorStatistics::bins / range : 0;
    forEachValue(1, [&](double value) {
        if (!std::isfinite(value)) return;
        // Clamped, since the file may have changed since the first pass.
        const double bin = scale > 0 ? (value - result.least) * scale : 0;
        ++result.histogram[static_cast<size_t>(std::clamp<double>(bin, 0, TensorStatistics::bins - 1))];
    });
    return result;
}

}  // namespace layerlane
