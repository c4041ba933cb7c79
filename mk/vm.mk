# The core tests on Debian's kernels, under qemu; see docs/kernels.md.

VM := $(BUILD)/vm
SYSROOT_arm64 := $(abspath $(VM))/sysroot-arm64
SYSROOT_PACKAGES := libc6-dev libgcc-12-dev libbpf-dev libbpfcc-dev libcapstone-dev libdw-dev \
	libelf-dev libiberty-dev liblzma-dev libnghttp2-dev libssl-dev zlib1g-dev systemtap-sdt-dev \
	busybox-static util-linux python3-minimal ruby php-cli

GUEST_FIXTURES := spans span_stress sdk/spans snoop/hits gc/old_node stacks/work stacks/waits db/queries http/exchanges http/sdk tls/calls why/schedule
guest_programs = $(TOOLS:%=$(1)/bin/%) $(GUEST_FIXTURES:%=$(1)/fixtures/%)

# A guest is SERIES-ARCH. `make test-vm GUESTS=6.1-amd64` boots one.
GUESTS ?= 6.1-amd64 6.12-amd64
ARM64_GUESTS ?= 6.1-arm64 6.12-arm64
guest_arch = $(lastword $(subst -, ,$(1)))

.PHONY: soak test-vm test-arm64 guests guest-programs arm64-programs

test-vm: ## Run the core tests on Debian's Linux 6.1 and 6.12, under qemu
	$(call prepare,test vm,guests)
	$(Q)BUILD=$(BUILD) scripts/run-tests $(GUESTS:%=vm:%)

test-arm64: ## Cross-build for arm64, and run the core tests on its kernels, under qemu
	$(call prepare,test vm arm64,guests GUESTS='$(ARM64_GUESTS)')
	$(Q)BUILD=$(BUILD) scripts/run-tests $(ARM64_GUESTS:%=vm:%) $(ARM64_GUESTS:%=vm-runtimes:%)

soak: ## Attach to a flat-out nginx again and again, for half an hour in each guest
	$(call prepare,test vm,guests $(VM)/initrd-soak)
	$(Q)for guest in $(GUESTS); do GUEST=$$guest BUILD=$(BUILD) bats tests/vm/soak.bats || exit; done

guests: $(foreach guest,$(GUESTS),$(VM)/linux-$(guest) $(VM)/initrd-$(call guest_arch,$(guest)))
	@:

guest-programs: all $(call guest_programs,$(BUILD))
	@:

$(VM)/linux-%:
	$(call say,FETCH,$@)
	$(Q)tests/vm/fetch kernel $@ $(call guest_arch,$*) $(firstword $(subst -, ,$*))

$(VM)/sysroot-arm64.ok: mk/vm.mk
	$(call say,FETCH,$(basename $@))
	$(Q)tests/vm/fetch sysroot $(SYSROOT_arm64) arm64 $(SYSROOT_PACKAGES) && touch $@

arm64-programs: $(VM)/sysroot-arm64.ok
	$(Q)$(MAKE) BUILD=$(BUILD)/arm64 SYSROOT=$(SYSROOT_arm64) LDFLAGS=-fuse-ld=lld \
		CC='$(CLANG) --target=aarch64-linux-gnu --sysroot=$(SYSROOT_arm64)' guest-programs

$(VM)/initrd-amd64: $(call guest_programs,$(BUILD)) tests/vm/init tests/vm/pack
	$(call say,PACK,$@)
	@mkdir -p $(@D)
	$(Q)tests/vm/pack / $(BUILD) $(call guest_programs,.) >$@

$(VM)/initrd-soak: $(BUILD)/bin/httpsnoop tests/vm/churn tests/vm/init tests/vm/pack
	$(call say,PACK,$@)
	$(Q)mkdir -p $(@D) && install -D -t $(BUILD)/soak tests/vm/churn /usr/sbin/nginx /usr/bin/wrk
	$(Q)tests/vm/pack / $(BUILD) bin/httpsnoop soak/churn soak/nginx soak/wrk >$@

$(VM)/initrd-arm64: arm64-programs
	$(call say,PACK,$@)
	$(Q)RUNTIMES=1 tests/vm/pack $(SYSROOT_arm64) $(BUILD)/arm64 $(call guest_programs,.) >$@

$(BUILD)/lint/shell.ok: $(wildcard tests/vm/*)
