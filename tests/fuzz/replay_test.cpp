// Runs each fuzz target on its saved inputs, with no fuzzer.
#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/document.h"
#include "shared/os/files.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/support/machine.h"

namespace trimus::fuzz {
namespace {

void replay(const char* name, void (*target)(std::string_view)) {
  int inputs = 0;
  for (const fs::directory_entry& file :
       fs::directory_iterator(test::source_file("tests/fuzz/corpus") / name)) {
    const std::string input = read_file(file.path());
    EXPECT_NO_THROW(target(input)) << file.path();
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

TEST(Corpus, Archive) { replay("archive", archive); }
TEST(Corpus, CliEvents) { replay("cli_events", cli_events); }
TEST(Corpus, Dns) { replay("dns", dns); }
TEST(Corpus, Hostname) { replay("hostname", hostname); }
TEST(Corpus, HttpHead) { replay("http_head", http_head); }
TEST(Corpus, HttpServer) { replay("http_server", http_server); }
TEST(Corpus, Layer) { replay("layer", layer); }
TEST(Corpus, Sse) { replay("sse", sse); }
TEST(Corpus, TaskFile) { replay("task_file", task_file); }
TEST(Corpus, TlsHello) { replay("tls_hello", tls_hello); }

// This reaches the fault of libfuzzer/known_faults.txt with every character that can, in the library as it is
// packaged.
TEST(TomlLibrary, TakesNoLetterForASpace) {
  for (const auto& [first, last] : {std::pair(0xA1, 0x499), std::pair(0x2C5E, 0x2FFF),
                                    std::pair(0x3001, 0x3057), std::pair(0xFB26, 0xFEFE)}) {
    for (int code = first; code <= last; ++code) {
      const std::string letter = parse_json(fmt::format(R"("\u{:04x}")", code));
      ASSERT_EQ(parse_document(fmt::format("a = \"\"\"\\\n{}\"\"\"", letter)).at("a"), letter) << code;
      ASSERT_THROW(parse_document("a = 1" + letter), InvalidInput) << code;
    }
  }
}

}  // namespace
}  // namespace trimus::fuzz
