#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Splits delimited text into rows, and passes over blank ones.
/// libcsv 3.0 tells no line numbers, and after a cell such as `"Yes," he said` it takes the rows below into that cell,
/// with no error. Transcripts have such cells.
class RowReader {
public:
    /// Without `quoting` a quote is plain text, as corpora that leave them unbalanced need.
    RowReader(std::string_view text, char separator, bool quoting = true)
        : text_(text), separator_(separator), quoting_(quoting) {}

    /// False at the end.
    bool next();
    /// Trimmed, unless they are guarded, and without the empty ones at the end. They last until the next row.
    [[nodiscard]] const std::vector<std::string_view>& cells() const { return cells_; }
    [[nodiscard]] std::size_t line() const { return rowLine_; }
    [[nodiscard]] std::size_t lastLine() const { return line_ - 1; }

private:
    [[nodiscard]] std::size_t cellEnd(std::size_t from);
    std::string_view readCell();
    /// Where the quote that closes the cell is; npos if the one at `open` is plain text.
    std::size_t closingQuote(std::size_t open);
    std::string_view undoubled(std::string_view inside);

    std::string_view text_;
    char separator_;
    bool quoting_;
    std::size_t at_ = 0;
    std::size_t lineEnd_ = 0;
    std::size_t line_ = 1;
    std::size_t rowLine_ = 0;
    std::vector<std::string_view> cells_;
    std::deque<std::string> rewritten_;
};

} // namespace headroom
