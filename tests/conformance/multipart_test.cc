// The upload handle.

#include <utility>

#include "tests/conformance/conformance.h"

namespace tidegate::test {
namespace {

using Parts = std::vector<UploadedPart>;

// False if the store has such uploads. Otherwise checks that it refuses each way to one.
bool RefusesUploads(const Store& store, const Abilities& can) {
  EXPECT_EQ(store.traits().max_parts > 0, can.resumes_uploads);
  if (can.resumes_uploads) return false;
  EXPECT_TRUE(Fails(store.BeginUpload("a"), Code::kUnsupported));
  EXPECT_TRUE(Fails(store.ResumeUpload("a", "id"), Code::kUnsupported));
  EXPECT_TRUE(Fails(store.ListUploads(), Code::kUnsupported));
  return true;
}

TEST_P(Conformance, AnotherClientTakesUpAnUploadAndAddsPartsInAnyOrder) {
  if (RefusesUploads(store(), can())) return;
  const Bytes first = Pattern(part_size(), 1);
  UploadOptions options{.content_type = "text/csv", .metadata = {{"note", "a, b: 50%"}}};
  if (!can().metadata) {
    EXPECT_TRUE(Fails(store().BeginUpload("a", std::exchange(options, {})), Code::kUnsupported));
  }
  std::string id;
  Parts parts;
  {
    const MultipartUpload begun = Open().BeginUpload("d/a b", options).Wait().value();
    id = begun.id();
    parts.push_back(begun.PutPart(7, "end").Wait().value());
    ASSERT_TRUE(Succeeds(begun.PutPart(9, "left out")));
    ASSERT_TRUE(Succeeds(begun.PutPart(2, "replaced")));
  }
  EXPECT_EQ(ListAll(), Keys());
  EXPECT_TRUE(Fails(store().Head("d/a b"), Code::kNotFound));

  const MultipartUpload upload = Open("/d").ResumeUpload("a b", id).value();
  parts.push_back(upload.PutPart(2, first).Wait().value());
  const Parts listed = upload.ListParts().Wait().value();
  ASSERT_EQ(listed.size(), 3U);
  EXPECT_EQ(listed[0], parts[1]);
  EXPECT_EQ(listed[1], parts[0]);
  EXPECT_EQ(listed[2].size, 8U);

  const std::string revision = upload.Complete(parts).Wait().value().revision;
  const GetResult got = store().Get("d/a b").Wait().value();
  EXPECT_TRUE(got.bytes.view() == std::string(first.view()) + "end");
  EXPECT_EQ(got.info.revision, revision);
  EXPECT_EQ(got.info.content_type, options.content_type);
  EXPECT_EQ(got.info.metadata, options.metadata);
  EXPECT_EQ(ListAll(), Keys{"d/a b"});
  if (can().lists_uploads) {
    EXPECT_TRUE(store().ListUploads().Wait().value().empty());
  }
}

TEST_P(Conformance, ACompletionWhoseConditionFailsLeavesTheUploadOpen) {
  if (RefusesUploads(store(), can())) return;
  const std::string old = Put("a", "old");
  const MultipartUpload upload = store().BeginUpload("a").Wait().value();
  const Parts parts = {upload.PutPart(1, "new").Wait().value()};
  EXPECT_TRUE(Fails(upload.Complete(parts, {Condition::Absent()}),
                    can().put_if_absent ? Code::kAlreadyExists : Code::kUnsupported));
  EXPECT_EQ(Read("a"), "old");
  const Condition holds = can().put_if_unchanged ? Condition::Unchanged(old) : Condition();
  const std::string revision = upload.Complete(parts, {holds}).Wait().value().revision;
  EXPECT_EQ(Read("a"), "new");

  // As a process does that died before it could note its success.
  const auto again = Open().ResumeUpload("a", upload.id()).value().Complete(parts, {holds}).Wait();
  if (GetParam().medium == Medium::kMemory || GetParam().medium == Medium::kFile ||
      !can().metadata) {
    EXPECT_TRUE(Fails(again, Code::kNotFound));
  } else {
    EXPECT_EQ(again.value().revision, revision);
  }
}

TEST_P(Conformance, UnfinishedUploadsAreListedAndAborted) {
  if (RefusesUploads(store(), can())) return;
  Put("d/a", "old");
  std::vector<MultipartUpload> uploads;
  for (const char* key : {"d/a", "d/ab+ %/c", "d/b"}) {
    uploads.push_back(store().BeginUpload(key).Wait().value());
    ASSERT_TRUE(Succeeds(uploads.back().PutPart(1, "part")));
  }
  if (!can().lists_uploads) {
    EXPECT_TRUE(Fails(store().ListUploads(), Code::kUnsupported));
    EXPECT_TRUE(Fails(uploads[0].Abort(), Code::kUnsupported));
    return;
  }
  const Store folder = Open("/d");
  const auto listed = folder.ListUploads("a").Wait().value();
  ASSERT_EQ(listed.size(), 2U);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    EXPECT_EQ("d/" + listed[i].key, uploads[i].key());
    EXPECT_TRUE(uploads[i].id().starts_with(listed[i].id));
    EXPECT_NE(listed[i].started.time_since_epoch().count(), 0);
    const MultipartUpload found = folder.ResumeUpload(listed[i].key, listed[i].id).value();
    EXPECT_EQ(found.ListParts().Wait().value().size(), 1U);
    EXPECT_TRUE(Succeeds(found.Abort()));
  }
  EXPECT_TRUE(Fails(uploads[0].PutPart(2, "late"), Code::kNotFound));
  EXPECT_TRUE(Fails(uploads[0].ListParts(), Code::kNotFound));
  EXPECT_EQ(store().ListUploads().Wait().value().size(), 1U);
  for (const MultipartUpload& upload : uploads) EXPECT_TRUE(Succeeds(upload.Abort()));
  EXPECT_TRUE(store().ListUploads().Wait().value().empty());
  EXPECT_EQ(Read("d/a"), "old");
}

TEST_P(Conformance, AnUploadTakesManyPartsOrAnEmptyOne) {
  if (RefusesUploads(store(), can())) return;
  // More than GCS composes at once, where parts may be small.
  for (const int count : {0, store().traits().min_part_size == 1 ? 40 : 1}) {
    const MultipartUpload upload = store().BeginUpload("a").Wait().value();
    std::vector<Future<UploadedPart>> sent = {upload.PutPart(count + 1, count == 0 ? "" : "!")};
    std::string expected = count == 0 ? "" : "!";
    for (int number = count; number > 1; --number) {
      expected.insert(0, std::to_string(number));
      sent.push_back(upload.PutPart(number, std::to_string(number)));
    }
    Parts parts;
    for (const auto& part : sent) parts.push_back(part.Wait().value());
    ASSERT_TRUE(Succeeds(upload.Complete(parts)));
    EXPECT_EQ(Read("a"), expected);
  }
}

TEST_P(Conformance, AnUploadRefusesBadArguments) {
  if (RefusesUploads(store(), can())) return;
  EXPECT_TRUE(Fails(store().BeginUpload(""), Code::kInvalidArgument));
  const MultipartUpload upload = store().BeginUpload("a").Wait().value();
  for (const std::string& id :
       {std::string(), std::string("../x,y"), std::string("%0A"), upload.id() + ",z"}) {
    EXPECT_TRUE(Fails(store().ResumeUpload("a", id), Code::kInvalidArgument)) << id;
  }
  EXPECT_TRUE(Fails(upload.PutPart(0, "x"), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(upload.PutPart(store().traits().max_parts + 1, "x"), Code::kInvalidArgument));
  const UploadedPart part = upload.PutPart(1, "x").Wait().value();
  EXPECT_TRUE(Fails(upload.Complete({}), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(upload.Complete({part, part}), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(upload.Complete({{1, 1, "no tag"}}), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(upload.Complete({part}, {Condition::Changed("r")}), Code::kInvalidArgument));
  EXPECT_TRUE(Fails(upload.Complete({{1, 2, part.tag}}), Code::kInvalidArgument));
  EXPECT_FALSE(upload.Complete({{2, 1, part.tag}}).Wait());
  EXPECT_FALSE(store().ResumeUpload("b", upload.id()).value().Complete({part}).Wait());
  EXPECT_EQ(ListAll(), Keys());
  EXPECT_TRUE(Succeeds(upload.Complete({part})));
}

}  // namespace
}  // namespace tidegate::test
