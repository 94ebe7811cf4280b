// The verb presign.

#include "base/url_secrets.h"
#include "cli/small_verb.h"

namespace tidegate::cli {

internal::Status Presign(const SmallVerb& run) {
  if (run.location.names_folder()) {
    return internal::InvalidArgument("{} is a folder; a link is for one object", run.location.text);
  }
  const PresignOptions& options = run.arguments.presign;
  TG_ASSIGN(const std::string link, run.job.Wait(run.store().Presign(run.location.key, options)));
  run.Print(link, {{"url", internal::HideSecrets(run.location.text)},
                   {"presigned_url", link},
                   {"expires_in", static_cast<std::uint64_t>(options.expires_in.count())}});
  return {};
}

}  // namespace tidegate::cli
