// The readers of what people type and save, and of single values in replies.

#include <algorithm>
#include <map>

#include "auth/token_service.h"
#include "base/json.h"
#include "base/text.h"
#include "base/xml.h"
#include "commit/actions.h"
#include "config/settings_table.h"
#include "providers/azure/auth/azure_signer.h"
#include "providers/azure/azure_account.h"
#include "providers/gcs/auth/google_account.h"
#include "providers/s3/auth/aws_keys.h"
#include "providers/s3/auth/aws_profiles.h"
#include "sim/rule_text.h"
#include "sim/scenario/scenario.h"
#include "tests/fuzz/targets.h"

namespace tidegate::fuzz {
namespace {

namespace in = internal;
using Text = std::string_view;

bool Holds(Text text, Text part) { return text.find(part) != Text::npos; }

std::string WithCrLf(Text text) {
  std::string out;
  for (const char c : text) out += c == '\n' ? std::string("\r\n") : std::string(1, c);
  return out;
}

bool ReadUrl(Text text) {
  const auto url = in::ParseStoreUrl(text);
  if (!Accepted(url)) return false;
  const auto again = in::ParseStoreUrl(url->ToString());
  Require(again && again->scheme == url->scheme && again->bucket == url->bucket &&
              again->path == url->path && again->host == url->host &&
              again->revision == url->revision,
          "a URL's normal form names the same place");
  return true;
}

bool ReadEndpoint(Text text) {
  const auto endpoint = in::ParseEndpoint(text);
  if (!Accepted(endpoint)) return false;
  const std::string normal = endpoint->ToString();
  const auto again = in::ParseEndpoint(normal);
  Require(again && again->ToString() == normal, "an endpoint's normal form is stable");
  Require(!in::HasControlCharacter(normal) && normal.find_first_of(" @?#") == Text::npos,
          "an endpoint is safe in a request line");
  return true;
}

// A URL, and then NAME=VALUE on each line.
bool ReadSettings(Text text) {
  const auto lines = in::Split(text, '\n');
  const auto url = in::ParseStoreUrl(lines.front());
  if (!url) return false;
  std::map<std::string, std::string> given;
  for (const Text line : lines) {
    const std::size_t equals = line.find('=');
    if (equals == Text::npos) continue;
    const auto key = in::FindSetting(line.substr(0, equals));
    // These would open whatever file the input names.
    if (key && Holds(key->setting->name, "ca_")) continue;
    given.emplace(line.substr(0, equals), line.substr(equals + 1));
  }
  const auto settings = in::ResolveSettings(*url->scheme, given, {});
  if (!Accepted(settings)) return false;
  Require(settings->part_size > 0 && settings->retry.timeout > in::Duration::zero(),
          "sizes and time limits are positive");
  Require(!in::HasControlCharacter(settings->connection.user_agent + settings->bearer_token),
          "a setting is safe in a header");
  return url->scheme != &in::kAzureScheme || Accepted(in::azure::FindAccount(*url, *settings, {}));
}

std::string Flatten(const Result<in::IniFile>& file) {
  if (!file) return file.error().message();
  std::string out;
  for (const auto& [name, section] : *file) {
    for (const auto& [key, value] : section.values) {
      out += fmt::format("[{}] {}: {}={}\n", name, value.line, key, value.text);
    }
  }
  return out;
}

bool ReadProfiles(Text bytes) {
  const std::string text = in::DecodeText(bytes);
  const auto file = in::ParseIni(text, "file");
  if (!Holds(text, "\r")) {
    Require(Flatten(in::ParseIni("\xEF\xBB\xBF" + WithCrLf(text), "file")) == Flatten(file),
            "a BOM and CRLF change nothing");
  }
  if (!Accepted(file)) {
    const std::string& message = file.error().message();
    Require(message.starts_with("file:") && !Holds(message, "hush"),
            "an error gives the place and none of the text");
    return false;
  }
  const in::aws::ProfileFiles files{{in::aws::FileKind::kCredentials, "file", *file},
                                    {in::aws::FileKind::kConfig, "file", *file}};
  for (const Text name : {"default", "dev"}) {
    const in::aws::Profile profile = files.Find(name);
    for (const in::aws::Section& section : {profile.credentials, profile.config}) {
      if (!section.exists() || !section.HasKeys()) continue;
      const auto keys = section.Keys();
      Require(!Accepted(keys) || !in::HasControlCharacter(keys->key_id + keys->token),
              "keys are safe in a header");
    }
  }
  return true;
}

// Each seed's secrets hold "hush".
bool AcceptedKeys(const Result<Credentials>& keys) {
  if (Accepted(keys)) {
    Require(!in::HasControlCharacter(keys->key_id + keys->token), "keys are safe in a header");
    return true;
  }
  Require(!Holds(keys.error().message(), "hush"), "an error holds no secret");
  return false;
}

bool ReadAwsKeys(Text text) {
  const bool process = AcceptedKeys(ParseJsonKeys(text, in::aws::JsonDialect::kProcess, "it"));
  return AcceptedKeys(ParseJsonKeys(text, in::aws::JsonDialect::kMetadata, "it")) || process;
}

bool ReadAzureKeys(Text text) {
  const bool key = AcceptedKeys(in::azure::ReadAccountKey(text, "it"));
  const bool bearer = AcceptedKeys(in::azure::ReadBearerToken(text, "it"));
  const auto sas = in::azure::ReadSas(text, "it");
  if (!Accepted(sas)) return key || bearer;
  Require(!in::azure::SasFields(*sas).empty(), "a SAS has fields");
  return true;
}

bool ReadGoogleAccount(Text bytes) {
  const auto account = in::google::ParseAccount(in::DecodeText(bytes));
  if (!Accepted(account)) return false;
  const in::Request& request = account->token_request;
  Require(!request.host.empty() && !in::HasControlCharacter(request.host + request.Target()),
          "the token's address is safe in a request");
  return true;
}

bool ReadToken(Text text) {
  const in::Outcome refusal = in::JudgeTokenReply({400, {}, std::string(text)}, {"hush"});
  Require(refusal.verdict != in::Verdict::kOk, "a 400 is no success");
  return AcceptedKeys(in::ReadTokenReply({200, {}, std::string(text)}, sim::kVirtualEpoch));
}

bool ReadActions(Text text) {
  Accepted(in::ParseCommit(text));
  const auto proposal = in::ParseProposal(text);
  if (!Accepted(proposal)) return false;
  const auto read = in::ParseCommit(in::ComposeCommit({{&*proposal, "id"}}, "txn", {}));
  const in::Effects& meant = proposal->effects;
  Require(read && read->added == meant.added && read->removed == meant.removed &&
              read->transactions == meant.transactions && read->domains == meant.domains &&
              read->changes_metadata == meant.changes_metadata &&
              read->ids == std::set<std::string>{"id"},
          "a commit reads back as it was proposed");
  return true;
}

bool ReadScenario(Text text) {
  const auto scenario = sim::ParseScenario("file", text);
  if (Accepted(scenario)) return true;
  Require(scenario.error().message().starts_with("file:"), "an error gives the place");
  return false;
}

bool ReadRule(Text text) {
  const bool limit = Accepted(sim::ParseLimit(text));
  return Accepted(sim::ParseFault(text)) || limit;
}

bool ReadDate(Text text) {
  const auto time = in::ParseIsoTime(text);
  if (!time) return in::ParseHttpDate(text).has_value();
  // An offset may carry a time out of the years that are read.
  if (time->time_since_epoch().count() < 0 || *time > in::ParseIsoTime("2200-01-01T00:00:00Z")) {
    return true;
  }
  Require(
      in::ParseIsoTime(in::FormatIsoTime(*time)) == std::chrono::floor<std::chrono::seconds>(*time),
      "a time reads back to the second");
  return true;
}

bool ReadDocument(Text text) {
  Require(in::PercentDecode(in::PercentEncode(text)) == text, "percent-encoding reads back");
  Require(in::Printable(in::Printable(text)) == in::Printable(text), "escaping is stable");
  const auto quoted = in::ParseJson(in::QuoteJson(text));
  Require(quoted && (quoted->text == text || !in::IsUtf8(text)), "text stays text in JSON");
  const auto escaped = in::ParseXml("<a>" + in::EscapeXml(text) + "</a>");
  Require(escaped && (escaped->text == text || text.find('\0') != Text::npos),
          "text stays text in XML");
  const bool json = in::ParseJson(text).has_value();
  return in::ParseXml(text).has_value() || json;
}

std::vector<std::string> SettingsSeeds() {
  return {
      "s3://b\nendpoint=http://h:9000/p/\nAWS_REGION=eu-west-1\npart_size=64MiB\ntimeout=30s\n"
      "allow_http=True\nuser_agent=me/1\nproxy_url=http://u:p@h:3128",
      "gs://b\npacing=classic\naimd_write_max_rate=1e3\nlance_aimd_decrease_factor=0.5\n"
      "client_retry_timeout=1.5m\nclient_retry_max_backoff_ms=15000\nbearer_token=t",
      "az://b\nconnection_string=DefaultEndpointsProtocol=https;AccountName=a;AccountKey=aHVzaA==;"
      "EndpointSuffix=core.windows.net\nmax_bytes_per_second=1.5GB",
      "az://b\nconnection_string=BlobEndpoint=http://h/a;SharedAccessSignature=sv=1&sig=hush",
  };
}

std::vector<std::string> GoogleSeeds() {
  return {
      R"({"type":"authorized_user","client_id":"i","client_secret":"hush","refresh_token":"hush"})",
      R"({"type":"service_account","client_email":"a@b.test","private_key_id":"1",)"
      R"("private_key":"hush","token_uri":"https://t.test/token"})",
      R"({"type":"external_account","audience":"a","subject_token_type":"t",)"
      R"("token_url":"https://t.test/v1/token","credential_source":{"url":"http://h.test/t?a=b",)"
      R"("headers":{"Metadata":"True"},"format":{"type":"json","subject_token_field_name":"f"}},)"
      R"("service_account_impersonation_url":"https://i.test/v1/a:generateAccessToken"})",
      R"({"type":"impersonated_service_account","delegates":["d"],)"
      R"("service_account_impersonation_url":"https://i.test/v1/a:generateAccessToken",)"
      R"("source_credentials":{"type":"authorized_user","client_id":"i","client_secret":"hush",)"
      R"("refresh_token":"hush"}})",
  };
}

std::vector<std::string> ActionSeeds() {
  return {
      R"({"add":{"path":"a%20b","partitionValues":{"d":null},"size":1,"modificationTime":2,)"
      R"("dataChange":true,"stats":"{}"}})"
      "\n"
      R"({"txn":{"appId":"x","version":3}})",
      R"({"commitInfo":{"operation":"DELETE","n":[1.5e3,{}],"tidegateIds":["a"]}})"
      "\r\n# why\r\n"
      R"({"remove":{"path":"a","dataChange":true}})",
      R"({"protocol":{"minReaderVersion":1,"minWriterVersion":2}})"
      "\n"
      R"({"metaData":{"id":"i","format":{"provider":"parquet"},"partitionColumns":["d"],)"
      R"("schemaString":"{\"type\":\"struct\",\"fields\":[{\"name\":\"d\",)"
      R"(\"type\":\"decimal(3,1)\",\"nullable\":true,\"metadata\":{}}]}",)"
      R"("configuration":{"a":"b"}}})"
      "\n"
      R"({"add":{"path":"a","partitionValues":{"d":"1.5"},"size":1,"modificationTime":2,)"
      R"("dataChange":true}})",
  };
}

std::vector<std::string> ScenarioSeeds() {
  std::vector<std::string> seeds;
  for (const auto& shipped : sim::ShippedScenarios()) seeds.emplace_back(shipped.text);
  return seeds;
}

}  // namespace

std::vector<Target> TextTargets() {
  return {
      {"url", ReadUrl,
       Seeds({"S3://bucket/a b?#%", "abfss://c@acct.dfs.core.windows.net/p", "file:///tmp/a",
              "hf://datasets/o/r@refs/pr/1/p", "hf://models/o/r@a%2Fb/p", "goosefs://m:9200/b/k",
              "memory://m/k", "./a:b"})},
      {"endpoint", ReadEndpoint,
       Seeds({"https://Host.test:443/a%20b/", "http://[::1]:9000", "127.0.0.1:9000/p"})},
      {"settings", ReadSettings, SettingsSeeds, 100},
      {"profiles", ReadProfiles,
       Seeds({"[default] # mine\naws_access_key_id = id\nAWS_SECRET_ACCESS_KEY=hush#= ; c\n",
              "[profile dev]\n\taws_access_key_id: 'id'\n\taws_secret_access_key = hush\ns3 =\n"
              "  endpoint_url = http://h\ncredential_process = a\n  --b=c",
              std::string("\xFF\xFE[\0a\0]\0\n\0b\0=\0\x3D\xD8\x00\xDE", 18)})},
      {"aws_keys", ReadAwsKeys,
       Seeds({R"({"Version":1,"AccessKeyId":"i","SecretAccessKey":"hush","SessionToken":"hush",)"
              R"("Expiration":"2026-03-03T10:00:00Z"})",
              R"({"Code":"Success","AccessKeyId":"i","SecretAccessKey":"hush","Token":"hush"})"})},
      {"azure_keys", ReadAzureKeys,
       Seeds({"hushhush", "?sv=2022-11-02&se=2026-03-03T10%3A00%3A00Z&sig=hush%2B",
              "\"https://a.blob.test/c?sp=r&sig=hush\"", "Bearer hush.hush"})},
      {"google_account", ReadGoogleAccount, GoogleSeeds},
      {"token_reply", ReadToken,
       Seeds({R"({"access_token":"hush","expires_in":3599})",
              R"({"access_token":"hush","expires_on":"1772532000"})",
              R"({"error":"invalid_grant","error_description":"bad hush\r\nmore"})"})},
      {"actions", ReadActions, ActionSeeds, 500},
      {"scenario", ReadScenario, ScenarioSeeds, 300},
      {"rule", ReadRule,
       Seeds({"rate=300,class=write+list,burst=3,window=1s,schedule=60s:350+2m:3500",
              "op=put+get,times=3,effect=cut_body,bytes=64KiB,delay=500ms,header=a:b"}),
       300},
      {"date", ReadDate,
       Seeds({"Tue, 03 Mar 2026 10:00:00 GMT", "2026-03-03T10:00:00.123456789+01:30"})},
      {"document", ReadDocument,
       Seeds({R"({"a":[1,-2.5e3,true,null,"\u00e9\n"],"b":{}})",
              R"(<?xml version="1.0"?><s:a b="c"><d>&amp;&#13;</d><![CDATA[x]]></s:a>)"})},
  };
}

}  // namespace tidegate::fuzz
