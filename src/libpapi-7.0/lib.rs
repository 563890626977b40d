//! `libpapi.so.7.0`.

rpapi_capi::export!(7, 0);
