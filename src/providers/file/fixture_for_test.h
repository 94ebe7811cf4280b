#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "providers/file/file_provider.h"
#include "sim/virtual_loop.h"
#include "tests/scratch_folder.h"

namespace tidegate::internal {

// A file provider whose root is "root" in a scratch folder, and does not exist at first.
class FileFixture : public ::testing::Test {
 protected:
  using Keys = std::vector<std::string>;

  Result<PutResult> Put(WriteTarget target, Bytes data = "data") {
    return loop_.Run(files_->Put(std::move(target), std::move(data), {}, {}));
  }
  Result<GetResult> Get(std::string key) { return loop_.Run(files_->Get(key, {}, {}, {})); }
  Status Delete(std::string key) { return loop_.Run(files_->Delete({key}, {})); }
  Result<ListPage> List(ListOptions options = {}) { return loop_.Run(files_->List(options, {})); }

  // The keys and prefixes of all pages.
  Keys ListAll(ListOptions options = {}) {
    Keys all;
    do {
      const ListPage page = List(options).value();
      Keys keys;
      for (const ObjectInfo& object : page.objects) keys.push_back(object.key);
      std::merge(keys.begin(), keys.end(), page.prefixes.begin(), page.prefixes.end(),
                 std::back_inserter(all));
      options.page = page.next_page;
    } while (!options.page.empty());
    return all;
  }

  // Everything that is really in the scratch folder.
  Keys OnDisk() const {
    Keys names;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
      names.push_back(entry.path().string().substr(folder_.path().size() + 1));
    }
    std::sort(names.begin(), names.end());
    return names;
  }

  template <class T>
  static ::testing::AssertionResult Fails(const Result<T>& result, Code code,
                                          std::string_view phrase = "") {
    if (result) return ::testing::AssertionFailure() << "it succeeded";
    const Error& error = result.error();
    return ::testing::AssertionResult(error.code() == code &&
                                      error.message().find(phrase) != std::string::npos)
           << CodeName(error.code()) << ": " << error.message();
  }

  test::ScratchFolder folder_;
  sim::VirtualLoop loop_;
  std::shared_ptr<Provider> files_ = OpenFileProvider(loop_, folder_ / "root").value();
};

}  // namespace tidegate::internal
