//! `libpapi.so.7.1`.

rpapi_capi::export!(7, 1);
