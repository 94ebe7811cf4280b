#include "sim/dialects.h"

#include <array>
#include <string>

#include "base/text.h"
#include "sim/azure/dialect.h"
#include "sim/gcs/dialect.h"
#include "sim/goosefs/cluster.h"
#include "sim/huggingface/dialect.h"
#include "sim/s3/dialect.h"
#include "sim/s3/vendors.h"

namespace tidegate::sim {
namespace {

std::unique_ptr<Dialect> MakeS3(Buckets& buckets, const ModelOptions& options) {
  return s3::MakeDialect(buckets, options.s3);
}

std::unique_ptr<Dialect> MakeHub(Buckets& buckets, const ModelOptions& options) {
  return hub::MakeDialect(buckets, options.hub);
}

// The allowances are those of a free account.
void PresetHub(ModelOptions& options) {
  options.buckets = {"owner/repo", "datasets/owner/repo"};
  options.hub = {.api_requests = 1000,
                 .resolve_requests = 5000,
                 .commits = 128,
                 .redirects_plain_files = true};
}

std::unique_ptr<Dialect> MakeGcs(Buckets& buckets, const ModelOptions& options) {
  return gcs::MakeDialect(buckets, options.gcs);
}

// The rates are those of a new bucket.
void PresetGcs(ModelOptions& options) {
  options.limits = {
      {.classes = {RequestClass::kWrite, RequestClass::kDelete}, .rate = 1000, .status = 429},
      {.classes = {RequestClass::kRead, RequestClass::kList}, .rate = 5000, .status = 429}};
}

std::unique_ptr<Dialect> MakeAzure(Buckets& buckets, const ModelOptions& options) {
  return azure::MakeDialect(buckets, options.azure);
}

std::unique_ptr<Dialect> MakeGooseFs(Buckets& buckets, const ModelOptions& options) {
  return std::make_unique<goosefs::Cluster>(buckets, options.goosefs);
}

constexpr std::array kDialects = {
    DialectSpec{.name = "s3", .title = "S3", .make = MakeS3, .url = "s3://bucket/"},
    DialectSpec{"oss", "Alibaba OSS", MakeS3, s3::BeOss, "oss://bucket/"},
    DialectSpec{"cos", "Tencent COS", MakeS3, s3::BeCos, "cos://bucket/"},
    DialectSpec{"tos", "Volcengine TOS", MakeS3, s3::BeTos, "tos://bucket/"},
    DialectSpec{"r2", "Cloudflare R2", MakeS3, s3::BeR2, "s3://bucket/"},
    DialectSpec{"minio", "MinIO", MakeS3, s3::BeMinio, "s3://bucket/"},
    DialectSpec{"goosefs", "GooseFS", MakeGooseFs},
    DialectSpec{"hf", "the Hugging Face Hub", MakeHub, PresetHub, "hf://owner/repo/"},
    DialectSpec{"gcs", "Google Cloud Storage", MakeGcs, PresetGcs, "gs://bucket/"},
    DialectSpec{"azure", "Azure Blob Storage", MakeAzure, azure::BeFlat, "az://bucket/"},
    DialectSpec{"adls", "ADLS Gen2", MakeAzure, azure::BeHierarchical, "az://bucket/"},
};

}  // namespace

std::span<const DialectSpec> Dialects() { return kDialects; }

Result<const DialectSpec*> FindDialect(std::string_view name) {
  std::string names;
  for (const DialectSpec& spec : kDialects) {
    if (spec.name == internal::Lower(name)) return &spec;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", spec.name);
  }
  return internal::MakeError(Code::kInvalidArgument, "unknown dialect '{}'; the dialects are {}",
                             name, names);
}

ModelOptions OptionsOfDialect(std::string_view name) {
  const DialectSpec& spec = *FindDialect(name).value();
  ModelOptions options{.dialect = std::string(spec.name)};
  if (spec.preset != nullptr) spec.preset(options);
  return options;
}

}  // namespace tidegate::sim
