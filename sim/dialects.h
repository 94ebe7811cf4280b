#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "sim/model.h"
#include "tidegate/result.h"

namespace tidegate::sim {

// One kind of store that the model can be.
struct DialectSpec {
  std::string_view name;   // As `simulate --serve --dialect` takes it.
  std::string_view title;  // Completes "a model of ...".
  // Both arguments outlive the dialect, and may change between requests.
  std::unique_ptr<Dialect> (*make)(Buckets& buckets, const ModelOptions& options) = nullptr;
  // Sets what this store has otherwise than the default options: limits, quirks, buckets.
  void (*preset)(ModelOptions& options) = nullptr;
  // How the command reaches the first bucket of a served model, given its --endpoint-url.
  // GooseFS has no such endpoint, and leaves it empty.
  std::string_view url;
  std::string_view flags = "--no-sign-request";
};

std::span<const DialectSpec> Dialects();

// The name's case is ignored. The error lists the names that there are.
Result<const DialectSpec*> FindDialect(std::string_view name);

// The options of a model of that store. `name` must be that of a dialect.
ModelOptions OptionsOfDialect(std::string_view name);

}  // namespace tidegate::sim
