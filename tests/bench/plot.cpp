#include <fmt/core.h>

#include <algorithm>

#include "tests/bench/presentation.h"

namespace trimus::bench {
namespace {

constexpr int kMargin = 20;
constexpr int kPanelWidth = 440;
constexpr int kNameWidth = 128;
constexpr int kLongestBar = 180;
constexpr int kLine = 20;
constexpr int kTitleAndGap = 46;

// It has a background of its own, since a page's theme need not be the system's.
constexpr const char* kStyle = R"(<style>
svg { font: 12px system-ui, "Liberation Sans", sans-serif; fill: #1f2328 }
.paper { fill: #fff } .title { font-weight: 600; font-size: 13px } .note { fill: #59636e }
.ours { fill: #0969da } .missed { fill: #cf222e } .peer { fill: #afb8c1 } .target { fill: #bc4c00 }
@media (prefers-color-scheme: dark) {
  svg { fill: #f0f6fc } .paper { fill: #0d1117 } .note { fill: #9198a1 }
  .ours { fill: #4493f8 } .missed { fill: #f85149 } .peer { fill: #57606a } .target { fill: #f0b72f }
}
</style>
)";

// The rows that hold one measurement to its targets.
struct Panel {
  std::string title;
  std::string unit;
  std::vector<Figure> bars;     // Ours first.
  std::vector<double> targets;  // In the unit.
  bool more_is_better = false;
  bool met = true;
};

double target_in_unit(const Row& row) {
  if (row.reach == Reach::under) return row.bound;
  return row.reach == Reach::times_faster ? row.peer.value / row.bound : row.peer.value * row.bound;
}

std::vector<Panel> panels_of(const std::vector<Row>& rows) {
  std::vector<Panel> panels;
  for (const Row& row : rows) {
    if (panels.empty() || panels.back().title != row.what || panels.back().unit != row.unit) {
      panels.push_back({.title = row.what,
                        .unit = row.unit,
                        .bars = {{"Trimus", row.trimus}},
                        .more_is_better = row.reach == Reach::at_least_times});
    }
    Panel& panel = panels.back();
    if (row.reach != Reach::under) panel.bars.push_back(row.peer);
    panel.bars.insert(panel.bars.end(), row.others.begin(), row.others.end());
    panel.targets.push_back(target_in_unit(row));
    panel.met = panel.met && row.met();
  }
  return panels;
}

std::string plain(std::string_view markdown) {
  std::string text;
  for (const char c : markdown) {
    if (c == '<' || c == '&') {
      text += fmt::format("&#{};", int{c});
    } else if (c != '`') {
      text += c;
    }
  }
  return text;
}

std::string draw(const Panel& panel, int x, int y) {
  const double target =
      panel.more_is_better ? std::ranges::max(panel.targets) : std::ranges::min(panel.targets);
  const double scale = kLongestBar / std::max(target, std::ranges::max(panel.bars, {}, &Figure::value).value);
  std::string svg = fmt::format(R"svg(<g transform="translate({} {})">
<text y="12"><tspan class="title">{}</tspan><tspan class="note" dx="8">{} is better</tspan></text>
)svg",
                                x, y, plain(panel.title), panel.more_is_better ? "more" : "less");
  int top = 24;
  for (const Figure& bar : panel.bars) {
    const bool is_ours = &bar == panel.bars.data();
    const char* ours = panel.met ? "ours" : "missed";
    const double label_at = std::max(bar.value, is_ours ? target : 0) * scale + kNameWidth + 6;
    svg += fmt::format(
        R"(<text y="{0}">{1}</text><rect class="{2}" x="{3}" y="{4}" width="{5:.1f}" height="14"/>)"
        R"(<text x="{6:.1f}" y="{0}">{7}</text>)"
        "\n",
        top + 11, plain(bar.name), is_ours ? ours : "peer", kNameWidth, top, std::max(bar.value * scale, 1.0),
        label_at, plain(amount(bar.value, panel.unit)));
    top += kLine;
  }
  if (target == 0) return svg + "</g>\n";
  return svg + fmt::format(R"(<rect class="target" x="{:.1f}" y="21" width="2" height="20"/></g>)"
                           "\n",
                           kNameWidth + target * scale - 1);
}

}  // namespace

std::string plot_of(const std::vector<Row>& rows) {
  const std::vector<Panel> panels = panels_of(rows);
  std::string body;
  int y = kMargin;
  for (std::size_t first = 0; first < panels.size(); first += 2) {
    std::size_t most_bars = 0;
    for (std::size_t i = first; i < std::min(first + 2, panels.size()); ++i) {
      body += draw(panels[i], kMargin + (i == first ? 0 : kPanelWidth), y);
      most_bars = std::max(most_bars, panels[i].bars.size());
    }
    y += kTitleAndGap + kLine * static_cast<int>(most_bars);
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img">
<title>Trimus beside its peers</title>
{2}<rect class="paper" width="{0}" height="{1}" rx="6"/>
{3}<rect class="target" x="{4}" y="{5}" width="2" height="16"/>
<text class="note" x="{4}" y="{5}" dx="10" dy="12">marks the target. A bar that misses it is red. Each chart has its own scale, from zero.</text>
</svg>
)",
      2 * (kMargin + kPanelWidth), y + kLine + kMargin, kStyle, body, kMargin, y);
}

}  // namespace trimus::bench
