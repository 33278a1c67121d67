#include "shared/model/tags.h"

#include "shared/text/strings.h"

namespace trimus {
namespace {

constexpr std::size_t kMaxTags = 64;
constexpr std::size_t kMaxTagLength = 128;

bool is_word(std::string_view text) {
  return !text.empty() && text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.:/+") == text.npos;
}

std::string parse(std::string_view text, bool any_value) {
  std::vector<std::string> parts = split(to_lower(text.substr(0, kMaxTagLength + 1)), '=');
  bool valid = parts.size() <= 2 && text.size() <= kMaxTagLength;
  for (std::string& part : parts) {
    part = std::string(trim(part));
    if (part.find_first_of(" \t;") != part.npos) {
      throw InvalidInput(quote(text) + " is not one tag; separate tags with commas, as in gpu,linux");
    }
    valid = valid && (is_word(part) || (any_value && part == "*" && &part != parts.data()));
  }
  if (!valid) {
    throw InvalidInput(quote(text) +
                       " is not a tag; write NAME or KEY=VALUE, in up to 128 letters, digits and -_.:/+" +
                       (any_value ? "; KEY=* is any value, and ! in front excludes" : ""));
  }
  return join(parts, "=");
}

TagSet read_each(const Field& field, std::string (*parse_one)(std::string_view)) {
  TagSet tags;
  for (const std::string& word : field.words()) {
    for (const std::string& piece : split_list(word)) {
      tags.insert(field.blamed([&] { return parse_one(piece); }));
      if (tags.size() > kMaxTags) field.fail("more than the limit of 64 tags");
    }
  }
  return tags;
}

}  // namespace

std::string parse_tag(std::string_view text) { return parse(text, false); }

std::string parse_wanted_tag(std::string_view text) {
  text = trim(text);
  return text.starts_with('!') ? "!" + parse(text.substr(1), true) : parse(text, true);
}

TagSet read_tags(const Field& field) { return read_each(field, parse_tag); }

TagSet read_wanted_tags(const Field& field) { return read_each(field, parse_wanted_tag); }

std::string_view tag_name(std::string_view tag) { return tag.substr(0, tag.find('=')); }

bool tag_matches(std::string_view pattern, std::string_view tag) {
  if (pattern.ends_with("=*")) return tag.starts_with(pattern.substr(0, pattern.size() - 1));
  return pattern == tag || pattern == tag_name(tag);
}

}  // namespace trimus
