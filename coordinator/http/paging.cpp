#include "coordinator/http/paging.h"

#include <limits>

#include "shared/text/encoding.h"
#include "shared/text/units.h"

namespace trimus::coordinator {

Paging::Paging(const Field& query) {
  if (const auto limit = query.find("limit")) limit_ = static_cast<std::size_t>(limit->integer(1, 1000));
  const auto cursor = query.find("cursor");
  if (!cursor || cursor->text().empty()) return;
  try {
    after_ = from_hex(cursor->text());
  } catch (const InvalidInput&) {
    refuse_cursor();
  }
}

std::optional<std::int64_t> Paging::after_number() const {
  if (!after_) return std::nullopt;
  try {
    return parse_integer(*after_, 0, std::numeric_limits<std::int64_t>::max());
  } catch (const InvalidInput&) {
    refuse_cursor();
  }
}

void Paging::refuse_cursor() {
  throw InvalidInput("cursor: not one of this list's; pass its `next_cursor` as it is");
}

http::Response Paging::page(Json items, const std::optional<std::string>& last_key) {
  return http::json_response(
      {{"items", std::move(items)}, {"next_cursor", last_key ? Json(to_hex(*last_key)) : Json()}});
}

}  // namespace trimus::coordinator
