#include "shared/model/redactor.h"

#include <random>

#include "shared/text/encoding.h"
#include "tests/support/expectations.h"

namespace trimus::worker {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kMark = "[redacted KEY]";

Redactor redactor_of(const std::string& value) { return Redactor({.for_run = {{"KEY", value}}}); }

std::string random_text(std::mt19937& random, std::string_view alphabet, std::size_t size) {
  std::string text;
  while (text.size() < size) text += alphabet[random() % alphabet.size()];
  return text;
}

std::string in_random_pieces(std::mt19937& random, const Redactor& redactor, std::string_view text) {
  RedactingStream stream(redactor);
  std::string shown;
  for (const std::size_t longest = 1 + random() % 100; !text.empty();) {
    const std::string_view piece = text.substr(0, 1 + random() % longest);
    shown += stream.feed(piece);
    text.remove_prefix(piece.size());
  }
  return shown + stream.finish();
}

TEST(Redactor, KnowsTheCommonSpellingsOfAValue) {
  const Redactor redactor = redactor_of("p\"a ss/w\\rd&é?>");
  const struct {
    const char* why;
    const char* spelling;
  } cases[] = {
      {"as it is", "p\"a ss/w\\rd&é?>"},
      {"JSON", R"(p\"a ss/w\\rd&é?>)"},
      {"JSON in ASCII", R"(p\"a ss/w\\rd&\u00e9?>)"},
      {"JSON from PHP", R"(p\"a ss\/w\\rd&é?>)"},
      {"JSON from Go", R"(p\"a ss/w\\rd\u0026é?\u003e)"},
      {"JSON within JSON", R"(p\\\"a ss/w\\\\rd&é?>)"},
      {"a URL's component", "p%22a%20ss%2Fw%5Crd%26%C3%A9%3F%3E"},
      {"a URL's path", "p%22a%20ss/w%5Crd%26%C3%A9%3F%3E"},
      {"a form", "p%22a+ss%2Fw%5Crd%26%C3%A9%3F%3E"},
      {"lowercase escapes", "p%22a%20ss%2fw%5crd%26%c3%a9%3f%3e"},
      {"a URL within a URL", "p%2522a%2520ss%252Fw%255Crd%2526%25C3%25A9%253F%253E"},
      {"printf %q", R"(p\"a\ ss/w\\rd\&é\?\>)"},
      {"a shell in the C locale", R"(p"a ss/w\\rd&\303\251?>)"},
      {"Python's bytes", R"(p"a ss/w\\rd&\xc3\xa9?>)"},
      {"Python's ascii()", R"(p"a ss/w\\rd&\xe9?>)"},
      {"Rust's escapes", R"(p\"a ss/w\\rd&\u{e9}?>)"},
      {"XML's text", R"(p"a ss/w\rd&amp;é?&gt;)"},
      {"HTML by name", R"(p&quot;a ss/w\rd&amp;&eacute;?&gt;)"},
      {"HTML by number", R"(p&#034;a ss&#x2F;w&#92;rd&#38;&#xe9;?&#X3E;)"},
      {"HTML twice", R"(p&amp;quot;a ss/w\rd&amp;amp;é?&amp;gt;)"},
      {"HTML within JSON from Go", R"(p\u0026#34;a ss/w\\rd\u0026amp;é?\u0026gt;)"},
      {"JSON within XML", R"(p\&quot;a ss/w\\rd&amp;é?&gt;)"},
      {"CSV", R"(p""a ss/w\rd&é?>)"},
  };
  for (const auto& c : cases)
    EXPECT_EQ(redactor.redact(std::string("<") + c.spelling + "|"), "<" + kMark + "|") << c.why;
}

TEST(Redactor, FindsBase64AtEveryAlignmentAndAcrossWrappedLines) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): a failure must be repeatable.
  const std::string value = random_text(random, "abcdefghijklmnopqrstuvwxyz?>~", 108);
  const Redactor redactor = redactor_of(value);
  EXPECT_EQ(redactor.redact(to_base64(value)), kMark);
  for (const std::string user : {"ab:", "abc:", "abcd:"}) {
    std::string encoded = to_base64(user + value + "!");
    EXPECT_LE(redactor.redact(encoded).size(), kMark.size() + 12) << user;
    std::ranges::replace(encoded, '+', '-');
    std::ranges::replace(encoded, '/', '_');
    EXPECT_LE(redactor.redact(encoded).size(), kMark.size() + 12) << user << " in the URL alphabet";
  }
  EXPECT_EQ(redactor.redact(to_base64(value + "\n").insert(76, "\n") + "\n"), kMark + "\n");
}

