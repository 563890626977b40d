//! The events that need no privilege: sums over CUPTI's records of kernels and copies.

mod buffers;
mod records;
mod subscription;
mod tracing;

use rpapi_engine::{Description, Error, ErrorKind, Result, Variant};

use crate::name::Name;
pub use records::{Record, Work};
pub use subscription::Subscription;
pub(crate) use tracing::{Tracing, take_last_reading};

/// What is summed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Quantity {
    Launches,
    KernelTime,
    Copies(Direction),
    Bytes(Direction),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Direction {
    ToDevice,
    ToHost,
    Within,
    ToPeer,
}

/// A quantity on one device, or on all.
#[derive(Clone, Copy, Debug)]
pub struct Activity {
    quantity: Quantity,
    device: Option<usize>,
}

impl Direction {
    const ALL: [Self; 4] = [Self::ToDevice, Self::ToHost, Self::Within, Self::ToPeer];

    /// Its abbreviation, and what that stands for.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::ToDevice => ("htod", "from the host to a device"),
            Self::ToHost => ("dtoh", "from a device to the host"),
            Self::Within => ("dtod", "within a device"),
            Self::ToPeer => ("ptop", "directly from one device to another"),
        }
    }
}

impl Quantity {
    const COUNT: usize = 2 + 2 * Direction::ALL.len();

    fn all() -> impl Iterator<Item = Self> {
        let copies = Direction::ALL.map(|way| [Self::Copies(way), Self::Bytes(way)]);
        [Self::Launches, Self::KernelTime]
            .into_iter()
            .chain(copies.into_iter().flatten())
    }

    fn index(self) -> usize {
        match self {
            Self::Launches => 0,
            Self::KernelTime => 1,
            Self::Copies(way) => 2 + 2 * way as usize,
            Self::Bytes(way) => 3 + 2 * way as usize,
        }
    }

    fn name(self) -> String {
        match self {
            Self::Launches => "kernel_launches".into(),
            Self::KernelTime => "kernel_time".into(),
            Self::Copies(way) => format!("memcpy_{}_count", way.words().0),
            Self::Bytes(way) => format!("memcpy_{}_bytes", way.words().0),
        }
    }
}

pub(crate) fn names() -> impl Iterator<Item = String> {
    Quantity::all().map(Quantity::name)
}

impl Activity {
    /// `None` if `name` is not that of one of these events.
    pub(crate) fn resolve(name: &Name) -> Option<Result<Self>> {
        let is_named = |quantity: &Quantity| quantity.name().eq_ignore_ascii_case(name.event);
        let (quantity, device) = (Quantity::all().find(is_named)?, name.device);
        Some(match name.statistic {
            Some(other) if !other.eq_ignore_ascii_case("sum") => Err(Error::new(
                ErrorKind::NoSuchEvent,
                "this event is a sum, and has no other statistic",
            )),
            _ => Ok(Self { quantity, device }),
        })
    }

    pub(crate) fn describe(self, devices: usize) -> Description {
        let text = match self.quantity {
            Quantity::Launches => "Kernels that have run".into(),
            Quantity::KernelTime => "The sum of the kernels' times on the GPU".into(),
            Quantity::Copies(way) => format!("Copies {}", way.words().1),
            Quantity::Bytes(way) => format!("Bytes copied {}", way.words().1),
        };
        let mut description = Description::new(text + ". Needs no privilege.");
        description.units = self.units().into();
        let numbers: Vec<_> = (0..devices).map(|number| number.to_string()).collect();
        description.variants.push(Variant::new(
            format!("device={}", self.device.unwrap_or(0)),
            format!("One device [{}] instead of all", numbers.join(",")),
        ));
        description
    }

    /// Empty for a plain count.
    pub fn units(self) -> &'static str {
        match self.quantity {
            Quantity::Launches | Quantity::Copies(_) => "",
            Quantity::KernelTime => "ns",
            Quantity::Bytes(_) => "bytes",
        }
    }

    /// How much `record` adds to this event.
    pub fn amount_in(self, record: &Record) -> u64 {
        let mut amounts = record.amounts().into_iter();
        let own =
            amounts.find(|&(quantity, _)| quantity == self.quantity && self.covers(record.device));
        own.map_or(0, |(_, amount)| amount)
    }

    /// Whether it is summed over kernels, and not over copies.
    pub(crate) fn is_of_kernels(self) -> bool {
        matches!(self.quantity, Quantity::Launches | Quantity::KernelTime)
    }

    /// Whether it is the time of kernels, those of `device` among them.
    pub fn times_kernels_of(self, device: usize) -> bool {
        self.quantity == Quantity::KernelTime && self.covers(device)
    }

    fn covers(self, device: usize) -> bool {
        self.device.is_none_or(|own| own == device)
    }
}
