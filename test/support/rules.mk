# The mock of libcuda. It is never sanitized, since Python loads it too. With -Bsymbolic its calls
# of its own functions bypass a preloaded library, as those of NVIDIA's driver do.

MOCK_CUDA := $(BUILD)/test/tools/mock/libcuda.so.1
MOCK_CUDA_OBJECTS := $(call objects,test/support/mocks/cuda)

$(MOCK_CUDA_OBJECTS): SANITIZER_FLAGS :=
$(MOCK_CUDA_OBJECTS): OWN_FLAGS += -fPIC

$(MOCK_CUDA): $(MOCK_CUDA_OBJECTS)
	@mkdir -p $(@D)
	$(CC) -pthread $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-Bsymbolic -o $@ $^ -lOpenCL -ldl

test-programs: $(MOCK_CUDA)
