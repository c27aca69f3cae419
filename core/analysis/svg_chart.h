#pragma once

#include <string>
#include <vector>

namespace headroom {

/// For text and for the values of attributes.
std::string markupEscaped(std::string_view text);
/// The same for text that may not be printable.
std::string htmlEscaped(std::string_view text);

struct SvgSeries {
    std::string name;
    std::vector<std::pair<double, double>> points; ///< A line has a gap at a value that is not finite.
};

/// A figure for an HTML page. A series of one point is a dot. Each series has the colour of its place.
std::string svgChart(const std::string& title, const std::string& keyTitle, const std::vector<SvgSeries>& series);
/// The names, in those colours.
std::string svgLegend(const std::vector<SvgSeries>& series);

} // namespace headroom
