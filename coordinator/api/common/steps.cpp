#include "coordinator/api/common/steps.h"

#include <fmt/core.h>

#include <array>

#include "shared/text/units.h"

namespace trimus::coordinator {
namespace {

using namespace std::chrono_literals;
using std::chrono::days;
using std::chrono::seconds;

constexpr seconds kLongest = days(366);
constexpr std::int64_t kUsualSteps = 120;
constexpr std::int64_t kMostSteps = 1000;

std::int64_t steps_in(seconds period, seconds step) { return (period + step - 1s) / step; }

seconds round_step_for(seconds period) {
  constexpr std::array<seconds, 12> kRound{1s, 5s, 10s, 30s, 1min, 5min, 15min, 1h, 3h, 6h, 12h, days(1)};
  for (const seconds step : kRound) {
    if (steps_in(period, step) <= kUsualSteps) return step;
  }
  return days(7);
}

std::optional<seconds> read_length(const Field& query, std::string_view key) {
  const auto field = query.find(key);
  if (!field) return std::nullopt;
  const seconds length = field->duration();
  if (length < 1s || length > kLongest) field->fail("must be from 1s to " + format_duration(kLongest));
  return length;
}

Timestamp read_until(const Field& query, Timestamp now) {
  const auto field = query.find("until");
  if (!field) return now;
  const Timestamp until = field->timestamp();
  if (until < Timestamp()) field->fail("must be in 1970 or later");
  // Nothing is known of the future, and a client's clock may be a little ahead.
  return std::min(until, now);
}

}  // namespace

Steps read_steps(const Field& query, Timestamp now) {
  const seconds period = read_length(query, "period").value_or(days(1));
  const seconds step = read_length(query, "step").value_or(round_step_for(period));
  const std::int64_t count = steps_in(period, step);
  if (count > kMostSteps) {
    throw InvalidInput(fmt::format("step: a series has at most {} points, so a period of {} needs {} or more",
                                   kMostSteps, format_duration(period),
                                   format_duration(seconds(steps_in(period, seconds(kMostSteps))))));
  }
  const std::int64_t last = read_until(query, now).time_since_epoch() / step;
  return {.start = Timestamp(step * (last + 1 - count)),
          .length = step,
          .count = static_cast<std::size_t>(count)};
}

Json series_view(const Steps& steps, const std::function<Json(std::size_t)>& point_at) {
  Json points = Json::array();
  for (std::size_t step = 0; step < steps.count; ++step)
    points.emplace_back(point_at(step))["at"] = format_timestamp(steps.start_of(step));
  return {{"step_seconds", steps.length.count()}, {"points", std::move(points)}};
}

}  // namespace trimus::coordinator
