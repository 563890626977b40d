/* Another tool in the process, such as PyTorch's profiler. */
#ifndef OTHER_TOOL_H
#define OTHER_TOOL_H

#include "gpu.h"

#include <cupti.h>
#include <stdlib.h>

static inline void lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *size = 1 << 16;
    *buffer = malloc(*size);
    *most_records = 0;
}

static inline void drop_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size, size_t used)
{
    (void)context, (void)stream, (void)size, (void)used;
    free(buffer);
}

static inline void take_the_records(void) { CHECK_CU(cuptiActivityRegisterCallbacks(lend_buffer, drop_buffer)); }

#endif
