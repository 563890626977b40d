//! `libpapi.so.7.2`.

rpapi_capi::export!(7, 2);
