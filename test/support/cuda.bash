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
  [[ -e $WORK/libcuda.so.1 ]] || install "$VRAMFS_TOOLS/mock/libcuda.so.1" "$WORK"
  export LD_LIBRARY_PATH=$WORK ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0
}
