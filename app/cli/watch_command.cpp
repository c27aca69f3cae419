#include "base/format.h"
#include "commands.h"
#include "on_server.h"
#include "remote/server_run.h"
#include "runs/run_folder.h"
#include "scripts/watching.h"

#include <iostream>

namespace headroom {
namespace {

struct WatchCommand {
    static inline const CommandInfo info{
        "watch",
        "Run any PyTorch script unchanged, record its memory, and name the line that eats it",
        {"-- python train.py", "--budget 16GiB -- python -m train --epochs 3",
         "--out runs/ddp -- torchrun --nproc_per_node 4 train.py", "--notebook"},
        SetOption::Ignored};
    std::vector<std::string> command;
    std::string folder;
    std::string budget;
    bool notebook = false;
    ServerOptions remote;
    std::string directory;

    void addOptions(CLI::App& parser) {
        parser.add_option("COMMAND", command, "The command and its arguments, after --");
        parser.add_option("--out", folder, "The folder for the record. Default: runs/watch-N");
        parser.add_option("--budget", budget, "Report where tensors pass this size, as a GPU of that size would fail")
            ->type_name("SIZE");
        parser.add_flag("--notebook", notebook, "Print the line that watches a notebook from within")
            ->excludes("COMMAND", "--out", "--budget");
        remote.addTo(parser, "Run the command on this machine, through ssh, and bring its record back to --out");
        remote.addFolderOption(parser);
        parser
            .add_option("--directory", directory, "Where the command starts on the server. Default: your home folder")
            ->type_name("PATH")
            ->needs("--host");
        parser.positionals_at_end(); // Without --, the command's options are still its own.
    }

    Report run(const Context& context) const {
        if (notebook) {
            return {{{"line", notebookLine()}}, notebookLine() + "\n"};
        }
        if (command.empty()) {
            refuse("Give the command to watch, as in: headroom-cli watch -- python train.py");
        }
        const fs::path out = folder.empty() ? nextNumbered("runs", "watch") : fs::path(folder);
        const auto server = remote.chosen();
        if (server) {
            startWatchingOnServer(*server, command, directory, parseBudget(budget), out, context.monitor());
        }
        const ScriptReport report =
            server ? attendServerScript(out, context.control, context)
                   : watchCommand({command, out, parseBudget(budget), context.wantsJson}, context.sink);
        if (!context.wantsJson) { // Standard output is the script's alone.
            std::cerr << '\n' << report.text;
        }
        return {report.json, "", report.json["exit_status"], "", report.signal};
    }
};

} // namespace

void addWatchCommand(CommandLine& commands) {
    commands.add<WatchCommand>();
}

} // namespace headroom
