#include "shared/json/document.h"

#include <fmt/core.h>
#include <iconv.h>
#include <toml++/toml.h>

#include <memory>
#include <nlohmann/json.hpp>

#include "shared/base/invalid_input.h"
#include "shared/json/outline.h"
#include "shared/json/toml_values.h"
#include "shared/os/files.h"
#include "shared/text/strings.h"

namespace trimus {
namespace {

// Windows PowerShell writes this when output is redirected to a file.
std::string from_utf16(std::string bytes) {
  const iconv_t handle = ::iconv_open("UTF-8", "UTF-16");
  if (reinterpret_cast<std::intptr_t>(handle) == -1) throw InvalidInput("this is UTF-16; save it as UTF-8");
  const std::unique_ptr<void, decltype(&::iconv_close)> converter(handle, ::iconv_close);
  std::string text(bytes.size() * 2, '\0');
  char* in = bytes.data();
  char* out = text.data();
  std::size_t in_left = bytes.size();
  std::size_t out_left = text.size();
  ::iconv(converter.get(), &in, &in_left, &out, &out_left);
  if (in_left != 0) throw InvalidInput("this is damaged UTF-16; save it as UTF-8");
  text.resize(text.size() - out_left);
  return text;
}

// Counts from 1.
std::string_view line_at(std::string_view text, std::size_t number) {
  for (; number > 1 && !text.empty(); --number)
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  return text.substr(0, text.find('\n'));
}

bool holds(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

// These three name the slips that a parser's own message does not make obvious.
const char* hint_for_any_format(std::string_view line) {
  if (holds(line, {"\0", 1})) return "; this is not UTF-8 text, so save it as that";
  if (!is_utf8(line)) return "; save the file as UTF-8";
  for (const char* curly : {"\u201C", "\u201D", "\u2018", "\u2019"}) {
    if (holds(line, curly)) return "; replace the curly quotes with straight ones";
  }
  if (holds(line, "\u00A0")) return "; replace the no-break space with an ordinary one";
  if (holds(line, "\u200B") || holds(line, "\uFEFF"))
    return "; the line has an invisible character, so retype it";
  if (trim(line).starts_with("```")) return "; remove the Markdown fence";
  if (line.starts_with("<<<<<<<")) return "; resolve the merge conflict";
  if (line.starts_with("{\\rtf")) return "; this is rich text, so save it as plain text";
  return nullptr;
}

const char* hint_for_json(std::string_view line, std::string_view complaint) {
  if (const char* hint = hint_for_any_format(line)) return hint;
  if (holds(complaint, "unexpected '}'; expected string") || holds(complaint, "unexpected ']'; expected '['"))
    return "; remove the comma before it";
  if (holds(complaint, "backslash") || holds(complaint, "'\\u' must")) return "; write a backslash twice";
  if (!holds(complaint, "invalid literal")) return "";
  return "; JSON has no comments, and its keys and text need double quotes";
}

const char* hint_for_toml(std::string_view line, std::string_view complaint) {
  if (const char* hint = hint_for_any_format(line)) return hint;
  const std::string_view start = trim(line);
  if (start.starts_with("//") || start.starts_with("/*") || start.starts_with('{') ||
      start.starts_with(';') || start.starts_with("[{") || start == "[") {
    return "; JSON must start with { and has no comments, and a TOML comment starts with #";
  }
  if (start == "---" || holds(complaint, "expected '=', saw ':'"))
    return "; YAML is not read, so write KEY = VALUE";
  if (holds(complaint, "escape sequence") || holds(complaint, "unicode scalar"))
    return "; write a backslash twice, or put the text in single quotes";
  if (holds(complaint, "inline table") && holds(complaint, "saw '\\n'"))
    return "; a { table } must fit on one line, so make it a [section]";
  if (holds(complaint, "unescaped control"))
    return R"(; close the quote, or use """ for text of several lines)";
  if (start.ends_with("True") || start.ends_with("False")) return "; write true and false in lowercase";
  const auto equals = line.find('=');
  if (equals != line.npos && line.find_first_of("\"'", equals) == line.npos)
    return R"(; text needs quotes, as in memory = "512m")";
  return "";
}

Json parse_toml(const std::string& text) {
  try {
    return toml_values(text);
  } catch (const toml::parse_error& error) {
    const std::size_t line = error.source().begin.line;
    throw InvalidInput(fmt::format("not valid TOML at line {}: {}{}", line, printable(error.description()),
                                   hint_for_toml(line_at(text, line), error.description())));
  }
}

Json parse_json_with_hint(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const InvalidInput& error) {
    constexpr std::string_view kBeforeNumber = "parse error at line ";
    const std::string complaint = error.what();
    const std::size_t at = complaint.find(kBeforeNumber);
    if (at == complaint.npos) throw;
    const std::size_t line = std::strtoul(complaint.c_str() + at + kBeforeNumber.size(), nullptr, 10);
    throw InvalidInput(complaint + hint_for_json(line_at(text, line), complaint));
  }
}

}  // namespace

std::string normalise_text(std::string_view bytes) {
  std::string decoded;
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    decoded = from_utf16(std::string(bytes));
    bytes = decoded;
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  text.reserve(bytes.size());
  char previous = 0;
  for (const char c : bytes) {
    if (c != '\n' || previous != '\r') text += c == '\r' ? '\n' : c;
    previous = c;
  }
  return text;
}

Json parse_document(std::string_view bytes) {
  const std::string text = normalise_text(bytes);
  const bool is_json = trim(text).starts_with('{');
  // The TOML library recurses once for each part of a dotted key, however many there are.
  const Outline outline = is_json ? Outline::of_json(text) : Outline::of_toml(text);
  require_file_depth(outline.depth);
  if (outline.values > kMaxValues)
    throw InvalidInput(fmt::format("the file is over the limit of {} values", kMaxValues));
  return is_json ? parse_json_with_hint(text) : parse_toml(text);
}

Json load_document(const std::filesystem::path& file) {
  try {
    return parse_document(read_file(file));
  } catch (const InvalidInput& error) {
    throw InvalidInput(printable(file.native()) + ": " + error.what());
  } catch (const std::system_error& error) {
    throw InvalidInput(printable(file.native()) + ": " + error.code().message());
  }
}

std::string toml_string(std::string_view text) {
  // Every JSON escape is a TOML escape too, but TOML also forbids a bare DEL.
  return join(split(to_text(std::string(text)), '\x7F'), "\\u007f");
}

}  // namespace trimus
