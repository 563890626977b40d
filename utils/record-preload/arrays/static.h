/* How the archive's wrappers reach GA: the linker's --wrap puts them between it and its callers. */
#pragma once
#include "helpers.h"
#include "operations.h"

#define WRAPPER(name) __wrap_pnga_##name
#define ORIGINAL(name) __real_pnga_##name
#define HELPER(name) (&name)

/* An older GA lacks some of these, and then nothing calls their wrappers. */
#define DECLARE(name, title, kind, parameters, ...) __attribute__((weak)) void ORIGINAL(name) parameters;
#define DECLARE_WITH_RESULT(name, title, kind, parameters, ...) __attribute__((weak)) word ORIGINAL(name) parameters;
OPERATIONS(DECLARE)
READ_INC(DECLARE_WITH_RESULT)
