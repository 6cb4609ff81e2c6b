# make test-vm    the package in a virtual machine; VM_SUITES picks files of test/vm

VM_CACHE := build/vm
PRESSURE := $(BUILD)/test/tools/pressure

$(PRESSURE): $(BUILD)/test/vm/pressure.o
	$(LINK) -o $@ $^

$(VM_CACHE)/root.img: test/vm/rootfs.sh
	test/vm/rootfs.sh $(@D)

test-vm: all $(TOOLS) $(PRESSURE) $(VM_CACHE)/root.img
	package=$$($(MAKE) -s --no-print-directory deb) && \
		test/vm/run.sh $(BIN) $(BUILD) $(VM_CACHE) "$$package" $(VM_SUITES)

.PHONY: test-vm
