#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <ostream>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sim/model.h"
#include "tidegate/client.h"

namespace tidegate::test {

// Where stores truly differ. A suite asserts the different behaviour; it does not skip the test.
struct Abilities {
  bool put_if_absent = true;
  bool put_if_unchanged = true;
  bool delete_if_unchanged = true;
  bool metadata = true;
  bool plain_metadata_names = false;     // Then a name with '_' or '.' is refused.
  bool keys_are_paths = false;           // Then "a//b", "a/./b" and "a/" are refused.
  bool dated = true;                     // Whether it knows when an object was written.
  bool directories = false;              // Then a folder outlives its last key.
  bool lists_slash_first = false;        // Then listings also take no other delimiter.
  std::set<std::string> refused_keys{};  // Of the suite's awkward ones.
  bool tags = false;
  std::string storage_class{};  // One besides its default, if it has any.
  bool lists_checksums = false;
  bool resumes_uploads = true;
  bool lists_uploads = true;  // And aborts them.
};

// One provider with its model. The conformance suite and the common fault suite run on each.
struct Profile {
  std::string name;  // Part of the tests' names: letters, digits and underscores.

  sim::ModelOptions model;  // Lets in `keys` and nobody else. Its first bucket is that of `url`.
  std::string url;
  Settings settings;  // With the endpoint. In virtual time, every host name leads to the model.
  Settings keys;
  // Makes the model take a further, temporary credential until `expires`, and gives it as a
  // CredentialsCallback would. Each `number` gives a different one. Empty if it has no such thing.
  std::function<Credentials(sim::ModelOptions& model, int number,
                            std::optional<internal::WallTime> expires)>
      issue_token;

  std::size_t part_size =
      5 * internal::kMiB;  // The least that the provider takes: tests are quick.
  Abilities can;

  // The provider's own ways to say "slow down" about a whole bucket.
  std::vector<sim::Refusal> throttles;
  // What the model calls the request that publishes a small object, one that carries a part of a
  // large one, and the one that publishes a large one.
  sim::Op put = sim::Op::kPut;
  sim::Op part = sim::Op::kUploadPart;
  sim::Op close = sim::Op::kCompleteUpload;

  const std::string& bucket() const { return model.buckets.front(); }
};

const std::vector<Profile>& Profiles();

// Throws if there is none of that name.
const Profile& ProfileNamed(std::string_view name);

inline void PrintTo(const Profile& profile, std::ostream* out) { *out << profile.name; }

}  // namespace tidegate::test
