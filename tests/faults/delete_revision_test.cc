#include "api/delete_revision.h"

#include "tests/faults/rig.h"

namespace tidegate::sim {
namespace {

using internal::DeleteRevision;

class RevisionDeletes : public Rig, public testing::WithParamInterface<std::string> {
 protected:
  RevisionDeletes() : Rig(test::ProfileNamed(GetParam())) {}

  // With no endpoint, S3 is AWS.
  const Store store = GetParam() == "s3" ? Open({{"endpoint", ""}}) : Open();
  const std::string revision = store.Put("a", "old").Wait().value().revision;
};

TEST_P(RevisionDeletes, AnotherRevisionStays) {
  const std::string newer = store.Put("a", "new").Wait().value().revision;
  EXPECT_TRUE(Fails(DeleteRevision(store, "a", revision).Wait(), Code::kPreconditionFailed));
  EXPECT_EQ(Stored("a"), "new");
  EXPECT_TRUE(Succeeds(DeleteRevision(store, "a", newer).Wait()));
  EXPECT_FALSE(Stored("a"));
}

TEST_P(RevisionDeletes, ALostReplyIsASuccessWhateverTheRepeatIsTold) {
  for (const int status : {404, 412}) {
    const std::string current = store.Put("a", "new").Wait().value().revision;
    model.AddFault({.ops = {Op::kDelete}, .times = 1, .effect = Effect::kLoseReply});
    model.AddFault({.ops = {Op::kDelete}, .times = 1, .status = status});
    EXPECT_TRUE(Succeeds(DeleteRevision(store, "a", current).Wait())) << status;
    EXPECT_FALSE(Stored("a"));
  }
}

INSTANTIATE_TEST_SUITE_P(Stores, RevisionDeletes, testing::Values("s3", "gcs", "azure"));

using S3RevisionDeletes = Rig;

TEST_F(S3RevisionDeletes, ABucketWithoutTheConditionGetsAPlainDelete) {
  const auto conditional = [](const Call& call) { return !call.Header("if-match").empty(); };
  model.AddFault({.when = conditional, .status = 501});
  for (const Store& store : {Open(), Open({{"endpoint", ""}})}) {
    const std::string revision = store.Put("a", "x").Wait().value().revision;
    EXPECT_TRUE(Succeeds(DeleteRevision(store, "a", revision).Wait()));
    EXPECT_FALSE(Stored("a"));
  }
  EXPECT_EQ(model.counts().faulted, 1);
}

}  // namespace
}  // namespace tidegate::sim
