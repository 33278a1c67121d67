#include "worker/host/enrolment.h"

#include <nlohmann/json.hpp>

#include "certs/certificate.h"
#include "certs/trust.h"
#include "shared/os/files.h"
#include "shared/protocol/messages.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "worker/host/state_directory.h"

namespace trimus::worker {
namespace {

// The invitation is spent on the first key that the coordinator sees, so that key must outlive a lost reply.
// One that a crash left behind after it was enrolled must not serve twice.
std::string saved_joining_key(const StateDirectory& state, const std::optional<Identity>& earlier) {
  const fs::path file = state.joining_key_file();
  if (!fs::exists(file) || (earlier && read_file(file) == earlier->tls.key_pem))
    replace_file(file, certs::generate_key());
  return read_file(file);
}

// Whether the coordinator will have no more to do with the identity in `options`.
bool is_refused(const http::ClientOptions& options) {
  if (!options.identity) return false;
  try {
    const protocol::Renew renew{certs::make_request(options.identity->key_pem)};
    http::Client(options).post(protocol::Renew::kPath, renew.to_json());
    return false;
  } catch (const http::Error& error) {
    if (error.is_transient()) throw;
    return error.status() == 401;
  }
}

protocol::JoinReply send_join(const http::ClientOptions& options, const protocol::Join& join) {
  try {
    const Json answer = http::Client(options).post(protocol::Join::kPath, join.to_json());
    check_protocol_version(answer);
    return protocol::JoinReply::read(Field(answer));
  } catch (const http::Error& error) {
    throw http::Error(error.status(), error.code(),
                      "the coordinator refused to enrol this host: " + printable(error.what()));
  } catch (const http::Untrusted&) {
    throw;
  } catch (const http::Unreachable& error) {
    throw std::runtime_error(std::string(error.what()) + "; it is safe to run the same command again");
  }
}

}  // namespace

void check_protocol_version(const Json& reply) {
  const std::uint64_t theirs = Field(reply).at("protocol").count();
  if (theirs == protocol::kVersion) return;
  throw http::Error(400, protocol::code::kProtocolMismatch,
                    protocol::describe_mismatch(protocol::kVersion, theirs));
}

Joined enrol(const JoinLine& line, const Environment& environment) {
  const fs::path home = trimus_home(environment);
  const std::string invitation = sha256_hex(line.fingerprint + line.secret);
  // Before the lock, which the worker holds if it is running.
  if (auto earlier = Identity::load_if_sound(StateDirectory::identity_file_in(home));
      earlier && earlier->invitation == invitation && !line.replace_enrolment) {
    return {std::move(*earlier), false};
  }

  const StateDirectory state(home);
  const std::optional<Identity> earlier = Identity::load_if_sound(state.identity_file());
  const auto [url, authority] = certs::fetch_authority(line.urls, line.fingerprint, environment);
  http::ClientOptions options{
      .url = url, .trusted_pem = authority, .proxy = http::proxy_for(url.endpoint, environment)};
  if (earlier && certs::bundle_holds(earlier->authorities_pem, line.fingerprint))
    options.identity = earlier->tls;
  if (fs::exists(state.identity_file()) && !line.replace_enrolment && !is_refused(options)) {
    throw InvalidInput("this host is already enrolled (" + state.identity_file().string() +
                       "); start it with `trimus-worker run`, or add --force to replace that enrolment");
  }

  const std::string key = saved_joining_key(state, earlier);
  const auto reply = send_join(options, {.secret = line.secret,
                                         .name = line.name.empty() ? host_name() : line.name,
                                         .certificate_request_pem = certs::make_request(key)});
  Identity identity{.worker = reply.worker,
                    .name = reply.name,
                    .companies = reply.companies,
                    .urls = line.urls,
                    .authorities_pem = reply.authorities_pem,
                    .tls = {.certificate_pem = reply.certificate_pem, .key_pem = key},
                    .invitation = invitation,
                    .directory = fs::canonical(state.path())};
  identity.save(state.identity_file());
  fs::remove(state.joining_key_file());
  return {std::move(identity)};
}

}  // namespace trimus::worker
