# Builds PAPI's own test programs, unchanged and against the real PAPI, into OUT/tests.
# TESTS names them by folder and file, as in `ctests/zero ftests/accum`.

EXAMPLES ?= /usr/share/doc/papi-examples/examples
OUT ?= ../../../build/upstream
PAPI_PREFIX ?= /usr
CROSS ?=

flags = -w -O1 -pthread -fopenmp -I$(EXAMPLES)/testlib -I$(EXAMPLES)/validation_tests -I$(PAPI_PREFIX)/include
compile_c = $(CROSS)gcc $(flags)
compile_fortran = $(CROSS)gfortran $(flags) -Dlinux -ffixed-line-length-132 -fallow-argument-mismatch
libraries = -L$(PAPI_PREFIX)/lib -Wl,--as-needed,-rpath-link,$(PAPI_PREFIX)/lib -lpapi -lm

support = testlib/test_utils testlib/do_loops testlib/clockcore ctests/prof_utils \
	$(addprefix validation_tests/,branches_testcode busy_work display_error flops_testcode instructions_testcode)

.PHONY: all
.SECONDARY:
all: $(addprefix $(OUT)/tests/,$(TESTS))

$(OUT)/support.a: $(support:%=$(OUT)/objects/%.o)
	$(CROSS)ar rcs $@ $^

$(OUT)/objects/%.o: $(EXAMPLES)/%.c
	@mkdir -p $(@D)
	$(compile_c) -c $< -o $@

$(OUT)/objects/%.o: $(EXAMPLES)/%.F
	@mkdir -p $(@D)
	$(compile_fortran) -c $< -o $@

$(OUT)/tests/%: $(EXAMPLES)/%.c $(OUT)/support.a
	@mkdir -p $(@D)
	$(compile_c) $^ -o $@ $(libraries)

$(OUT)/tests/%: $(EXAMPLES)/%.F $(OUT)/objects/testlib/ftests_util.o $(OUT)/support.a
	@mkdir -p $(@D)
	$(compile_fortran) $^ -o $@ $(libraries)

# These start another program.
$(OUT)/tests/ctests/attach2 $(OUT)/tests/ctests/attach3: | $(OUT)/tests/ctests/attach_target

# The tests of software-defined events, each a driver and perhaps a library, go into OUT/tests/sde.
sde_sources = $(EXAMPLES)/components/sde/tests

$(OUT)/tests/sde/%: $(OUT)/support.a
	@mkdir -p $(@D)
	$(compile_c) $(patsubst %,$(sde_sources)/%.c,$(subst +, ,$*)) $< -o $@ $(libraries) -lsde
