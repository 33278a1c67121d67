#include "shared/json/json.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "shared/base/invalid_input.h"
#include "shared/json/written_number.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxDepth = 64;

// The library reads and writes a string a byte at a time, which was most of the cost of carrying a log.
// Base64 needs no escapes, so it is copied around the library instead.
constexpr std::size_t kShortestBulk = 4096;
constexpr const char* kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/=";

// A quote or a NUL must follow `text` in memory.
bool is_bulk(std::string_view text) {
  return text.size() >= kShortestBulk && std::strspn(&text.front(), kBase64) == text.size();
}

// By their place among all of a document's strings, keys included.
using BulkStrings = std::map<std::size_t, std::string_view>;

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  std::size_t end = opening;
  while ((end = text.find('"', end + 1)) != text.npos) {
    const std::size_t backslashes = end - 1 - text.find_last_not_of('\\', end - 1);
    if (backslashes % 2 == 0) break;
  }
  return end;
}

BulkStrings find_bulk(std::string_view text) {
  BulkStrings bulk;
  std::size_t opening = text.find('"');
  for (std::size_t place = 0; opening != text.npos; ++place) {
    const std::size_t closing = closing_quote(text, opening);
    if (closing == text.npos) break;
    const std::string_view content = text.substr(opening + 1, closing - opening - 1);
    if (is_bulk(content)) bulk.emplace(place, content);
    opening = text.find('"', closing + 1);
  }
  return bulk;
}

// The document with those strings emptied, which is valid exactly if the document is.
std::string without(const BulkStrings& bulk, std::string_view text) {
  std::string rest;
  const char* from = text.data();
  for (const auto& [place, content] : bulk) {
    rest.append(from, static_cast<std::size_t>(content.data() - from));
    from = content.data() + content.size();
  }
  return rest.append(from, text.data() + text.size());
}

bool holds_bulk_or_written_number(const Json& json) {
  if (json.is_string()) return is_bulk(json.get_ref<const std::string&>());
  if (!json.is_structured()) return is_written_number(json);
  return std::any_of(json.begin(), json.end(), holds_bulk_or_written_number);
}

void append_text(const Json& json, std::string& text) {
  if (!holds_bulk_or_written_number(json)) {
    text += json.dump(-1, ' ', false, Json::error_handler_t::replace);
  } else if (is_written_number(json)) {
    text += json_text_of(json);
  } else if (json.is_string()) {
    text.append("\"").append(json.get_ref<const std::string&>()).append("\"");
  } else {
    text += json.is_object() ? '{' : '[';
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (json.is_object()) text.append(to_text(item.key())).append(":");
      append_text(*item, text);
      text += ',';
    }
    text.back() = json.is_object() ? '}' : ']';
  }
}

// In the library's layout. `line` is a line end, and the indent of the line that the value starts on.
void append_pretty_text(const Json& json, const std::string& line, std::string& text) {
  if (!json.is_structured() || json.empty()) return append_text(json, text);
  const std::string inner = line + "  ";
  text += json.is_object() ? '{' : '[';
  for (auto item = json.begin(); item != json.end(); ++item) {
    text.append(item == json.begin() ? "" : ",").append(inner);
    if (json.is_object()) text.append(to_text(item.key())).append(": ");
    append_pretty_text(*item, inner, text);
  }
  text.append(line).append(json.is_object() ? "}" : "]");
}

// Builds the value as the library would, but stops at excess depth and at a repeated key, which it would
// silently overwrite. Its callback parser could do both, in time quadratic in an array's length.
class StrictBuilder final : public nlohmann::json_sax<Json> {
 public:
  StrictBuilder(Json& root, const BulkStrings& bulk) : bulk_(bulk), next_(&root) {}

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  // The library gives only numbers with a minus sign to this one.
  bool number_integer(number_integer_t value) override {
    return add(value == 0 ? with_spelling(0, "-0") : Json(value));
  }
  bool number_unsigned(number_unsigned_t value) override { return add(value); }
  bool number_float(number_float_t value, const string_t& text) override {
    return add(with_spelling(value, text));
  }
  bool string(string_t& value) override { return add(std::move(restored(value))); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool start_array(std::size_t /*size*/) override { return open(Json::array()); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    const auto [entry, is_new] = open_.back()->emplace(restored(name), nullptr);
    if (!is_new) throw InvalidInput("the key " + quote(name) + " appears twice; keep one");
    next_ = &entry.value();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    std::string_view text = error.what();
    text.remove_prefix(text.find("] ") + 2);
    // What follows repeats the input, which may be huge or secret.
    throw InvalidInput("not valid JSON: " +
                       printable(text.substr(0, text.find("; last read")).substr(0, 200)));
  }

 private:
  std::string& restored(std::string& text) {
    if (const auto found = bulk_.find(strings_seen_++); found != bulk_.end()) text = found->second;
    return text;
  }

  Json& slot() { return !open_.empty() && open_.back()->is_array() ? open_.back()->emplace_back() : *next_; }

  bool add(Json value) {
    slot() = std::move(value);
    return true;
  }

  bool open(Json container) {
    if (open_.size() == kMaxDepth) throw InvalidInput("the JSON is nested deeper than the depth limit of 64");
    Json& added = slot() = std::move(container);
    open_.push_back(&added);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  const BulkStrings& bulk_;
  std::size_t strings_seen_ = 0;
  std::vector<Json*> open_;
  Json* next_;
};

Json build(std::string_view text, const BulkStrings& bulk) {
  Json value;
  StrictBuilder builder(value, bulk);
  Json::sax_parse(text, &builder);
  // The library takes a NUL for the end, and would drop what follows without a word.
  if (text.find('\0') != text.npos) throw InvalidInput("not valid JSON: a NUL byte follows it; remove that");
  return value;
}

}  // namespace

Json parse_json(std::string_view text) {
  if (const BulkStrings bulk = find_bulk(text); !bulk.empty()) {
    try {
      return build(without(bulk, text), bulk);
    } catch (const InvalidInput&) {
      // Ignored: only the whole text gives the fault's true position.
    }
  }
  return build(text, {});
}

Json parse_leniently(std::string_view text, bool has_comments) {
  return Json::parse(text, nullptr, false, has_comments);
}

std::optional<std::size_t> place_of_fault(std::string_view text) {
  try {
    std::ignore = Json::parse(text);
  } catch (const Json::parse_error& error) {
    return error.byte;
  } catch (const Json::out_of_range&) {
    return 0;
  }
  return std::nullopt;
}

std::string to_text(const Json& json) {
  std::string text;
  append_text(json, text);
  return text;
}

std::string to_pretty_text(const Json& json) {
  if (!holds_bulk_or_written_number(json)) return json.dump(2, ' ', false, Json::error_handler_t::replace);
  std::string text;
  append_pretty_text(json, "\n", text);
  return text;
}

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace trimus
