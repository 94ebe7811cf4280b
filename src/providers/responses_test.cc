// Each provider's verdicts on its rows of tests/data/responses.jsonl. The replies are rebuilt from
// the providers' documentation, and their verdicts model-labelled.

#include <gtest/gtest.h>

#include <fstream>
#include <functional>
#include <map>

#include "base/json.h"
#include "providers/azure/azure_container.h"
#include "providers/gcs/gcs_session.h"
#include "providers/huggingface/verdict.h"
#include "providers/s3/s3_verdict.h"

namespace tidegate::internal {
namespace {

struct Row {
  std::string provider;
  // get, head, list, put, put_if_absent, put_if_match, copy, upload_part, complete_upload, delete
  // or delete_batch.
  std::string operation;
  Response response;

  Condition condition() const {
    if (operation == "put_if_absent") return Condition::Absent();
    return operation == "put_if_match" ? Condition::Unchanged("1") : Condition();
  }
};

Outcome JudgeS3Row(const Row& row) {
  const std::map<std::string, std::string_view> roots = {
      {"complete_upload", "CompleteMultipartUploadResult"},
      {"copy", "CopyObjectResult"},
      {"list", "ListBucketResult"},
      {"delete_batch", "DeleteResult"}};
  const auto root = roots.find(row.operation);
  XmlElement document;
  Outcome outcome = JudgeS3Reply(
      row.response, {root == roots.end() ? "" : root->second, row.condition()}, document);
  if (document.name != "DeleteResult") return outcome;
  // A key's final error is that key's result, and leaves the batch a success.
  const Outcome key = JudgeS3KeyError(row.response, document["Error"]);
  return key.verdict == Verdict::kPermanent ? outcome : key;
}

Outcome JudgeHubRow(const Row& row) {
  return hub::JudgeHubReply(row.response, row.condition().kind() != Condition::Kind::kNone);
}

struct RowJudge {
  std::string provider;
  int rows = 0;
  std::function<Outcome(const Row&)> judge;
};

void PrintTo(const RowJudge& judge, std::ostream* out) { *out << judge.provider; }

std::vector<RowJudge> RowJudges() {
  return {
      {"s3", 35, JudgeS3Row},
      {"oss", 8, JudgeS3Row},
      {"cos", 6, JudgeS3Row},
      {"tos", 5, JudgeS3Row},
      {"hf", 8, JudgeHubRow},
      {"gcs", 15, [](const Row& row) { return gcs::JudgeReply(row.response, row.condition()); }},
      {"azure", 17,
       [](const Row& row) { return azure::JudgeReply(row.response, row.condition()); }},
  };
}

std::vector<JsonValue> ResponseTable() {
  std::ifstream file(TIDEGATE_SOURCE_DIR "/tests/data/responses.jsonl");
  std::vector<JsonValue> table;
  for (std::string line; std::getline(file, line);) table.push_back(ParseJson(line).value());
  return table;
}

Row ReadRow(const JsonValue& line) {
  Row row{line["provider"].text,
          line["operation"].text,
          {.status = std::stoi(line["status"].text), .body = line["body"].text}};
  for (const JsonValue& header : line["headers"].children) {
    row.response.headers.Set(header.name, header.text);
  }
  return row;
}

using Responses = testing::TestWithParam<RowJudge>;

TEST_P(Responses, EveryRowGetsItsVerdictAndItsHint) {
  const std::map<std::string, Verdict> verdicts = {{"ok", Verdict::kOk},
                                                   {"not_found", Verdict::kNotFound},
                                                   {"conflict", Verdict::kConflict},
                                                   {"permanent", Verdict::kPermanent},
                                                   {"transient", Verdict::kTransient},
                                                   {"throttled", Verdict::kThrottled},
                                                   {"key_throttled", Verdict::kKeyThrottled},
                                                   {"auth_expired", Verdict::kAuthExpired},
                                                   {"clock_skew", Verdict::kClockSkew}};
  int rows = 0;
  for (const JsonValue& line : ResponseTable()) {
    if (line["provider"].text != GetParam().provider) continue;
    SCOPED_TRACE(line["id"].text);
    ++rows;
    const Outcome outcome = GetParam().judge(ReadRow(line));
    EXPECT_EQ(outcome.verdict, verdicts.at(line["expect"].text));
    const auto hint = outcome.error ? outcome.error->retry_after() : std::nullopt;
    EXPECT_EQ(hint ? std::to_string(hint->count()) : "", line["retry_after_ms"].text);
    EXPECT_EQ(outcome.ignore_hint, line["id"].text.starts_with("s3-minio") && hint);
  }
  EXPECT_EQ(rows, GetParam().rows);
}

INSTANTIATE_TEST_SUITE_P(Each, Responses, testing::ValuesIn(RowJudges()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace tidegate::internal
