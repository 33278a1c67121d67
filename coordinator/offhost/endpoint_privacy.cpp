#include "coordinator/offhost/endpoint_privacy.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "shared/http/url.h"
#include "shared/model/secret_spellings.h"

namespace trimus::coordinator {
namespace {

constexpr std::size_t kShortestKey = 16;
constexpr std::size_t kShortestPrivateWord = 8;

Environment path_and_query(const EndpointSpec& endpoint) {
  const std::string target = http::Url::parse(endpoint.url).target;
  const std::size_t mark = target.find('?');
  Environment parts{{"URL_PATH", target.substr(0, mark)}};
  if (mark != target.npos) parts.emplace("URL_QUERY", target.substr(mark + 1));
  return parts;
}

// A path's segments, or a query's names and values, of at least that length.
std::vector<std::string> words_of_url(std::string_view text, std::size_t shortest) {
  std::vector<std::string> words;
  for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
    end = std::min(text.find_first_of("/&=", begin), text.size());
    if (end - begin >= shortest) words.emplace_back(text.substr(begin, end - begin));
  }
  return words;
}

}  // namespace

Environment private_in_answers(const EndpointSpec& endpoint) {
  Environment values = path_and_query(endpoint);
  // An answer may well link to an ordinary path, and must not be altered for that.
  const auto looks_like_key = [](const std::string& word) { return has_random_word(word, kShortestKey / 2); };
  std::erase_if(values, [&](const auto& part) {
    return std::ranges::none_of(words_of_url(part.second, kShortestKey), looks_like_key);
  });
  return values;
}

Environment private_in_complaints(const EndpointSpec& endpoint) {
  Environment values = path_and_query(endpoint);
  int words = 0;
  for (const auto& [name, part] : path_and_query(endpoint)) {
    for (const std::string& word : words_of_url(part, kShortestPrivateWord)) {
      values.emplace(fmt::format("URL_WORD_{}", ++words), word);
      // As a server has it once it has read the request.
      if (std::string decoded = http::percent_decode(word); decoded != word)
        values.emplace(fmt::format("URL_WORD_{}", ++words), std::move(decoded));
    }
  }
  for (const auto& [name, value] : endpoint.headers) {
    // A complaint about a media type is of no use without it.
    if (value.size() >= kShortestPrivateWord && name != "content-type" && name != "accept")
      values.emplace("HEADER " + name, value);
  }
  // Members are shown the origin, so a word of it is no secret.
  const std::string origin = http::Url::parse(endpoint.url).origin();
  std::erase_if(values, [&](const auto& entry) { return origin.find(entry.second) != origin.npos; });
  return values;
}

}  // namespace trimus::coordinator
