#include "data/table/row_reader.h"

#include "base/cell_text.h"
#include "base/text.h"

#include <algorithm>

namespace headroom {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;

/// The first quote from `from` that is not one of a pair.
std::size_t loneQuote(std::string_view text, std::size_t from) {
    std::size_t at = text.find('"', from);
    while (at != nowhere && at + 1 < text.size() && text[at + 1] == '"') {
        at = text.find('"', at + 2);
    }
    return at;
}

} // namespace

bool RowReader::next() {
    cells_.clear();
    rewritten_.clear();
    while (cells_.empty() && at_ < text_.size()) {
        rowLine_ = line_;
        do {
            cells_.push_back(readCell());
        } while (at_ < text_.size() && text_[at_++] == separator_);
        ++line_;
        while (!cells_.empty() && cells_.back().empty()) {
            cells_.pop_back();
        }
    }
    return !cells_.empty();
}

std::size_t RowReader::cellEnd(std::size_t from) {
    if (from >= lineEnd_) {
        lineEnd_ = std::min(text_.find('\n', from), text_.size());
    }
    return std::min(text_.substr(0, lineEnd_).find(separator_, from), lineEnd_);
}

std::string_view RowReader::readCell() {
    const std::size_t start = at_;
    at_ = cellEnd(start);
    const std::string_view plain = trim(text_.substr(start, at_ - start));
    if (!plain.starts_with('"')) {
        return plain;
    }
    if (!quoting_) {
        // A writer that did quote left the cell's own quotes doubled.
        const bool wasQuoted =
            plain.size() > 2 && loneQuote(plain, 1) == plain.size() - 1 && plain.find("\"\"") != nowhere;
        return wasQuoted ? undoubled(plain.substr(1, plain.size() - 2)) : plain;
    }
    const auto open = static_cast<std::size_t>(plain.data() - text_.data());
    const std::size_t close = closingQuote(open);
    if (close == nowhere) {
        return plain;
    }
    const std::string_view inside = undoubled(text_.substr(open + 1, close - open - 1));
    at_ = cellEnd(close);
    line_ += static_cast<std::size_t>(std::ranges::count(inside, '\n'));
    return isGuarded(inside) ? inside : trim(inside);
}

std::size_t RowReader::closingQuote(std::size_t open) {
    const std::size_t close = loneQuote(text_, open + 1);
    if (close == nowhere) {
        return nowhere;
    }
    const std::size_t after = text_.find_first_not_of(separator_ == ' ' ? "" : " ", close + 1);
    if (after != nowhere && text_[after] != separator_ && text_[after] != '\n') {
        return nowhere;
    }
    // TSV writers often leave a quote unbalanced. One that seems to span lines and tabs would swallow rows.
    const std::string_view inside = text_.substr(open + 1, close - open - 1);
    const bool spansRows = separator_ == '\t' && inside.find('\n') != nowhere && inside.find('\t') != nowhere;
    return spansRows && !isGuarded(inside) ? nowhere : close;
}

std::string_view RowReader::undoubled(std::string_view inside) {
    if (inside.find('"') == nowhere) {
        return inside;
    }
    std::string& text = rewritten_.emplace_back();
    for (std::size_t i = 0; i < inside.size(); i += inside[i] == '"' ? 2 : 1) {
        text += inside[i];
    }
    return text;
}

} // namespace headroom
