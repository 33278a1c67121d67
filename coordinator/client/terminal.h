#pragma once

#include <string>
#include <string_view>

#include "shared/base/invalid_input.h"
#include "shared/json/json.h"
#include "shared/time/clock.h"

// Data goes to stdout and Trimus's own words to stderr, so that a pipe receives data alone.
namespace trimus::cli {

// Whether the bytes were written. False means that the reader has gone; any other failure is thrown.
bool write_unless_closed(int fd, std::string_view bytes);

// To stdout. If the reader has gone, it ends the command quietly, with the status of SIGPIPE.
void print(std::string_view text);
void print_json(const Json& json);

// Prints an array as print_json would, an item at a time. One that is not finished is not valid JSON.
class JsonArrayPrinter {
 public:
  void add(const Json& item);
  void finish();

 private:
  bool has_items_ = false;
  std::string unprinted_;
};

// One line on stderr, made printable and prefixed `trimus: `. Any thread may call it.
void say(std::string_view message);

// A file's bytes, or stdin's if the name is `-`.
std::string read_input(const std::string& name);

// All of stdin, or from a terminal one line, which is asked for and not echoed.
std::string read_hidden_input(std::string_view prompt);

// Whether stdin is a pipe or file with bytes waiting in it. It reads none of them.
bool has_unread_input();

// A time, or a duration before now, in the form that the API takes.
std::string parse_moment(std::string_view text);

// Quoted, if it has to be, for pasting into a shell.
std::string shell_word(std::string_view text);

// Runs `parse`, and puts the name of a flag, variable or line in front of its complaint.
template <class Parse>
auto blame(std::string_view source, Parse&& parse) {
  try {
    return parse();
  } catch (const InvalidInput& error) {
    throw InvalidInput(std::string(source) + ": " + error.what());
  }
}

}  // namespace trimus::cli
