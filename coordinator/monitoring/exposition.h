#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "coordinator/model/histogram.h"

namespace trimus::coordinator {

// A page in Prometheus's text format. Samples may come in any order: it keeps each metric's together.
class Exposition {
 public:
  static constexpr const char* kContentType = "text/plain; version=0.0.4; charset=utf-8";

  struct Metric {
    std::string_view name;
    std::string_view help;  // One line, without backslashes.
  };
  using Labels = std::vector<std::pair<std::string_view, std::string_view>>;

  void counter(const Metric& metric, const Labels& labels, double value);
  void gauge(const Metric& metric, const Labels& labels, double value);
  // In seconds.
  void histogram(const Metric& metric, const Labels& labels, const Histogram::Reading& reading);

  std::string text() const;

 private:
  std::string& lines_of(const Metric& metric, std::string_view type);

  std::map<std::string, std::string, std::less<>> lines_;  // By name.
};

inline double in_seconds(std::chrono::duration<double> length) { return length.count(); }

}  // namespace trimus::coordinator
