//! `libpapi.so.7.0`.

rpapi_capi::export!(rpapi_capi::Layout70<0>);
