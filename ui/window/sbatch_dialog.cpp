#include "ui/window/sbatch_dialog.h"

#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "jobs/sbatch.h"
#include "runs/output.h"
#include "ui/common/tab_order.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QDialogButtonBox>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QMessageBox>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QSpinBox>

namespace headroom {
namespace {

QSpinBox* makeCount(const char* name, int least, int most, std::int64_t value) {
    auto* box = new QSpinBox;
    box->setObjectName(name);
    box->setRange(least, most);
    box->setValue(static_cast<int>(value));
    return box;
}

} // namespace

SbatchDialog::SbatchDialog(const Workbench& workbench, QWidget* parent)
    : QDialog(parent), workbench_(workbench), nodes_(makeCount("slurm nodes", 1, 512, SlurmRequest().nodes)),
      gpus_(makeCount("slurm gpus", 0, 64, gpusListedIn(workbench.experiment().device))),
      cores_(makeCount("slurm cores", 1, 1024, SlurmRequest().coresPerRank)),
      hours_(makeCount("slurm hours", 1, 10'000, SlurmRequest().hours)), varied_(new QPlainTextEdit),
      file_(new QLineEdit(qt(resolvePath(workbench.runStem() + ".sbatch", workbench.baseFolder()).string()))),
      outcome_(makeLabel({}, "slurm outcome")) {
    setWindowTitle(tr("Export for Slurm"));
    setAttribute(Qt::WA_DeleteOnClose);
    setMinimumWidth(textLines(this, 34));
    gpus_->setSpecialValueText(tr("none (CPU)"));
    varied_->setObjectName("slurm varied");
    varied_->setPlaceholderText(tr("For a sweep, a key and its values on each line:") + "\nmodel.taps=4,8,12");
    varied_->setTabChangesFocus(true);
    varied_->setMaximumHeight(textLines(this, 5));
    file_->setObjectName("slurm file");
    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
    buttons->addButton(makeButton(tr("Write the script"), "write script", [this] { write(); }),
                       QDialogButtonBox::AcceptRole);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    auto* form = new QFormLayout(this);
    form->addRow(tr("Nodes"), nodes_);
    form->addRow(tr("GPUs per node"), gpus_);
    form->addRow(tr("CPUs per task"), cores_);
    form->addRow(tr("Time limit, hours"), hours_);
    form->addRow(tr("Sweep keys"), varied_);
    form->addRow(tr("Script"), file_);
    outcome_->setText(
        tr("Runs will go to %1. The cluster must see that folder, the data and Headroom at the paths they have here.")
            .arg(qt(workbench.runsFolder().string())));
    outcome_->setMinimumHeight(textLines(this, 4));
    form->addRow(outcome_);
    form->addRow(buttons);
}

bool SbatchDialog::focusNextPrevChild(bool next) {
    return moveFocus(this, next);
}

void SbatchDialog::write() {
    try {
        if (const QString obstacle = workbench_.firstRefusal(); !obstacle.isEmpty()) {
            refuse("{}", obstacle.toStdString());
        }
        const auto variants =
            variantsOf(workbench_.experiment(), parseVariations(splitList(varied_->toPlainText().toStdString(), '\n')),
                       workbench_.baseFolder());
        const fs::path script = resolvePath(file_->text().toStdString(), workbench_.baseFolder());
        if (needsForce(script, OutputKind::Sbatch) &&
            QMessageBox::question(
                this, windowTitle(),
                tr("%1 exists, and was edited or not written by Headroom. Replace it?").arg(qt(script.string())),
                QMessageBox::Yes | QMessageBox::No, QMessageBox::No) != QMessageBox::Yes) {
            return;
        }
        Output(script, OutputKind::Sbatch, Output::confirmed, workbench_.experiment().data.sources)
            .write([&](const fs::path& file) {
                writeSbatch(
                    file, variants,
                    {nodes_->value(), gpus_->value(), cores_->value(), hours_->value(), workbench_.runsFolder()});
            });
        outcome_->setText(qt(describeSbatch(script, variants.size())));
        setTextInk(outcome_, Ink::Green);
    } catch (...) {
        outcome_->setText(qt(currentFailure().message));
        setTextInk(outcome_, Ink::Red);
    }
}

} // namespace headroom
