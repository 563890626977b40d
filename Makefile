# make              build the libraries and utilities
# make install      install them under PREFIX; honours DESTDIR, CARGO_BUILD_TARGET and CARGO_TARGET_DIR
# make uninstall    remove what `make install` put under PREFIX
# make dist         pack a relocatable tarball, a .deb and a wheel into DIST, for glibc GLIBC and later; honours CARGO_BUILD_TARGET
# make example      build and run a small C program on the library
# make test         run the tests; SUITES="behaviour install" picks from ctests/suites, and SUITES=SUITE/NAME one test
# make soak         run 200 threads on the library for 10 minutes, or for SOAK_SECONDS
# make memcheck     run the C tests under valgrind, of which `make test` runs a few
# make loom         explore the models of the lock-free code further than `make test` does
# make gpu-check    build a folder whose script checks the cuda and nvml components on a machine with a GPU
# make fuzz         fuzz each parser for 5 minutes, with cargo-fuzz; TARGETS="names reports" picks from fuzz/targets
# make lint         run the formatter's check and the linters
# make bench        run criterion, and compare costs with PAPI and the kernel's floor

PREFIX ?= /usr/local
DIST = build/dist
# The oldest glibc that the packages run on; this is RHEL 8's.
GLIBC = 2.28
CARGO ?= cargo

# Recipes take paths from the environment, quoted, because make splits its own words at spaces.
export PREFIX DESTDIR DIST CARGO
built = "$${CARGO_TARGET_DIR:-target}/$${CARGO_BUILD_TARGET:+$$CARGO_BUILD_TARGET/}release"
bindir = "$$DESTDIR$$PREFIX/bin"
includedir = "$$DESTDIR$$PREFIX/include"
libdir = "$$DESTDIR$$PREFIX/lib"
datadir = "$$DESTDIR$$PREFIX/share"

version := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)

# Each soname of PAPI that we stand in for. The header, libpapi.so and libpapi.a are those of DEFAULT_ABI.
ABIS = 7.0 7.1 7.2 7.3
DEFAULT_ABI = 7.2
default_library = libpapi_$(subst .,_,$(DEFAULT_ABI))

# The sonames of LIKWID's library that libpapi-likwid.so stands in for.
LIKWID_ABIS = 4 4.3 5 5.0 5.1 5.2 5.3 5.4 5.5

# The other names under which papi answers; a cross build cannot ask it.
UTILITIES = papi_avail papi_clockres papi_command_line papi_component_avail papi_cost papi_decode \
	papi_error_codes papi_event_chooser papi_hardware_avail papi_mem_info papi_multiplex_cost \
	papi_native_avail papi_version papi_xml_event_info

# The installation that the example, the tests and the benchmarks use.
STAGE = build/stage

parts = $(addprefix install-,arrays docs headers libpapi libsde markers module plugin python record utilities)

.PHONY: all install $(parts) uninstall dist stage example test soak memcheck loom gpu-check fuzz lint bench clean

all:
	$(CARGO) build --release

# No part writes to the build folder, so root may install what a user built, and two may install at once.
install: $(parts)

