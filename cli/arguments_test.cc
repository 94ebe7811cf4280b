#include "cli/arguments.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace tidegate::cli {
namespace {

using Words = std::vector<std::string>;

Words WordsOf(std::string_view line) {
  const auto pieces = internal::Split(line, ' ');
  return {pieces.begin(), pieces.end()};
}

Arguments Parse(std::string_view line) {
  Arguments arguments;
  ParseArguments(WordsOf(line), arguments).value();
  return arguments;
}

std::string Refusal(std::string_view line) {
  Arguments arguments;
  const Result<void> parsed = ParseArguments(WordsOf(line), arguments);
  return parsed ? "" : parsed.error().message();
}

TEST(ArgumentsTest, FlagsWorkOnEitherSideOfTheVerb) {
  for (const char* line : {"--json --region r -o timeout=1 --no-sign-request cp -r a b",
                           "cp a --json b --region=r -otimeout=1 --recursive --no-sign-request",
                           "--region r --json cp -o timeout=1 a b -r --no-sign-request"}) {
    const Arguments arguments = Parse(line);
    EXPECT_EQ(arguments.verb, Verb::kCopy);
    EXPECT_EQ(arguments.operands, (Words{"a", "b"}));
    EXPECT_TRUE(arguments.transfer.recursive && arguments.output.json) << line;
    EXPECT_EQ(arguments.settings.at(0),
              (Settings{{"region", "r"}, {"timeout", "1"}, {"skip_signature", "true"}}));
  }
}

TEST(ArgumentsTest, TheLastFilterThatMatchesDecides) {
  const transfer::Filter filter =
      Parse(
          "--exclude * sync --include *.csv a --exclude=old/* b --include old/?.csv --include ./d/")
          .transfer.filter;
  for (const char* key : {"a.csv", "x/y/a.csv", "old/a.csv", "old/é.csv", "d/e/f"}) {
    EXPECT_TRUE(filter.Takes(key)) << key;
  }
  for (const char* key : {"a.CSV", "a.csv.bak", "old/ab.csv", "x/d/f", "d"}) {
    EXPECT_FALSE(filter.Takes(key)) << key;
  }
}

TEST(ArgumentsTest, OperandsAreTakenLiterally) {
  EXPECT_EQ(Parse("cp [a,b] ls cp - -- -r --json").operands, WordsOf("[a,b] ls cp - -r --json"));
}

TEST(ArgumentsTest, OneSidesSettingBeatsTheSharedOneInAnySpelling) {
  const Arguments arguments =
      Parse("--endpoint-url old cp --dst-option AWS_ENDPOINT=x=y --endpoint-url new s3://a s3://b");
  EXPECT_EQ(arguments.settings.at(0), (Settings{{"endpoint", "new"}}));
  EXPECT_EQ(arguments.settings.at(1), (Settings{{"AWS_ENDPOINT", "x=y"}}));
}

TEST(ArgumentsTest, OneProvidersSettingReplacesNothingOfAnothers) {
  const Arguments arguments =
      Parse("cp --endpoint-url all -o azure_endpoint=own s3://a az://b gs://c");
  const Settings both = {{"endpoint", "all"}, {"azure_endpoint", "own"}};
  EXPECT_EQ(arguments.settings, (std::vector<Settings>{both, {{"azure_endpoint", "own"}}, both}));
}

TEST(ArgumentsTest, ARefusalNamesTheMistake) {
  const std::vector<std::pair<const char*, const char*>> cases = {
      {"copy a b", "unknown command 'copy'"},
      {"x cp a b", "unknown command 'x'"},
      {"--json", "no command"},
      {"cp a", "too few"},
      {"ls a b", "too many"},
      {"cat -r a", "cat has no flag -r"},
      {"-r cp a b", "unknown flag -r"},
      {"ls a --region", "--region needs a value"},
      {"cp --region= a b c/", "--region needs a value"},
      {"rm --region --json a", "--region needs a value"},
      {"cp a b ++", "./++"},
      {"ls a -o pacng=off", "pacing"},
      {"simulate", "--serve"},
      {"simulate --serve --port 65536", "--port"},
      {"simulate a --serve", "too many"},
      {"simulate a --limit rate=1", "need --serve"},
      {"simulate --serve --dialect ftp", "the dialects are s3"},
      {"commit t", "too few"},
      {"commit t f --id a", "--id needs --read-version"},
      {"commit t f --read-version -2", "--read-version takes"},
      {"commit t f --read-version 9223372036854775808", "--read-version takes"},
      {"cp a b --id a", "cp has no flag --id"},
      {"sync a b c", "too many"},
      {"sync a b --checksum --no-clobber", "do not go together"},
      {"cp a b --delete", "cp has no flag --delete"},
      {"cp a b --exclude /etc", "relative"},
      {"rm -r a --include x", "--exclude '*'"},
      {"rm -r a --include x --exclude y", "--exclude '*'"},
      {"sync --delete a b --include x", "--exclude '*'"},
      {"--dry-run ls a", "ls has no flag --dry-run"},
      {"check a b", "too many"},
      {"simulate --serve --seed 2", "for a scenario"},
      {"simulate a --seed x", "--seed"},
      {"simulate a --seed 5-2", "--seed"},
      {"simulate a --seed 1-2 --report a.svg", "one seed"},
      {"simulate a --show --json", "runs nothing"},
      {"simulate a --report a.txt", ".html or .svg"},
      {"demo --region r", "takes no settings"},
  };
  for (const auto& [line, phrase] : cases) {
    EXPECT_NE(Refusal(line).find(phrase), std::string::npos) << line << ": " << Refusal(line);
  }
}

TEST(ArgumentsTest, ARefusalNeverRepeatsAValue) {
  for (const char* line :
       {"ls a -o hunter2", "-o secret_access_key hunter2 ls a", "ls a -o =hunter2",
        "s3://id:hunter2@b", "-o secret_access_key= hunter2 ls a",
        "ls a -o secret_access_key:hunter2",
        "ls a -o secret_access_key:hunter2=", "ls a -o secret=hunter2", "ls a --secret=hunter2",
        "ls a -Osecret=hunter2", "cp a b --dst-option secret_access_key hunter2"}) {
    EXPECT_NE(Refusal(line), "") << line;
    EXPECT_EQ(Refusal(line).find("hunter2"), std::string::npos) << Refusal(line);
  }
}

}  // namespace
}  // namespace tidegate::cli
