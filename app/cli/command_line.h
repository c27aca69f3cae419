#pragma once

#include "context.h"

#include <CLI/CLI.hpp>

#include <map>
#include <memory>

namespace headroom {

/// Every command accepts --set. One that reads no experiment warns that it has no effect.
enum class SetOption { Applied, Ignored };

struct CommandInfo {
    std::string name;
    std::string purpose;
    std::vector<std::string> examples; ///< The arguments that follow the name.
    SetOption set = SetOption::Applied;
};

class CommandLine {
public:
    CommandLine(EventSink sink, const RunControl& control);

    /// A command is a struct whose data members are its options, with:
    ///     static inline const CommandInfo info;
    ///     void addOptions(CLI::App& parser);          Binds the members, if it has any.
    ///     Report run(const Context& context) const;
    /// One that writes files which the user names also has `bool force`, and so gets --force.
    template <typename Command>
    void add() {
        const auto command = std::make_shared<Command>();
        bool* force = nullptr;
        if constexpr (requires { command->force; }) {
            force = &command->force;
        }
        CLI::App& parser = addParser(Command::info, force);
        if constexpr (!std::is_empty_v<Command>) {
            command->addOptions(parser);
        }
        commands_[parser.get_name()] = {Command::info.set,
                                        [command](const Context& context) { return command->run(context); }};
    }

    /// Parses the arguments, and runs the command that they name.
    Report run(int argc, char** argv);

private:
    struct Entry {
        SetOption set;
        std::function<Report(const Context&)> run;
    };

    CLI::App& addParser(const CommandInfo& info, bool* force);
    Report runParsed() const;

    Context context_;
    CLI::App app_{"Headroom fine-tunes speech encoders.", "headroom-cli"};
    std::map<std::string, Entry> commands_;
    std::string reference_;
};

/// An option that takes one value each time it is given, so that it does not swallow the arguments after it.
template <typename Value>
CLI::Option* addRepeated(CLI::App& parser, const char* name, std::vector<Value>& values, const char* help) {
    return parser.add_option(name, values, help)->allow_extra_args(false);
}

inline void addExperimentArgument(CLI::App& parser, std::string& file) {
    parser.add_option("EXPERIMENT", file, "An experiment's TOML file")->required();
}

inline void addVaryOption(CLI::App& parser, std::vector<std::string>& varied, const char* help) {
    addRepeated(parser, "--vary", varied, help)->type_name("KEY=A,B,...");
}

} // namespace headroom
