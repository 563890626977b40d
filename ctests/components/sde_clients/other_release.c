/* A mock of the libsde of another release. Nothing of it may be used but its version. */
#include <stdlib.h>

const unsigned sde_extension = 9999;

#define FORBIDDEN(name) \
    void name(void) { abort(); }

FORBIDDEN(sde_ti_reset_counter)
FORBIDDEN(sde_ti_read_counter)
FORBIDDEN(sde_ti_write_counter)
FORBIDDEN(sde_ti_name_to_code)
FORBIDDEN(sde_ti_is_simple_counter)
FORBIDDEN(sde_ti_is_counter_set_to_overflow)
FORBIDDEN(sde_ti_set_counter_overflow)
FORBIDDEN(sde_ti_get_event_name)
FORBIDDEN(sde_ti_get_event_description)
FORBIDDEN(sde_ti_get_num_reg_events)
FORBIDDEN(sde_ti_shutdown)
FORBIDDEN(papi_sde_init)
FORBIDDEN(papi_sde_get_counter_handle)
FORBIDDEN(papi_sde_inc_counter)
