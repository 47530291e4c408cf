#pragma once

#include <QLabel>
#include <QString>

#include <string>

#include "core/base/units.h"
#include "core/plan/precision.h"

// Text from models and users must never be taken for markup.
namespace layerlane::ui {

inline QString toQt(const std::string& text) {
    return QString::fromStdString(text);
}

inline QString bytesText(int64_t bytes) {
    return toQt(formatBytes(bytes));
}

/// "int8", or the short name of the model's own dtype.
inline QString precisionText(Precision precision, const std::string& dtype) {
    if (precision == Precision::Model && dtype == "float32") return QStringLiteral("fp32");
    return toQt(std::string(
        nameOf(precision == Precision::Model ? parsePrecision(dtype).value_or(precision) : precision)));
}

inline QLabel* plainLabel(const QString& text = {}) {
    auto* label = new QLabel;
    label->setTextFormat(Qt::PlainText);
    label->setText(text);
    return label;
}

/// Tooltips have no plain mode, so the text is escaped and made markup.
inline QString plainToolTip(const QString& text) {
    return QStringLiteral("<p style='white-space:pre'>%1</p>").arg(text.toHtmlEscaped());
}

}  // namespace layerlane::ui
