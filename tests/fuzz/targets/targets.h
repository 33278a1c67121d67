#pragma once

#include <string_view>

// Each target hands any bytes to a parser and checks what must hold of the result. It returns if all is well,
// which includes input that is properly refused. Whatever it throws is a fault.
namespace trimus::fuzz {

void archive(std::string_view input);
void cli_events(std::string_view input);
void dns(std::string_view input);
void hostname(std::string_view input);
void http_head(std::string_view input);
void http_server(std::string_view input);
void layer(std::string_view input);
void sse(std::string_view input);
void task_file(std::string_view input);
void tls_hello(std::string_view input);

}  // namespace trimus::fuzz
