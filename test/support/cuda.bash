# Mounts whose daemon can import CUDA memory. With no GPU, CUDA and OpenCL's import are mocks.

# mount_importing SIZE [OPTION...]
mount_importing() {
  if [[ $DEVICE == cpu ]]; then
    mock_cuda
    LD_PRELOAD=$WORK/libcuda.so.1 mount_sized "$@"
  else
    mount_sized "$@"
  fi
}

mock_cuda() {
  [[ -e $WORK/libcuda.so.1 ]] ||
    build_library "$SUPPORT/mocks/mock-cuda.c" "$WORK/libcuda.so.1" \
      -I"$SOURCE_ROOT/src" -Wl,-soname,libcuda.so.1 -lOpenCL
  export LD_LIBRARY_PATH=$WORK ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
}
