#include "map/map_export.h"

#include "analysis/svg_chart.h"
#include "base/cell_text.h"
#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "data/conditions.h"
#include "data/export.h"
#include "map/content_audit.h"

namespace headroom {
namespace {

constexpr double pictureSide = 640;
constexpr double pictureMargin = 20;
constexpr double pictureTop = 50;
constexpr double legendLeft = pictureSide + 2 * pictureMargin + 10;

std::string figureOrBlank(double value, int decimals) {
    return std::isnan(value) ? "" : fmt::format("{:.{}f}", value, decimals);
}

std::string svgTextAt(double x, double y, const std::string& text, std::size_t mostCharacters) {
    std::vector<std::string> characters = charactersOf(printable(text));
    if (characters.size() > mostCharacters) {
        characters.resize(mostCharacters);
        characters.back() = "…";
    }
    return fmt::format("<text x=\"{}\" y=\"{}\">{}</text>\n", x, y,
                       htmlEscaped(fmt::format("{}", fmt::join(characters, ""))));
}

/// A `name` shows when the pointer rests on the mark.
std::string svgMarkAt(double x, double y, double radius, const MapMark& mark, const std::string& name = {}) {
    std::string element = "circle";
    std::string shape = fmt::format(R"(cx="{:.1f}" cy="{:.1f}" r="{:.1f}")", x, y, radius);
    if (mark.shape != MarkShape::Circle) {
        element = "path";
        shape = mark.shape == MarkShape::Square
                    ? fmt::format(R"(d="M{0:.1f} {1:.1f}h{2:.1f}v{2:.1f}h-{2:.1f}z")", x - 0.9 * radius,
                                  y - 0.9 * radius, 1.8 * radius)
                    : fmt::format(R"(d="M{0:.1f} {1:.1f}l{2:.1f} {3:.1f}h-{4:.1f}z")", x, y - 1.3 * radius,
                                  1.2 * radius, 2.2 * radius, 2.4 * radius);
    }
    return fmt::format("<{} {} fill=\"#{:06X}\"{}\n", element, shape, mark.rgb,
                       name.empty() ? "/>"
                                    : fmt::format("><title>{}</title></{}>", htmlEscaped(printable(name)), element));
}

std::string svgLegendOf(const MapColouring& colouring) {
    constexpr std::size_t mostCharacters = 24;
    constexpr double line = 20;
    double y = pictureTop + 10;
    std::string text = svgTextAt(legendLeft, y, colouring.title, mostCharacters);
    const auto addEntry = [&](int shade, const std::string& name) {
        y += line;
        text += svgMarkAt(legendLeft + 6, y - 5, 5, colouring.markOf(shade, false)) +
                svgTextAt(legendLeft + 18, y, name, mostCharacters);
    };
    if (colouring.isScale) {
        for (int step = 0; step < MapColouring::scaleSteps; ++step) {
            text += fmt::format("<rect x=\"{}\" y=\"{}\" width=\"12\" height=\"4\" fill=\"#{:06X}\"/>\n", legendLeft,
                                y + 10 + 3 * step, colouring.markOf(MapColouring::scaleSteps - 1 - step, false).rgb);
        }
        text += svgTextAt(legendLeft + 18, y + line, colouring.textOnScale(1), mostCharacters);
        y += 10 + 3 * MapColouring::scaleSteps;
        text += svgTextAt(legendLeft + 18, y, colouring.textOnScale(0), mostCharacters);
    }
    const auto entries = static_cast<int>(colouring.legend.size());
    for (int shade = 0; shade < std::min(entries, MapColouring::distinctMarks); ++shade) {
        addEntry(shade, colouring.legend[static_cast<std::size_t>(shade)]);
    }
    if (std::ranges::count(colouring.shades, MapColouring::unknown) > 0) {
        addEntry(MapColouring::unknown, "(none)");
    }
    if (const int more = entries - MapColouring::distinctMarks; more > 0) {
        text += svgTextAt(legendLeft, y + line, fmt::format("{} more repeat these marks", more), 40);
    }
    return text;
}

} // namespace

TextTable tapTable(const ClipMap& map) {
    TextTable table{{"tap", "same speaker", "same label", "probe", "loss"}};
    const auto percentOf = [](double share) { return std::isnan(share) ? "" : formatPercent(share); };
    for (const TapSummary& tap : map.taps) {
        const bool isHome = table.rows.size() == map.homeTap;
        table.rows.push_back({{std::to_string(table.rows.size()), percentOf(tap.sameSpeaker), percentOf(tap.sameLabel),
                               percentOf(tap.accuracy), figureOrBlank(tap.loss, 3)},
                              isHome ? "audited" : ""});
    }
    return table;
}

void saveMapTable(const fs::path& file, const Survey& survey, const ClipMap& map, const MapLayout& layout,
                  const std::vector<LabelCheck>& checks) {
    const Dataset& dataset = survey.dataset;
    requireNoSource(dataset.clips, file);
    const char separator = extensionOf(file.native()) == ".csv" ? ',' : '\t';
    const ClipNamer nameOf(dataset);
    const ClipField part(ClipField::Kind::Split, dataset, &survey.split);
    const std::vector<float> isolation = isolationOf(map);
    std::map<std::size_t, std::string> originals;
    for (const ClipIds& set : map.copies) {
        for (const std::size_t id : std::span(set).subspan(1)) {
            originals[id] = nameOf(dataset.clips[set.front()]);
        }
    }
    std::string text = headingLine({"clip", "x", "y", "label", "speaker", "corpus", "split", "loss", "suspicion",
                                    "suggested_label", "isolation", "copy_of"},
                                   separator);
    for (std::size_t point = 0; point < map.ids.size(); ++point) {
        const Clip& clip = dataset.clips[map.ids[point]];
        const LabelCheck& check = checks[point];
        const auto original = originals.find(map.ids[point]);
        if (isMapped(clip)) {
            text += tableLine({nameOf(clip), figureOrBlank(layout[point].x, 5), figureOrBlank(layout[point].y, 5),
                               clip.label, clip.group, std::string(clip.corpus()), std::string(part.text(clip)),
                               figureOrBlank(check.loss, 4), figureOrBlank(check.suspicion, 4),
                               check.isDisputed() ? check.rival.str() : "", figureOrBlank(isolation[point], 3),
                               original == originals.end() ? "" : original->second},
                              separator);
        }
    }
    writeAtomically(file, text);
}

void requireMapPictureName(const fs::path& file) {
    if (extensionOf(file.native()) != ".svg") {
        refuse("{}: the map's picture is an SVG file. Give it the ending .svg.", file);
    }
}

void saveMapPicture(const fs::path& file, const Survey& survey, const ClipMap& map, std::size_t tap,
                    const MapLayout& layout, const MapColouring& colouring) {
    constexpr std::size_t mostNamedPoints = 5000;
    requireMapPictureName(file);
    requireNoSource(survey.dataset.clips, file);
    const std::size_t points = colouring.order.size();
    std::string text = fmt::format(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
        "font-family=\"sans-serif\" font-size=\"14\">\n<rect width=\"{0}\" height=\"{1}\" fill=\"white\"/>\n",
        legendLeft + 230, pictureTop + pictureSide + pictureMargin);
    text +=
        svgTextAt(pictureMargin, 26, fmt::format("{} at tap {} of {}", counted(points, "clip"), tap, map.model), 110);
    const double radius = markRadiusFor(points, pictureSide);
    for (const std::uint32_t point : colouring.order) {
        text +=
            svgMarkAt(pictureMargin + pictureSide * layout[point].x, pictureTop + pictureSide * (1 - layout[point].y),
                      radius, colouring.markOf(colouring.shades[point], false),
                      points <= mostNamedPoints ? survey.dataset.clips[map.ids[point]].fileName() : "");
    }
    writeAtomically(file, text + svgLegendOf(colouring) + "</svg>\n");
}

double markRadiusFor(std::size_t points, double side) {
    return std::clamp(0.17 * side / std::sqrt(static_cast<double>(points) + 1), 0.8, 4.5);
}

} // namespace headroom
