// Keys, listings and deletes, and a random run against a map.

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "tests/conformance/conformance.h"

namespace tidegate::test {
namespace {

Keys AwkwardKeys() {
  return {"a b",          "a+b",        "a%20b",       "100%",         "what?x=1",
          "#hash",        "a&b<c>\"'",  " lead",       "trail ",       " ",
          "tab\there",    "line\nfeed", "cr\rlf",      "bell\x07\x1b", "caf\xc3\xa9",
          "cafe\xcc\x81", "日本語/😀",   "back\\slash", "~!*()[]{}|^`", "a:b@c;d,e=$",
          "..dots..",     ".hidden",    "Case",        "case",         "503 SlowDown",
          "&amp;",        "d ir/+/%2F"};
}

// The awkward keys that the store can hold. It must refuse the others.
Keys HeldKeys(const Store& store, const Abilities& can) {
  for (const std::string& key : can.refused_keys) {
    EXPECT_TRUE(Fails(store.Put(key, "data"), Code::kInvalidArgument)) << key;
  }
  Keys keys = AwkwardKeys();
  std::erase_if(keys, [&can](const std::string& key) { return can.refused_keys.contains(key); });
  return keys;
}

TEST_P(Conformance, AwkwardKeysAreLiteral) {
  Keys keys = HeldKeys(store(), can());
  std::sort(keys.begin(), keys.end());
  for (const std::string& key : keys) Put(key, key);
  EXPECT_EQ(ListAll({.page_size = 2}), keys);
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    SCOPED_TRACE(*key);
    EXPECT_EQ(Read(*key), *key);
    EXPECT_EQ(store().Head(*key).Wait().value().key, *key);
    EXPECT_EQ(ListAll({.prefix = *key}).at(0), *key);
    EXPECT_EQ(ListAll({.start_after = *key}), Keys(key + 1, keys.end()));
  }
  EXPECT_EQ(ListAll({.prefix = "d ir/", .delimiter = "/"}), Keys{"d ir/+/"});
  for (const DeleteResult& deleted : store().DeleteMany(keys).Wait().value()) {
    EXPECT_TRUE(Succeeds(deleted.result)) << deleted.key;
  }
  EXPECT_EQ(ListAll(), Keys{});
}

TEST_P(Conformance, AwkwardKeysCanBeCopiedAndDeleted) {
  for (const std::string& key : HeldKeys(store(), can())) {
    SCOPED_TRACE(key);
    Put(key, key);
    ASSERT_TRUE(Succeeds(store().Copy(key, "copy/" + key)));
    EXPECT_TRUE(Succeeds(store().Delete(key)));
    EXPECT_EQ(Read("copy/" + key), key);
  }
  const Keys left = can().directories ? Keys{"copy/", "d ir/", "日本語/"} : Keys{"copy/"};
  EXPECT_EQ(ListAll({.delimiter = "/"}), left);
}

TEST_P(Conformance, KeysThatAreNoPathsAreKeptOrRefusedButNeverTidied) {
  Put("x/y", "neighbour");
  for (const std::string key : {"x//y", "x/./y", "x/z/../y", "folder/"}) {
    SCOPED_TRACE(key);
    const Result<PutResult> put = store().Put(key, "").Wait();
    if (can().keys_are_paths || can().refused_keys.contains(key)) {
      EXPECT_TRUE(Fails(put, Code::kInvalidArgument));
    } else if (put || !on_minio()) {  // MinIO refuses some of them.
      ASSERT_TRUE(Succeeds(put));
      EXPECT_EQ(Read(key), "");
      const Keys listed = ListAll();
      EXPECT_EQ(std::set(listed.begin(), listed.end()), (std::set<std::string>{key, "x/y"}));
      EXPECT_TRUE(Succeeds(store().Delete(key)));
    }
    EXPECT_EQ(ListAll(), Keys{"x/y"});
    EXPECT_EQ(Read("x/y"), "neighbour");
  }
}

TEST_P(Conformance, AStoreSeesOnlyWhatIsUnderItsUrl) {
  for (const char* key : {"d ir-sibling/a", "d ir0", "other"}) Put(key);
  for (const char* path : {"/d ir", "/d ir/"}) {
    const Store inner = Open(path);
    ASSERT_TRUE(Succeeds(inner.Put("a", "inner")));
    ASSERT_TRUE(Succeeds(inner.Copy("a", "sub/b")));
    EXPECT_EQ(Read("d ir/sub/b"), "inner");
    EXPECT_EQ(inner.Head("sub/b").Wait().value().key, "sub/b");
    EXPECT_TRUE(Fails(inner.Head("other"), Code::kNotFound));

    const ListPage page = inner.List({.delimiter = "/"}).Wait().value();
    ASSERT_EQ(page.objects.size(), 1U);
    EXPECT_EQ(page.objects[0].key, "a");
    EXPECT_EQ(page.prefixes, Keys{"sub/"});
    EXPECT_EQ(inner.List({.start_after = "a"}).Wait().value().objects.at(0).key, "sub/b");
    EXPECT_EQ(inner.DeleteMany({"a", "sub/b", "other"}).Wait().value().at(1).key, "sub/b");
    EXPECT_EQ(ListAll(), (Keys{"d ir-sibling/a", "d ir0", "other"}));
  }
}

TEST_P(Conformance, ListingsAreInOrderWhateverThePageSize) {
  const Keys keys = {"B", "a-1", "a.b/c", "a/1", "a/2/x", "a/2/y", "a/3", "a0", "z/z/z", "é"};
  for (const std::string& key : keys) Put(key);
  for (const std::size_t size : {std::size_t{1}, std::size_t{3}, std::size_t{10}, SIZE_MAX}) {
    SCOPED_TRACE(size);
    const auto list = [&](const char* prefix, const char* delimiter, const char* after = "") {
      return ListAll({prefix, delimiter, after, "", size});
    };
    EXPECT_EQ(list("", ""), InListOrder(keys));
    EXPECT_EQ(list("", "/"), InListOrder({"B", "a-1", "a.b/", "a/", "a0", "z/", "é"}));
    EXPECT_EQ(list("a", "/"), InListOrder({"a-1", "a.b/", "a/", "a0"}));
    EXPECT_EQ(list("a/", "/"), (Keys{"a/1", "a/2/", "a/3"}));
    EXPECT_EQ(list("a/2", ""), (Keys{"a/2/x", "a/2/y"}));
    EXPECT_EQ(list("a/", "", "a/2/x"), (Keys{"a/2/y", "a/3"}));
    EXPECT_EQ(list("", "", "a/25"), (Keys{"a/3", "a0", "z/z/z", "é"}));
    EXPECT_EQ(list("", "/", "a0"), (Keys{"z/", "é"}));
    EXPECT_EQ(list("", "", "é"), Keys{});
    EXPECT_EQ(list("nothing/", "/"), Keys{});
    EXPECT_EQ(list("a0/", ""), Keys{});
  }
  const ListOptions by_digit{.prefix = "a", .delimiter = "2"};
  if (can().lists_slash_first) {
    EXPECT_TRUE(Fails(store().List(by_digit), Code::kInvalidArgument));
  } else {
    EXPECT_EQ(ListAll(by_digit), (Keys{"a-1", "a.b/c", "a/1", "a/2", "a/3", "a0"}));
  }
}

TEST_P(Conformance, AListingSurvivesDeletingWhatItGave) {
  Keys keys;
  for (int i = 10; i < 30; ++i)
    keys.push_back(std::to_string(i / 3 + 10) + "/" + std::to_string(i));
  for (const std::string& key : keys) Put(key);
  Keys seen;
  ListOptions options{.page_size = 4};
  do {
    const ListPage page = store().List(options).Wait().value();
    for (const ObjectInfo& object : page.objects) {
      seen.push_back(object.key);
      ASSERT_TRUE(Succeeds(store().Delete(object.key)));
    }
    options.page = page.next_page;
  } while (!options.page.empty());
  EXPECT_EQ(seen, keys);
  EXPECT_EQ(ListAll({.delimiter = "/"}).size(), can().directories ? 7U : 0U);
}

TEST_P(Conformance, ADeleteTakesOneObjectAndFreesItsName) {
  Put("a/b/c");
  EXPECT_TRUE(Succeeds(store().Delete("a/b")));
  EXPECT_EQ(ListAll(), Keys{"a/b/c"});
  EXPECT_TRUE(Succeeds(store().Delete("a/b/c")));
  EXPECT_TRUE(Succeeds(store().Delete("a/b/c")));
  if (can().directories) {
    EXPECT_EQ(ListAll({.delimiter = "/"}), Keys{"a/"});
    for (const char* directory : {"a/b", "a"}) EXPECT_TRUE(Succeeds(store().Delete(directory)));
  }
  EXPECT_EQ(ListAll({.delimiter = "/"}), Keys{});
  EXPECT_TRUE(Succeeds(store().Put("a", "data")));
}

TEST_P(Conformance, WritesAndDeletesInOneFolderDoNotDisturbEachOther) {
  for (int round = 0; round < 30; ++round) {
    const Future<void> removal = store().Delete("a/b/" + std::to_string(round - 1));
    EXPECT_TRUE(Succeeds(store().Put("a/b/" + std::to_string(round), "data")));
    EXPECT_TRUE(Succeeds(removal));
  }
  EXPECT_EQ(ListAll(), Keys{"a/b/29"});
}

TEST_P(Conformance, DeleteManyAnswersForEachKeyInOrder) {
  // More than one batch, of which most are missing, with a repeated key and a bad one.
  Keys keys = {"7", ""};
  for (int i = 0; i < 1100; ++i) keys.push_back(std::to_string(i));
  for (const char* key : {"0", "7", "999", "1099", "kept"}) Put(key);
  const std::vector<DeleteResult> results = store().DeleteMany(keys).Wait().value();
  ASSERT_EQ(results.size(), keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    EXPECT_EQ(results[i].key, keys[i]);
    EXPECT_TRUE(keys[i].empty() ? Fails(results[i].result, Code::kInvalidArgument)
                                : Succeeds(results[i].result));
  }
  EXPECT_EQ(ListAll(), Keys{"kept"});
  EXPECT_TRUE(store().DeleteMany({}).Wait().value().empty());
}

// Applies random calls to a store and to a map, and compares what they answer.
class RandomRun {
 public:
  RandomRun(Store store, Abilities can, unsigned seed)
      : store_(std::move(store)), can_(std::move(can)), random_(seed) {}

