//! A plug-in that panics in the method that `PANIC_IN` names. In `read` it does so the second time.

use rpapi_kit::{About, Component, Counters, Event, Result, Target, Value};

struct Panics;
struct Chosen(u32);

fn reach(method: &str) {
    assert!(
        std::env::var("PANIC_IN").as_deref() != Ok(method),
        "in {method}"
    );
}

impl Default for Panics {
    fn default() -> Self {
        reach("default");
        Self
    }
}

impl Component for Panics {
    type Key = ();
    type Counters = Chosen;

    fn about(&self) -> About {
        reach("about");
        About::new("panics", "A plug-in with a defect")
    }

    fn start(&mut self) -> Result<()> {
        reach("start");
        Ok(())
    }

    fn events(&self) -> Result<Vec<Event<()>>> {
        reach("events");
        Ok(vec![Event::new("READS", "Reads of the set", ())])
    }

    fn open(&self, _: &Target) -> Result<Chosen> {
        reach("open");
        Ok(Chosen(0))
    }
}

impl Counters for Chosen {
    type Key = ();

    fn add(&mut self, (): &()) -> Result<()> {
        reach("add");
        Ok(())
    }

    fn read(&mut self, values: &mut [Value]) -> Result<()> {
        if self.0 > 0 {
            reach("read");
        }
        self.0 += 1;
        values.fill(self.0.into());
        Ok(())
    }

    fn stop(&mut self) -> Result<()> {
        reach("stop");
        Ok(())
    }
}

impl Drop for Chosen {
    fn drop(&mut self) {
        reach("drop");
    }
}

rpapi_kit::export!(Panics);
