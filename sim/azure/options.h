#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "base/time.h"

namespace tidegate::sim {

struct AzureOptions {
  // By default Azurite's published account. A path may start with its name, as on Azurite.
  // Signatures made for it, by shared key or as a service SAS, are always checked.
  std::string account = "devstoreaccount1";
  std::string key =
      "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
  bool open = true;  // Lets in unsigned requests, any token, and other accounts' signatures.
  std::map<std::string, std::optional<internal::WallTime>> tokens;  // Each with its expiry.

  // As in ADLS Gen2: a write makes its directories, which stay, and are stored as empty objects
  // with hdi_isfolder=true. Listings sort '/' lowest, batches and tags are refused, and `a//b` and
  // `a/b/` are `a/b`.
  bool hierarchical = false;
  bool fetches_blocks = true;      // Otherwise a copy from a URL meets the account's firewall.
  internal::Duration copy_time{};  // How long Copy Blob stays pending.
  std::size_t max_page_keys = 5000;
};

}  // namespace tidegate::sim
