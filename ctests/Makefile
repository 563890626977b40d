# Builds the C test programs into OUT, against the installation in TEST_PREFIX. The name of a folder,
# such as `behaviour`, is a target that builds one program for each of its C files. See docs/testing.md.

OUT ?= ../build/ctests
TEST_PREFIX ?= ../build/stage
export TEST_PREFIX

PAPI_CFLAGS ?= -I"$$TEST_PREFIX/include"
PAPI_LIBS ?= -L"$$TEST_PREFIX/lib" -lpapi
CFLAGS ?= -O1 -g
compile = $(CC) -std=gnu11 -D_GNU_SOURCE -pthread -Wall -Wextra -Werror -Iharness $(PAPI_CFLAGS) $(CFLAGS)

vpath %.c $(wildcard */)
folders = $(notdir $(patsubst %/,%,$(sort $(dir $(wildcard */*/*.c)))))
harness = $(OUT)/harness.a

.PHONY: $(folders)
.SECONDARY:
$(foreach folder,$(folders),$(eval $(folder): $(patsubst %.c,$(OUT)/$(folder)/%,$(notdir $(wildcard */$(folder)/*.c)))))

# An archive, so that a program with a main of its own takes only the helpers that it calls.
$(harness): $(patsubst %.c,$(OUT)/%.o,$(wildcard harness/*.c))
	$(AR) rcs $@ $^

$(OUT)/harness/%.o: harness/%.c $(wildcard harness/*.h)
	@mkdir -p $(@D)
	$(compile) -c $< -o $@

$(OUT)/%: %.c $(harness)
	@mkdir -p $(@D)
	$(compile) $< $(harness) -o $@ $(LDFLAGS) $(PAPI_LIBS) $(LDLIBS) -ldl
