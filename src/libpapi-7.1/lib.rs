//! `libpapi.so.7.1`.

rpapi_capi::export!(rpapi_capi::Layout70<1>);
