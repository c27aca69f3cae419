#pragma once

#include "experiment/formats.h"

#include <regex>

namespace headroom {

/// A corpus whose files' names hold its labels.
struct Corpus {
    struct Field {
        std::string column;
        std::string spelling; ///< From the name's groups, as in "$1".
        Renames meanings;     ///< By the spelling in lower case.
    };

    FormatText text;
    const char* example;
    std::regex name;       ///< Of the file, without its extension.
    bool takesFolder;      ///< Whether the name is matched with its folder's before it.
    std::regex ownFolders; ///< Folders that came with it, and so are not classes of the user's making.
    std::vector<Field> fields;
};

const std::vector<Corpus>& knownCorpora();

} // namespace headroom
