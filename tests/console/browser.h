#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "shared/json/json.h"
#include "shared/os/files.h"
#include "shared/os/io.h"
#include "tests/support/background_process.h"

// Chromium, driven through Playwright. Actions and `await_` calls wait for their condition. If it does not
// come, they throw, with an outline of what the page held.
namespace trimus::test {

class Browser;

struct Download {
  std::string name;
  std::string content;
};

// A way to find elements, followed afresh on each use. An action needs it to find exactly one.
class Locator {
 public:
  // Names are regular expressions, which must match the whole accessible name.
  Locator role(const std::string& role, const std::string& name = {}) const;
  Locator button(const std::string& name) const { return role("button", name); }
  Locator link(const std::string& name) const { return role("link", name); }
  Locator field(const std::string& label) const;
  // For what has no role, such as the elements that hostile text must not become.
  Locator css(const std::string& selector) const;
  Locator having(const std::string& text) const;
  Locator first() const;

  void click() const;
  void fill(const std::string& text) const;
  void choose(const std::string& option) const;
  Download download() const;

  void await_visible() const;
  void await_gone() const;
  void await_focus() const;
  void await_text(const std::string& part) const;

  // These do not wait.
  int count() const;
  std::vector<std::string> texts() const;
  bool has_focus() const;

 private:
  friend class Page;
  Locator(Browser& browser, int tab, Json steps);
  Locator then(const char* name, Json arguments = Json::array(), Json keywords = Json::object()) const;
  Json run() const;

  Browser* browser_;
  int tab_;
  Json steps_;
};

class Page : public Locator {
 public:
  Page(Browser& browser, int tab);

  void visit(const std::string& url) const;
  void reload() const;
  std::string url() const;
  void press(const std::string& key) const;
  void type(const std::string& text) const;
  // Calls a JavaScript function in the page, and awaits its result.
  Json evaluate(const std::string& function, const Json& argument = nullptr) const;
  Json cookies() const;

  void resize(int width, int height) const;
  void prefer_scheme(const std::string& light_or_dark) const;
  void screenshot(const fs::path& file, bool whole_page) const;

  // Another tab with the same cookies and storage.
  Page open_tab() const;
  // Since the last call: console errors, which include breaches of the content security policy and failed
  // requests; uncaught exceptions; alerts; and requests beyond loopback.
  std::vector<std::string> take_problems() const;
};

class Browser {
 public:
  static bool is_installed();

  Browser();
  Browser(const Browser&) = delete;
  Browser& operator=(const Browser&) = delete;
  ~Browser();

  // A tab in a new profile, or in that of the tab `beside`.
  Page open(std::optional<int> beside = {});
  const std::vector<Page>& pages() const { return pages_; }

 private:
  friend class Locator;
  friend class Page;
  Json ask(const Json& request);
  Command driver() const;

  TemporaryDirectory directory_;
  Pipe requests_ = make_pipe();
  Pipe replies_ = make_pipe();
  BackgroundProcess process_;
  std::vector<Page> pages_;
};

}  // namespace trimus::test
