#pragma once

#include "map/label_checks.h"
#include "remote/server.h"
#include "tasks/task_fit.h"
#include "ui/state/background_task.h"

namespace headroom {

struct ClipMap;

/// A survey, with all that takes too long to work out on the window's thread.
struct DataView : Survey {
    LengthIndex lengths;
    std::map<std::string, Counts> labelsByGroup;
    std::map<std::string, Counts> labelsByCorpus;
    TextTable parts;
    TextTable folds;
    bool hasOwnValidation = false;
    std::shared_ptr<const ClipMap> map; ///< Null until one is drawn. The findings then have its own too.
    std::vector<LabelCheck> labelChecks;

    /// For a list to choose from, so not all of very many.
    [[nodiscard]] QStringList labelChoices() const;
};

/// The top of the first sheet, which can be shown even when its columns cannot be guessed.
struct SheetPreview {
    std::string file;
    std::vector<std::string> columns;
    std::vector<std::vector<std::string>> rows;
};

SheetPreview previewOf(const Sheet& sheet);

/// The experiment's data, read in stages that are each shown as they end: the list, the headers, the audio.
class DataStore : public QObject {
    Q_OBJECT

public:
    DataStore();

    /// Redoes no more than the change needs. What has been read of the audio is kept while the list stays the same.
    void follow(const Experiment& experiment, const ModelSpec& spec);
    void reload();
    /// Data that is not on this machine is looked for there.
    void setServer(const std::optional<Server>& server);
    /// Shows what has been read so far, and reads no more until audit().
    void stopReading();
    /// Decodes every clip, whatever data.verify says.
    void audit();
    /// It is kept for as long as the list of clips.
    void setMap(std::shared_ptr<const ClipMap> map);

    /// Both are null while there is none.
    [[nodiscard]] std::shared_ptr<const DataView> view() const { return view_; }
    [[nodiscard]] std::shared_ptr<const SheetPreview> preview() const { return preview_; }
    /// The server, if the data is there.
    [[nodiscard]] const std::optional<Server>& holder() const { return holder_; }
    [[nodiscard]] const BackgroundTask& task() const { return task_; }

signals:
    void changed();

private:
    void list();
    void listOn(const Server& holder);
    void assemble(const std::function<Dataset(const DataSettings&, const Monitor&)>& clips);
    void refine(Depth depth);
    void publish(std::shared_ptr<const DataView> view);
    [[nodiscard]] Depth wantedDepth() const;

    Experiment experiment_;
    ModelSpec spec_ = baseModelSpec();
    std::optional<Server> server_;
    std::optional<Server> holder_;
    std::optional<Depth> chosenDepth_;
    std::shared_ptr<const SheetPreview> preview_;
    std::shared_ptr<const DataView> view_;
    std::shared_ptr<const ClipMap> map_;
    BackgroundTask task_;
};

} // namespace headroom
