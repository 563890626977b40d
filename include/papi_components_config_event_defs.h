/*
 * Where the presets of each component begin. Their codes are in papiStdEventDefs.h.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef _PAPICOMPCFGEVENTDEFS
#define _PAPICOMPCFGEVENTDEFS

#include "papiStdEventDefs.h"

#define PAPI_cuda_PRESET_OFFSET PAPI_MAX_PRESET_EVENTS

#endif