TEST(Redactor, FindsAValueWithinAShellsQuotes) {
  const Redactor redactor = redactor_of("it's $1 ''é");
  for (const std::string spelling :
       {R"(it'\''s $1 '\'''\''é)", R"(it'"'"'s $1 '"'"''"'"'é)", R"(it'"'"'s $1 '"''"'é)",
        R"(it'\''s $1 '\'\''é)", R"(it's \$1 ''é)", R"(it\'s $1 \'\'\303\251)",
        R"(it'\''s $1 '\'''\'''$'\303\251)", "it''s $1 ''''é", R"(it'\\''s $1 '\\'''\\''\u00e9)"}) {
    EXPECT_EQ(redactor.redact("<" + spelling + "|"), "<" + kMark + "|") << spelling;
  }
}

TEST(Redactor, LeavesTheShortRoutineStringsOfAJsonValueUnlessTheyAreCredentials) {
  const Redactor redactor = redactor_of(R"({"username": "user", "dbname": "test", "password": "admin"})");
  EXPECT_EQ(redactor.redact("pytest: latest user_id admin"), "pytest: latest user_id " + kMark);
}

TEST(Redactor, HidesTheCredentialsWithinSettingsAndUrls) {
  const Redactor redactor = redactor_of(
      "NODE_ENV=production\nexport "
      "API_KEY='sk_one_two'\nDB=postgres://app:tr0ub4dor@db/app\nServer=db;Pwd=hunter22");
  EXPECT_EQ(redactor.redact("production sk_one_two tr0ub4dor hunter22"),
            "production " + kMark + " " + kMark + " " + kMark);
}

TEST(Redactor, LosesNoEntryOfDataWhoseKeysBecomeTheSame) {
  const Redactor redactor = redactor_of("first-line\nsecond-line");
  const Outcome outcome =
      redactor.redact(Outcome{.result = RunResult{.data = R"({"first-line": 1, "second-line": 2})"}});
  EXPECT_EQ(outcome.result->data, R"({"[redacted KEY]":1,"[redacted KEY] 2":2})");
}

TEST(Redactor, HidesTheStringsOfAJsonValueButNotItsKeys) {
  const Redactor redactor = redactor_of(
      R"({"password": "p\u0040ss\"word", "more": [{"pem": "line one\nline two"}, "abc", 12345]})");
  EXPECT_EQ(redactor.redact("password p@ss\"word; line two; abc 12345"),
            "password " + kMark + "; " + kMark + "; abc 12345");
  EXPECT_EQ(redactor.redact(to_base64("p@ss\"word")), kMark);
  EXPECT_EQ(redactor_of(std::string(30'000, '[') + "\"deep inside\"" + std::string(30'000, ']'))
                .redact("deep inside"),
            kMark);
}

TEST(Redactor, HidesWhatAValueInBase64Holds) {
  EXPECT_EQ(redactor_of(to_base64(R"({"password": "sesame"})")).redact("open sesame"), "open " + kMark);
}

TEST(Redactor, KnowsSeveralValuesOfOneNameAndCanKeepTheNameToItself) {
  const Redactor redactor = Redactor::of({{"KEY", "first"}, {"KEY", "second"}});
  EXPECT_EQ(redactor.redact("first second"), kMark + " " + kMark);
  EXPECT_EQ(redactor.without_names().redact("first"), "[redacted]");
}

TEST(Redactor, HidesEachLineOfAValueButNotItsPunctuation) {
  const Redactor redactor = redactor_of("{\r\n  first line\r\n  second \"line\"\r\n}\r\n");
  EXPECT_EQ(redactor.redact("1: first line\n{ x }\n2: second \\\"line\\\"\n"),
            "1: " + kMark + "\n{ x }\n2: " + kMark + "\n");
}

