# Builds the mocks of NVIDIA's libraries into OUT/lib, and a CUPTI that is too old into OUT/old/lib.
# NVIDIA is the folder of NVIDIA's wheels that has include/ and lib/. See mock.h and docs/testing.md.

OUT ?= ../../../build/mocks
lib = $(OUT)/lib

# cupti_profiler_host.h includes <string> without using it, so C needs an empty file of that name.
compile = $(CC) -std=gnu11 -D_GNU_SOURCE -pthread -fPIC -g -Wall -Wextra -Werror -Wno-deprecated-declarations \
	-isystem $(NVIDIA)/include -isystem $(OUT)/include -DREAL_LIBDIR='"$(NVIDIA)/lib"'
link = $(CC) -shared -pthread -o $@ $^ -Wl,-soname,$(@F),-Bsymbolic-functions,--no-undefined,-rpath,$(abspath $(lib))

cupti_objects = $(patsubst %,$(OUT)/%.o,activity callbacks counter_data host range_profiler)
cupti_needs = $(lib)/libcuda.so.1 $(lib)/libmock.so

# The targets are named after the folders of tests that need them.
.PHONY: cuda launches nvml
cuda launches: nvml $(lib)/libcupti.so.13 $(OUT)/old/lib/libcupti.so.12
nvml: $(lib)/libnvidia-ml.so.1 $(lib)/libcuda.so.1

$(OUT)/include/string:
	mkdir -p $(@D) $(lib) $(OUT)/old/lib
	touch $@

$(OUT)/%.o: %.c $(wildcard *.h) $(OUT)/include/string
	$(compile) -DREPORTED_VERSION=CUPTI_API_VERSION -c $< -o $@

$(OUT)/old_cupti.o: cupti.c $(wildcard *.h) $(OUT)/include/string
	$(compile) -DREPORTED_VERSION=22 -c $< -o $@

$(lib)/libmock.so: $(OUT)/checks.o
	$(link)

$(lib)/libcuda.so.1: $(OUT)/driver.o $(OUT)/work.o $(lib)/libmock.so
	$(link) -ldl
	ln -sf $(@F) $(lib)/libcuda.so

$(lib)/libcupti.so.13: $(OUT)/cupti.o $(cupti_objects) $(cupti_needs)
	$(link) -ldl -lm
	ln -sf $(@F) $(lib)/libcupti.so

$(OUT)/old/lib/libcupti.so.12: $(OUT)/old_cupti.o $(cupti_objects) $(cupti_needs)
	$(link) -ldl -lm -Wl,--version-script=old_cupti.map

$(lib)/libnvidia-ml.so.1: $(OUT)/nvml.o $(lib)/libmock.so
	$(link)
