#pragma once

#include <QDialog>

class QLabel;
class QLineEdit;
class QPlainTextEdit;
class QSpinBox;

namespace headroom {

class Workbench;

/// Writes the open experiment, or a sweep over it, as a script for Slurm. It deletes itself when it closes.
class SbatchDialog : public QDialog {
public:
    SbatchDialog(const Workbench& workbench, QWidget* parent);

protected:
    bool focusNextPrevChild(bool next) override;

private:
    void write();

    const Workbench& workbench_;
    QSpinBox* nodes_;
    QSpinBox* gpus_;
    QSpinBox* cores_;
    QSpinBox* hours_;
    QPlainTextEdit* varied_;
    QLineEdit* file_;
    QLabel* outcome_;
};

} // namespace headroom
