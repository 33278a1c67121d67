#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/time/clock.h"

namespace trimus {

// A value in a document from outside, and its dotted path. Whatever is wrong with it is thrown as
// InvalidInput that starts with the path. Numbers and booleans may also be written as strings. A Field
// borrows the document, which must outlive it.
class Field {
 public:
  explicit Field(const Json& value, std::string path = {}) : value_(&value), path_(std::move(path)) {}

  Field at(std::string_view key) const;
  // A null counts as absent.
  std::optional<Field> find(std::string_view key) const;
  // An absent key gives an empty object, so that a section can be left out.
  Field section(std::string_view key) const;
  // Refuses any other key, naming the nearest known one.
  void allow_only(const std::vector<std::string_view>& keys) const;
  std::vector<std::pair<std::string, Field>> entries() const;
  std::vector<Field> items() const;

  std::string text() const;
  // Also takes a number or boolean, as it was written.
  std::string scalar_text() const;
  // The same for an argument or variable, which the kernel would cut at a NUL.
  std::string c_string() const;
  // An array of strings, or one string of comma-separated words.
  std::vector<std::string> words() const;
  bool boolean() const;
  std::int64_t integer(std::int64_t min, std::int64_t max) const;
  // A whole number from 0 up: an offset, version or count.
  std::uint64_t count() const;
  double number(double min, double max) const;
  std::uint64_t size() const;
  std::chrono::seconds duration() const;
  Timestamp timestamp() const;

  // Runs `parse` on the text, and puts the path in front of its complaint.
  template <class Parse>
  auto parsed(Parse&& parse) const {
    const std::string raw = text();
    return blamed([&] { return parse(raw); });
  }

  // The same for any check of this value.
  template <class Check>
  auto blamed(Check&& check) const {
    try {
      return check();
    } catch (const InvalidInput& error) {
      fail(error.what());
    }
  }

  [[noreturn]] void fail(std::string_view complaint) const;
  const Json& json() const { return *value_; }
  const std::string& path() const { return path_; }

 private:
  const Json& object() const;
  std::string path_of(std::string_view key) const;

  const Json* value_;
  std::string path_;
};

}  // namespace trimus
