//! Components and controls with their types of event erased, so that one table holds them all while
//! their authors never downcast.

#![forbid(unsafe_code)]

use std::any::Any;

use crate::{
    AddEvents, Backend, Control, Description, Interrupts, ResolveEvents, Result, Sampling, Settings,
};

pub(crate) type AnyEvent = dyn Any + Send + Sync;

pub(crate) trait AnyBackend: Backend {
    fn resolve_any(&self, name: &str) -> Result<Box<AnyEvent>>;
    fn describe_any(&self, event: &AnyEvent) -> Description;
    fn any_control(&self, settings: &Settings) -> Result<Box<dyn AnyControl>>;
}

pub(crate) trait AnyControl: Control {
    fn add_any(&mut self, event: &AnyEvent, sampling: Option<Sampling>) -> Result<Interrupts>;
}

fn typed<E: 'static>(event: &AnyEvent) -> &E {
    event
        .downcast_ref()
        .expect("an event goes only to the component that resolved it")
}

impl<B: ResolveEvents> AnyBackend for B {
    fn resolve_any(&self, name: &str) -> Result<Box<AnyEvent>> {
        Ok(Box::new(self.resolve(name)?))
    }

    fn describe_any(&self, event: &AnyEvent) -> Description {
        self.describe(typed(event))
    }

    fn any_control(&self, settings: &Settings) -> Result<Box<dyn AnyControl>> {
        Ok(Box::new(self.control(settings)?))
    }
}

impl<C: AddEvents> AnyControl for C {
    fn add_any(&mut self, event: &AnyEvent, sampling: Option<Sampling>) -> Result<Interrupts> {
        match sampling {
            Some(sampling) => self.add_sampled(typed(event), sampling),
            None => self.add(typed(event)).map(|()| Interrupts::None),
        }
    }
}
