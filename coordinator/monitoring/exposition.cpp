#include "coordinator/monitoring/exposition.h"

#include <fmt/core.h>

namespace trimus::coordinator {
namespace {

void append_escaped(std::string& out, std::string_view value) {
  for (const char byte : value) {
    if (byte == '"' || byte == '\\' || byte == '\n') out += '\\';
    out += byte == '\n' ? 'n' : byte;
  }
}

void append_sample(std::string& out, std::string_view name, const Exposition::Labels& labels, double value) {
  out += name;
  char separator = '{';
  for (const auto& [label, text] : labels) {
    out += std::exchange(separator, ',');
    out += label;
    out += "=\"";
    append_escaped(out, text);
    out += '"';
  }
  if (!labels.empty()) out += '}';
  out += fmt::format(" {}\n", value);
}

}  // namespace

void Exposition::counter(const Metric& metric, const Labels& labels, double value) {
  append_sample(lines_of(metric, "counter"), metric.name, labels, value);
}

void Exposition::gauge(const Metric& metric, const Labels& labels, double value) {
  append_sample(lines_of(metric, "gauge"), metric.name, labels, value);
}

void Exposition::histogram(const Metric& metric, const Labels& labels, const Histogram::Reading& reading) {
  std::string& out = lines_of(metric, "histogram");
  const std::string name(metric.name);
  const auto append_bucket = [&](std::string_view bound, std::uint64_t count) {
    Labels with_bound = labels;
    with_bound.emplace_back("le", bound);
    append_sample(out, name + "_bucket", with_bound, static_cast<double>(count));
  };
  for (std::size_t i = 0; i < reading.bounds.size(); ++i)
    append_bucket(fmt::format("{}", in_seconds(reading.bounds[i])), reading.at_most[i]);
  append_bucket("+Inf", reading.count);
  append_sample(out, name + "_sum", labels, in_seconds(reading.sum));
  append_sample(out, name + "_count", labels, static_cast<double>(reading.count));
}

std::string Exposition::text() const {
  std::string page;
  for (const auto& [name, lines] : lines_) page += lines;
  return page;
}

std::string& Exposition::lines_of(const Metric& metric, std::string_view type) {
  if (const auto found = lines_.find(metric.name); found != lines_.end()) return found->second;
  return lines_[std::string(metric.name)] =
             fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric.name, metric.help, type);
}

}  // namespace trimus::coordinator
