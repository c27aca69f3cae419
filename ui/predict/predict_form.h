#pragma once

#include "predict/time_windows.h"

#include <QWidget>

class QCheckBox;
class QComboBox;
class QDoubleSpinBox;
class QLineEdit;

namespace headroom {

/// The model to predict with, and how recordings are cut.
class PredictForm : public QWidget {
    Q_OBJECT

public:
    PredictForm();

    /// It serves while the user names no other. Empty if no run has a model.
    void setOpenRun(const QString& folder);
    void setModel(const QString& source);
    /// Empty if there is none.
    [[nodiscard]] std::string model() const;
    [[nodiscard]] TimelineOptions timeline() const;

signals:
    void changed();

private:
    enum Cut { LongOnes, Never, Utterances, Windows };

    QString openRun_;
    QLineEdit* model_;
    QComboBox* cut_;
    QDoubleSpinBox* every_;
    QDoubleSpinBox* context_;
    QCheckBox* skipsSilence_;
};

} // namespace headroom
