//! A producer's library, and every change that it makes to its events.

#![forbid(unsafe_code)]

use crate::counter::{Content, Mode, Scalar};
use crate::counting_set::CountingSet;
use crate::fault::{Fault, Result, check_heap};
use crate::group::{Group, MAX_DEPTH, Operation};
use crate::handle::{Handle, Kind, MAX_INDEX};
use crate::number::Type;
use crate::recorder::{Quantile, Recorder};
use crate::registry::{self, Deferred, MAX_NAME_BYTES, Registry};
use crate::slot::Slot;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

const COUNT_SUFFIX: &str = ":CNT";

/// One for each name that was ever used.
static RECORDS: boxcar::Vec<Record> = boxcar::Vec::new();

struct Record {
    /// `LIBRARY::`
    prefix: Box<[u8]>,
    registry: u32,
    /// Counts the shutdowns. Changed under the registry's lock.
    generation: AtomicU32,
}

/// The handle of the library with this name, the same until it is shut down.
pub(crate) fn init(name: &CStr) -> Result<Handle> {
    let prefix = [name.to_bytes(), b"::"].concat();
    if name.is_empty() || prefix.len() >= MAX_NAME_BYTES {
        return Err(Fault::BadName);
    }
    let number = registry::number_for(&prefix).ok_or(Fault::BadName)?;
    let mut registry = registry::lock(number)?;
    if !registry.libraries.contains_key(name) {
        check_heap()?;
    }
    let index = *registry
        .libraries
        .entry(name.to_owned())
        .or_insert_with(|| {
            RECORDS.push(Record {
                prefix: prefix.into(),
                registry: number,
                generation: AtomicU32::new(0),
            }) as u32
        });
    if index > MAX_INDEX {
        return Err(Fault::Full);
    }
    Ok(Handle::new(
        Kind::Library,
        RECORDS[index as usize].generation.load(Relaxed),
        index,
    ))
}

/// Runs `change` on a library with its registry locked.
pub(crate) fn change<T>(
    handle: Handle,
    change: impl FnOnce(&mut Library) -> Result<T>,
) -> Result<T> {
    let record = RECORDS
        .get(handle.index() as usize)
        .ok_or(Fault::BadHandle)?;
    // Declared first, so that it is dropped after the lock.
    let mut deferred = Deferred::default();
    let mut registry = registry::lock(record.registry)?;
    if record.generation.load(Relaxed) != handle.generation() {
        return Err(Fault::BadHandle);
    }
    change(&mut Library {
        handle,
        record,
        registry: &mut registry,
        deferred: &mut deferred,
    })
}

/// The library's variables may be gone next, so a lack of memory only makes this go in several steps.
pub(crate) fn shut_down(handle: Handle) -> Result<()> {
    while !change(handle, |library| Ok(library.try_to_shut_down()))? {}
    Ok(())
}

pub(crate) struct Library<'a> {
    handle: Handle,
    record: &'static Record,
    registry: &'a mut Registry,
    deferred: &'a mut Deferred,
}

