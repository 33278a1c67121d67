#pragma once

#include "coordinator/client/apply/git.h"
#include "coordinator/client/apply/timeline.h"

namespace trimus::cli::apply {

// A `--git` task has files as the repository stores them. This turns each version into what git would write
// in the user's checkout, where that converts line ends or encodings, or has a filter.
void convert_as_checkout_does(Timeline& timeline, const Git& git, LocalFiles& local, Contents& contents);

}  // namespace trimus::cli::apply
