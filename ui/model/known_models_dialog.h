#pragma once

#include <QDialog>

namespace headroom {

class Workbench;

/// Lists the well-known models with what each needs, and makes the chosen one the experiment's. It deletes itself when
/// it closes.
class KnownModelsDialog : public QDialog {
public:
    /// `gpu` names the one to judge for. Empty: this machine's device.
    KnownModelsDialog(Workbench& workbench, const QString& gpu, QWidget* parent);
};

} // namespace headroom