install-headers: all
	install -d $(includedir)
	install -m 644 include/*.h include/*.hpp include/*.F90 $(includedir)

install-libpapi: all
	install -d $(libdir)
	for abi in $(ABIS); do \
		install -m 755 $(built)/libpapi_$$(echo $$abi | tr . _).so $(libdir)/libpapi.so.$$abi || exit; \
		ln -sf libpapi.so.$$abi $(libdir)/libpapi.so.$$abi.0.0 || exit; \
	done
	ln -sf libpapi.so.$(DEFAULT_ABI) $(libdir)/libpapi.so
	packaging/seal-archive $(built)/$(default_library).a $(built)/$(default_library).so $(libdir)/libpapi.a
	install -d $(libdir)/pkgconfig $(libdir)/cmake/PAPI
	packaging/fill-in $(DEFAULT_ABI) packaging/papi.pc.in $(libdir)/pkgconfig
	for version in $(DEFAULT_ABI) $(DEFAULT_ABI).0.0; do ln -sf papi.pc $(libdir)/pkgconfig/papi-$$version.pc || exit; done
	packaging/fill-in $(DEFAULT_ABI) packaging/PAPIConfig.cmake.in $(libdir)/cmake/PAPI
	packaging/fill-in $(DEFAULT_ABI) packaging/PAPIConfigVersion.cmake.in $(libdir)/cmake/PAPI

install-libsde: all
	install -d $(libdir)/pkgconfig
	install -m 755 $(built)/libsde.so $(libdir)/libsde.so.1
	ln -sf libsde.so.1 $(libdir)/libsde.so
	ln -sf libsde.so.1 $(libdir)/libsde.so.1.0
	packaging/seal-archive $(built)/libsde.a $(built)/libsde.so $(libdir)/libsde.a
	packaging/fill-in $(DEFAULT_ABI) packaging/sde.pc.in $(libdir)/pkgconfig

install-plugin: all
	install -d $(libdir)/papi/examples
	install -m 755 $(built)/libexample.so $(libdir)/papi/examples

# Every process under papi stat loads libpapi-markers.so, so it is linked to take as few mappings and pages as can be.
markers_cc = packaging/target-cc -std=gnu11 -Os -Wall -Wextra -shared -fPIC -nostartfiles -Iinclude \
	-Wl,-z,nodelete,-z,noseparate-code,-z,norelro,-z,lazy,-Bsymbolic,--as-needed
install-markers: all
	install -d $(libdir)/papi/likwid
	install -m 755 $(built)/libpapi_stat.so $(libdir)/papi/libpapi-stat.so
	$(markers_cc) $(patsubst %,utils/stat-preload/markers/%.c,dlsym getenv injection likwid load papi roctx) \
		-o $(libdir)/papi/libpapi-markers.so -ldl
	$(markers_cc) $(patsubst %,utils/stat-preload/markers/%.c,likwid likwid_absent load) -o $(libdir)/papi/libpapi-likwid.so -ldl
	packaging/target-cc -std=gnu11 -O2 -Wall -Wextra -shared -fPIC -nostartfiles utils/stat-preload/mpi/wrappers.c \
		-o $(libdir)/papi/libpapi-mpi.so -Wl,--version-script=utils/stat-preload/mpi/versions.map,-z,nodelete,--as-needed -ldl
	chmod 755 $(libdir)/papi/libpapi-markers.so $(libdir)/papi/libpapi-likwid.so $(libdir)/papi/libpapi-mpi.so
	for abi in "" $(LIKWID_ABIS:%=.%); do ln -sf ../libpapi-likwid.so $(libdir)/papi/likwid/liblikwid.so$$abi || exit; done

install-record: all
	install -D -m 755 $(built)/libpapi_record.so $(libdir)/papi/libpapi-record.so

# The wrappers of Global Arrays: an archive for a static GA, and what papi record preloads for a shared one.
arrays_cc = packaging/target-cc -std=gnu11 -O2 -Wall -Wextra -fPIC -fasynchronous-unwind-tables utils/record-preload/arrays/wrappers.c
install-arrays: all
	install -d $(libdir)/papi $(libdir)/pkgconfig
	$(arrays_cc) -c -o $(libdir)/papi/papi-ga.o
	"$$(packaging/target-cc -print-prog-name=ar)" rcsD $(libdir)/libpapi-ga.a $(libdir)/papi/papi-ga.o
	rm $(libdir)/papi/papi-ga.o
	chmod 644 $(libdir)/libpapi-ga.a
	$(arrays_cc) -DPRELOADED -ftls-model=initial-exec -shared -nostartfiles -o $(libdir)/papi/libpapi-ga.so \
		-Wl,-z,nodelete,-z,noseparate-code,--as-needed -ldl
	chmod 755 $(libdir)/papi/libpapi-ga.so
	packaging/fill-in $(DEFAULT_ABI) packaging/papi-ga.pc.in $(libdir)/pkgconfig

install-utilities: all
	install -d $(bindir)
	install -m 755 $(built)/papi utils/papi/papi_hl_output_writer.py $(bindir)
	for name in $(UTILITIES); do ln -sf papi $(bindir)/$$name || exit; done
	for folder in $$(cd packaging && find share -type f -printf '%h\n' | sort -u); do \
		install -D -m 644 -t "$$DESTDIR$$PREFIX/$$folder" packaging/$$folder/* || exit; \
	done

install-python:
	install -D -m 644 -t $(libdir)/python/rpapi python/rpapi/*.py python/rpapi/py.typed

install-module: all
	install -D -m 644 packaging/modulefile $(datadir)/modulefiles/rpapi/$(version)

install-docs: all
	for file in README.md CHANGELOG.md LICENSE LICENSE-PAPI docs/* $$(find examples -name '*.c' -o -name '*.cpp' -o -name CMakeLists.txt -o -name 'in.*'); do \
		install -D -m 644 $$file $(datadir)/doc/rpapi/$$file || exit; \
	done

uninstall:
	packaging/uninstall "$$DESTDIR$$PREFIX"

dist:
	packaging/with-glibc $(GLIBC) packaging/dist $(version) $(GLIBC) "$$DIST"

stage:
	rm -rf $(STAGE)
	$(MAKE) --silent --no-print-directory install DESTDIR= PREFIX="$$PWD/$(STAGE)"

example: stage
	$(CC) -O2 -Wall -Wextra examples/count.c -o build/count \
		-I$(STAGE)/include -L$(STAGE)/lib -lpapi -Wl,-rpath,'$$ORIGIN/stage/lib'
	build/count

test: stage
	ctests/run $(SUITES)

soak: stage
	SOAK_SECONDS=$${SOAK_SECONDS:-600} ctests/run soak

memcheck: stage
	TEST_MEMCHECK=1 ctests/run behaviour sde cuda nvml hardware

loom:
	LOOM_MAX_PREEMPTIONS=$${LOOM_MAX_PREEMPTIONS:-3} src/loom/run --show-output

gpu-check: stage
	rm -rf build/gpu-check
	ctests/gpu/device/pack $(STAGE) build/gpu-check

fuzz:
	fuzz/run $(TARGETS)

lint:
	.ci/lint

bench: stage
	$(CARGO) bench -p rpapi-benches
	benches/compare
	benches/load-overhead
	benches/stat-overhead
	benches/markers-overhead
	benches/mpi-overhead
	benches/record-overhead
	benches/python-overhead
	benches/python-api
	benches/openmp-overhead

clean:
	$(CARGO) clean
	rm -rf build
