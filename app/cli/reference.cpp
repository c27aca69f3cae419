#include "reference.h"

#include "base/format.h"
#include "base/text.h"
#include "experiment/keys.h"

namespace headroom {
namespace {

std::string roffLine(std::string_view text) {
    std::string line = "\\&";
    for (const char letter : text) {
        line += letter == '\\' ? "\\e" : (letter == '-' ? "\\-" : (letter == '\'' ? "\\(aq" : std::string(1, letter)));
    }
    return line + '\n';
}

std::string roffItem(std::string_view name, std::string_view text) {
    return fmt::format(".TP\n.B {}{}", roffLine(name), roffLine(text));
}

} // namespace

std::string manPage(const std::vector<CommandFacts>& commands) {
    std::string page = ".TH HEADROOM\\-CLI 1 \"\" \"Headroom " HEADROOM_VERSION "\"\n"
                       R"(.SH NAME
headroom\-cli \- fine\-tune speech encoders within a memory budget
.SH SYNOPSIS
.B headroom\-cli
.I COMMAND
[\fIARGUMENT\fR]... [\fB\-\-set\fR \fIKEY\fR=\fIVALUE\fR]... [\fB\-\-json\fR]
.SH DESCRIPTION
An experiment is a TOML file that names the data, the model and the settings.
.B \-\-set
overrides one of its keys, which
.B headroom\-cli keys
lists.
.B \-\-json
prints one JSON object, and nothing else, on standard output.
.SH COMMANDS
)";
    for (const CommandFacts& command : commands) {
        page += ".SS " + roffLine(command.name) + roffLine(command.purpose + ".");
        for (const auto& [name, help] : command.options) {
            page += name == "--help" || name == "--set" || name == "--json" ? "" : roffItem(name, help);
        }
        page += ".PP\n";
        for (const std::string& line : splitList(command.examples, '\n')) {
            page += roffLine(line) + ".br\n";
        }
    }
    return page + ".SH ENVIRONMENT\n" +
           roffItem("HEADROOM_TORCH", "The LibTorch to use: the folder that holds its lib/.") +
           roffItem("HEADROOM_CACHE", "The folder of Headroom's caches. Default: ~/.cache/headroom.") +
           roffItem("HEADROOM_INDEX_URL", "The package index to fetch LibTorch from.") +
           roffItem("HF_HOME, HF_TOKEN, HF_HUB_OFFLINE", "As for Python's huggingface_hub.") +
           ".SH EXIT STATUS\n0 done, 2 bad input, 3 out of memory, 4 disk full, 130 interrupted, 1 anything else.\n"
           ".SH SEE ALSO\n.BR headroom (1),\nand the manual in share/headroom/manual.\n";
}

std::string bashCompletion(const std::vector<CommandFacts>& commands) {
    std::string names;
    std::string cases;
    for (const CommandFacts& command : commands) {
        names += command.name + ' ';
        cases += fmt::format("        {}) words='", command.name);
        for (const auto& option : command.options) {
            cases += option.name.starts_with('-') ? option.name + ' ' : "";
        }
        cases += "' ;;\n";
    }
    std::string keys;
    for (const Key& key : experimentKeys()) {
        keys += key.name + "= ";
    }
    return fmt::format(R"sh(# Completion of headroom-cli for bash.
_headroom_cli() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} words=
    if ((COMP_CWORD == 1)); then
        words='{}--help --version'
    elif [[ ${{COMP_WORDS[COMP_CWORD - 1]}} == --@(set|vary) ]]; then
        words='{}'
        compopt -o nospace 2>/dev/null
    elif [[ $word == -* ]]; then
        case ${{COMP_WORDS[1]}} in
{}        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -o default -F _headroom_cli headroom-cli
)sh",
                       names, keys, cases);
}

} // namespace headroom
