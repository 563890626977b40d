//! `libpapi.so.7.3`.

rpapi_capi::export!(rpapi_capi::Layout72<3>);
