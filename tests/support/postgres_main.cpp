// For run_cases.py: prints the socket directory of a throw-away PostgreSQL, which lasts until stdin ends.
#include <iostream>
#include <limits>

#include "tests/support/postgres.h"

int main() {
  try {
    const trimus::test::PostgresServer server;
    std::cout << server.socket_directory().native() << '\n' << std::flush;
    std::cin.ignore(std::numeric_limits<std::streamsize>::max());
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
