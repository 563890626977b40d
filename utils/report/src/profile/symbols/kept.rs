//! The names that a profile keeps, for when its program has been rebuilt or is on another machine.

use std::collections::BTreeMap;

use super::names;
use super::table::Table;
use crate::profile::{Frame, Function, Module, Profile};

impl Profile {
    /// Notes the function of each address. That reads only symbol tables, as each rank of a large job does it.
    /// A module whose file is gone keeps those that it has.
    pub fn keep_names(&mut self) {
        let mut addresses = vec![Vec::new(); self.modules.len()];
        for node in &self.nodes {
            if let Frame::Code(module, address) = node.frame {
                addresses[module as usize].push(address);
            }
        }
        for (module, mut addresses) in self.modules.iter_mut().zip(addresses) {
            addresses.sort_unstable();
            addresses.dedup();
            let Ok(image) = module.image(module.is_newer_than(self.started)) else {
                module.retain_functions_at(&addresses);
                continue;
            };
            let (table, mut functions) = (Table::new(&image, None), BTreeMap::new());
            for address in addresses {
                let (start, name) = match table.at(address, false) {
                    Some(symbol) => (symbol.start, symbol.name),
                    None if image.is_in_plt(address) => (address, names::PLT_STUB),
                    None => continue,
                };
                let new = || {
                    let name = names::unmangle_fortran(name, table.fortran_of(name));
                    Function(address, address, name)
                };
                functions.entry(start).or_insert_with(new).1 = address;
            }
            module.functions = functions.into_values().collect();
            module.functions.sort_by_key(|function| function.0);
        }
    }
}

impl Module {
    /// Of the aliases of a function, the plainest stays.
    fn retain_functions_at(&mut self, addresses: &[u64]) {
        self.functions.retain(|&Function(first, last, _)| {
            let next = addresses.get(addresses.partition_point(|&it| it < first));
            next.is_some_and(|&it| it <= last)
        });
        self.functions.sort_by_key(|Function(first, _, name)| {
            (*first, name.find(|it| it != '_'), name.len())
        });
        self.functions.dedup_by_key(|function| function.0);
    }

    /// The symbol that was kept for an address.
    pub(super) fn function_at(&self, address: u64) -> Option<&str> {
        let after = self.functions.partition_point(|it| it.0 <= address);
        let Function(_, last, name) = self.functions.get(after.checked_sub(1)?)?;
        (address <= *last).then_some(name)
    }
}
