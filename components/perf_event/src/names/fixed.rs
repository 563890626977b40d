//! Intel's lists, and libpfm after them, give the event of a fixed counter a made-up code: event 0,
//! with the counter's number plus one as the unit mask. A kernel that does not know such a code puts
//! it on a general counter, where it counts nothing.

#![forbid(unsafe_code)]

use rpapi_engine::Result;

use super::{Encoding, Part, PmuKind};

/// The made-up codes, each with the event that counts the same and that Linux puts on the fixed
/// counter if that is free. Every kernel knows the code of the reference cycles.
const EVENTS: [(u64, u64); 6] = [
    (0x100, 0x0c0),
    (0x200, 0x03c),
    (Part::SLOTS, 0x1a4),
    (0x500, 0x073),
    (0x600, 0x19c),
    (0x700, 0x2c2),
];

/// libpfm's encoding of an event of an Intel core with these `masks`, as every kernel understands it.
pub(super) fn portable(mut encoding: Encoding, masks: &[&str]) -> Result<Encoding> {
    let code = encoding.config[0] & 0xffff;
    // These ask for the fixed counter itself: for its way of sampling, or to lead top-down metrics.
    let needs_counter = || match masks.iter().any(|it| it.eq_ignore_ascii_case("PREC_DIST")) {
        true => Ok(true),
        false => Part::new(encoding, PmuKind::Cores).is_top_down(),
    };
    if let Some((_, event)) = EVENTS.iter().find(|(made_up, _)| *made_up == code)
        && !encoding.is_generic_hardware()
        && !encoding.is_software()
        && !needs_counter()?
    {
        encoding.config[0] = encoding.config[0] - code + event;
    }
    Ok(encoding)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::abi::{PERF_TYPE_HW_CACHE, PERF_TYPE_RAW};

    #[test]
    fn only_a_made_up_code_is_replaced() {
        let config = |kind, config, mask| {
            portable(Encoding::new(kind, config), &[mask])
                .unwrap()
                .config[0]
        };
        assert_eq!(config(PERF_TYPE_RAW, 0x200, "CORE"), 0x3c);
        assert_eq!(config(PERF_TYPE_RAW, 0x100_0100, "ANY"), 0x100_00c0);
        assert_eq!(config(PERF_TYPE_RAW, 0x100, "prec_dist"), 0x100);
        assert_eq!(config(PERF_TYPE_RAW, 0x300, "REF_TSC"), 0x300);
        assert_eq!(config(PERF_TYPE_RAW, 0x23c, "ONE_THREAD_ACTIVE"), 0x23c);
        assert_eq!(config(PERF_TYPE_HW_CACHE, 0x100, "WRITE"), 0x100);
    }
}