  void Step() {
    const std::size_t choice = Below(10);
    if (choice < 3) return Put();
    if (choice < 5) return Copy();
    if (choice < 6) return Delete();
    Get();
  }

  ListOptions AnyListing() {
    ListOptions options{.prefix = AnyKey().substr(0, Below(4)), .page_size = 1 + Below(6)};
    // Stores differ on a start_after that lies inside a common prefix.
    if (Below(2) == 0) {
      options.delimiter = "/";
    } else if (Below(2) == 0) {
      options.start_after = options.prefix + AnyKey().substr(Below(3), 2);
    }
    return options;
  }

  Keys Listing(const ListOptions& options) const {
    std::set<std::string> entries;
    for (const std::string& key : ever_written_) {
      if (!key.starts_with(options.prefix) || key <= options.start_after) continue;
      const std::size_t slash = key.find('/', options.prefix.size());
      const bool rolled_up = !options.delimiter.empty() && slash != std::string::npos;
      if (!objects_.contains(key) && !(rolled_up && can_.directories)) continue;
      entries.insert(rolled_up ? key.substr(0, slash + 1) : key);
    }
    return {entries.begin(), entries.end()};
  }

 private:
  struct Object {
    Bytes data;
    std::string revision;
  };

  std::size_t Below(std::size_t limit) { return random_() % limit; }

