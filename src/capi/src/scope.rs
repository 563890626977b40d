//! PAPI's numbers for domains and granularities.

use std::ffi::c_int;

use rpapi_abi::*;
use rpapi_highlevel::{Domain, Granularity, Result};

use crate::arguments::invalid;

const GRANULARITIES: [(c_int, Granularity); 4] = [
    (PAPI_GRN_THR, Granularity::Thread),
    (PAPI_GRN_PROC, Granularity::Process),
    (PAPI_GRN_SYS, Granularity::Cpu),
    (PAPI_GRN_SYS_CPU, Granularity::AllCpus),
];

pub(crate) fn domain_bits(domain: Domain) -> c_int {
    domain.bits().into()
}

pub(crate) fn granularity_bit(granularity: Granularity) -> c_int {
    GRANULARITIES
        .iter()
        .find(|(_, one)| *one == granularity)
        .map_or(0, |(bit, _)| *bit)
}

pub(crate) fn granularity(bit: c_int) -> Result<Granularity> {
    let found = GRANULARITIES
        .iter()
        .find(|(one, _)| *one == bit)
        .map(|(_, found)| *found);
    found.ok_or_else(|| invalid("the granularity must be PAPI_GRN_THR, _PROC, _SYS or _SYS_CPU"))
}
