# Builds with sanitizers, and the fuzzers. `make fuzz` links the fuzzers with libFuzzer. `make test`
# links them with replay.c instead, which only runs the input files that it is given.

SANITIZERS := -O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_SECONDS ?= 600
FUZZ_DRIVER ?= $(call objects,tests/fuzz/replay.c)

.PHONY: fuzz fuzzers test-sanitized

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

# Fixtures and the SDK are not sanitized: tests depend on their machine code, stacks and libraries.
ifdef SANITIZE
SANITIZED := $(call objects,$(LIB_SOURCES) $(TOOL_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES)) \
	$(TOOLS:%=$(BUILD)/bin/%) $(UNITS) $(FUZZERS) $(BUILD)/bench/floor
$(SANITIZED): private override CC := $(CLANG)
$(SANITIZED): private override CFLAGS += $(SANITIZERS)
endif

test-sanitized: ## Run the tests, or TESTS, with the tools and units under ASan and UBSan
	$(Q)scripts/install-packages fuzz
	+$(Q)scripts/with-sanitizers $(MAKE) BUILD=$(BUILD)/sanitized SANITIZE=1 test
