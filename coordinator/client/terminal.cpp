#include "coordinator/client/terminal.h"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <csignal>
#include <system_error>

#include "shared/os/files.h"
#include "shared/os/io.h"
#include "shared/os/system_error.h"
#include "shared/program/command_line.h"
#include "shared/text/strings.h"
#include "shared/text/units.h"
#include "shared/text/utf8.h"

namespace trimus::cli {
namespace {

// Keeps what is typed off the screen.
class HiddenTyping {
 public:
  HiddenTyping() {
    checked(::tcgetattr(STDIN_FILENO, &before_), "read the terminal's settings");
    termios hidden = before_;
    hidden.c_lflag = (hidden.c_lflag & ~tcflag_t{ECHO}) | ECHONL;
    checked(::tcsetattr(STDIN_FILENO, TCSANOW, &hidden), "turn off the terminal's echo");
  }
  HiddenTyping(const HiddenTyping&) = delete;
  HiddenTyping& operator=(const HiddenTyping&) = delete;
  // What is unread is dropped, or the rest of a paste would go to the shell.
  ~HiddenTyping() { ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_); }

 private:
  termios before_{};
};

bool has_waiting_bytes() {
  int waiting = 0;
  return ::ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

// JSON lets DEL, the C1 controls and direction overrides stand for themselves. As \uXXXX they are the same
// data to a program, and mere text to a terminal. `json` is UTF-8.
std::string with_controls_escaped(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  while (!json.empty()) {
    const auto [code, length] = first_character(json);
    const std::string_view character = json.substr(0, std::max<std::size_t>(length, 1));
    json.remove_prefix(character.size());
    if (code < 0x7F || printable(character) == character) {
      text += character;
    } else {
      text += fmt::format("\\u{:04x}", static_cast<unsigned>(code));
    }
  }
  return text;
}

}  // namespace

bool write_unless_closed(int fd, std::string_view bytes) {
  try {
    write_all(fd, bytes);
    return true;
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::broken_pipe) throw;
    return false;
  }
}

void print(std::string_view text) {
  if (!write_unless_closed(STDOUT_FILENO, text)) throw ExitWith{128 + SIGPIPE};
}

void print_json(const Json& json) { print(with_controls_escaped(trim(to_pretty_text(json))) + "\n"); }

void JsonArrayPrinter::add(const Json& item) {
  constexpr std::size_t kBytesAtOnce = 65'536;
  // For its indent. It is "[\n", the item, and "\n]".
  const std::string text = with_controls_escaped(trim(to_pretty_text(Json::array({item}))));
  unprinted_.append(std::exchange(has_items_, true) ? "," : "[").append(text, 1, text.size() - 3);
  if (unprinted_.size() >= kBytesAtOnce) print(std::exchange(unprinted_, {}));
}

void JsonArrayPrinter::finish() { print(unprinted_ + (has_items_ ? "\n]\n" : "[]\n")); }

void say(std::string_view message) {
  try {
    write_all(STDERR_FILENO, "trimus: " + printable(message) + "\n");
  } catch (const std::system_error&) {
    // Ignored: there is nowhere left to complain.
  }
}

std::string read_input(const std::string& name) {
  constexpr std::size_t kMaxBytes = 64 * kMiB;
  return name == "-" ? read_all(STDIN_FILENO, kMaxBytes, "standard input") : read_file(name, kMaxBytes);
}

std::string read_hidden_input(std::string_view prompt) {
  if (::isatty(STDIN_FILENO) == 0) return read_input("-");
  const HiddenTyping hidden;
  write_all(STDERR_FILENO, prompt);
  std::array<char, 4096> line{};  // A terminal gives one whole line to a read, and cuts a longer one.
  const std::size_t size = read_some(STDIN_FILENO, line).value_or(0);
  if (size == line.size() || has_waiting_bytes())
    throw InvalidInput("a terminal takes only one line of under 4 KiB. Pass the value on stdin, with < FILE");
  return {line.data(), size};
}

bool has_unread_input() { return ::isatty(STDIN_FILENO) == 0 && has_waiting_bytes(); }

std::string parse_moment(std::string_view text) {
  return format_timestamp(text.find(':') != text.npos ? parse_timestamp(text)
                                                      : wall_now() - parse_duration(text));
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + join(split(text, '\''), "'\\''") + "'";
}

}  // namespace trimus::cli
