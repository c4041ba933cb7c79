# The fuzzers. Without libFuzzer, as the tests build them, they replay the files that they are given.

SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_SECONDS ?= 600
FUZZ_DRIVER ?= $(call objects,tests/fuzz/replay.c)

.PHONY: fuzz fuzzers

$(FUZZERS): $(BUILD)/%: $(BUILD)/obj/tests/%.o $(filter %.o,$(FUZZ_DRIVER)) $(BUILD)/libtools.a $(LIB)
	$(call link,$(filter -%,$(FUZZ_DRIVER)) $(foreach tool,$(TOOLS),$(LIBS_$(tool))) $(LIBS))

$(BUILD)/obj/tests/fuzz/%.o $(BUILD)/lint/tests/fuzz/%.tidy: private C_FLAGS += -Itools

fuzzers: $(FUZZERS)
	@:

fuzz: ## Run each fuzzer for FUZZ_SECONDS (600), under ASan and UBSan
	$(Q)scripts/install-packages build fuzz
	+$(Q)$(MAKE) BUILD=$(BUILD)/libfuzzer CC=$(CLANG) FUZZ_DRIVER=-fsanitize=fuzzer \
		CFLAGS='$(SANITIZERS) -fsanitize=fuzzer-no-link' fuzzers
	$(Q)scripts/fuzz $(BUILD)/libfuzzer $(FUZZ_SECONDS)
