#pragma once

#include "tasks/alignment.h"

#include <QTextEdit>

namespace headroom {

/// A transcript with what the prediction lacks struck out, and what it has instead underlined.
class DifferencesView : public QTextEdit {
public:
    explicit DifferencesView(const QString& name);

    void setAlignment(Alignment words);

private:
    void changeEvent(QEvent* event) override;
    void fill();

    Alignment words_;
};

} // namespace headroom
