// libstdc++ 12 gave this one function a new symbol version. With a definition of their own, the
// module and the command also load with libstdc++ 11, as on Red Hat 9 and Amazon Linux 2023.

#include <pthread.h>

#include <condition_variable>
#include <mutex>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 12
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void std::condition_variable::wait(std::unique_lock<std::mutex>& lock) {
  pthread_cond_wait(native_handle(), lock.mutex()->native_handle());
}
#endif
