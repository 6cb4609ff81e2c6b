FAULTY := $(BUILD)/test/tools/vramfs-faulty
SHIMS := $(call objects,test/faults)

# Each function that has a shim is wrapped.
$(FAULTY): $(SHIMS) $(DAEMON)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(FUSE_LIBS) $(CORE_LIBS) \
		$$(nm --defined-only $(SHIMS) | sed -n 's/.* __wrap_/-Wl,--wrap=/p')

test-programs: $(FAULTY)

faults: test-programs
	VRAMFS_TEST_FAULT_STRIDE=1 VRAMFS_TEST_DEADLINE=3600 \
		test/run.sh $(BIN) $(BUILD) test/mount/faults.bats

.PHONY: faults
