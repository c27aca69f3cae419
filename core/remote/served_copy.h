#pragma once

// The server's side of the copy of a laptop's files. All runs share it, so nothing may change under a run that reads
// it.

#include "remote/messages.h"

#include <set>

namespace headroom {

CopyStatus statusOfCopy(const CopyQuery& query, const Monitor& monitor);

class ServedCopy {
public:
    /// Refuses to add, replace or remove a file of a run that is training or waiting to.
    void take(const CopyOrder& order, const Monitor& monitor);

private:
    struct RunInputs {
        std::set<std::string> files;
        std::vector<std::string> sources; ///< A new file under one of them, or that matches one, would be read too.

        [[nodiscard]] bool has(const std::string& file) const;
    };

    const RunInputs& inputsOf(const fs::path& run, const Experiment& experiment, const Monitor& monitor);
    void requireUnread(const fs::path& root, const std::vector<std::string>& files, const Monitor& monitor);

    std::map<fs::path, RunInputs> inputs_; ///< By run, since a copy comes in many orders.
};

} // namespace headroom
