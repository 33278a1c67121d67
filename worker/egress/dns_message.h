#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/net/ip_address.h"

// DNS messages, to and from their bytes. Nothing here does I/O.
namespace trimus::worker::dns {

inline constexpr std::uint16_t kTypeA = 1;
inline constexpr std::uint16_t kTypePtr = 12;
inline constexpr std::uint16_t kTypeAaaa = 28;
inline constexpr std::uint16_t kClassInternet = 1;
inline constexpr std::size_t kMaxQueryBytes = 1232;

enum class Status : std::uint8_t { ok = 0, malformed = 1, server_failure = 2, no_such_name = 3, refused = 5 };

// As they are on the wire, where a label can hold any byte.
using Labels = std::vector<std::string>;

// Dotted, in lowercase and cut to the length of a hostname, with whatever could mislead written as \xNN.
std::string printable_name(const Labels& labels);

struct Query {
  std::uint16_t id = 0;
  Labels labels;
  std::uint16_t type = kTypeA;
  std::uint16_t record_class = kClassInternet;
  bool recursion_desired = true;
  bool edns = false;

  // Nothing unless the bytes are a standard query with exactly one question.
  static std::optional<Query> parse(std::string_view bytes);
  std::string bytes() const;
  std::string reply(Status status, const std::optional<IpAddress>& answer = {}) const;
  // To a reverse lookup.
  std::string reply_with_name(const Labels& name) const;
};

// The reply to bytes that Query::parse refused. Nothing if they do not even start like a query.
std::optional<std::string> reply_to_malformed(std::string_view bytes);

struct Reply {
  Status status = Status::ok;
  std::vector<IpAddress> addresses;  // Of the name asked for, or of the end of its CNAME chain.
  std::optional<Labels> alias;       // The end of that chain.
  std::chrono::seconds ttl = std::chrono::seconds::max();

  // Nothing unless the bytes answer this very query.
  static std::optional<Reply> parse(std::string_view bytes, const Query& query);
};

// 0 if the bytes are too few for a message.
std::uint16_t id_of(std::string_view message);

// Over TCP, each message follows its length.
std::string frame(std::string_view message);
// Removes the first message from `stream`, if all of it is there.
std::optional<std::string> take_frame(std::string& stream);

}  // namespace trimus::worker::dns
