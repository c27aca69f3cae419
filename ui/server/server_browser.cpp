#include "ui/server/server_browser.h"

#include "base/text.h"
#include "ui/common/tab_order.h"
#include "ui/common/widgets.h"
#include "ui/state/server_choice.h"

#include <QBoxLayout>
#include <QLabel>
#include <QLineEdit>
#include <QListWidget>
#include <QPushButton>
#include <QStyle>

namespace headroom {

ServerBrowser::ServerBrowser(Server server, const std::string& start, Then then, QWidget* parent)
    : QDialog(parent), server_(std::move(server)), then_(std::move(then)), path_(new QLineEdit),
      entries_(new QListWidget), status_(makeLabel({}, "browser status")),
      problem_(makeProblemLabel("browser problem")), choose_(makeButton({}, "choose on server", [this] { choose(); })) {
    setObjectName("server browser");
    setWindowTitle(tr("Open on %1").arg(qt(server_.host)));
    setAttribute(Qt::WA_DeleteOnClose);
    path_->setObjectName("server path");
    path_->setAccessibleName(tr("Folder"));
    entries_->setObjectName("server entries");
    entries_->setAccessibleName(tr("Folders and files"));
    entries_->setUniformItemSizes(true);
    auto* top = new QHBoxLayout;
    top->addWidget(path_, 1);
    top->addWidget(makeButton(tr("&Up"), "server up", [this] { list(fs::path(folder_.path).parent_path()); }));
    auto* bottom = new QHBoxLayout;
    bottom->addWidget(status_, 1);
    bottom->addWidget(choose_);
    bottom->addWidget(makeButton(tr("Cancel"), "close browser", [this] { reject(); }));
    auto* layout = new QVBoxLayout(this);
    layout->addLayout(top);
    layout->addWidget(entries_, 1);
    layout->addWidget(problem_);
    layout->addLayout(bottom);
    for (QPushButton* button : findChildren<QPushButton*>()) {
        button->setAutoDefault(false);
    }
    resize(textLines(this, 36), textLines(this, 28));

    connect(path_, &QLineEdit::returnPressed, this, [this] { list(path_->text().toStdString()); });
    connect(entries_, &QListWidget::itemSelectionChanged, this, &ServerBrowser::refresh);
    connect(entries_, &QListWidget::itemActivated, this, [this](QListWidgetItem* item) {
        entries_->setCurrentItem(item);
        entries_->row(item) < std::ssize(folder_.folders) ? list(chosen()) : choose();
    });
    connect(&task_, &BackgroundTask::changed, this, &ServerBrowser::refresh);
    list(start);
}

bool ServerBrowser::focusNextPrevChild(bool next) {
    return moveFocus(this, next);
}

void ServerBrowser::list(const std::string& path) {
    task_.start(tr("Listing…"), [this, server = server_, path](const Monitor& monitor) {
        return [this, path, folder = browseServer(server, path, monitor)] {
            entries_->clear();
            folder_ = folder;
            fill();
            // The path of a file selects it.
            if (const auto file = std::ranges::find(folder_.files, fs::path(path).filename().string());
                file != folder_.files.end() && fs::path(folder_.path).filename() != *file) {
                entries_->setCurrentRow(static_cast<int>(std::ssize(folder_.folders) + (file - folder_.files.begin())));
            }
        };
    });
}

void ServerBrowser::fill() {
    path_->setText(qt(folder_.path));
    for (const auto* names : {&folder_.folders, &folder_.files}) {
        const QIcon icon = style()->standardIcon(names == &folder_.files ? QStyle::SP_FileIcon : QStyle::SP_DirIcon);
        for (const std::string& name : *names) {
            entries_->addItem(new QListWidgetItem(icon, qt(printable(name))));
        }
    }
}

std::string ServerBrowser::chosen() const {
    if (entries_->selectedItems().isEmpty()) {
        return folder_.path;
    }
    const auto row = static_cast<std::size_t>(entries_->row(entries_->selectedItems().first()));
    const std::size_t folders = folder_.folders.size();
    return fs::path(folder_.path) / (row < folders ? folder_.folders[row] : folder_.files[row - folders]);
}

void ServerBrowser::choose() {
    then_(chosen());
    accept();
}

void ServerBrowser::refresh() {
    choose_->setText(entries_->selectedItems().isEmpty() ? tr("&Open this folder") : tr("&Open"));
    choose_->setEnabled(!folder_.path.empty() && !task_.isBusy());
    status_->setText(folder_.unlisted > 0 && !task_.isBusy() ? tr("%1 more files are not listed.").arg(folder_.unlisted)
                                                             : task_.activity());
    setTextOrHide(problem_, task_.problem());
}

QPushButton* makeBrowseButton(const ServerChoice& choice, const QString& name, const ServerBrowser::Then& then) {
    auto* button = new QPushButton;
    button->setObjectName(name);
    button->hide();
    const auto last = std::make_shared<std::string>();
    QObject::connect(button, &QPushButton::clicked, button, [button, &choice, then, last] {
        const auto remember = [then, last](const std::string& path) {
            *last = fs::path(path).parent_path();
            then(path);
        };
        (new ServerBrowser(choice.server().value(), *last, remember, button->window()))->open();
    });
    QObject::connect(&choice, &ServerChoice::chosen, button, [button, &choice, last] {
        last->clear();
        button->setText(QObject::tr("Open on %1…").arg(choice.host()));
        button->setVisible(choice.server().has_value());
    });
    return button;
}

} // namespace headroom
