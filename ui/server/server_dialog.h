#pragma once

#include "remote/facts.h"
#include "ui/state/background_task.h"

#include <QDialog>

class QCheckBox;
class QComboBox;
class QFormLayout;
class QLabel;
class QLineEdit;
class QProgressBar;

namespace headroom {

class ServerChoice;

/// Tries a host, sets it up with the user's consent, and makes it the place where runs start. It deletes itself when it
/// closes.
class ServerDialog : public QDialog {
public:
    ServerDialog(ServerChoice& choice, QWidget* parent);

protected:
    bool focusNextPrevChild(bool next) override;

private:
    using Change = std::function<void(const Server&, const Monitor&)>;

    QFormLayout* makeForm(const Server& server);
    QLayout* makeButtons();
    [[nodiscard]] Server entered() const;
    /// After `change`, if there is one.
    void examine(const Change& change = {});
    void forget();
    void offerInstall();
    void offerTorch();
    void refresh();

    ServerChoice& choice_;
    QComboBox* host_;
    QLineEdit* program_;
    QLineEdit* folder_;
    QComboBox* data_;
    QCheckBox* slurm_;
    QLineEdit* sbatchOptions_;
    QLabel* status_;
    QLabel* problem_;
    QProgressBar* progress_;
    QPushButton* connect_;
    QPushButton* install_;
    QPushButton* fetchTorch_;
    QPushButton* use_;
    std::optional<ServerFacts> facts_;
    QString whyInstall_;
    BackgroundTask task_;
};

} // namespace headroom
