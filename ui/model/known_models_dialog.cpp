#include "ui/model/known_models_dialog.h"

#include "base/error.h"
#include "memory/planner/model_fit.h"
#include "ui/common/text_table_view.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QDialogButtonBox>
#include <QHeaderView>
#include <QLabel>
#include <QPushButton>

namespace headroom {
namespace {

/// Settings that name no usable device are shown on their own pages, and must not keep the list from opening.
DeviceChoice deviceToJudge(const Workbench& workbench, const QString& name) {
    const std::vector<Gpu>& there = workbench.serverChoice().gpus();
    try {
        const auto gpu = workbench.server() && !there.empty() ? std::optional(there.front()) : std::nullopt;
        return expectedDevices(workbench.experiment(), name.isEmpty() ? gpu : gpuNamed(name.toStdString())).front();
    } catch (const Error&) {
        const Experiment defaults;
        return expectedDevice(defaults);
    }
}

void fillModels(TextTableView& view, const std::vector<ModelFit>& fits) {
    view.setTable(withRemarks(tableOf(fits), QObject::tr("Purpose").toStdString()));
    const int purpose = view.columnCount() - 1;
    view.horizontalHeaderItem(purpose - 1)->setTextAlignment(Qt::AlignCenter);
    view.horizontalHeaderItem(purpose)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
    for (int row = 0; const ModelFit& fit : fits) {
        view.item(row, purpose)->setTextAlignment(Qt::AlignLeft | Qt::AlignVCenter);
        view.item(row, purpose - 1)->setTextAlignment(Qt::AlignCenter);
        if (!fit.fitsFineTuning()) {
            view.item(row, purpose - 1)->setForeground(inkColor(fit.fitsFrozen() ? Ink::Orange : Ink::Red, &view));
        }
        ++row;
    }
    view.resizeColumnsToContents();
    for (int column = 0; column < purpose; ++column) {
        view.setColumnWidth(column, view.columnWidth(column) + textLines(&view, 1));
    }
    view.horizontalHeader()->setStretchLastSection(true);
}

} // namespace

KnownModelsDialog::KnownModelsDialog(Workbench& workbench, const QString& gpu, QWidget* parent) : QDialog(parent) {
    setObjectName("known models dialog");
    setWindowTitle(tr("Well-known models"));
    setAttribute(Qt::WA_DeleteOnClose);
    const DeviceChoice device = deviceToJudge(workbench, gpu);
    auto* view = new TextTableView("known models", windowTitle());
    fillModels(*view, fitKnownModels(device));
    const auto current = std::ranges::find(knownModels(), workbench.experiment().model.source, &KnownModel::name);
    view->selectRow(current == knownModels().end() ? 0 : static_cast<int>(current - knownModels().begin()));

    auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
    buttons->addButton(tr("Use this model"), QDialogButtonBox::AcceptRole)->setObjectName("use model");
    auto* layout = new QVBoxLayout(this);
    layout->addWidget(view, 1);
    layout->addWidget(makeLabel(qt(describeFitBasis(device)), "fit basis"));
    layout->addWidget(buttons);
    resize(view->horizontalHeader()->length() + textLines(this, 4), textLines(this, 43));

    connect(buttons, &QDialogButtonBox::accepted, this, &QDialog::accept);
    connect(buttons, &QDialogButtonBox::rejected, this, &QDialog::reject);
    connect(view, &QTableWidget::cellDoubleClicked, this, &QDialog::accept);
    connect(this, &QDialog::accepted, this, [view, &workbench] {
        workbench.set("model.source", knownModels().at(static_cast<std::size_t>(view->currentRow())).name);
    });
}

} // namespace headroom