TEST(Redactor, LeavesOtherOutputAlone) {
  const std::string binary("\0\xFF abc", 6);
  EXPECT_EQ(Redactor().redact(binary), binary);
  EXPECT_EQ(redactor_of("abc").redact(binary), binary) << "too short to look for";
  EXPECT_EQ(redactor_of("abcd").redact(binary), binary);
  EXPECT_EQ(redactor_of("1234").redact("1\n2\n3\n4 12 34"), "1\n2\n3\n4 12 34") << "only base64 is wrapped";
  const std::string backslashes(300, '\\');
  EXPECT_EQ(redactor_of(std::string(12, '\\') + "x").redact(backslashes), backslashes);
  EXPECT_EQ(redactor_of("abcd").redact(binary + "d"), binary.substr(0, 3) + kMark);
}

TEST(Redactor, CleansOutcomesAndNamesOfAWorkersSecretsToo) {
  const Redactor redactor({.for_worker = {{"KEY", "Hunter22"}}});
  const auto outcome = [](const std::string& word) {
    return Outcome{
        State::failed, 1, Failure{"exit_code", "bad " + word},
        RunResult{.text = "it is " + word, .usage = Usage{.model = word}, .denied_tools = {"Bash " + word}}};
  };
  EXPECT_EQ(redactor.redact(outcome("Hunter22")), outcome(kMark));
  EXPECT_TRUE(redactor.appears_in_name("hunter22.example"));
  EXPECT_FALSE(redactor.appears_in_name("hunter2.example"));
}

TEST(RedactingStream, HoldsBackOnlyWhatCouldBeginAValue) {
  RedactingStream stream(redactor_of("sk-secret"));
  EXPECT_EQ(stream.feed("Continue? "), "Continue? ");
  EXPECT_EQ(stream.feed("key sk-se"), "key ");
  EXPECT_EQ(stream.feed("cond\n"), "sk-second\n");
  EXPECT_EQ(stream.feed("sk-sec"), "");
  EXPECT_EQ(stream.feed("ret"), kMark);
  EXPECT_EQ(stream.feed(" sk-"), " ");
  EXPECT_EQ(stream.finish(), "sk-");
}

TEST(RedactingStream, ShowsALineAtOnceThoughItEndsAsBase64Begins) {
  RedactingStream stream(redactor_of("sk-secret"));
  ASSERT_EQ(to_base64("sk-secret"), "c2stc2VjcmV0");
  EXPECT_EQ(stream.feed("100%"), "100%");
  EXPECT_EQ(stream.feed(" in sync\n"), " in sync\n");
  EXPECT_EQ(stream.feed("2stc2VjcmV0;"), kMark + ";");
}

// A tiny alphabet makes values overlap, nest and nearly match. Its letters are in no mark and no encoding.
TEST(RedactingStream, HidesExactlyWhatAPlainSearchFindsHoweverTheTextIsSplit) {
  for (unsigned seed = 0; seed < 400; ++seed) {
    std::mt19937 random(seed);
    RunSecrets secrets;
    for (const char* name : {"A", "B", "C"})
      secrets.for_run[name] = random_text(random, "#$", 4 + random() % 7);
    const std::string text = random_text(random, "##$$;", 400);
    std::vector<bool> covered(text.size());
    for (const auto& [name, value] : secrets.for_run) {
      for (auto at = text.find(value); at != text.npos; at = text.find(value, at + 1))
        std::fill_n(covered.begin() + static_cast<std::ptrdiff_t>(at), value.size(), true);
    }
    std::string expected;
    for (std::size_t i = 0; i < text.size(); ++i) expected.append(covered[i] ? 0 : 1, text[i]);

    const Redactor redactor(secrets);
    std::string shown = redactor.redact(text);
    ASSERT_EQ(in_random_pieces(random, redactor, text), shown) << "seed " << seed;
    std::erase_if(shown, [](char c) { return c != '#' && c != '$' && c != ';'; });
    ASSERT_EQ(shown, expected) << "seed " << seed;
  }
}

TEST(RedactingStream, AValueOfAnyLengthBecomesOneMark) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const std::string value = random_text(random, "abcXYZ019+/\"\\%", 4 + seed * 3);
    const Redactor redactor = redactor_of(value);
    ASSERT_EQ(in_random_pieces(random, redactor, "< " + value + " >"), "< " + kMark + " >")
        << "seed " << seed;
    if (value.size() > 64) {
      ASSERT_THAT(redactor.redact(value.substr(0, 64)), Not(HasSubstr(value.substr(0, 20)))) << "cut short";
    }
  }
}

}  // namespace
}  // namespace trimus::worker
