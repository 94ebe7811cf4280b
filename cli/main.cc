#include <cstdlib>
#include <exception>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/bucket_verbs.h"
#include "cli/commands.h"
#include "cli/reporter.h"
#include "cli/small_verb.h"

namespace tidegate::cli {
namespace {

ExitCode Dispatch(const Arguments& arguments, Console& console) {
  switch (arguments.verb) {
    case Verb::kPrint:
      console.Print(internal::Trim(arguments.text));
      return kExitDone;
    case Verb::kCommit:
      return Commit(arguments, console);
    case Verb::kSimulate:
      return Simulate(arguments, console);
    case Verb::kServeModel:
      return ServeModel(arguments, console);
    case Verb::kServe:
      return ServeGateway(arguments, console);
    case Verb::kDemo:
      return RunDemo(console);
    case Verb::kDiskUsage:
      return RunSmallVerb(arguments, console, DiskUsage);
    case Verb::kPresign:
      return RunSmallVerb(arguments, console, Presign);
    case Verb::kUploads:
      return RunSmallVerb(arguments, console, Uploads);
    case Verb::kListBuckets:
      return RunSmallVerb(arguments, console, ListBuckets);
    case Verb::kMakeBucket:
      return RunSmallVerb(arguments, console, MakeBucket);
    case Verb::kRemoveBucket:
      return RunSmallVerb(arguments, console, RemoveBucket);
    default:
      return RunStoreVerb(arguments, console);
  }
}

ExitCode RefuseUsage(const Error& error, const Arguments& arguments, Console& console) {
  Reporter reporter(arguments, console);
  if (internal::IsOneOf(arguments.op, "cat cp run")) reporter.LeaveStdoutToData();
  reporter.OnRecord({.error = error});
  console.Flush();
  return kExitUsage;
}

// The Python package gives the further words on stdin, each with a NUL after it and then one more,
// since they may hold secrets and every user can read a command line.
void AddSupervisorsWords(std::vector<std::string>& words) {
  if (words != std::vector<std::string>{"serve", "--supervised"}) return;
  for (std::string word; std::getline(std::cin, word, '\0') && !word.empty();)
    words.push_back(word);
}

int Main(std::vector<std::string> words, Console& console) {
  AddSupervisorsWords(words);
  Arguments arguments;
  const Result<void> parsed = ParseArguments(words, arguments);
  if (!parsed) return RefuseUsage(parsed.error(), arguments, console);
  if (arguments.verb == Verb::kRun) return RunThroughGateway(arguments, console);
  const ExitCode code = Dispatch(arguments, console);
  const Result<void> printed = console.Finish();
  // Any other status would invite the caller to commit a second time.
  if (arguments.verb == Verb::kCommit && code == kExitDone) {
    if (!printed) console.Say("warning: the commit was made; " + printed.error().message());
    return kExitDone;
  }
  // An interrupt is how a server is meant to end.
  if (Interrupted() && arguments.verb != Verb::kServeModel) {
    console.Say("interrupted");
    return kExitInterrupted;
  }
  if (printed) return words.empty() ? kExitUsage : code;
  console.Say(printed.error().message());
  return code == kExitDone ? kExitFailed : code;
}

}  // namespace
}  // namespace tidegate::cli

#ifdef TIDEGATE_MIMALLOC
// mimalloc's own `new` aborts when memory runs out. Its `delete` frees what its malloc gives.
[[gnu::noinline]] void* operator new(std::size_t size) {
  void* memory = std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void* operator new[](std::size_t size) { return operator new(size); }
#endif

int main(int argc, char** argv) {
  tidegate::cli::PrepareProcess();
  tidegate::cli::Console console;
  try {
    return tidegate::cli::Main({argv + 1, argv + argc}, console);
  } catch (const std::exception& exception) {
    console.Say(tidegate::internal::Printable(exception.what()));
    return tidegate::cli::kExitFailed;
  }
}
