#pragma once

#include "analysis/cross_validation.h"

namespace headroom {

constexpr int queueFormatVersion = 1;

/// The work that waits in a workspace. It lies on the disk, an item a file, so any process may add to it and it
/// outlasts them all. An item leaves when its run has finished.
class RunQueue {
public:
    struct Item {
        std::int64_t number = 0;
        std::string run; ///< Its folder, from the workspace.
        std::optional<FoldDesign> design;
        std::string error; ///< Why it failed. It is then passed over until retry().
    };

    explicit RunQueue(const fs::path& workspace);

    [[nodiscard]] fs::path folder() const { return workspace_ / queueFolderName; }
    [[nodiscard]] fs::path folderOf(const Item& item) const { return workspace_ / item.run; }
    [[nodiscard]] std::vector<Item> items() const;
    [[nodiscard]] bool isWorking() const;
    /// Empty unless it has halted after a failure such as a full disk.
    [[nodiscard]] std::string whyHalted() const;
    /// "waiting", "running" or "failed"
    [[nodiscard]] std::string_view stateOf(const Item& item) const;

    /// Both give what they added, in a new folder "<stem>-<n>". One variant with no name is a lone run.
    std::vector<Item> addSweep(const std::vector<Variant>& variants, const std::string& stem) const;
    Item addCrossValidation(const Experiment& experiment, const FoldDesign& design, const std::string& stem) const;
    /// A cross-validation in this workspace that has stopped.
    Item addUnfinished(const fs::path& crossValidation) const;
    /// What its run has written stays. Refuses an item that is running.
    void remove(std::int64_t number) const;
    /// Returns the number of failed items that wait again.
    std::size_t retry() const;

    /// Asks its worker to save and stop. False if it has none.
    bool stop() const;

    struct Outcome {
        std::vector<Item> finished;
        std::vector<Item> failed;
        std::optional<Failure> haltedBy; ///< A stop or a full disk, which would hit the other items too.
    };
    /// Runs each waiting item in a process of its own, so that no crash or broken device outlasts it. An item that had
    /// begun is resumed. Refuses a queue that another process works on.
    [[nodiscard]] Outcome work(const EventSink& sink, const RunControl& control) const;
    /// The same in a detached process, unless one works on it already.
    void workDetached(const Monitor& monitor = {}) const;

private:
    [[nodiscard]] fs::path fileOf(std::int64_t number, std::string_view ending) const;
    [[nodiscard]] Item read(std::int64_t number) const;
    void store(const Item& item) const;
    void erase(std::int64_t number) const;
    [[nodiscard]] std::string freeName(const std::string& stem) const;
    [[nodiscard]] Item add(Item item, const Experiment& experiment) const;
    [[nodiscard]] std::optional<Failure> carryOut(const Item& item, const EventSink& sink,
                                                  const RunControl& control) const;

    fs::path workspace_;
};

} // namespace headroom
