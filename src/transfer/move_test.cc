#include "transfer/folders_testing.h"

namespace tidegate::transfer {
namespace {

using sim::Op;

class MoveTest : public FoldersTest {
 protected:
  const Options recursive_{.recursive = true};
  const Objects two_ = {{"a", "1"}, {"d/b", "2"}};
};

TEST_F(MoveTest, FilesAndFoldersMoveOnEveryKindOfStore) {
  for (const auto& [dialect, url] :
       Objects{{"s3", "s3://bucket/"}, {"gcs", "gs://bucket/"}, {"hf", "hf://owner/repo/"}}) {
    Serve(dialect);
    WriteFiles("in", two_);
    EXPECT_EQ(Run(Move, "in", url + "p", recursive_).removed, 2U) << dialect;
    EXPECT_EQ(Run(Move, url + "p/a", url + "p/c").removed, 1U) << dialect;
    EXPECT_EQ(Run(Move, url + "p", url + "q", recursive_).removed, 2U) << dialect;
    EXPECT_EQ(Run(Move, url, dialect, recursive_).removed, 2U) << dialect;
    EXPECT_EQ(Files(dialect), (Objects{{"q/c", "1"}, {"q/d/b", "2"}}));
    EXPECT_EQ(Files("in"), Objects{});
    EXPECT_EQ(Place(url).root->store.List().Wait().value().objects.size(), 0U);
  }
}

TEST_F(MoveTest, OntoOrIntoItselfIsRefusedHoweverItIsSpelled) {
  WriteFiles("in", two_);
  WriteObjects("p/", two_);
  Link("link", "in");
  Link("file", "in/a");
  const std::vector<std::pair<Location, Location>> cases = {
      {Place("in/a"), Place("in/d/../a")},
      {Place("in/a"), Place("link/")},
      {Place("in/a"), Place("file")},
      {Place("file"), Place("in/a")},
      {Place("in"), Place("link/new")},
      {Place("s3://bucket/p/a"), Place("S3A://bucket/p/")},
      {Place("s3://bucket/p/a"), Place("s3://bucket/p/a", "localhost")},
      {Place("s3://bucket/p/a"), Place("tos://bucket/p/")},
      {Place("s3://bucket/p"), Place("s3://bucket/p/", "localhost")},
      {Place("s3://bucket"), Place("s3://bucket/p/new", "localhost")},
  };
  for (const auto& [from, to] : cases) {
    EXPECT_TRUE(Run(Move, from, to, recursive_).refused) << from.text << ' ' << to.text;
    EXPECT_TRUE(FailedWith("itself")) << testing::PrintToString(errors_);
  }
  EXPECT_EQ(Files("in"), two_);
  EXPECT_EQ(Stored("p/"), two_);
  EXPECT_EQ(Requests(Op::kPut) + Requests(Op::kCopy), 0);
}

TEST_F(MoveTest, TheHubsMainBranchIsOnePlaceNamedOrNot) {
  Serve("hf");
  WriteFiles("in", two_);
  Run(Move, "in", "hf://owner/repo", recursive_);
  EXPECT_TRUE(Run(Move, "hf://owner/repo/a", "hf://models/owner/repo@main/a").refused);
}

TEST_F(MoveTest, MemoryIsNoDestination) {
  WriteFiles("in", two_);
  EXPECT_TRUE(Run(Move, "in", "memory://x", recursive_).refused);
  EXPECT_EQ(Files("in"), two_);
}

TEST_F(MoveTest, AnyFailureKeepsEverySource) {
  WriteObjects("p/", two_);
  WithModel([](sim::Model& model) { model.options().s3.max_page_keys = 1; });
  for (const sim::Fault& fault : std::vector<sim::Fault>{
           {.ops = {Op::kCopy}, .key = "b", .status = 403},
           {.ops = {Op::kCopy}, .key = "b", .status = 200, .code = "InternalError"},
           {.ops = {Op::kCopy}, .key = "b", .status = 200, .body = "   "},
           {.ops = {Op::kList}, .skip = 1, .status = 403}}) {
    WithModel([](sim::Model& model) { model.ClearFaults(); });
    AddFault(fault);
    EXPECT_EQ(Run(Move, "s3://bucket/p", "s3://bucket/q", recursive_).failed, 1U);
    EXPECT_EQ(Stored("p/"), two_);
    EXPECT_EQ(Stored("q/"), (Objects{{"a", "1"}}));
  }
}

TEST_F(MoveTest, AnErrorInsideASuccessIsRetried) {
  WriteObjects("", {{"a", "1"}});
  AddFault({.ops = {Op::kCopy}, .times = 1, .status = 200, .code = "InternalError"});
  Run(Move, "s3://bucket/a", "s3://bucket/b");
  EXPECT_EQ(Stored(""), (Objects{{"b", "1"}}));
}

TEST_F(MoveTest, ASourceThatChangedAfterItWasReadStays) {
  WriteFiles("in", two_);
  WriteObjects("p/", two_);
  WithModel([this](sim::Model& model) {
    model.SetHook([this, &model](const sim::Call& call) {
      if (call.op == Op::kPut && call.key == "up/a") disk_.Write("in/a", "9");
      if (call.op == Op::kHead && call.key == "p/a") model.Put("bucket", "p/a", "9");
    });
  });
  Run(Move, "in", "s3://bucket/up", recursive_);
  EXPECT_TRUE(FailedWith("in/a: it changed"));
  EXPECT_EQ(Files("in"), (Objects{{"a", "9"}}));
  Run(Move, "s3://bucket/p", "down", recursive_);
  EXPECT_TRUE(FailedWith("p/a: it changed"));
  EXPECT_EQ(Stored("p/"), (Objects{{"a", "9"}}));
}

TEST_F(MoveTest, EachSourceIsLookedAtOnce) {
  WriteObjects("p/", two_);
  EXPECT_EQ(Run(Move, "s3://bucket/p", "down", recursive_).removed, 2U);
  EXPECT_EQ(Requests(Op::kHead), 2);
}

TEST_F(MoveTest, ASourceThatChangesWhileItsDeleteIsThrottledStays) {
  for (const bool ignores_condition : {false, true}) {
    Serve("s3");
    WriteObjects("", {{"a", "1"}});
    AddFault({.ops = {Op::kDelete}, .key = "a", .times = 1});
    WithModel([ignores_condition](sim::Model& model) {
      model.quirks().ignores_if_match_on_delete = ignores_condition;
      model.SetHook([&model](const sim::Call& call) {
        if (call.op != Op::kDelete || call.key != "a") return;
        model.Put("bucket", "a", "2");
        model.SetHook(nullptr);
      });
    });
    Run(Move, "s3://bucket/a", "s3://bucket/b");
    EXPECT_TRUE(FailedWith("a: it changed")) << testing::PrintToString(errors_);
    EXPECT_EQ(Stored(""), (Objects{{"a", "2"}, {"b", "1"}}));
  }
}

TEST_F(MoveTest, NoMoveOfAListWritesOverAnother) {
  WriteFiles("in", {{"log", "0"}, {"log.1", "1"}});
  WriteObjects("", {{"log", "0"}, {"log.1", "1"}});
  for (const std::string top : {"in/", "s3://bucket/"}) {
    Job job(*this);
    MoveEach(
        job,
        {{Place(top + "log"), Place(top + "log.1")}, {Place(top + "log.1"), Place(top + "log.2")}},
        {});
    EXPECT_TRUE(job.progress().refused);
  }
  EXPECT_EQ(Files("in"), (Objects{{"log", "0"}, {"log.1", "1"}}));
  EXPECT_EQ(Stored(""), Files("in"));
}

// As through an access point, which gives a bucket a second name.
TEST_F(MoveTest, ASourceThatItsOwnCopyOverwroteStays) {
  WriteObjects("", {{"a", "1"}});
  WithModel([](sim::Model& model) {
    model.bucket("alias");
    model.SetHook([&model](const sim::Call& call) {
      if (call.op == Op::kCopy) model.Put("bucket", "a", "1");
    });
  });
  EXPECT_EQ(Run(Move, "s3://bucket/a", "s3://alias/a").failed, 1U);
  EXPECT_EQ(Stored(""), (Objects{{"a", "1"}}));
}

TEST_F(MoveTest, ALinkGoesAndWhatIsBehindItStays) {
  WriteFiles("other", two_);
  WriteFiles("in", {{"own", "0"}});
  Link("in/folder", "other");
  Link("in/to_own", "in/own");
  Link("file", "other/a");
  EXPECT_TRUE(Run(Move, "in/folder", "out", recursive_).refused);
  EXPECT_TRUE(Run(Move, "in/folder/", "out", recursive_).refused);
  Run(Move, "file", "out/");
  Run(Move, "in", "out", {.recursive = true, .filter = Excluding("*/b")});
  EXPECT_TRUE(std::filesystem::exists(disk_ / "in/folder/d/b"));
  Run(Move, "in", "out", recursive_);
  EXPECT_EQ(
      Files("out"),
      (Objects{
          {"file", "1"}, {"folder/a", "1"}, {"folder/d/b", "2"}, {"own", "0"}, {"to_own", "0"}}));
  EXPECT_EQ(Files("other"), two_);
  EXPECT_TRUE(std::filesystem::is_empty(disk_ / "in"));
  EXPECT_FALSE(std::filesystem::exists(disk_ / "file"));
}

TEST_F(MoveTest, ALinkInTheDestinationCannotOverwriteASource) {
  WriteFiles("in", two_);
  std::filesystem::create_directory(disk_ / "out");
  Link("out/a", "in/d/b");
  Run(Move, "in", "out", recursive_);
  EXPECT_TRUE(FailedWith("is inside the source"));
  EXPECT_EQ(Files("in"), two_);
}

TEST_F(MoveTest, WhatALinkInTheSourceLeadsToIsNotOverwritten) {
  WriteFiles("in", {{"a", "1"}});
  WriteFiles("out", {{"a", "old"}});
  for (const char* target : {"out/a", "out"}) {
    Link("in/z", target);
    EXPECT_GT(Run(Move, "in", "out", recursive_).failed, 0U);
    EXPECT_EQ(disk_.Read("out/a"), "old");
    std::filesystem::remove(disk_ / "in/z");
  }
}

TEST_F(MoveTest, WhatIsExcludedSkippedOrOnlyTriedStays) {
  WriteObjects("", {{"p/a", "1"}, {"p/b", "2"}, {"p/c", "3"}, {"p/d/", ""}});
  WriteFiles("out", {{"b", "old"}});
  Options options{.recursive = true, .dry_run = true, .no_clobber = true, .filter = Excluding("c")};
  EXPECT_EQ(Run(Move, "s3://bucket/p", "out", options).removed, 2U);
  EXPECT_EQ(Stored("p/").size() + Files("out").size(), 5U);
  options.dry_run = false;
  EXPECT_EQ(Run(Move, "s3://bucket/p", "out", options).removed, 2U);
  EXPECT_EQ(Stored("p/"), (Objects{{"b", "2"}, {"c", "3"}}));
  EXPECT_EQ(Files("out"), (Objects{{"a", "1"}, {"b", "old"}}));
}

class NoClobberTest : public FoldersTest {
 protected:
  static void CopyOne(Job& job, const Location& from, const Location& to, const Options& options) {
    Copy(job, {from}, to, options);
  }
};

TEST_F(NoClobberTest, ARivalThatWritesAfterTheLookWins) {
  WriteFiles("in", {{"small", "1"}, {"large", std::string(9U << 20U, 'x')}});
  WriteObjects("", {{"inside", "1"}});
  WithModel([](sim::Model& model) {
    model.SetHook([&model](const sim::Call& call) {
      const bool publishes = call.op == Op::kPut || call.op == Op::kCompleteUpload;
      if (publishes && call.key == "k") model.Put("bucket", "k", "rival");
    });
  });
  for (const char* source : {"in/small", "in/large", "s3://bucket/inside"}) {
    const Progress progress = Run(Move, source, "s3://bucket/k", {.no_clobber = true});
    EXPECT_EQ(progress.skipped, 1U) << source;
    EXPECT_EQ(progress.found + progress.failed, 0U) << source;
    EXPECT_EQ(Stored(""), (Objects{{"inside", "1"}, {"k", "rival"}}));
    WithModel([](sim::Model& model) { model.bucket("bucket").objects.erase("k"); });
  }
  EXPECT_EQ(Files("in").size(), 2U);
}

TEST_F(NoClobberTest, AStoreWithNoConditionsIsLookedAtWithAWarning) {
  WithModel([](sim::Model& model) { model.quirks().ignores_if_none_match = true; });
  WriteFiles("in", {{"a", "new"}, {"b", "new"}, {"c", "new"}});
  WriteObjects("", {{"b", "old"}});
  Run(CopyOne, "in", "s3://bucket", {.recursive = true, .no_clobber = true});
  EXPECT_EQ(Stored(""), (Objects{{"a", "new"}, {"b", "old"}, {"c", "new"}}));
  EXPECT_EQ(warnings_.size(), 1U);
  EXPECT_EQ(errors_, Names{});
}

TEST_F(NoClobberTest, ALookThatFailsIsNotTakenForAbsence) {
  WriteFiles("in", {{"a", "new"}});
  AddFault({.ops = {Op::kHead}, .status = 403});
  EXPECT_EQ(Run(CopyOne, "in/a", "s3://bucket/", {.no_clobber = true}).failed, 1U);
  EXPECT_EQ(Requests(Op::kPut), 0);
}

}  // namespace
}  // namespace tidegate::transfer
