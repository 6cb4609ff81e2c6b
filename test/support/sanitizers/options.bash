# Sourced by the unit runner and by the mount tests.

# export_sanitizer_options DIR [OPTION]: DIR holds the suppression files.
export_sanitizer_options() {
  # A status that no program under test gives, so that a report never passes for a due failure.
  local common=exitcode=86:print_suppressions=0${2:+:$2}
  # The runtimes of GCC 13 and older misread a library's thread-local storage if it falls 16 bytes
  # into a page, and the leak check then crashes. It finds that storage without the interceptor.
  common+=:intercept_tls_get_addr=0
  # LLVM can replace the alternate signal stack, and ASan then fails to unmap it at a thread's end.
  export ASAN_OPTIONS=$common:use_sigaltstack=0:suppressions=$1/address.supp
  export LSAN_OPTIONS=$common:suppressions=$1/leak.supp
  export UBSAN_OPTIONS=$common:print_stacktrace=1
  # A rename may turn a parent into a child, which reverses the order of their locks.
  export TSAN_OPTIONS=$common:suppressions=$1/thread.supp:detect_deadlocks=0
}
