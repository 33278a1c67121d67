#include "coordinator/client/profile.h"

#include <fcntl.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "coordinator/client/terminal.h"
#include "shared/json/document.h"
#include "shared/json/field.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"

namespace trimus::cli {
namespace {

constexpr const char* kNoProfile =
    "no coordinator is set. Start one on this machine with `trimus dev`, sign in to one with `trimus login`, "
    "or name a profile in TRIMUS_CONFIG";

fs::path announcements(const Environment& environment) { return trimus_home(environment) / "running"; }

// Asks without taking the lock, so that two clients cannot mistake each other for its holder.
bool is_locked(const UniqueFd& file) {
  struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
  return ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

// The one announced last, if there are several.
std::optional<fs::path> announced_profile(const Environment& environment) {
  if (!has_trimus_home(environment)) return std::nullopt;
  std::optional<fs::path> found;
  auto newest = fs::file_time_type::min();
  std::error_code vanished;
  for (const auto& entry : fs::directory_iterator(announcements(environment), vanished)) {
    const UniqueFd file(::open(entry.path().c_str(), O_RDONLY | O_CLOEXEC));
    const auto announced = entry.last_write_time(vanished);
    if (!file || announced <= newest || !is_locked(file)) continue;
    found = read_all(file.get(), PATH_MAX, entry.path().native());
    newest = announced;
  }
  return found;
}

// Finds each setting in the environment, and failing that in the file.
class Settings {
 public:
  Settings(std::optional<fs::path> file, const Environment& environment)
      : file_(std::move(file)), environment_(environment) {
    if (!file_) return;
    document_ = load_document(*file_);
    blame(file_->native(), [&] { Field(document_).allow_only({"url", "ca_file", "token", "company"}); });
    if (const auto urls = Field(document_).find("url"); urls && urls->json().is_array())
      document_["url"] = join(blame(file_->native(), [&] { return urls->words(); }), ",");
  }

  Profile profile() const {
    const fs::path base = file_ && !variable(environment_, "TRIMUS_CA_FILE") ? file_->parent_path() : "";
    const auto parse_path = [&](std::string_view text) {
      if (trim(text).empty()) throw InvalidInput("must name the coordinator's CA certificate");
      const auto home = variable(environment_, "HOME");
      if (home && trim(text).starts_with("~/")) return fs::absolute(fs::path(*home) / trim(text).substr(2));
      return fs::absolute(base / trim(text));
    };
    return {.urls = require("url", http::Urls::parse),
            .ca_file = require("ca_file", parse_path),
            .token = require("token", parse_token),
            .company = find("company", CompanyId::parse)};
  }

 private:
  static std::string variable_name(std::string_view key) { return "TRIMUS_" + to_upper(key); }

  template <class Parse, class Value = std::invoke_result_t<Parse, std::string_view>>
  std::optional<Value> find(std::string_view key, Parse parse) const {
    if (const auto text = variable(environment_, variable_name(key))) {
      return blame(variable_name(key), [&] { return parse(*text); });
    }
    const std::optional<Field> field = Field(document_).find(key);
    if (!field) return std::nullopt;
    return blame(file_->native(), [&] { return field->parsed(parse); });
  }

  template <class Parse, class Value = std::invoke_result_t<Parse, std::string_view>>
  Value require(std::string_view key, Parse parse) const {
    if (std::optional<Value> value = find(key, parse)) return *std::move(value);
    if (file_) {
      throw InvalidInput(file_->string() + ": " + std::string(key) + " is missing. Add it, or set " +
                         variable_name(key));
    }
    if (key == "url") throw InvalidInput(kNoProfile);
    throw InvalidInput("TRIMUS_URL is set and there is no profile, so set " + variable_name(key) + " too");
  }

  std::optional<fs::path> file_;
  const Environment& environment_;
  Json document_ = Json::object();
};

}  // namespace

std::string Profile::to_toml() const {
  std::string text = "url = " + toml_string(urls.str()) + "\nca_file = " + toml_string(ca_file.native()) +
                     "\ntoken = " + toml_string(token) + "\n";
  if (company) text += "company = " + toml_string(company->str()) + "\n";
  return text;
}

bool has_trimus_home(const Environment& environment) {
  return variable(environment, "TRIMUS_HOME") || variable(environment, "XDG_STATE_HOME") ||
         variable(environment, "HOME");
}

std::optional<fs::path> own_profile_path(const Environment& environment) {
  const fs::path name = "trimus/client.toml";
  if (const auto config = variable(environment, "XDG_CONFIG_HOME")) return fs::absolute(*config / name);
  if (const auto home = variable(environment, "HOME"))
    return fs::absolute(fs::path(*home) / ".config" / name);
  return std::nullopt;
}

std::optional<fs::path> find_profile(const Environment& environment) {
  if (const auto named = variable(environment, "TRIMUS_CONFIG")) {
    if (!fs::exists(*named)) {
      throw InvalidInput("TRIMUS_CONFIG names " + printable(*named) +
                         ", which does not exist. If it belongs to `trimus dev`, start that first");
    }
    return *named;
  }
  if (auto own = own_profile_path(environment); own && fs::exists(*own)) return own;
  return announced_profile(environment);
}

Profile load_profile(const Environment& environment) {
  return Settings(find_profile(environment), environment).profile();
}

Profile read_profile(const fs::path& file) { return Settings(file, {}).profile(); }

std::string parse_token(std::string_view text) {
  const std::string_view token = trim(text);
  if (token.empty()) throw InvalidInput("the token is empty. `trimus token create` makes one");
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw InvalidInput("a token is one word of plain ASCII, and this is not. Copy it again");
  }
  return std::string(token);
}

ProfileAnnouncement::ProfileAnnouncement(const Environment& environment, const fs::path& profile)
    : path_(announcements(environment) / sha256_hex(profile.native())) {
  make_private_directory(trimus_home(environment));
  make_private_directory(path_.parent_path());
  lock_ = open_file(path_, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(lock_.get(), profile.native());
  struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  checked(::fcntl(lock_.get(), F_OFD_SETLK, &lock), "lock", path_.native());
}

ProfileAnnouncement::~ProfileAnnouncement() { ::unlink(path_.c_str()); }

}  // namespace trimus::cli
