#include "tests/console/browser.h"

#include <array>

#include "shared/os/environment.h"
#include "tests/support/expectations.h"
#include "tests/support/machine.h"

namespace trimus::test {
namespace {

std::optional<fs::path> find_chromium() {
  for (const char* name : {"chromium", "google-chrome"}) {
    if (auto program = find_program(name, bare_environment())) return program;
  }
  return std::nullopt;
}

Json whole(const std::string& pattern) { return {{"pattern", "^(?:" + pattern + ")$"}}; }

Json step(const char* name, Json arguments = Json::array(), Json keywords = Json::object()) {
  return Json::array({name, std::move(arguments), std::move(keywords)});
}

}  // namespace

Locator::Locator(Browser& browser, int tab, Json steps)
    : browser_(&browser), tab_(tab), steps_(std::move(steps)) {}

Locator Locator::then(const char* name, Json arguments, Json keywords) const {
  Json steps = steps_;
  steps.push_back(step(name, std::move(arguments), std::move(keywords)));
  return {*browser_, tab_, std::move(steps)};
}

Json Locator::run() const { return browser_->ask({{"tab", tab_}, {"steps", steps_}}); }

Locator Locator::role(const std::string& role, const std::string& name) const {
  return then("get_by_role", {role}, name.empty() ? Json::object() : Json{{"name", whole(name)}});
}

Locator Locator::field(const std::string& label) const {
  return then("get_by_label", Json::array({whole(label)})).then("filter", Json::array(), {{"visible", true}});
}

Locator Locator::css(const std::string& selector) const { return then("locator", {selector}); }

Locator Locator::having(const std::string& text) const {
  return then("filter", Json::array(), {{"has_text", text}});
}

Locator Locator::first() const { return then("first"); }

void Locator::click() const { then("click").run(); }
void Locator::fill(const std::string& text) const { then("fill", {text}).run(); }
void Locator::choose(const std::string& option) const { then("select_option", {option}).run(); }

Download Locator::download() const {
  const Json file = then("download").run();
  return {file.at("name"), file.at("content")};
}

void Locator::await_visible() const { first().then("expect").then("to_be_visible").run(); }
void Locator::await_gone() const { then("expect").then("to_have_count", {0}).run(); }
void Locator::await_focus() const { then("expect").then("to_be_focused").run(); }

void Locator::await_text(const std::string& part) const {
  then("expect").then("to_contain_text", {part}).run();
}

int Locator::count() const { return then("count").run(); }
std::vector<std::string> Locator::texts() const { return then("all_inner_texts").run(); }

bool Locator::has_focus() const {
  return then("evaluate_all", {"found => found.includes(document.activeElement)"}).run();
}

Page::Page(Browser& browser, int tab) : Locator(browser, tab, Json::array({step("page")})) {}

void Page::visit(const std::string& url) const { then("goto", {url}).run(); }
void Page::reload() const { then("reload").run(); }
std::string Page::url() const { return evaluate("() => location.href"); }
void Page::press(const std::string& key) const { then("keyboard").then("press", {key}).run(); }
void Page::type(const std::string& text) const { then("keyboard").then("type", {text}).run(); }

Json Page::evaluate(const std::string& function, const Json& argument) const {
  return then("evaluate", Json::array({function, argument})).run();
}

Json Page::cookies() const { return then("context").then("cookies").run(); }

void Page::resize(int width, int height) const {
  then("set_viewport_size", Json::array({{{"width", width}, {"height", height}}})).run();
}

void Page::prefer_scheme(const std::string& light_or_dark) const {
  then("emulate_media", Json::array(), {{"color_scheme", light_or_dark}}).run();
}

void Page::screenshot(const fs::path& file, bool whole_page) const {
  then("screenshot", Json::array(),
       {{"path", file.string()}, {"full_page", whole_page}, {"animations", "disabled"}})
      .run();
}

Page Page::open_tab() const { return browser_->open(tab_); }

std::vector<std::string> Page::take_problems() const {
  return browser_->ask({{"tab", tab_}, {"steps", Json::array({step("take_problems")})}});
}

bool Browser::is_installed() { return fs::exists(source_file("build/playwright/pins")) && find_chromium(); }

Command Browser::driver() const {
  Command command{
      .argv = {source_file("build/playwright/bin/python"), source_file("tests/console/browser.py"),
               find_chromium().value(), std::to_string(kPatience.count())},
      .environment = bare_environment(),
      .descriptors = {{0, requests_.read.get()}, {3, replies_.write.get()}}};
  command.environment["HOME"] = directory_.path();
  command.environment["TMPDIR"] = directory_.path();
  command.environment["LANG"] = "C.UTF-8";
  return command;
}

Browser::Browser() : process_(driver(), directory_.path() / "browser") { replies_.write = UniqueFd(); }

Browser::~Browser() {
  // At the end of its input, the driver closes Chromium.
  requests_.write = UniqueFd();
  EXPECT_TRUE(eventually([&] { return process_.has_ended(); }));
}

Page Browser::open(std::optional<int> beside) {
  const Json profile = {{"viewport", {{"width", 1280}, {"height", 800}}},
                        {"locale", "en-GB"},
                        {"timezone_id", "UTC"},
                        {"reduced_motion", "reduce"}};
  const int tab = ask({{"open", profile}, {"beside", beside ? Json(*beside) : Json()}});
  return pages_.emplace_back(*this, tab);
}

Json Browser::ask(const Json& request) {
  write_all(requests_.write.get(), to_text(request) + "\n");
  std::string line;
  while (!line.ends_with('\n')) {
    std::array<char, 65536> buffer{};
    const std::size_t size = read_some(replies_.read.get(), buffer).value_or(0);
    if (size == 0) throw std::runtime_error("the browser's driver ended: " + process_.err());
    line.append(buffer.data(), size);
  }
  const Json reply = parse_json(line);
  if (reply.contains("error")) throw std::runtime_error(reply["error"].get<std::string>());
  return reply.at("value");
}

}  // namespace trimus::test
