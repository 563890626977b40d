//! `libpapi.so.7.3`.

rpapi_capi::export!(7, 3);
