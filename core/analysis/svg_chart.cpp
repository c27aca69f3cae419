#include "analysis/svg_chart.h"

#include "base/format.h"
#include "base/text.h"

#include <array>
#include <cmath>

namespace headroom {
namespace {

/// Okabe and Ito's, then the same again with dashes.
std::string strokeOf(std::size_t place) {
    constexpr std::array colours{"#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9", "#707070"};
    constexpr std::array dashes{"none", "6 3", "2 3"};
    return fmt::format(R"(stroke="{}" stroke-dasharray="{}")", colours[place % colours.size()],
                       dashes[place / colours.size() % dashes.size()]);
}

/// From 0 or below to a round number above the values.
class SvgAxis {
public:
    SvgAxis(double low, double high, double from, double to) : from_(from), to_(to) {
        const double span = high > low ? high - low : 1;
        step_ = std::pow(10, std::floor(std::log10(span / 2)));
        step_ *= span / step_ > 12 ? 5 : (span / step_ > 6 ? 2 : 1);
        low_ = std::floor(low / step_) * step_;
        steps_ = std::max(static_cast<int>(std::ceil((high - low_) / step_)), 1);
    }

    [[nodiscard]] double placeOf(double value) const {
        return std::lerp(from_, to_, (value - low_) / (step_ * steps_));
    }

    [[nodiscard]] std::vector<double> ticks() const {
        std::vector<double> values;
        for (int tick = 0; tick <= steps_; ++tick) {
            values.push_back(low_ + tick * step_);
        }
        return values;
    }

private:
    double from_;
    double to_;
    double low_;
    double step_;
    int steps_;
};

bool isDrawable(const std::pair<double, double>& point) {
    return std::abs(point.first) < 1e300 && std::abs(point.second) < 1e300;
}

} // namespace

std::string htmlEscaped(std::string_view text) {
    return markupEscaped(printable(text));
}

std::string markupEscaped(std::string_view text) {
    std::string escaped;
    for (const char letter : text) {
        const bool isMarkup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
        escaped += isMarkup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    }
    return escaped;
}

std::string svgChart(const std::string& title, const std::string& keyTitle, const std::vector<SvgSeries>& series) {
    std::array<double, 3> extent{}; // The last key, and the least and the greatest value.
    bool any = false;
    for (const SvgSeries& own : series) {
        for (const auto& point : own.points) {
            if (isDrawable(point)) {
                extent = {std::max(extent[0], point.first), std::min(extent[1], point.second),
                          std::max(extent[2], point.second)};
                any = true;
            }
        }
    }
    if (!any) {
        return {};
    }
    const SvgAxis keys(0, extent[0], 48, 400);
    const SvgAxis values(extent[1], extent[2], 220, 10);
    std::string svg =
        fmt::format(R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 420 260" role="img" aria-label="{0}">)",
                    htmlEscaped(title));
    for (const double tick : values.ticks()) {
        svg += fmt::format(
            R"(<path class="rule" d="M48 {0:.1f}H400"/><text x="42" y="{0:.1f}" dy="4" text-anchor="end">{1:.4g}</text>)",
            values.placeOf(tick), tick);
    }
    for (const double tick : keys.ticks()) {
        svg += fmt::format(R"(<text x="{:.1f}" y="236" text-anchor="middle">{:.7g}</text>)", keys.placeOf(tick), tick);
    }
    svg += fmt::format(R"(<text x="224" y="254" text-anchor="middle">{}</text>)", htmlEscaped(keyTitle));
    for (std::size_t place = 0; const SvgSeries& own : series) {
        std::string path;
        bool drawing = false;
        for (const auto& point : own.points) {
            if (isDrawable(point)) {
                path += fmt::format("{}{:.1f} {:.1f}{}", drawing ? "L" : "M", keys.placeOf(point.first),
                                    values.placeOf(point.second), drawing ? "" : "h0");
            }
            drawing = isDrawable(point);
        }
        svg += fmt::format(R"(<path class="{}" {} d="{}"><title>{}</title></path>)",
                           own.points.size() == 1 ? "dot" : "line", strokeOf(place++), path, htmlEscaped(own.name));
    }
    return svg + "</svg></figure>\n";
}

std::string svgLegend(const std::vector<SvgSeries>& series) {
    std::string html = R"(<p class="legend">)";
    for (std::size_t place = 0; const SvgSeries& own : series) {
        html += fmt::format(R"(<span><svg viewBox="0 0 24 8"><path class="line" {} d="M0 4H24"/></svg>{}</span> )",
                            strokeOf(place++), htmlEscaped(own.name));
    }
    return html + "</p>\n";
}

} // namespace headroom
