#include "ui/window/documents.h"

#include "analysis/workspace.h"
#include "base/system.h"
#include "experiment/experiment_file.h"
#include "remote/mirror.h"
#include "runs/run_folder.h"
#include "scripts/script_folder.h"
#include "setup/examples.h"
#include "ui/common/widgets.h"
#include "ui/state/run_controller.h"
#include "ui/state/workbench.h"

#include <QFileDialog>
#include <QMessageBox>

namespace headroom {

Documents::Documents(Workbench& workbench, RunController& run, QWidget* window)
    : workbench_(workbench), run_(run), window_(window) {
    connect(&demo_, &BackgroundTask::progressed, this, [this] { emit activity(demo_.activity()); });
    connect(&demo_, &BackgroundTask::changed, this, [this] {
        emit activity(demo_.activity());
        if (!demo_.problem().isEmpty()) {
            emit problem(demo_.problem());
        }
    });
}

void Documents::newExperiment() {
    if (mayDiscard()) {
        static const Experiment blank; // GCC 12 warns wrongly of a temporary one.
        workbench_.replace(blank);
        emit experimentOpened();
    }
}

void Documents::chooseExperiment() {
    const QString file =
        QFileDialog::getOpenFileName(window_, tr("Open an experiment"), {}, tr("Experiments (*.toml)"));
    if (!file.isEmpty()) {
        openExperiment(pathOf(file));
    }
}

void Documents::chooseRun() {
    const QString folder =
        QFileDialog::getExistingDirectory(window_, tr("Open a run"), qt(workbench_.runsFolder().string()));
    if (!folder.isEmpty()) {
        openRun(pathOf(folder));
    }
}

void Documents::openExperiment(const fs::path& file) {
    // A run's own experiment is its record, and is not to be edited.
    const fs::path folder = resolvePath(file).parent_path();
    if (const RunFolder run(folder); run.exists() && run.experimentFile() == resolvePath(file)) {
        openRun(folder);
        return;
    }
    if (mayDiscard() && attempt([&] { workbench_.replace(loadExperiment(file), resolvePath(file)); })) {
        emit used(file);
        emit experimentOpened();
    }
}

void Documents::openRun(const fs::path& folder) {
    if (isWatchedScript(folder)) {
        emit scriptChosen(resolvePath(folder));
        emit used(folder);
        return;
    }
    if (run_.isOccupied()) {
        emit problem(tr("A run is in progress. Stop it before you open another."));
        return;
    }
    if (copySettingsOf(folder)) {
        attempt([&] { // Its data and its devices are its server's.
            ServerChoice& choice = workbench_.serverChoice();
            if (const auto mirror = mirrorRecordOf(folder);
                mirror && qt(mirror->server.host) != choice.host() && isOwnChoice(mirror->server)) {
                choice.choose(mirror->server);
            }
        });
        run_.open(resolvePath(folder));
        emit used(folder);
        emit runOpened();
    }
}

bool Documents::copySettingsOf(const fs::path& folder) {
    const fs::path workspace = resolvePath(workbench_.runsFolder());
    if (!mayDiscard() || !attempt([&] { workbench_.replace(duplicateRun(folder)); })) {
        return false;
    }
    const fs::path parent = resolvePath(folder).parent_path();
    workbench_.setRunsFolder((parent / "").native().starts_with((workspace / "").native()) ? workspace : parent);
    return true;
}

void Documents::openDemo() {
    demo_.start(tr("Creating the demo…"), [this](const Monitor& monitor) {
        return [this, file = makeDemo(demoFolder(), monitor)] { openExperiment(file); };
    });
}

void Documents::openExample(const QString& name) {
    const auto open = [&] {
        Experiment example = loadExperiment(exampleNamed(name.toStdString()).file);
        example.data = {.maxClipSeconds = example.data.maxClipSeconds, .hasClasses = example.data.hasClasses};
        workbench_.replace(example);
    };
    if (mayDiscard() && attempt(open)) {
        emit experimentOpened();
    }
}

bool Documents::save() {
    return workbench_.file().empty() ? saveAs() : saveTo(workbench_.file());
}

bool Documents::saveAs() {
    QFileDialog dialog(window_, tr("Save the experiment"), {}, tr("Experiments (*.toml)"));
    dialog.setAcceptMode(QFileDialog::AcceptSave);
    dialog.setDefaultSuffix("toml");
    dialog.selectFile(workbench_.file().empty() ? "experiment.toml" : qt(workbench_.file().string()));
    return dialog.exec() == QDialog::Accepted && saveTo(pathOf(dialog.selectedFiles().first()));
}

bool Documents::saveTo(const fs::path& file) {
    const bool saved = attempt([&] { workbench_.saveAs(file); });
    if (saved) {
        emit used(workbench_.file());
    }
    return saved;
}

bool Documents::mayDiscard() {
    if (!workbench_.isModified()) {
        return true;
    }
    const auto answer =
        QMessageBox::question(window_, tr("Unsaved settings"), tr("Save the changes to the experiment?"),
                              QMessageBox::Save | QMessageBox::Discard | QMessageBox::Cancel);
    return answer == QMessageBox::Discard || (answer == QMessageBox::Save && save());
}

bool Documents::attempt(const std::function<void()>& action) {
    try {
        action();
    } catch (...) {
        emit problem(qt(currentFailure().message));
        return false;
    }
    emit problem({});
    return true;
}

} // namespace headroom
