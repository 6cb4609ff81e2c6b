#!/usr/bin/env bats
# The options that every sanitized test runs with.

load ../../support/helpers

build_thread_local() {
  cc -shared -fPIC -DLIBRARY -o thread-local.so "$BATS_TEST_DIRNAME/thread-local.c"
  cc -fsanitize=address -o thread-local "$BATS_TEST_DIRNAME/thread-local.c" -ldl
}

@test "sanitizers: the leak check survives thread-local storage 16 bytes into a page" {
  build_thread_local
  exits 0 setarch -R ./thread-local
  lists reports
}

@test "sanitizers: a leak is reported, with a status of its own" {
  build_thread_local
  exits 86 setarch -R ./thread-local leak
  matches "$(cat reports/*)" 'Direct leak of 77 byte'
  rm reports/*
}
