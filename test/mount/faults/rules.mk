# make faults     the fault sweep over every call; the suite by itself takes a sample

faults: test-programs
	VRAMFS_TEST_FAULT_STRIDE=1 VRAMFS_TEST_DEADLINE=3600 \
		test/run.sh $(BIN) $(BUILD) test/mount/faults/*.bats

.PHONY: faults
