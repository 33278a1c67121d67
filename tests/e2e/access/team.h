#pragma once

#include "tests/support/expectations.h"
#include "tests/support/instance.h"

namespace trimus::test {

// An instance, and the holders of its tokens.
class Team : public testing::Test {
 protected:
  struct Person {
    std::string id;
    std::string secret;
  };

  Person person(const std::string& role, const Arguments& flags = {}) const {
    const Json token = instance_.json(Arguments{"token", "create", "--role", role} + flags);
    return {token.at("id"), token.at("secret")};
  }

  // `trimus ARGUMENTS`, with that person's token.
  CommandResult as(const Person& who, const Arguments& arguments) const {
    Command command = instance_.trimus_command(arguments);
    command.environment["TRIMUS_TOKEN"] = who.secret;
    return run_command(std::move(command), Clock::now() + kPatience);
  }

  Json json_as(const Person& who, const Arguments& arguments) const {
    const CommandResult result = as(who, arguments + Arguments{"--json"});
    EXPECT_EQ(result.status, 0) << result.err;
    return parse_json(result.out);
  }

  // Gives the new task's id.
  std::string submit(const Person& who, const Arguments& flags) const {
    const CommandResult result = as(who, Arguments{"submit"} + flags);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out.substr(0, result.out.find('\n'));
  }

  http::Client client_of(const Person& who) const {
    http::ClientOptions options = instance_.api_options();
    options.bearer_token = who.secret;
    return http::Client(options);
  }

  // Sends an A2A message, and gives the id of the task behind it. Throws http::Error if it is refused.
  std::string send_message(const Person& who, Json message) {
    message.update({{"messageId", std::to_string(++messages_)}, {"role", "ROLE_USER"}});
    message.emplace("parts", Json::array({{{"text", "go"}}}));
    const Json params{{"message", message}, {"configuration", {{"returnImmediately", true}}}};
    const Json reply =
        client_of(who).post("/a2a?A2A-Version=1.0",
                            {{"jsonrpc", "2.0"}, {"id", 1}, {"method", "SendMessage"}, {"params", params}});
    if (reply.contains("error")) throw http::Error(400, "a2a", reply.at("error").at("message"));
    return reply.at("result").at("task").at("metadata").at("trimus").at("turn");
  }

  // The same, but gives the task once it has ended.
  Json call(const Person& who, Json message) {
    return instance_.await_end(send_message(who, std::move(message)));
  }

  // What the coordinator says against a request, or "(accepted)".
  static std::string refusal_of(const std::function<void()>& request) {
    try {
      request();
      return "(accepted)";
    } catch (const http::Error& error) {
      return std::to_string(error.status()) + " " + error.what();
    }
  }

  // A directory that holds one file.
  std::string directory_with(const std::string& name, const std::string& content) const {
    const fs::path directory = instance_.directory() / ("holds-" + name);
    fs::create_directory(directory);
    replace_file(directory / name, content);
    return directory;
  }

  Instance instance_;

 private:
  int messages_ = 0;
};

}  // namespace trimus::test
