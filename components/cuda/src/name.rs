//! The syntax of event names: `event[:stat=S][:device=N]`.

#![forbid(unsafe_code)]

use rpapi_engine::{Error, ErrorKind, Result};

/// The number of devices, before the driver has been asked.
pub(crate) const UNCOUNTED: usize = usize::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'a> {
    pub event: &'a str,
    pub statistic: Option<&'a str>,
    pub device: Option<usize>,
}

impl<'a> Name<'a> {
    pub fn parse(text: &'a str, devices: usize) -> Result<Self> {
        let mut parts = text.split(':');
        let mut name = Self {
            event: parts.next().unwrap_or_default(),
            statistic: None,
            device: None,
        };
        for qualifier in parts {
            let (key, value) = qualifier.split_once('=').unwrap_or_default();
            // A tool that walks through an event's qualifiers may append one that it has.
            let agrees = if key.eq_ignore_ascii_case("stat") {
                *name.statistic.get_or_insert(value) == value
            } else if key.eq_ignore_ascii_case("device") {
                let number = device(value, devices)?;
                *name.device.get_or_insert(number) == number
            } else {
                return Err(unknown(format!(
                    "{qualifier:?} is not a qualifier; a CUDA event takes :stat=S and :device=N"
                )));
            };
            if !agrees {
                return Err(unknown(format!("{key} is given twice; leave one out")));
            }
        }
        Ok(name)
    }

    /// Every metric's name has two underscores after its unit.
    pub fn may_be_metric(&self) -> bool {
        self.event.contains("__")
    }
}

fn device(text: &str, devices: usize) -> Result<usize> {
    let number = text.parse().ok().filter(|&number| number < devices);
    number.ok_or_else(|| {
        let last = match devices {
            UNCOUNTED => "on".into(),
            _ => format!("to {}", devices - 1),
        };
        unknown(format!(
            "there is no device {text:?}; CUDA numbers those that CUDA_VISIBLE_DEVICES shows from \
             0 {last}"
        ))
    })
}

pub(crate) fn no_such_event() -> Error {
    unknown(
        "the GPU has no such event; papi_native_avail -i cuda::: lists those that it has".into(),
    )
}

fn unknown(message: String) -> Error {
    Error::new(ErrorKind::NoSuchEvent, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn qualifiers_come_in_any_order() {
        let expected = Name {
            event: "a.b",
            statistic: Some("sum"),
            device: Some(1),
        };
        for text in ["a.b:stat=sum:device=1", "a.b:DEVICE=1:Stat=sum:device=1"] {
            assert_eq!(Name::parse(text, 2).unwrap(), expected);
        }
    }

    #[test]
    fn a_wrong_qualifier_is_named() {
        for (text, cause) in [
            ("a:device=2", "from 0 to 1"),
            ("a:device=-1", "no device \"-1\""),
            ("a:device=", "no device \"\""),
            ("a:device=0:device=1", "device is given twice"),
            ("a:sum", "\"sum\" is not a qualifier"),
            ("a:", "\"\" is not a qualifier"),
        ] {
            let error = Name::parse(text, 2).unwrap_err();
            assert!(error.message().contains(cause), "{text}: {error}");
        }
    }
}
