//! `libpapi.so.7.2`.

rpapi_capi::export!(rpapi_capi::Layout72<2>);
