#pragma once

#include <string>
#include <string_view>

namespace trimus::cli {

// Makes one stream of a run's output safe for a UTF-8 terminal. Text passes, and so do colours and the
// sequences with which progress bars move the cursor and erase. Any other control or sequence is dropped.
// Direction marks and bytes that are not UTF-8 become \xNN.
//
// It gives out only whole characters and whole sequences. So whatever is written to the terminal between two
// calls, as by the run's other stream, cannot complete a sequence that this one began.
class TerminalFilter {
 public:
  std::string feed(std::string_view bytes);
  // What puts the colours back, if the run has changed them. Without it, a run could hide the words that
  // follow.
  std::string restore();
  // What was held back, once nothing more will come.
  std::string finish();

 private:
  // The parts of a sequence, as ECMA-48 has them.
  enum class State { text, escape, intermediate, control_sequence, control_string };

  void take_character(std::string& shown);
  void take_ascii(char c, std::string& shown);
  void take_after_escape(char c, std::string& shown);
  void take_in_control_sequence(char c, std::string& shown);

  State state_ = State::text;
  std::string character_;   // The bytes so far of one that is not ASCII.
  std::string parameters_;  // Of the control sequence so far.
  bool is_coloured_ = false;
};

}  // namespace trimus::cli
