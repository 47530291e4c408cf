#pragma once

#include <QTextBrowser>

#include "ui/document.h"

namespace layerlane::ui {

/// The selected module's tensors, ties and hooks.
class Inspector : public QTextBrowser {
    Q_OBJECT

public:
    explicit Inspector(const Document& document, QWidget* parent = nullptr);

private:
    void refresh();
    QString tensorSection(ModuleId id) const;
    QString hookSection(ModuleId id) const;

    const Document& document_;
};

}  // namespace layerlane::ui
