#pragma once

#include <string>
#include <string_view>

#include "shared/json/json.h"

// A Json number is a 64-bit integer or a double, which would turn the version 3.10 into 3.1 and round a long
// id. So a parsed number that would not be written the same way again keeps its spelling, in a value of the
// library's `binary` type, which no document can hold otherwise. Field and to_text() understand these. Code
// that asks a parsed value for is_number() or get<double>() must take its plain_number() first.
namespace trimus {

// `number` itself if `spelling` is how it would be written.
Json with_spelling(Json number, std::string_view spelling);

bool is_written_number(const Json& value);
// Of a written number: as it was written, and as JSON, which differs for TOML's 0o755 or 1_000.
std::string spelling_of(const Json& written);
std::string json_text_of(const Json& written);

// Valid JSON text that to_text() writes as it is. Parsed, it could take thirty times the memory. Only for a
// value that nothing else will read.
Json verbatim_json(std::string_view text);
// The nearest ordinary number. Any other value is returned as it is.
Json plain_number(const Json& value);

}  // namespace trimus
