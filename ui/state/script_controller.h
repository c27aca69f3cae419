#pragma once

#include "scripts/watching.h"
#include "ui/state/background_task.h"

#include <QTimer>

namespace headroom {

class TraceShelf;
struct Server;

/// The watched script that the window shows. It is only ever read from its folder, so it outlives the window.
class ScriptController : public QObject {
    Q_OBJECT

public:
    struct Lane {
        QString name;
        int place = 0; ///< On the shelf.
    };

    /// What the latest reading found.
    struct State {
        bool isAlive = false;
        bool canStop = false;
        QString command;
        QString progress;
        Diagnosis diagnosis;
        TextTable lines;
        std::vector<Alarm> alarms;
        QString output; ///< Its end, if the window started the script.
    };

    explicit ScriptController(TraceShelf& shelf);

    void start(const WatchRequest& request, const fs::path& directory);
    /// An empty `directory` is the home folder there.
    void startOn(const Server& server, const WatchRequest& request, const std::string& directory);
    void open(const fs::path& folder);
    void stop();

    [[nodiscard]] const fs::path& folder() const { return folder_; }
    [[nodiscard]] const State& state() const { return state_; }
    [[nodiscard]] const std::vector<Lane>& lanes() const { return lanes_; }
    [[nodiscard]] const QString& problem() const { return task_.problem(); }

signals:
    void changed();
    void alarmed(const QString& message);

private:
    struct Reader;
    struct LaneNews;

    void follow(const fs::path& folder, std::unique_ptr<ChildProcess> watcher,
                const std::function<void(const Monitor&)>& order = {});
    void read();
    void show(State state, std::vector<LaneNews> news);

    TraceShelf& shelf_;
    fs::path folder_;
    std::shared_ptr<Reader> reader_; ///< Only the task uses it.
    State state_;
    std::vector<Lane> lanes_;
    std::map<fs::path, int> places_;
    bool hasRead_ = false;
    QTimer timer_;
    BackgroundTask task_;
};

} // namespace headroom
