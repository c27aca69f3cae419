#include "ui/server/server_dialog.h"

#include "remote/errors.h"
#include "remote/install.h"
#include "ui/common/tab_order.h"
#include "ui/common/widgets.h"
#include "ui/state/server_choice.h"

#include <QCheckBox>
#include <QComboBox>
#include <QFileDialog>
#include <QFormLayout>
#include <QLabel>
#include <QLineEdit>
#include <QProcess>
#include <QProgressBar>
#include <QPushButton>

namespace headroom {
namespace {

QLineEdit* makeServerField(const char* name, const QString& text, const QString& hint) {
    auto* field = new QLineEdit(text);
    field->setObjectName(name);
    field->setPlaceholderText(hint);
    return field;
}

} // namespace

ServerDialog::ServerDialog(ServerChoice& choice, QWidget* parent)
    : QDialog(parent), choice_(choice), host_(new QComboBox),
      program_(makeServerField("server program", {}, tr("the one that Headroom installs, or one on the PATH"))),
      folder_(makeServerField("server folder", {}, "~/.local/share/headroom")), data_(new QComboBox),
      slurm_(new QCheckBox(tr("Submit runs with sbatch"))),
      sbatchOptions_(makeServerField("sbatch options", {}, tr("such as --partition=gpu --time=4:00:00"))),
      status_(makeLabel({}, "server status")), problem_(makeProblemLabel("server problem")),
      progress_(new QProgressBar),
      connect_(makeButton({}, "connect server", [this] { task_.isBusy() ? task_.cancel() : examine(); })),
      install_(makeButton(tr("&Install Headroom there…"), "install on server", [this] { offerInstall(); })),
      fetchTorch_(makeButton(tr("Download &LibTorch there…"), "fetch torch on server", [this] { offerTorch(); })),
      use_(makeButton(tr("&Use this server"), "use server", [this] {
          choice_.choose(entered());
          accept();
      })) {
    setObjectName("server dialog");
    setWindowTitle(tr("Choose a server"));
    setAttribute(Qt::WA_DeleteOnClose);
    status_->setAlignment(Qt::AlignTop);
    progress_->setAccessibleName(tr("Progress"));
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(makeForm(choice.server().value_or(Server())));
    layout->addSpacing(textLines(this, 0.5));
    layout->addWidget(problem_);
    layout->addWidget(status_, 1);
    layout->addWidget(progress_);
    layout->addLayout(makeButtons());
    resize(textLines(this, 44), textLines(this, 30));

    connect(host_, &QComboBox::currentTextChanged, this, &ServerDialog::forget);
    connect(program_, &QLineEdit::textChanged, this, &ServerDialog::forget);
    connect(slurm_, &QCheckBox::toggled, this, &ServerDialog::refresh);
    connect(&task_, &BackgroundTask::changed, this, &ServerDialog::refresh);
    connect(&task_, &BackgroundTask::progressed, this, &ServerDialog::refresh);
    choice.server() ? examine() : refresh();
}

bool ServerDialog::focusNextPrevChild(bool next) {
    return moveFocus(this, next);
}

QFormLayout* ServerDialog::makeForm(const Server& server) {
    host_->setObjectName("server host");
    host_->setAccessibleName(tr("Host"));
    host_->setEditable(true);
    host_->setInsertPolicy(QComboBox::NoInsert);
    for (const std::string& host : sshHosts()) {
        host_->addItem(qt(host));
    }
    host_->lineEdit()->setPlaceholderText(tr("a name from ~/.ssh/config, or me@gpu1.example.org"));
    host_->setEditText(server.host.empty() ? host_->itemText(0) : qt(server.host));
    program_->setText(qt(server.program));
    folder_->setText(qt(server.folder));
    data_->setObjectName("server data");
    data_->addItems({tr("Copy it, unless the server has it"), tr("Always copy it"), tr("Its paths are the server's")});
    data_->setCurrentIndex(static_cast<int>(server.data));
    slurm_->setObjectName("server slurm");
    slurm_->setChecked(server.usesSlurm);
    sbatchOptions_->setText(joinCommand(server.sbatchOptions));
    auto* row = new QHBoxLayout;
    row->addWidget(host_, 1);
    row->addWidget(connect_);
    auto* form = new QFormLayout;
    form->addRow(tr("Host"), row);
    form->addRow(tr("Data"), data_);
    form->addRow(tr("Folder for runs"), folder_);
    form->addRow(tr("Its headroom-cli"), program_);
    form->addRow(tr("Slurm"), slurm_);
    form->addRow(tr("Options for sbatch"), sbatchOptions_);
    return form;
}

QLayout* ServerDialog::makeButtons() {
    QPushButton* here = makeButton(tr("Use this &machine"), "use no server", [this] {
        choice_.choose(std::nullopt);
        accept();
    });
    here->setHidden(!choice_.server());
    QPushButton* cancel = makeButton(tr("Cancel"), "close server", [this] { reject(); });
    auto* row = new QHBoxLayout;
    for (QPushButton* button : {install_, fetchTorch_, here, use_, cancel}) {
        button->setAutoDefault(false);
        row->addWidget(button);
    }
    row->insertStretch(2);
    return row;
}

Server ServerDialog::entered() const {
    Server server{host_->currentText().trimmed().toStdString(), program_->text().trimmed().toStdString(),
                  folder_->text().trimmed().toStdString(), static_cast<DataPlace>(data_->currentIndex()),
                  slurm_->isChecked()};
    for (const QString& option : QProcess::splitCommand(sbatchOptions_->text())) {
        server.sbatchOptions.push_back(option.toStdString());
    }
    return server;
}

void ServerDialog::examine(const Change& change) {
    facts_.reset();
    whyInstall_.clear();
    task_.start(tr("Connecting…"), [this, change, server = entered()](const Monitor& monitor) -> std::function<void()> {
        if (change) {
            change(server, monitor);
        }
        try {
            return [this, facts = examineServer(server, monitor)] { facts_ = facts; };
        } catch (const NeedsInstall& lack) {
            return [this, cause = qt(lack.cause())] { whyInstall_ = cause; };
        }
    });
}

void ServerDialog::forget() {
    facts_.reset();
    whyInstall_.clear();
    task_.cancel();
}

void ServerDialog::offerInstall() {
    const auto found = findClusterArchive();
    const fs::path archive =
        found ? *found
              : pathOf(QFileDialog::getOpenFileName(this, tr("Where is %1?").arg(qt(clusterArchiveName())), {},
                                                    tr("Headroom's cluster archive (headroom-cli-*.tar.xz)")));
    QString what;
    if (!archive.empty()) {
        task_.runHere([&] { what = qt(describeInstall(entered().host, archive)); });
    }
    if (!what.isEmpty() && userAgrees(this, tr("Install Headroom"), what, tr("Install"))) {
        program_->clear();
        examine([archive](const Server& server, const Monitor& monitor) {
            installOnServer(server.host, archive, monitor);
        });
    }
}

void ServerDialog::offerTorch() {
    const ServerFacts facts = facts_.value();
    if (userAgrees(this, tr("Download LibTorch"), qt(entered().host + ": " + facts.torchDownload), tr("Download"))) {
        examine([build = facts.torchBuild](const Server& server, const Monitor& monitor) {
            fetchTorchOn(server, build, monitor);
        });
    }
}

void ServerDialog::refresh() {
    const bool isBusy = task_.isBusy();
    QStringList lines{task_.activity()};
    if (facts_) {
        lines = {tr("%1 says: %2").arg(host_->currentText().trimmed(), qt(facts_->verdict)), {}};
        for (const auto& [name, value] : facts_->rows) {
            lines << tr("%1: %2").arg(qt(name), qt(value));
        }
    } else if (!isBusy) {
        lines = {tr("Headroom logs in with your own ssh, its keys and its host-key checks. It stores no password, and "
                    "opens no port.")};
    }
    status_->setText(lines.join('\n'));
    setTextOrHide(problem_, task_.problem().isEmpty() ? whyInstall_ : task_.problem());
    progress_->setVisible(isBusy);
    progress_->setMaximum(task_.shareDone() ? 1000 : 0);
    progress_->setValue(qRound(1000 * task_.shareDone().value_or(0)));
    connect_->setText(isBusy ? tr("Stop") : tr("&Connect"));
    connect_->setEnabled(!host_->currentText().trimmed().isEmpty());
    connect_->setAutoDefault(false);
    connect_->setDefault(!facts_ && !isBusy);
    install_->setVisible(!whyInstall_.isEmpty());
    fetchTorch_->setVisible(facts_ && !facts_->torchBuild.empty());
    sbatchOptions_->setEnabled(slurm_->isChecked());
    use_->setEnabled(facts_.has_value());
    use_->setDefault(facts_.has_value());
}

} // namespace headroom
