#pragma once

// Documents that follow from the commands' grammar.

#include <string>
#include <vector>

namespace headroom {

struct CommandFacts {
    struct Option {
        std::string name; ///< "--out", or "RUN" for an argument.
        std::string help;
    };

    std::string name;
    std::string purpose;
    std::string examples; ///< Lines, under a heading.
    std::vector<Option> options;
};

std::string manPage(const std::vector<CommandFacts>& commands);
std::string bashCompletion(const std::vector<CommandFacts>& commands);

} // namespace headroom