impl Library<'_> {
    fn full_name(&self, name: &CStr, suffix: &str) -> Result<CString> {
        let parts = [&self.record.prefix, name.to_bytes(), suffix.as_bytes()];
        let length = parts.iter().map(|part| part.len()).sum::<usize>();
        if name.is_empty() || length > MAX_NAME_BYTES {
            return Err(Fault::BadName);
        }
        let mut bytes = Vec::with_capacity(length + 1);
        parts.iter().for_each(|part| bytes.extend_from_slice(part));
        CString::new(bytes).map_err(|_| Fault::BadName)
    }

    pub(crate) fn find(&self, name: &CStr) -> Result<&'static Slot> {
        self.registry
            .find(&self.full_name(name, "")?)
            .ok_or(Fault::NoSuchCounter)
    }

    /// Registers what `make` returns. If the name is taken, its counter stays, and is the result
    /// if `fits` accepts it: a library's start-up code may well run twice.
    fn register(
        &mut self,
        name: &CStr,
        fits: impl FnOnce(&Content) -> bool,
        make: impl FnOnce(&mut Registry, &Slot) -> (Mode, Content),
    ) -> Result<Handle> {
        let slot = self.registry.reserve(name.into())?;
        if let Some(known) = slot.enter()? {
            return fits(&known.content)
                .then_some(known.handle)
                .ok_or(Fault::NameTaken);
        }
        let counter = make(self.registry, slot);
        Ok(self
            .registry
            .register(slot, self.handle, counter, self.deferred))
    }

    /// Takes the scalar out of `scalar` only if it is registered.
    pub(crate) fn register_scalar(
        &mut self,
        name: &CStr,
        mode: Mode,
        r#type: Type,
        scalar: &mut Option<Scalar>,
    ) -> Result<()> {
        let slot = self.registry.reserve(self.full_name(name, "")?)?;
        if let Some(known) = slot.enter()? {
            let fits =
                matches!(known.content, Content::Scalar(..)) && known.handle.is(Kind::Passive);
            return fits.then_some(()).ok_or(Fault::NameTaken);
        }
        let content = Content::Scalar(r#type, scalar.take().ok_or(Fault::Null)?);
        self.registry
            .register(slot, self.handle, (mode, content), self.deferred);
        Ok(())
    }

    pub(crate) fn create_counter(&mut self, name: &CStr, mode: Mode) -> Result<Handle> {
        self.register(
            &self.full_name(name, "")?,
            |known| known.kind() == Kind::Created,
            |registry, slot| {
                (
                    mode,
                    Content::Scalar(Type::LongLong, Scalar::Created(registry.fresh_cells(slot))),
                )
            },
        )
    }

    pub(crate) fn create_counting_set(&mut self, name: &CStr) -> Result<Handle> {
        self.register(
            &self.full_name(name, "")?,
            |known| known.kind() == Kind::CountingSet,
            |_, _| {
                (
                    Mode::COMPUTED,
                    Content::CountingSet(Box::new(CountingSet::new())),
                )
            },
        )
    }

    pub(crate) fn create_recorder(&mut self, name: &CStr, recorder: Recorder) -> Result<Handle> {
        let quantiles = if recorder.is_ordered() {
            &Quantile::ALL[..]
        } else {
            &[]
        };
        let (own_name, count_name) = (
            self.full_name(name, "")?,
            self.full_name(name, COUNT_SUFFIX)?,
        );
        let quantiles = quantiles
            .iter()
            .map(|&(suffix, quantile)| Ok((self.full_name(name, suffix)?, quantile)))
            .collect::<Result<Vec<_>>>()?;
        let is_new = self.registry.find(&own_name).is_none();
        let is_taken = |name: &CStr| self.registry.find(name).is_some();
        if is_new && (is_taken(&count_name) || quantiles.iter().any(|(name, _)| is_taken(name))) {
            return Err(Fault::NameTaken);
        }

        let recorder = Arc::new(recorder);
        let handle = self.register(
            &own_name,
            |known| matches!(known, Content::Recorder(it) if it.record_size == recorder.record_size),
            |_, _| (Mode::COMPUTED, Content::Recorder(Arc::clone(&recorder))),
        )?;
        if is_new {
            let count = (
                count_name,
                Content::Scalar(Type::LongLong, Scalar::RecordCount(recorder)),
            );
            let quantiles = quantiles
                .into_iter()
                .map(|(name, it)| (name, Content::Quantile(handle, it)));
            for (part_name, content) in [count].into_iter().chain(quantiles) {
                if let Err(fault) =
                    self.register(&part_name, |_| false, |_, _| (Mode::COMPUTED, content))
                {
                    self.unregister(name)?;
                    return Err(fault);
                }
            }
        }
        Ok(handle)
    }

    pub(crate) fn describe(&mut self, name: &CStr, text: &CStr) -> Result<()> {
        let slot = self.find(name)?;
        check_heap()?;
        self.registry.entry(slot).describe(text);
        Ok(())
    }

    /// A recorder takes its count and its quantiles with it.
    pub(crate) fn unregister(&mut self, name: &CStr) -> Result<()> {
        let slot = self.find(name)?;
        if slot.handle().is(Kind::Recorder) {
            for suffix in Quantile::ALL
                .map(|(suffix, _)| suffix)
                .into_iter()
                .chain([COUNT_SUFFIX])
            {
                let Some(part) = self.registry.find(&self.full_name(name, suffix)?) else {
                    continue;
                };
                let is_part = part.enter()?.is_some_and(|it| {
                    matches!(
                        it.content,
                        Content::Quantile(..) | Content::Scalar(_, Scalar::RecordCount(_))
                    )
                });
                if is_part {
                    self.registry.unregister(part, self.deferred);
                }
            }
        }
        self.registry.unregister(slot, self.deferred);
        Ok(())
    }

    fn try_to_shut_down(&mut self) -> bool {
        let is_done = self.registry.unregister_all(self.handle, self.deferred);
        self.record.generation.fetch_add(is_done.into(), Relaxed);
        is_done
    }

    /// Makes the group if it is new. A member that is added twice counts once.
    pub(crate) fn add_to_group(
        &mut self,
        name: &CStr,
        group: &CStr,
        operation: Operation,
    ) -> Result<()> {
        let (slot, group_name) = (self.find(name)?, self.full_name(group, "")?);
        if !slot.enter()?.is_some_and(|member| member.is_number()) {
            return Err(Fault::NotANumber);
        }
        check_heap()?;
        let existing = self.registry.find(&group_name).map(Slot::handle);
        self.check_nesting(slot.handle(), existing)?;
        let handle = self.register(
            &group_name,
            |known| matches!(known, Content::Group(_)),
            |_, _| {
                (
                    Mode::COMPUTED,
                    Content::Group(Box::new(Group::new(operation))),
                )
            },
        )?;

        let counter = Slot::enter_handle(handle)?.ok_or(Fault::Gone)?;
        let Content::Group(group) = &counter.content else {
            return Err(Fault::NameTaken);
        };
        if group.operation != operation {
            return Err(Fault::BadOperation);
        }
        let memberships = &mut self.registry.entry(slot).details().groups;
        memberships.retain(|&(group, _)| Slot::of(group).is_ok());
        if memberships.iter().all(|&(group, _)| group != handle) {
            let free = self
                .registry
                .entry(Slot::of(handle)?)
                .details()
                .free_positions
                .pop();
            self.registry
                .entry(slot)
                .details()
                .groups
                .push((handle, group.add(slot.handle(), free)));
        }
        Ok(())
    }

    /// Refuses a membership that would close a circle or nest groups too deeply.
    fn check_nesting(&mut self, member: Handle, group: Option<Handle>) -> Result<()> {
        let mut depth = usize::from(group.is_none());
        let mut above = BTreeSet::from_iter(group);
        while !above.is_empty() {
            if above.contains(&member) {
                return Err(Fault::GroupTooDeep);
            }
            depth += 1;
            for slot in std::mem::take(&mut above).into_iter().flat_map(Slot::of) {
                let groups = self
                    .registry
                    .entry(slot)
                    .details()
                    .groups
                    .iter()
                    .map(|&(group, _)| group);
                above.extend(groups.filter(|&group| Slot::of(group).is_ok()));
            }
        }
        let mut below = BTreeSet::from([member]);
        while !below.is_empty() {
            let mut has_groups = false;
            for handle in std::mem::take(&mut below) {
                if let Some(counter) = Slot::enter_handle(handle)?
                    && let Content::Group(group) = &counter.content
                {
                    has_groups = true;
                    group.for_each_member(|member| {
                        below.insert(member.handle);
                        Ok(())
                    })?;
                }
            }
            depth += usize::from(has_groups);
        }
        if depth > MAX_DEPTH {
            Err(Fault::GroupTooDeep)
        } else {
            Ok(())
        }
    }
}
