//! The driver's binary table `gpu_metrics`. It begins with a 16-bit size, a format and a revision.

#![forbid(unsafe_code)]

use rpapi_kit::{Error, ErrorKind, Result};

use crate::file::CounterFile;

/// The fields that we read all lie in the first hundred bytes or so.
const BYTES_READ: usize = 512;
/// The unit of the energy, in tenths of a microjoule, as AMD's libraries state it.
const TICK: u128 = 153;

/// A field of the table.
#[derive(Clone, Copy, Debug)]
pub enum Field {
    Energy,
    AveragePower,
    CurrentPower,
    GfxActivity,
    UmcActivity,
    MmActivity,
}

impl Field {
    /// Its value; the energy is in microjoules.
    pub(crate) fn read(self, file: &CounterFile) -> Result<u64> {
        let mut buffer = [0; BYTES_READ];
        let table = file.beginning(&mut buffer)?;
        let &[low, high, format, revision, ..] = table else {
            return Err(file.no_value());
        };
        let table = &table[..table.len().min(u16::from_le_bytes([low, high]).into())];
        let bytes = match (format, revision) {
            (1, 1..=8) => self.in_fixed(table, revision),
            (1, 9) => self.in_self_describing(table),
            _ => {
                let message = "the GPU's gpu_metrics table has a revision other than 1.1 to 1.9; \
                               use rocm_smi's power and activity, which do not need it";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        let Some(bytes) = bytes.filter(|bytes| bytes.iter().any(|&byte| byte != u8::MAX)) else {
            let message = "the GPU's gpu_metrics table has no value for this event; \
                           papi_native_avail lists those that have one";
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        Ok(match self {
            Self::Energy => (u128::from(little_endian(bytes)) * TICK / 10) as u64,
            _ => little_endian(bytes),
        })
    }

    fn in_fixed(self, table: &[u8], revision: u8) -> Option<&[u8]> {
        let (offset, width) = match (self, revision) {
            (Self::Energy, 5) => (88, 8),
            (Self::Energy, 6) => (16, 8),
            (Self::Energy, _) => (24, 8),
            (Self::GfxActivity, ..=3) => (16, 2),
            (Self::UmcActivity, ..=3) => (18, 2),
            (Self::MmActivity, ..=3) => (20, 2),
            (Self::AveragePower, ..=3) => (22, 2),
            (Self::CurrentPower, 4..) => (10, 2),
            (Self::GfxActivity, 4..) => (12, 2),
            (Self::UmcActivity, 4..) => (14, 2),
            _ => return None,
        };
        table.get(offset..offset + width)
    }

    /// After a count of the fields, each has a 64-bit word and then its values. The word has the
    /// number of values in bits 0 to 9, the field in 10 to 19, and the type in 20 to 23.
    fn in_self_describing(self, table: &[u8]) -> Option<&[u8]> {
        let wanted = match self {
            Self::CurrentPower => 3,
            Self::GfxActivity => 4,
            Self::UmcActivity => 5,
            Self::Energy => 7,
            Self::AveragePower | Self::MmActivity => return None,
        };
        let (count, mut rest) = table.get(4..)?.split_at_checked(4)?;
        for _ in 0..little_endian(count) {
            let (word, tail) = rest.split_at_checked(8)?;
            let word = little_endian(word) as usize;
            // The types are u8, i8, u16 and so on up to i64.
            let width = *[1, 2, 4, 8].get((word >> 20 & 0xf) / 2)?;
            let (values, tail) = tail.split_at_checked(width * (word & 0x3ff))?;
            if word >> 10 & 0x3ff == wanted {
                return values.get(..width);
            }
            rest = tail;
        }
        None
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    let from_highest = bytes.iter().rev();
    from_highest.fold(0, |number, &byte| number << 8 | u64::from(byte))
}
