#include <nlohmann/json.hpp>

#include "shared/json/document.h"
#include "shared/json/field.h"
#include "tests/support/expectations.h"

namespace trimus::test {
namespace {

using namespace std::string_literals;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

TEST(Json, RefusesDepthRepeatedKeysAndBadSyntaxWithoutRepeatingTheInput) {
  const auto nested = [](std::size_t depth) { return std::string(depth, '[') + std::string(depth, ']'); };
  EXPECT_TRUE(parse_json(nested(64)).is_array());
  EXPECT_THAT(complaint_of([&] { parse_json(nested(65)); }), HasSubstr("depth limit of 64"));
  EXPECT_THAT(complaint_of([&] { parse_json(nested(1'000'000)); }), HasSubstr("depth limit of 64"));
  EXPECT_THAT(complaint_of([] { parse_json(R"({"a": 1, "a": 2})"); }), HasSubstr("appears twice"));
  const std::string complaint = complaint_of([] { parse_json(R"({"token": "hunter2)"); });
  EXPECT_THAT(complaint, StartsWith("not valid JSON"));
  EXPECT_THAT(complaint, Not(HasSubstr("hunter2")));
}

TEST(Json, ReadsAndWritesLongBase64AsTheLibraryDoes) {
  const std::string bulk = std::string(5000, 'a') + "+/==";
  const Json document{
      {"a\\", Json::array({"\"", "\\\"", "", bulk, nullptr, Json::object(), bulk + "Z"})},
      {bulk, {{"é\n", bulk}, {"n", 1.5}}},
      {"z", Json::array({bulk + "\"", "\"" + bulk, bulk + "\\", bulk + "\0"s, bulk + "é", bulk})}};
  for (const Json& value : {document, Json(bulk)}) {
    EXPECT_TRUE(to_text(value) == value.dump());
    EXPECT_TRUE(parse_json(value.dump()) == value);
    EXPECT_TRUE(parse_json(value.dump(2)) == value);
  }

  const std::string quoted = '"' + bulk + '"';
  EXPECT_THAT(complaint_of([&] { parse_json("[" + quoted + ",x]"); }), HasSubstr("column 5009"));
  EXPECT_THAT(complaint_of([&] { parse_json("{" + quoted + ":1," + quoted + ":2}"); }), HasSubstr("twice"));
  for (const std::string& text : {'"' + bulk, '"' + bulk + "\n\"", quoted + quoted, "\\" + quoted}) {
    EXPECT_THAT(complaint_of([&] { parse_json(text); }), StartsWith("not valid JSON"));
  }
}

TEST(Documents, MeanTheSameHoweverTheyWereSaved) {
  const Json expected{{"a", 1}};
  for (const std::string& text : {"a = 1\n"s, "a = 1"s, "\xEF\xBB\xBF"s + "a = 1\r\n", "# note\ra = 1\r"s,
                                  "\xEF\xBB\xBF\r\n {\"a\": 1}\r\n"s}) {
    EXPECT_EQ(parse_document(text), expected);
  }
}

TEST(Documents, TakeTheirFormatFromTheirExtension) {
  const Json expected{{"a", 1}};
  for (const char* name : {"x.json", "X.JSON", "-", "x.txt"})
    EXPECT_EQ(parse_document(R"({"a": 1})", name), expected);
  for (const char* name : {"x.toml", "-", "x.json/task"}) EXPECT_EQ(parse_document("a = 1", name), expected);
  EXPECT_THAT(complaint_of([] { parse_document("a = 1", "X.JSON"); }), StartsWith("not valid JSON"));
  EXPECT_THAT(complaint_of([] { parse_document("{}", "x.toml"); }), StartsWith("not valid TOML"));
  EXPECT_THAT(complaint_of([] { parse_document("[1]", "x.json"); }), HasSubstr("one JSON object"));
}

TEST(Documents, ThatAreWrongNameTheLine) {
  EXPECT_THAT(complaint_of([] { parse_document("a = 1\nmemory = 512m\n"); }),
              StartsWith("not valid TOML at line 2, column 13: "));
  EXPECT_EQ(complaint_of([] { parse_document("a = 1\r\n\r# caf\xE9"); }),
            "line 3 is not UTF-8 text; save it as UTF-8");
  EXPECT_THAT(complaint_of([] { load_document("/nonexistent/task.toml"); }),
              StartsWith("/nonexistent/task.toml: "));
}

TEST(Documents, CarryAnyTextThroughATomlString) {
  const std::string text = "quote \" slash \\ line\n del \x7F nul \0 é"s;
  EXPECT_EQ(parse_document("a = " + toml_string(text))["a"], text);
}

TEST(Fields, NameThePathOfWhatIsWrong) {
  const Json document =
      parse_json(R"({"outer": {"slots": "4", "list": [1, "x"], "memroy": 1, "none": null}})");
  const Field outer = Field(document).at("outer");
  EXPECT_EQ(outer.at("slots").integer(1, 8), 4);
  EXPECT_FALSE(outer.find("none"));
  EXPECT_THAT(complaint_of([&] { outer.at("slots").integer(5, 8); }), StartsWith("outer.slots: "));
  EXPECT_THAT(complaint_of([&] { outer.at("list").items().at(1).count(); }), StartsWith("outer.list[1]: "));
  EXPECT_THAT(complaint_of([&] { outer.at("absent"); }), StartsWith("outer.absent: "));
  EXPECT_THAT(complaint_of([&] { outer.allow_only({"slots", "list", "memory", "none"}); }),
              HasSubstr("did you mean \"memory\""));
}

}  // namespace
}  // namespace trimus::test
