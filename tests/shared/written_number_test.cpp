#include "shared/json/written_number.h"

#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/json/field.h"
#include "tests/support/expectations.h"

namespace trimus {
namespace {

TEST(WrittenNumber, JsonComesBackAsItWasWritten) {
  for (const std::string number :
       {"0", "-0", "-0.0", "3.10", "1e3", "1E+3", "1e-999", "0.1", "18446744073709551616",
        "-9223372036854775809", "0.1000000000000000000000000001"}) {
    const std::string text = R"({"a":[)" + number + R"(,{}],"b":"1.10"})";
    const Json document = parse_json(text);
    EXPECT_EQ(to_text(document), text);
    EXPECT_EQ(to_pretty_text(document),
              "{\n  \"a\": [\n    " + number + ",\n    {}\n  ],\n  \"b\": \"1.10\"\n}");
    EXPECT_EQ(Field(document["a"][0]).scalar_text(), number);
  }
}

TEST(WrittenNumber, AQuantityCountsForItsValue) {
  const Json document = parse_document("a = 1_800\nb = 0x10\nc = 1e3\nd = +1.50\ne = 10.00");
  const Field root(document);
  EXPECT_EQ(root.at("a").duration().count(), 1800);
  EXPECT_EQ(root.at("b").size(), 16U);
  EXPECT_EQ(root.at("c").count(), 1000U);
  EXPECT_EQ(root.at("d").number(0, 2), 1.5);
  EXPECT_EQ(root.at("e").integer(0, 10), 10);
  EXPECT_EQ(to_text(document), R"({"a":1800,"b":16,"c":1e3,"d":1.5,"e":10.00})");
  EXPECT_THAT(test::complaint_of([&] { root.at("a").text(); }), testing::HasSubstr("not a number"));
}

TEST(WrittenNumber, IsFoundWhereverItStandsInToml) {
  const Json document = parse_document(
      "z = '''\n1_1 \u00e9\u2028\n'''\n[t]\n\"\u00e9\U0001F642\" = { b = [\t'\u20ac', 0o7 ,1_0], a=+1}\nlast "
      "= 1979-05-27 07:32:00.50z # c");
  const Json& inner = document["t"]["\u00e9\U0001F642"];
  EXPECT_EQ(Field(inner["b"][1]).scalar_text(), "0o7");
  EXPECT_EQ(Field(inner["b"][2]).scalar_text(), "1_0");
  EXPECT_EQ(Field(inner["a"]).scalar_text(), "+1");
  EXPECT_EQ(document["t"]["last"], "1979-05-27 07:32:00.50z");
}

}  // namespace
}  // namespace trimus