  // No key is also a folder, which not every store can hold.
  std::string AnyKey() {
    const Keys folders = {"", "a/", "a/b/", "a-b/"};
    return folders[Below(folders.size())] + "key" + std::to_string(Below(3));
  }

  // Mostly the key's own revision; otherwise one that was given for any key at any time.
  Condition AnyCondition(const std::string& key) {
    const std::size_t choice = Below(5);
    if (choice == 0 && can_.put_if_absent) return Condition::Absent();
    if (!can_.put_if_unchanged) return {};
    if (choice == 1 && objects_.contains(key)) return Condition::Unchanged(objects_[key].revision);
    if (choice == 2 && !revisions_.empty()) {
      return Condition::Unchanged(revisions_[Below(revisions_.size())]);
    }
    return {};
  }

  void Wrote(const std::string& key, Bytes data, const Condition& condition,
             const Result<PutResult>& result) {
    const bool exists = objects_.contains(key);
    if (condition.kind() == Condition::Kind::kAbsent && exists) {
      ASSERT_TRUE(Fails(result, Code::kAlreadyExists));
    } else if (condition.kind() == Condition::Kind::kUnchanged &&
               (!exists || objects_[key].revision != condition.revision())) {
      ASSERT_TRUE(Fails(result, Code::kPreconditionFailed));
    } else {
      ASSERT_TRUE(Succeeds(result));
      objects_[key] = {std::move(data), result->revision};
      ever_written_.insert(key);
      revisions_.push_back(result->revision);
    }
  }

