#include "worker/host/identity.h"

#include <fmt/core.h>

#include "shared/json/field.h"
#include "shared/json/json_of.h"
#include "shared/os/files.h"
#include "shared/text/encoding.h"

namespace trimus::worker {
namespace {

constexpr std::uint64_t kFormatVersion = 1;

Identity read_identity(const Field& root) {
  if (const Field version = root.at("version"); version.count() != kFormatVersion) {
    version.fail(
        fmt::format("{} is not a format that this trimus-worker reads, so upgrade it", version.count()));
  }
  std::set<CompanyId> companies;
  for (const Field& company : root.at("companies").items())
    companies.insert(company.parsed(CompanyId::parse));
  if (companies.empty()) root.at("companies").fail("must not be empty");
  const auto text_if_any = [&](std::string_view key) { return root.find(key) ? root.at(key).text() : ""; };
  return {.worker = root.at("worker").parsed(WorkerId::parse),
          .name = root.at("name").text(),
          .companies = std::move(companies),
          .urls = root.at("url").parsed(http::Urls::parse),
          .authorities_pem = root.at("authorities_pem").text(),
          .tls = {.certificate_pem = root.at("certificate_pem").text(), .key_pem = root.at("key_pem").text()},
          .invitation = text_if_any("invitation"),
          .directory = text_if_any("directory")};
}

}  // namespace

Identity Identity::load(const fs::path& file) {
  if (!fs::exists(file)) {
    throw InvalidInput(
        "this host is not enrolled: there is no " + file.string() +
        ". Run `trimus worker invite`, then run the line that it prints here, or set TRIMUS_HOME");
  }
  try {
    const Json document = parse_json(read_file(file));
    return read_identity(Field(document));
  } catch (const InvalidInput& error) {
    throw InvalidInput(fmt::format("{}: {}; {}", file.string(), error.what(), kHowToEnrolAgain));
  }
}

std::optional<Identity> Identity::load_if_sound(const fs::path& file) {
  try {
    return load(file);
  } catch (const InvalidInput&) {
    return std::nullopt;
  }
}

WorkerId Identity::mark_in(const fs::path& state_directory) const {
  const fs::path here = fs::canonical(state_directory);
  if (directory.empty() || directory == here) return worker;
  return WorkerId::parse(sha256_hex(worker.str() + here.string()).substr(0, worker.str().size()));
}

void Identity::save(const fs::path& file) const {
  const Json document{{"version", kFormatVersion},
                      {"worker", worker.str()},
                      {"name", name},
                      {"companies", json_of(companies)},
                      {"url", urls.str()},
                      {"authorities_pem", authorities_pem},
                      {"certificate_pem", tls.certificate_pem},
                      {"key_pem", tls.key_pem},
                      {"invitation", invitation},
                      {"directory", directory.string()}};
  replace_file(file, to_pretty_text(document) + "\n");
}

}  // namespace trimus::worker
