//! The groups of `papi stat`.

use rpapi_utils::command::groups::Group;

use crate::{assert_printable, put};

/// A group that is written out reads back equal, and a complaint names the file.
pub fn groups(input: &[u8]) -> bool {
    let Some(group) = load(input) else {
        return false;
    };
    let mut lines = vec!["version 1".into(), format!("about {}", group.about)];
    for alias in &group.events {
        let choices = alias.choices.join("|");
        let keyword = if alias.is_extra { "extra" } else { "event" };
        lines.push(format!("{keyword} {}={choices}", alias.name));
    }
    for metric in &group.metrics {
        let formula = metric.substituted(|index| Some(group.events[index].name.clone()));
        let (name, unit) = (&metric.name, &metric.unit);
        lines.push(format!("metric {name}[{unit}]={}", formula.unwrap()));
    }
    assert_eq!(load(lines.join("\n").as_bytes()), Some(group));
    true
}

fn load(content: &[u8]) -> Option<Group> {
    let path = put("group.txt", content).display().to_string();
    let check = |error| {
        let complaint = format!("{error:#}");
        assert!(complaint.starts_with(&path), "{complaint}");
        assert_printable(&complaint);
    };
    Group::load(&path).map_err(check).ok()
}