  void Put() {
    const std::string key = AnyKey();
    const std::size_t size = Below(40);
    const Bytes data = Pattern(size, random_());
    const Condition condition = AnyCondition(key);
    if (Below(2) == 0)
      return Wrote(key, data, condition, store_.Put(key, data, {condition}).Wait());
    Writer writer = store_.OpenWriter(key, {condition}).value();
    ASSERT_TRUE(Succeeds(writer.Write(data)));
    Wrote(key, data, condition, writer.Finish().Wait());
  }

  void Copy() {
    const std::string from = AnyKey();
    const std::string to = AnyKey();
    if (from == to || !objects_.contains(from)) return;
    const Condition condition = AnyCondition(to);
    Wrote(to, objects_[from].data, condition, store_.Copy(from, to, {condition}).Wait());
  }

  void Delete() {
    const Keys keys = {AnyKey(), AnyKey()};
    ASSERT_TRUE(Succeeds(store_.Delete(keys[0])));
    ASSERT_TRUE(Succeeds(store_.DeleteMany(keys).Wait().value().at(1).result));
    for (const std::string& key : keys) objects_.erase(key);
  }

  void Get() {
    const std::string key = AnyKey();
    const Range range{Below(30), Below(30)};
    const Result<GetResult> got = store_.Get(key, {range}).Wait();
    if (!objects_.contains(key)) {
      ASSERT_TRUE(Fails(got, Code::kNotFound));
      return;
    }
    ASSERT_TRUE(Succeeds(got));
    const Object& object = objects_[key];
    EXPECT_EQ(got->bytes.view(), object.data.Slice(range.offset, *range.length).view());
    EXPECT_EQ(got->info.size, object.data.size());
    EXPECT_EQ(got->info.revision, object.revision);
  }

  Store store_;
  Abilities can_;
  std::mt19937 random_;
  std::map<std::string, Object> objects_;
  std::set<std::string> ever_written_;
  Keys revisions_;
};

// --gtest_shuffle tries other seeds, and prints the one that it used.
TEST_P(Conformance, ARandomRunAgreesWithAMap) {
  const bool shuffled = GTEST_FLAG_GET(shuffle);
  RandomRun run(store(), can(), shuffled ? ::testing::UnitTest::GetInstance()->random_seed() : 1);
  for (int step = 0; step < 400 && !HasFailure(); ++step) {
    SCOPED_TRACE(step);
    run.Step();
    if (step % 5 != 0) continue;
    const ListOptions options = run.AnyListing();
    EXPECT_EQ(ListAll(options), InListOrder(run.Listing(options)))
        << options.prefix << " " << options.delimiter << " " << options.start_after;
  }
  EXPECT_EQ(ListAll(), InListOrder(run.Listing({})));
}

}  // namespace
}  // namespace tidegate::test
