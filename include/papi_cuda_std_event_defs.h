/*
 * The presets of the cuda component, for programs that look for them here. Their codes are in papiStdEventDefs.h.
 *
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef _PAPICUDASTDEVENTDEFS
#define _PAPICUDASTDEVENTDEFS

#include "papi_components_config_event_defs.h"

#define PAPI_MAX_cuda_PRESETS PAPI_MAX_PRESET_EVENTS

#endif
