#include "worker/egress/dns_message.h"

#include <fmt/core.h>
#include <ldns/ldns.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <new>
#include <stdexcept>

#include "shared/text/strings.h"

namespace trimus::worker::dns {
namespace {

constexpr std::size_t kHeaderBytes = LDNS_HEADER_SIZE;
constexpr std::size_t kMaxNameBytes = 253;
constexpr std::uint32_t kAnswerTtlSeconds = 10;
constexpr int kMaxChainLength = 16;

using Packet = std::unique_ptr<ldns_pkt, decltype(&ldns_pkt_free)>;

template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

const std::uint8_t* octets(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

std::string_view bytes_of(const ldns_rdf* field) {
  return {reinterpret_cast<const char*>(ldns_rdf_data(field)), ldns_rdf_size(field)};
}

ldns_rdf* new_field(ldns_rdf_type type, std::string_view bytes) {
  return allocated(ldns_rdf_new_frm_data(type, bytes.size(), octets(bytes)));
}

// ldns has checked the name and expanded any compression.
Labels labels_of(const ldns_rdf* name) {
  Labels labels;
  for (std::string_view rest = bytes_of(name); !rest.empty() && rest.front() != '\0';) {
    labels.emplace_back(rest.substr(1, static_cast<unsigned char>(rest.front())));
    rest.remove_prefix(1 + labels.back().size());
  }
  return labels;
}

bool same_name(const Labels& a, const Labels& b) {
  return std::ranges::equal(a, b, [](const auto& x, const auto& y) { return to_lower(x) == to_lower(y); });
}

// Null unless the bytes are a well-formed message with one question.
Packet decode(std::string_view bytes) {
  ldns_pkt* decoded = nullptr;
  if (ldns_wire2pkt(&decoded, octets(bytes), bytes.size()) != LDNS_STATUS_OK) return {nullptr, ldns_pkt_free};
  Packet packet(decoded, ldns_pkt_free);
  if (ldns_rr_list_rr_count(ldns_pkt_question(packet.get())) != 1) packet.reset();
  return packet;
}

std::string encode(const Packet& packet) {
  std::uint8_t* wire = nullptr;
  std::size_t size = 0;
  if (ldns_pkt2wire(&wire, packet.get(), &size) != LDNS_STATUS_OK)
    throw std::runtime_error("cannot encode a DNS message");
  const std::unique_ptr<std::uint8_t, decltype(&std::free)> owner(wire, std::free);
  return {reinterpret_cast<const char*>(wire), size};
}

ldns_rdf* new_name(const Labels& labels) {
  std::string name;
  for (const std::string& label : labels) name.append(1, static_cast<char>(label.size())).append(label);
  return new_field(LDNS_RDF_TYPE_DNAME, name + '\0');
}

// The packet owns the record that is returned.
ldns_rr* add_record(const Packet& packet, ldns_pkt_section section, const Query& query) {
  ldns_rr* record = allocated(ldns_rr_new());
  ldns_pkt_push_rr(packet.get(), section, record);
  ldns_rr_set_owner(record, new_name(query.labels));
  ldns_rr_set_type(record, static_cast<ldns_rr_type>(query.type));
  ldns_rr_set_class(record, static_cast<ldns_rr_class>(query.record_class));
  ldns_rr_set_question(record, section == LDNS_SECTION_QUESTION);
  return record;
}

Packet packet_of(const Query& query) {
  Packet packet(allocated(ldns_pkt_new()), ldns_pkt_free);
  ldns_pkt_set_id(packet.get(), query.id);
  ldns_pkt_set_rd(packet.get(), query.recursion_desired);
  if (query.edns) ldns_pkt_set_edns_udp_size(packet.get(), kMaxQueryBytes);
  add_record(packet, LDNS_SECTION_QUESTION, query);
  return packet;
}

// It takes over `answer`, which may be null.
std::string encode_reply(const Query& query, Status status, ldns_rdf* answer) {
  const Packet packet = packet_of(query);
  ldns_pkt_set_qr(packet.get(), true);
  ldns_pkt_set_aa(packet.get(), true);
  ldns_pkt_set_ra(packet.get(), true);
  ldns_pkt_set_rcode(packet.get(), static_cast<std::uint8_t>(status));
  if (answer != nullptr) {
    ldns_rr* record = add_record(packet, LDNS_SECTION_ANSWER, query);
    ldns_rr_set_ttl(record, kAnswerTtlSeconds);
    ldns_rr_push_rdf(record, answer);
  }
  return encode(packet);
}

std::vector<const ldns_rr*> answers(const Packet& packet, const Labels& owner, std::uint16_t type) {
  std::vector<const ldns_rr*> found;
  const ldns_rr_list* section = ldns_pkt_answer(packet.get());
  for (std::size_t index = 0; index < ldns_rr_list_rr_count(section); ++index) {
    const ldns_rr* record = ldns_rr_list_rr(section, index);
    if (ldns_rr_get_type(record) == type && ldns_rr_rd_count(record) == 1 &&
        same_name(labels_of(ldns_rr_owner(record)), owner))
      found.push_back(record);
  }
  return found;
}

}  // namespace

std::string printable_name(const Labels& labels) {
  std::string name;
  for (const std::string& label : labels) {
    if (!name.empty()) name += '.';
    for (const char c : to_lower(label)) {
      const bool plain = c > ' ' && c <= '~' && c != '.' && c != '\\';
      name += plain ? std::string(1, c) : fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  }
  return name.empty() ? "." : name.substr(0, kMaxNameBytes);
}

std::optional<Query> Query::parse(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || bytes.size() > kMaxQueryBytes) return std::nullopt;
  // The counts are checked first, so that a small packet cannot ask for much work.
  const std::uint8_t* header = octets(bytes);
  if (LDNS_QR_WIRE(header) != 0 || LDNS_OPCODE_WIRE(header) != LDNS_PACKET_QUERY ||
      LDNS_QDCOUNT(header) != 1 || LDNS_ANCOUNT(header) != 0 || LDNS_NSCOUNT(header) != 0 ||
      LDNS_ARCOUNT(header) > 1)
    return std::nullopt;
  const Packet packet = decode(bytes);
  if (!packet) return std::nullopt;
  const ldns_rr* question = ldns_rr_list_rr(ldns_pkt_question(packet.get()), 0);
  return Query{.id = ldns_pkt_id(packet.get()),
               .labels = labels_of(ldns_rr_owner(question)),
               .type = static_cast<std::uint16_t>(ldns_rr_get_type(question)),
               .record_class = static_cast<std::uint16_t>(ldns_rr_get_class(question)),
               .recursion_desired = ldns_pkt_rd(packet.get()),
               .edns = ldns_pkt_edns(packet.get())};
}

std::string Query::bytes() const { return encode(packet_of(*this)); }

std::string Query::reply(Status status, const std::optional<IpAddress>& answer) const {
  if (!answer) return encode_reply(*this, status, nullptr);
  return encode_reply(*this, status,
                      new_field(answer->is_ipv4() ? LDNS_RDF_TYPE_A : LDNS_RDF_TYPE_AAAA, answer->bytes()));
}

std::string Query::reply_with_name(const Labels& name) const {
  return encode_reply(*this, Status::ok, new_name(name));
}

std::optional<std::string> reply_to_malformed(std::string_view bytes) {
  if (bytes.size() < kHeaderBytes || LDNS_QR_WIRE(octets(bytes)) != 0) return std::nullopt;
  const Packet packet(allocated(ldns_pkt_new()), ldns_pkt_free);
  ldns_pkt_set_id(packet.get(), LDNS_ID_WIRE(octets(bytes)));
  ldns_pkt_set_qr(packet.get(), true);
  ldns_pkt_set_rcode(packet.get(), static_cast<std::uint8_t>(Status::malformed));
  return encode(packet);
}

std::optional<Reply> Reply::parse(std::string_view bytes, const Query& query) {
  if (bytes.size() < kHeaderBytes) return std::nullopt;
  const std::uint8_t* header = octets(bytes);
  if (LDNS_QR_WIRE(header) == 0 || LDNS_ID_WIRE(header) != query.id) return std::nullopt;
  Reply reply{.status = static_cast<Status>(LDNS_RCODE_WIRE(header))};
  if (LDNS_TC_WIRE(header) != 0) return reply;  // Truncated, it may end in the middle of a record.

  const Packet packet = decode(bytes);
  if (!packet) return std::nullopt;
  const ldns_rr* question = ldns_rr_list_rr(ldns_pkt_question(packet.get()), 0);
  if (ldns_rr_get_type(question) != query.type ||
      !same_name(labels_of(ldns_rr_owner(question)), query.labels))
    return std::nullopt;

  const auto value_of = [&reply](const ldns_rr* record) {
    reply.ttl = std::min(reply.ttl, std::chrono::seconds(ldns_rr_ttl(record)));
    return ldns_rr_rdf(record, 0);
  };
  for (int length = 0; length < kMaxChainLength; ++length) {
    const auto aliases = answers(packet, reply.alias.value_or(query.labels), LDNS_RR_TYPE_CNAME);
    if (aliases.empty()) break;
    reply.alias = labels_of(value_of(aliases.front()));
  }
  for (const ldns_rr* record : answers(packet, reply.alias.value_or(query.labels), query.type))
    reply.addresses.push_back(IpAddress::from_bytes(bytes_of(value_of(record))));
  return reply;
}

std::uint16_t id_of(std::string_view message) {
  return message.size() < kHeaderBytes ? 0 : LDNS_ID_WIRE(octets(message));
}

std::string frame(std::string_view message) {
  std::string framed(2, '\0');
  ldns_write_uint16(framed.data(), static_cast<std::uint16_t>(message.size()));
  return framed.append(message);
}

std::optional<std::string> take_frame(std::string& stream) {
  if (stream.size() < 2) return std::nullopt;
  const std::size_t size = ldns_read_uint16(stream.data());
  if (stream.size() < 2 + size) return std::nullopt;
  std::string message = stream.substr(2, size);
  stream.erase(0, 2 + size);
  return message;
}

}  // namespace trimus::worker::dns
