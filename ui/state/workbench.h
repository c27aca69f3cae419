#pragma once

#include "base/json.h"
#include "memory/doctor/diagnosis.h"
#include "models/model_spec.h"
#include "tasks/choices.h"
#include "ui/state/data_store.h"
#include "ui/state/server_choice.h"

#include <QUndoStack>

#include <set>

namespace headroom {

/// The experiment being edited, with its data and its model's shape, which it keeps current in the background.
class Workbench : public QObject {
    Q_OBJECT

public:
    Workbench();

    [[nodiscard]] const Experiment& experiment() const { return experiment_; }
    /// Empty until the experiment is saved.
    [[nodiscard]] const std::filesystem::path& file() const { return file_; }
    [[nodiscard]] bool isModified() const { return experiment_ != saved_; }

    /// Its file's content; for one that has no file, what it started as.
    [[nodiscard]] const Experiment& saved() const { return saved_; }
    /// Every change since replace().
    [[nodiscard]] QUndoStack& edits() { return edits_; }

    void replace(const Experiment& experiment, const std::filesystem::path& file = {});
    /// Throws what saveExperiment() throws.
    void saveAs(const std::filesystem::path& file);

    /// A refused value is remembered, in refusalOf(), until the key is set again.
    void set(const std::string& key, const Json& value);
    void apply(const Advice& advice);
    /// With what was refused of its settings, and train.best if that names it.
    void removeHead(const std::string& name);
    /// Throws what `change` throws, and then leaves the experiment as it was.
    void edit(const std::function<void(Experiment&)>& change);
    /// A fix of the data that is shown.
    void apply(const Fix& fix);
    /// Starts on other data: the columns and splits of the old data go with it, as do the demo's settings.
    void setDataSource(const std::vector<std::string>& sources);
    /// Opens more data beside what is open, which keeps its settings.
    void addDataSources(const std::vector<std::string>& sources);
    [[nodiscard]] QString refusalOf(const std::string& key) const;
    [[nodiscard]] QString firstRefusal() const;
    /// Those that a run would make. None without a model.
    [[nodiscard]] Choices choices() const;
    /// What an unset key comes to, in a few words.
    [[nodiscard]] QString defaultHint(const std::string& key) const;

    /// Null while there is none.
    [[nodiscard]] std::shared_ptr<const DataView> data() const { return store_.view(); }
    [[nodiscard]] DataStore& dataStore() { return store_; }
    [[nodiscard]] const std::optional<ModelSpec>& modelSpec() const { return spec_; }
    /// As many as the head is likely to have. It needs a model.
    [[nodiscard]] std::vector<std::string> likelyLabels() const;
    [[nodiscard]] const BackgroundTask& dataTask() const { return store_.task(); }
    [[nodiscard]] const BackgroundTask& modelTask() const { return modelTask_; }
    /// Reads the data and the model again, after their files have changed.
    void reload();

    [[nodiscard]] ServerChoice& serverChoice() { return serverChoice_; }
    [[nodiscard]] const ServerChoice& serverChoice() const { return serverChoice_; }
    [[nodiscard]] const std::optional<Server>& server() const { return serverChoice_.server(); }
    /// The server, if the data is there.
    [[nodiscard]] const std::optional<Server>& dataHolder() const { return store_.holder(); }
    /// For a job that only this machine does. It fails, and says why, if the data is on a server.
    [[nodiscard]] BackgroundTask::Work withDataHere(const BackgroundTask::Work& work) const;

    [[nodiscard]] std::filesystem::path runsFolder() const;
    /// Where its runs went before it was saved somewhere else.
    [[nodiscard]] const std::set<std::filesystem::path>& formerRunsFolders() const { return formerRunsFolders_; }
    /// What its runs are named after.
    [[nodiscard]] std::string runStem() const { return file_.empty() ? "run" : file_.stem(); }
    /// Where its relative paths start.
    [[nodiscard]] std::filesystem::path baseFolder() const { return file_.empty() ? "." : file_.parent_path(); }
    void setRunsFolder(const std::filesystem::path& folder);

signals:
    void experimentChanged();
    /// Another experiment, or other data. experimentChanged() follows.
    void subjectChanged();
    void dataChanged();
    void modelChanged();

private:
    class Edit;

    /// adopt(), in a way that can be undone.
    void record(const Experiment& changed);
    void adopt(const Experiment& experiment);
    void followData();
    void loadModel();

    Experiment experiment_;
    Experiment saved_;
    std::filesystem::path file_;
    std::filesystem::path runsFolder_;
    std::set<std::filesystem::path> formerRunsFolders_;
    std::map<std::string, QString> refusals_;

    std::optional<ModelSpec> spec_;
    ModelSpec lastSpec_ = baseModelSpec(); ///< The data follows it while another model is being read.
    ServerChoice serverChoice_;
    DataStore store_;
    BackgroundTask modelTask_;
    QUndoStack edits_;
};

} // namespace headroom
