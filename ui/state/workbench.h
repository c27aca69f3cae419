#pragma once

#include "base/json.h"
#include "data/split.h"
#include "doctor/diagnosis.h"
#include "plan/model_spec.h"
#include "ui/state/background_task.h"

namespace headroom {

/// A dataset as the experiment's settings divide it.
struct DataPreview {
    Dataset dataset;
    DatasetSummary summary;
    std::vector<std::optional<Part>> parts; ///< Of each clip.
    Split split;
    QString problem; ///< Why training would refuse the labels or the split.
};

/// The experiment being edited, with its data and its model's shape, which it keeps current in the background.
class Workbench : public QObject {
    Q_OBJECT

public:
    Workbench();

    [[nodiscard]] const Experiment& experiment() const { return experiment_; }
    /// Empty until the experiment is saved.
    [[nodiscard]] const std::filesystem::path& file() const { return file_; }
    [[nodiscard]] bool isModified() const { return experiment_ != saved_; }

    void replace(const Experiment& experiment, const std::filesystem::path& file = {});
    /// Throws what saveExperiment() throws.
    void saveAs(const std::filesystem::path& file);

    /// A refused value is remembered, in refusalOf(), until the key is set again.
    void set(const std::string& key, const Json& value);
    void apply(const Advice& advice);
    /// Starts on other data: the columns and splits of the old data go with it.
    void setDataSource(const std::vector<std::string>& sources);
    [[nodiscard]] QString refusalOf(const std::string& key) const;
    [[nodiscard]] QString firstRefusal() const;
    /// What an unset key comes to, in a few words.
    [[nodiscard]] QString defaultHint(const std::string& key) const;

    /// Null while there is none.
    [[nodiscard]] std::shared_ptr<const DataPreview> data() const { return data_; }
    [[nodiscard]] const std::optional<ModelSpec>& modelSpec() const { return spec_; }
    [[nodiscard]] const BackgroundTask& dataTask() const { return dataTask_; }
    [[nodiscard]] const BackgroundTask& modelTask() const { return modelTask_; }
    /// Reads the data and the model again, after their files have changed.
    void reload();

    [[nodiscard]] std::filesystem::path runsFolder() const;
    void setRunsFolder(const std::filesystem::path& folder);

signals:
    void experimentChanged();
    void dataChanged();
    void modelChanged();

private:
    void adopt(const Experiment& experiment);
    void loadData();
    void loadModel();

    Experiment experiment_;
    Experiment saved_;
    std::filesystem::path file_;
    std::filesystem::path runsFolder_;
    std::map<std::string, QString> refusals_;

    /// The scanned clips, kept while only the split changes.
    std::shared_ptr<const Dataset> scanned_;
    std::shared_ptr<const DataPreview> data_;
    std::optional<ModelSpec> spec_;
    BackgroundTask dataTask_;
    BackgroundTask modelTask_;
};

} // namespace headroom
