#pragma once

// The messages as bytes. Both ends are x86-64 and of one version, but may be built by different compilers.

#include "base/digest.h"
#include "jobs/serialization.h"
#include "remote/messages.h"

namespace cereal {

template <typename Archive>
void serialize(Archive& archive, headroom::SharedText& shared) {
    std::string text = shared.str();
    archive(text);
    if constexpr (Archive::is_loading::value) {
        shared = text;
    }
}

template <typename Archive>
void serialize(Archive& archive, headroom::ModelFiles& files) {
    archive(files.origin, files.config, files.preprocessor, files.vocabulary, files.weights, files.notices,
            files.tokenizer, files.preprocessorOrigin, files.isConfigOnly);
}

template <typename Archive>
void serialize(Archive& archive, headroom::Table& table) {
    std::size_t rows = table.rows();
    archive(table.file, table.columns, table.decimalCommaColumns, table.commasAreText, rows);
    std::vector<std::string> cells(table.columns.size());
    for (std::size_t row = 0, line = 0; row < rows; ++row) {
        if constexpr (Archive::is_loading::value) {
            archive(cells, line);
            table.addRow(std::vector<std::string_view>(cells.begin(), cells.end()), line);
        } else {
            for (std::size_t column = 0; column < cells.size(); ++column) {
                cells[column] = table.cell(row, column);
            }
            archive(cells, table.line(row));
        }
    }
}

} // namespace cereal

namespace headroom {

/// The line that a server starts with. It changes by itself with the fields of the largest messages.
inline std::string linkGreeting() {
    static const Experiment blank;
    const std::string layout = encoded(blank) + encoded(Sheet()) + encoded(DeviceChoice()) + encoded(AudioStats());
    return "headroom-link " + std::to_string(linkFormat) + " " + Digest().with(layout).text();
}

} // namespace headroom
