#include "shared/text/strings.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"

// `trimus price`, against a real coordinator.
namespace trimus::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class PriceCommands : public testing::Test {
 protected:
  Json listed(const std::string& model) const {
    for (const Json& item : instance_.json({"price", "list"})) {
      if (item["model"] == model) return item;
    }
    return nullptr;
  }

  Instance instance_;
};

TEST_F(PriceCommands, AnOperatorsPricesLieOverTheShippedOnesUntilTheyAreRemoved) {
  const Json shipped = listed("claude-opus-4-1");
  EXPECT_EQ(shipped["source"], "shipped");
  EXPECT_EQ(shipped["cache_write_1h"], 30);
  EXPECT_THAT(instance_.must({"price", "list"}),
              ContainsRegex("claude-opus-4-1 +15 +75 +1.5 +18.75 +30 +shipped 20..-..-.."));

  const Arguments discount{"price", "set", "claude-opus-4-1", "--input", "7.5", "--output", "0"};
  const Json set = instance_.json(discount);
  EXPECT_EQ(set["source"], "operator");
  EXPECT_EQ(set["output"], 0);
  EXPECT_EQ(set["cache_read"], shipped["cache_read"]);
  instance_.must(discount);
  instance_.must({"price", "set", "own-*", "--input", "1", "--output", "2"});
  EXPECT_TRUE(listed("own-*")["cache_read"].is_null());

  instance_.coordinator().kill_and_wait();
  instance_.start_coordinator();
  EXPECT_EQ(listed("claude-opus-4-1"), set);

  for (int i = 0; i < 2; ++i) instance_.must({"price", "remove", "claude-opus-4-1"});
  EXPECT_EQ(listed("claude-opus-4-1"), shipped);
  const Json records = instance_.json({"audit", "--action", "price", "--target", "claude-opus-4-1"});
  ASSERT_EQ(records.size(), 2U) << records;
  EXPECT_EQ(records[0]["action"], "price.remove");
  EXPECT_EQ(records[1]["detail"], "input 7.5, output 0");
}

TEST_F(PriceCommands, WhatIsNoPriceIsRefusedByName) {
  const std::pair<Arguments, const char*> cases[] = {
      {{"m", "--input", "1"}, "--output"},
      {{"m", "--input", "$1", "--output", "1"}, "input"},
      {{"m", "--input", "1", "--output", "nan"}, "output"},
      {{"m", "--input=-1", "--output", "1"}, "input"},
      {{"m", "--input", "1", "--output", "1", "--fast-factor", "0"}, "fast_factor"},
      {{"a model", "--input", "1", "--output", "1"}, "model"}};
  for (const auto& [arguments, culprit] : cases) {
    const CommandResult result = instance_.trimus(Arguments{"price", "set"} + arguments);
    EXPECT_NE(result.status, 0) << join(arguments, " ");
    EXPECT_THAT(result.err, HasSubstr(culprit));
  }
  EXPECT_TRUE(listed("m").is_null());
}

}  // namespace
}  // namespace trimus::test
