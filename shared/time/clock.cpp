#include "shared/time/clock.h"

#include <fmt/core.h>

#include <ctime>

#include "shared/base/invalid_input.h"
#include "shared/text/strings.h"

namespace trimus {

using std::chrono::milliseconds;

Timestamp wall_now() { return std::chrono::floor<milliseconds>(std::chrono::system_clock::now()); }

std::string format_timestamp(Timestamp time) {
  const auto midnight = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(midnight);
  const std::chrono::hh_mm_ss clock(time - midnight);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", int(date.year()), unsigned(date.month()),
                     unsigned(date.day()), clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count(), clock.subseconds().count());
}

Timestamp parse_timestamp(std::string_view text) {
  const auto malformed = [&] {
    return InvalidInput(quote(text) + " is not a time; write it like 2026-01-31T12:00:00Z");
  };
  const std::string upper = to_upper(trim(text));
  std::tm fields{};
  const char* rest = ::strptime(upper.c_str(), "%Y-%m-%dT%H:%M:%S", &fields);
  if (rest == nullptr) throw malformed();

  milliseconds fraction{0};
  if (*rest == '.') {
    int scale = 100;
    for (++rest; *rest >= '0' && *rest <= '9'; ++rest, scale /= 10) {
      fraction += milliseconds((*rest - '0') * scale);
    }
  }
  std::tm zone{};
  rest = ::strptime(rest, "%z", &zone);
  if (rest != upper.c_str() + upper.size()) throw malformed();
  const int day = fields.tm_mday;
  const std::chrono::seconds since_epoch(::timegm(&fields) - zone.tm_gmtoff);
  // timegm turns 30 February into a day in March.
  if (fields.tm_mday != day) throw malformed();
  return Timestamp(since_epoch) + fraction;
}

}  // namespace trimus
