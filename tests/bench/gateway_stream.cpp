// How fast one TCP stream passes between a sandbox and a server, beside a socat relay and no relay.

#include <fmt/core.h>

#include "tests/bench/measuring.h"
#include "tests/bench/row.h"
#include "tests/support/expectations.h"
#include "tests/support/instance.h"
#include "tests/support/machine.h"

namespace trimus::bench {
namespace {

using namespace test;

constexpr int kRounds = 2;
constexpr int kStreamsPerRound = 2;

// By its text and the system's interpreter, since a sandbox sees neither the checkout nor another one.
Arguments stream_end(const Arguments& arguments) {
  return Arguments{"/usr/bin/python3", "-c", read_file(test::source_file("tests/bench/stream_ends.py"))} +
         arguments;
}

std::string await_socat_port(const test::BackgroundProcess& socat) {
  constexpr std::string_view kBeforePort = "listening on AF=2 127.0.0.1:";
  std::string port;
  const bool listens = test::eventually([&] {
    const std::string said = socat.err();
    const std::size_t at = said.find(kBeforePort);
    if (at == std::string::npos || !said.ends_with('\n')) return false;
    port = std::to_string(std::stoi(said.substr(at + kBeforePort.size())));
    return true;
  });
  if (!listens) throw std::runtime_error("socat does not listen: " + socat.err());
  return port;
}

std::vector<Row> measure() {
  test::Instance instance;
  test::BackgroundProcess server({.argv = stream_end({"serve"})}, instance.directory() / "server");
  const std::string port = server.await_line("port ");
  // With its default buffer of 8 KiB, socat would be an easy peer.
  const test::BackgroundProcess socat(
      {.argv = {"socat", "-d", "-d", "-b", "262144", "TCP4-LISTEN:0,bind=127.0.0.1,fork",
                "TCP4:127.0.0.1:" + port}},
      instance.directory() / "socat");
  const std::string socat_port = await_socat_port(socat);
  instance.add_worker(
      {.config = fmt::format("[egress.hosts]\n'stream.example:9000' = '127.0.0.1:{}'", port)});
  instance.must({"egress", "allow", "stream.example:9000"});

  std::vector<Row> rows;
  for (const std::string direction : {"download", "upload"}) {
    const auto on_host = [&](const std::string& to) {
      return std::stod(test::must_run(stream_end({direction, "127.0.0.1", to})));
    };
    const Arguments task = Arguments{"run", "--"} + stream_end({direction, "stream.example", "9000"});
    const std::vector<double> medians =
        medians_in_turns(kRounds, {{kStreamsPerRound, [&] { return std::stod(instance.must(task)); }},
                                   {kStreamsPerRound, [&] { return on_host(socat_port); }},
                                   {kStreamsPerRound, [&] { return on_host(port); }}});
    Row row{.what = "One " + direction + " through the gateway",
            .unit = "GB/s",
            .trimus = medians[0],
            .peer = {"socat", medians[1]},
            .reach = Reach::at_least_times,
            .bound = 1};
    rows.push_back(row);
    row.peer = {"direct", medians[2]};
    row.bound = 0.5;
    rows.push_back(row);
  }
  return rows;
}

}  // namespace
}  // namespace trimus::bench

int main() { return trimus::bench::print_rows(trimus::bench::measure); }
