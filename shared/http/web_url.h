#pragma once

#include "shared/http/url.h"

namespace trimus::http {

using WebUrl = Url;

}  // namespace trimus::http
