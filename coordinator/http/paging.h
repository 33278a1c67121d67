#pragma once

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/http/server/server.h"
#include "shared/json/field.h"

namespace trimus::coordinator {

// The `limit` and `cursor` of a list. A cursor is the key of the last item of the page before, so items that
// come and go in between shift nothing.
class Paging {
 public:
  explicit Paging(const Field& query);

  // One more than the page holds, which tells whether another follows.
  std::size_t fetch_count() const { return limit_ + 1; }
  const std::optional<std::string>& after() const { return after_; }
  // For a key that is a number.
  std::optional<std::int64_t> after_number() const;
  [[noreturn]] static void refuse_cursor();

  // `items` are those past the cursor, in order.
  template <class Item, class Key, class View>
  http::Response reply(const std::vector<Item>& items, Key key_of, View view) const {
    Json views = Json::array();
    for (std::size_t i = 0; i < std::min(items.size(), limit_); ++i) views.push_back(view(items[i]));
    return page(std::move(views),
                items.size() > limit_ ? std::optional(key_of(items[limit_ - 1])) : std::nullopt);
  }

  // For a short list that was read whole, in any order.
  template <class Item, class Key, class View>
  http::Response reply_sorted(std::vector<Item> items, Key key_of, View view) const {
    if (after_) std::erase_if(items, [&](const Item& item) { return key_of(item) <= *after_; });
    std::ranges::sort(items, {}, key_of);
    return reply(items, key_of, view);
  }

 private:
  static http::Response page(Json items, const std::optional<std::string>& last_key);

  std::size_t limit_ = 100;
  std::optional<std::string> after_;
};

}  // namespace trimus::coordinator
