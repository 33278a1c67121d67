#include "tests/support/instance.h"

#include "shared/json/document.h"
#include "shared/text/encoding.h"
#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {

Arguments operator+(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Instance::Instance(InstanceOptions options) : options_(std::move(options)), directory_(options_.parent) {
  if (!options_.environment.contains("DATABASE_URL")) database_ = database_for_this_case();
  if (database_) {
    options_.environment.insert(
        {{"DATABASE_URL", database_->url()}, {"TRIMUS_ENCRYPTION_KEY", to_hex(random_bytes(32))}});
  }
  start_coordinator();
}

Command Instance::command(std::string_view program, const Arguments& arguments) const {
  Command command{.argv = Arguments{product_program(program)} + arguments, .environment = bare_environment()};
  command.environment["HOME"] = directory();
  if (options_.network != nullptr) command.argv = options_.network->enter(command.argv);
  return command;
}

void Instance::start_coordinator() {
  coordinator_.reset();
  Command serve =
      command("trimus-coordinator",
              Arguments{"serve", "--dir", state(), "--listen", options_.listen} + options_.serve_flags);
  serve.environment.insert(options_.environment.begin(), options_.environment.end());
  coordinator_ = std::make_unique<BackgroundProcess>(
      std::move(serve), directory() / ("coordinator." + std::to_string(++starts_)));
  options_.listen = coordinator_->await_line("listening on https://");
}

WorkerHost& Instance::enrol_worker(WorkerOptions options) {
  const std::string line =
      must({"worker", "invite", "--name", options.name, "--company", join(options.companies, ",")});
  Arguments words = split(trim(line), ' ');
  words.erase(words.begin());
  WorkerHost& host = workers_.emplace_back(std::move(options));
  const CommandResult joined = host.call(words);
  if (joined.status != 0) throw std::runtime_error("the join line failed: " + joined.err);
  return host;
}

WorkerHost& Instance::add_worker(WorkerOptions options) {
  WorkerHost& host = enrol_worker(std::move(options));
  host.start();
  return host;
}

Command Instance::trimus_command(const Arguments& arguments) const {
  Command client = command("trimus", arguments);
  client.environment["TRIMUS_CONFIG"] = state() / "client.toml";
  return client;
}

CommandResult Instance::trimus(const Arguments& arguments, std::string_view input) const {
  return run_command(trimus_command(arguments), Clock::now() + 2 * kPatience, input);
}

std::string Instance::must(const Arguments& arguments, std::string_view input) const {
  const CommandResult result = trimus(arguments, input);
  if (result.status != 0) {
    throw std::runtime_error("trimus " + join(arguments, " ") + " failed: " + result.out + result.err);
  }
  return result.out;
}

Json Instance::json(const Arguments& arguments) const {
  return parse_json(must(arguments + Arguments{"--json"}));
}

BackgroundProcess& Instance::start_trimus(const Arguments& arguments) {
  return clients_.emplace_back(trimus_command(arguments),
                               directory() / ("trimus." + std::to_string(clients_.size())));
}

CommandResult Instance::run_script(const std::string& script, const Arguments& flags) const {
  return trimus(Arguments{"run"} + flags + Arguments{"--", "sh", "-c", script});
}

std::string Instance::submit_script(const std::string& script, const Arguments& flags) const {
  return std::string(trim(must(Arguments{"submit"} + flags + Arguments{"--", "sh", "-c", script})));
}

Json Instance::await_end(const std::string& task, const std::string& company) const {
  return parse_json(trimus({"wait", task, "--json", "--company", company}).out);
}

bool Instance::await_output(const std::string& task, const std::string& text,
                            const std::string& company) const {
  return eventually(
      [&] { return trimus({"logs", task, "--company", company}).out.find(text) != std::string::npos; });
}

http::ClientOptions Instance::api_options() const {
  const Json profile = load_document(state() / "client.toml");
  return {.url = http::Url::parse_coordinator(profile.at("url").get<std::string>()),
          .trusted_pem = read_file(state() / "ca.pem"),
          .bearer_token = profile.at("token").get<std::string>()};
}

}  // namespace trimus::test
