#pragma once

#include "ui/common/widgets.h"

#include <QWidget>

class QLineEdit;
class QToolButton;

namespace headroom {

class KeyForm;

/// A form under a fold and a search box. Folded, it still shows the settings that are not at their defaults.
class FoldedForm : public QWidget, public Unfoldable {
public:
    /// `form` is complete.
    explicit FoldedForm(KeyForm* form);

    void unfold() override;

private:
    void refresh();

    KeyForm* form_;
    QToolButton* toggle_;
    QLineEdit* search_;
    QLabel* noMatch_;
};

} // namespace headroom
