#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "sim/dialects.h"
#include "sim/model_server.h"
#include "tests/scratch_folder.h"
#include "transfer/local_disk.h"
#include "transfer/testing.h"

namespace tidegate::transfer {

// Runs jobs between a scratch folder and a model store that is served over HTTP. A name with a
// scheme is in the model, and any other is in the folder.
class FoldersTest : public TransferTest {
 protected:
  using Names = std::vector<std::string>;

  FoldersTest() { Serve("s3"); }

  void Serve(std::string_view dialect) {
    server_.reset();
    sim::ModelOptions options = sim::OptionsOfDialect(dialect);
    options.limits.clear();
    bucket_ = options.buckets.front();
    model_ = std::make_unique<sim::Model>(options);
    server_ = sim::ModelServer::Start(*model_).value();
  }

  void WithModel(const std::function<void(sim::Model&)>& use) { server_->WithModel(use); }
  void AddFault(const sim::Fault& fault) {
    WithModel([&](sim::Model& model) { model.AddFault(fault); });
  }
  std::int64_t Requests(sim::Op op) {
    std::int64_t count = 0;
    WithModel([&](sim::Model& model) { count = model.counts(op).requests; });
    return count;
  }

  // `host` is another name of the same server.
  Location Place(const std::string& name, const std::string& host = "127.0.0.1") {
    if (name.find("://") == std::string::npos) {
      return locator_.Locate(disk_ / name, {}, Use::kManage).value();
    }
    const Settings settings = {{"endpoint", fmt::format("http://{}:{}", host, server_->port())},
                               {"skip_signature", "true"},
                               {"proxy_url", ""},
                               {"client_max_retries", "1"},
                               {"client_retry_initial_backoff_ms", "1"},
                               {"aimd_max_retries", "1"}};
    return locator_.Locate(name, settings, Use::kManage).value();
  }

  static void SetModified(const std::string& path, std::chrono::system_clock::time_point time) {
    std::filesystem::last_write_time(path, std::chrono::file_clock::from_sys(time));
  }

  // Whatever is written is an hour old.
  void WriteFiles(const std::string& folder, const Objects& files) {
    for (const auto& [name, data] : files) {
      SetModified(disk_.Write(fmt::format("{}/{}", folder, name), data), an_hour_ago_);
    }
  }
  void WriteObjects(const std::string& prefix, const Objects& objects) {
    WithModel([&](sim::Model& model) {
      for (const auto& [key, data] : objects) {
        model.bucket(bucket_).objects[prefix + key] = sim::MakeObject(data, an_hour_ago_);
      }
    });
  }

  // Links to folders are not followed.
  Objects Files(const std::string& folder) const {
    Objects files;
    if (!std::filesystem::exists(disk_ / folder)) return files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(disk_ / folder)) {
      const std::string name = entry.path().lexically_relative(disk_ / folder);
      if (entry.is_regular_file()) files[name] = disk_.Read(fmt::format("{}/{}", folder, name));
    }
    return files;
  }
  Objects Stored(const std::string& prefix) {
    Objects objects;
    WithModel([&](sim::Model& model) {
      for (const auto& [key, object] : model.bucket(bucket_).objects) {
        if (key.starts_with(prefix)) objects[key.substr(prefix.size())] = object.data.view();
      }
    });
    return objects;
  }

  void Link(const std::string& name, const std::string& target) const {
    std::filesystem::create_symlink(disk_ / target, disk_ / name);
  }

  using TwoPlaceVerb = void (*)(Job&, const Location&, const Location&, const Options&);
  Progress Run(TwoPlaceVerb verb, const Location& from, const Location& to,
               const Options& options) {
    errors_.clear();
    warnings_.clear();
    Job job(*this);
    verb(job, from, to, options);
    return job.progress();
  }
  Progress Run(TwoPlaceVerb verb, const std::string& from, const std::string& to,
               const Options& options = {}) {
    return Run(verb, Place(from), Place(to), options);
  }

  static Filter Excluding(std::string_view pattern) {
    Filter filter;
    filter.Add(Filter::Kind::kExclude, pattern).value();
    return filter;
  }

  bool FailedWith(std::string_view phrase) const {
    return errors_.size() == 1 && errors_[0].find(phrase) != std::string::npos;
  }

  void OnWarning(const std::string& text) override { warnings_.push_back(text); }

  const std::chrono::system_clock::time_point an_hour_ago_ =
      std::chrono::system_clock::now() - std::chrono::hours(1);
  test::ScratchFolder disk_;
  std::string bucket_;
  std::unique_ptr<sim::Model> model_;
  std::unique_ptr<sim::ModelServer> server_;
  Names warnings_;
};

}  // namespace tidegate::transfer
