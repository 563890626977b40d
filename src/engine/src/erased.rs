//! Components and controls with their types erased, so that one table holds them all while their
//! authors never downcast.

#![forbid(unsafe_code)]

use std::any::Any;
use std::borrow::Cow;

use crate::presets::Preset;
use crate::{
    Backend, Caller, Capabilities, Control, Coverage, Description, Error, Interrupts, Meaning,
    PreciseAddress, PresetDefinition, Register, Result, Sampling, Settings,
};

pub(crate) type AnyEvent = dyn Any + Send + Sync;

pub(crate) trait AnyBackend: Send + Sync {
    fn load(&self) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn breakdown(&self) -> Option<Error>;
    fn capabilities(&self) -> Result<Capabilities>;
    fn list(&self) -> Result<Vec<String>>;
    fn known_names(&self) -> Cow<'static, [String]>;
    fn has_pmu(&self, name: &str) -> Result<bool>;
    fn own_presets(&self) -> &'static [Preset];
    fn resolve(&self, name: &str) -> Result<Box<AnyEvent>>;
    fn describe(&self, event: &AnyEvent) -> Description;
    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>>;
    fn control(&self, settings: &Settings) -> Result<Box<dyn AnyControl>>;
}

pub(crate) trait AnyControl: Send {
    fn add(&mut self, event: &AnyEvent, sampling: Option<Sampling>) -> Result<Interrupts>;
    fn meaning(&self, index: usize) -> Meaning;
    fn coverage(&self, index: usize) -> Option<Coverage>;
    fn start(&mut self, values: &mut [i64]) -> Result<()>;
    fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()>;
    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()>;
    fn look(&mut self, values: &mut [i64], caller: Caller) -> Result<()>;
    fn signals_by(&self, descriptor: std::os::fd::RawFd) -> bool;
    fn precise_address(&mut self, index: usize) -> Option<PreciseAddress>;
    fn switch_on(&mut self) -> Result<()>;
    fn switch_off(&mut self);
    fn registers(&self) -> &[Register];
    fn reset(&mut self);
    fn moves_baselines(&self) -> bool;
    fn move_baselines(&mut self, baselines: &mut [i64]);
    fn end_sampling(&mut self);
    fn write(&mut self, values: &[i64]) -> Result<()>;
    fn ends_with_thread(&self) -> bool;
    fn discard_in_child(self: Box<Self>);
}

pub(crate) struct Erased<T>(pub(crate) T);

fn typed<E: 'static>(event: &AnyEvent) -> &E {
    event
        .downcast_ref()
        .expect("an event goes only to the component that resolved it")
}

impl<C: Backend> AnyBackend for Erased<C> {
    fn load(&self) -> Result<()> {
        self.0.load()
    }

    fn start(&self) -> Result<()> {
        self.0.start()
    }

    fn breakdown(&self) -> Option<Error> {
        self.0.breakdown()
    }

    fn capabilities(&self) -> Result<Capabilities> {
        self.0.capabilities()
    }

    fn list(&self) -> Result<Vec<String>> {
        self.0.list()
    }

    fn known_names(&self) -> Cow<'static, [String]> {
        self.0.known_names()
    }

    fn has_pmu(&self, name: &str) -> Result<bool> {
        self.0.has_pmu(name)
    }

    fn own_presets(&self) -> &'static [Preset] {
        self.0.own_presets()
    }

    fn resolve(&self, name: &str) -> Result<Box<AnyEvent>> {
        Ok(Box::new(self.0.resolve(name)?))
    }

    fn describe(&self, event: &AnyEvent) -> Description {
        self.0.describe(typed(event))
    }

    fn preset(&self, name: &str) -> Result<Option<PresetDefinition>> {
        self.0.preset(name)
    }

    fn control(&self, settings: &Settings) -> Result<Box<dyn AnyControl>> {
        Ok(Box::new(Erased(self.0.control(settings)?)))
    }
}

impl<C: Control> AnyControl for Erased<C> {
    fn add(&mut self, event: &AnyEvent, sampling: Option<Sampling>) -> Result<Interrupts> {
        match sampling {
            Some(sampling) => self.0.add_sampled(typed(event), sampling),
            None => self.0.add(typed(event)).map(|()| Interrupts::None),
        }
    }

    fn meaning(&self, index: usize) -> Meaning {
        self.0.meaning(index)
    }

    fn coverage(&self, index: usize) -> Option<Coverage> {
        self.0.coverage(index)
    }

    fn start(&mut self, values: &mut [i64]) -> Result<()> {
        self.0.start(values)
    }

    fn read(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.0.read(values, caller)
    }

    fn stop(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.0.stop(values, caller)
    }

    fn look(&mut self, values: &mut [i64], caller: Caller) -> Result<()> {
        self.0.look(values, caller)
    }

    fn signals_by(&self, descriptor: std::os::fd::RawFd) -> bool {
        self.0.signals_by(descriptor)
    }

    fn precise_address(&mut self, index: usize) -> Option<PreciseAddress> {
        self.0.precise_address(index)
    }

    fn moves_baselines(&self) -> bool {
        self.0.moves_baselines()
    }

    fn move_baselines(&mut self, baselines: &mut [i64]) {
        self.0.move_baselines(baselines);
    }

    fn end_sampling(&mut self) {
        self.0.end_sampling();
    }

    fn switch_on(&mut self) -> Result<()> {
        self.0.switch_on()
    }

    fn switch_off(&mut self) {
        self.0.switch_off();
    }

    fn registers(&self) -> &[Register] {
        self.0.registers()
    }

    fn reset(&mut self) {
        self.0.reset();
    }

    fn write(&mut self, values: &[i64]) -> Result<()> {
        self.0.write(values)
    }

    fn ends_with_thread(&self) -> bool {
        self.0.ends_with_thread()
    }

    fn discard_in_child(self: Box<Self>) {
        self.0.discard_in_child();
    }
}
