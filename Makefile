# make          the command (build/tenq) and the library
# make demo     a pipeline on a generated signal
# make test     every test: plain, under ASan and UBSan, and under TSan
# make check    the tests of one build: make check SANITIZE=thread ONLY=queues
# make python   the Python package, in place: see python/rules.mk
# make lint     format, static checks and the folder order
# make bench    tenq beside its peers: make bench ONLY=graph

SANITIZE ?=
BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
MAKEFLAGS += --no-print-directory $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc))

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
LANGUAGE := -std=c11 -D_GNU_SOURCE -Iinclude -iquote src
# Law 1 forbids contraction: a fused multiply-add rounds differently.
CODEGEN := -pthread -fPIC -fvisibility=hidden -fno-semantic-interposition -ffp-contract=off \
	-fno-math-errno
SANITIZER_address := -fsanitize=address,undefined -fno-sanitize-recover=all -O1
SANITIZER_thread := -fsanitize=thread -Wno-tsan -O1
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(CODEGEN) $(CPPFLAGS) $(CFLAGS) $(SANITIZER_$(SANITIZE))
LIBS := -luring -ljson-c -lm
# A sanitizer brings its own allocator.
ALLOCATOR := $(if $(SANITIZE),,-Wl,--push-state,--no-as-needed -ljemalloc -Wl,--pop-state)

find = $(if $(wildcard $(1)),$(sort $(shell find $(wildcard $(1)) -name '$(2)')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))

CLI_SOURCES := $(call find,src/cli,*.c)
SERVER_SOURCES := $(call find,src/server,*.c)
LIB_SOURCES := $(filter-out $(CLI_SOURCES) $(SERVER_SOURCES),$(call find,src,*.c))
LIBRARY := $(BUILD)/libtenq.a

.PHONY: all clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(BUILD)/tenq $(LIBRARY)

# The packages that a kind of work needs are installed before it: see scripts/packages.
.PHONY: needs-build needs-test needs-lint needs-bench
needs-build:
	@scripts/install-packages build
needs-test needs-lint needs-bench: needs-%: needs-build
	@scripts/install-packages $*

$(BUILD)/obj/%.o: %.c Makefile | needs-build
	@mkdir -p $(@D)
	@echo "  CC  $<"
	@$(COMPILE) -MMD -MP -c $< -o $@

$(LIBRARY): $(call objects,$(LIB_SOURCES))
	@rm -f $@
	@$(AR) rcs $@ $^

# Plug-ins call the whole public API in the command itself.
$(BUILD)/tenq: $(call objects,$(CLI_SOURCES) $(SERVER_SOURCES) $(LIB_SOURCES))
	@$(COMPILE) $(LDFLAGS) -rdynamic $^ $(LIBS) $(ALLOCATOR) -o $@

clean:
	rm -rf build python/tenq/_native.so

include $(wildcard src/*/rules.mk */rules.mk)
-include $(call find,$(BUILD)/obj,*.d)
