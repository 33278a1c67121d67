#include "coordinator/store/postgres/values.h"

#include <charconv>

#include "shared/text/strings.h"
#include "shared/text/utf8.h"

namespace trimus::coordinator::postgres {
namespace {

// From pg_type. They never change.
constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr Oid kInteger = 23;
constexpr Oid kText = 25;
constexpr int kBinaryFormat = 1;

constexpr char32_t kFirstEscape = 0x10FF00;
constexpr std::string_view kEscapeStart = "\xF4\x8F";  // Every escape starts so in UTF-8.

unsigned byte_at(std::string_view text, std::size_t at) { return static_cast<unsigned char>(text[at]); }

bool needs_no_escape(std::string_view text) {
  return text.find('\0') == text.npos && text.find(kEscapeStart) == text.npos && is_utf8(text);
}

// SQLite's text holds any bytes, and PostgreSQL's neither a NUL nor what is not UTF-8. Each such byte becomes
// the private-use character U+10FF00 plus its value, and so do the bytes of those characters themselves.
std::string escape_text(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool is_kept = length > 0 && code != 0 && code < kFirstEscape;
    escaped += is_kept ? std::string(text.substr(0, length)) : to_utf8(kFirstEscape + byte_at(text, 0));
    text.remove_prefix(is_kept ? length : 1);
  }
  return escaped;
}

std::string unescape_text(std::string_view text) {
  std::string plain;
  for (std::size_t at = 0; (at = text.find(kEscapeStart)) != text.npos;) {
    const auto [code, length] = first_character(text.substr(at));
    plain += text.substr(0, at);
    plain += code >= kFirstEscape ? static_cast<char>(code - kFirstEscape) : text[at];
    text.remove_prefix(at + (code >= kFirstEscape ? length : 1));
  }
  return plain.append(text);
}

std::string big_endian(std::int64_t number) {
  std::string bytes;
  for (int shift = 56; shift >= 0; shift -= 8) bytes += static_cast<char>(number >> shift);
  return bytes;
}

std::int64_t from_big_endian(std::string_view bytes) {
  std::uint64_t number = byte_at(bytes, 0) >= 0x80 ? UINT64_MAX : 0;
  for (std::size_t at = 0; at < bytes.size(); ++at) number = number << 8U | byte_at(bytes, at);
  return static_cast<std::int64_t>(number);
}

Value read_value(PGresult* result, int row, int column) {
  if (pq().getisnull(result, row, column) != 0) return {};
  const std::string_view bytes(pq().getvalue(result, row, column),
                               static_cast<std::size_t>(pq().getlength(result, row, column)));
  const Oid type = pq().ftype(result, column);
  if (type == kBigint || type == kInteger) return from_big_endian(bytes);
  return type == kText ? unescape_text(bytes) : std::string(bytes);
}

}  // namespace

BoundValues::BoundValues(const std::vector<Value>& values) : formats(values.size(), kBinaryFormat) {
  encoded_.reserve(values.size());  // So that none moves.
  for (const Value& value : values) {
    if (const auto* number = std::get_if<std::int64_t>(&value)) {
      add(kBigint, encoded_.emplace_back(big_endian(*number)));
    } else if (const auto* text = std::get_if<std::string>(&value)) {
      add(kText, needs_no_escape(*text) ? *text : encoded_.emplace_back(escape_text(*text)));
    } else if (const auto* bytes = std::get_if<Bytes>(&value)) {
      // A null pointer would stand for NULL.
      add(kBytea, bytes->data.empty() ? "" : bytes->data);
    } else {
      add(0, {});
    }
  }
}

void BoundValues::add(Oid type, std::string_view bytes) {
  types.push_back(type);
  data.push_back(bytes.data());
  lengths.push_back(static_cast<int>(bytes.size()));
}

Connection::Result read_result(PGresult* result) {
  Connection::Result read;
  const std::string_view changed = pq().cmdTuples(result);
  std::from_chars(changed.data(), changed.data() + changed.size(), read.changed);
  for (int row = 0; row < pq().ntuples(result); ++row) {
    std::vector<Value> columns(static_cast<std::size_t>(pq().nfields(result)));
    int column = 0;
    for (Value& value : columns) value = read_value(result, row, column++);
    read.rows.emplace_back(std::move(columns));
  }
  return read;
}

}  // namespace trimus::coordinator::postgres
