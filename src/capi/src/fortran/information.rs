//! Events, clocks, the machine and the process.

use std::ffi::{c_float, c_int, c_longlong};
use std::ptr;

use rpapi_abi::*;

use super::arguments::{Int, Length, Text, Variable, field_text};
use crate::arguments::{event, place};
use crate::boundary::{entry, initialized_entry};
use crate::clocks::*;
use crate::components::{PAPI_get_component_index, PAPI_num_cmp_hwctrs, PAPI_num_hwctrs};
use crate::devices::{self, Value};
use crate::event_info;
use crate::events::*;
use crate::options::PAPI_get_opt;
use crate::system::{self, PAPI_get_dmem_info, PAPI_get_hardware_info};

type Long = Variable<c_longlong>;
type Real = Variable<c_float>;

subroutines! {
    query_event QUERY_EVENT(code: Int) -> check { PAPI_query_event(code.get()?) }
    query_named_event QUERY_NAMED_EVENT(name: Text) -> check [length] {
        PAPI_query_named_event(name.get(length)?.as_ptr())
    }
    event_name_to_code EVENT_NAME_TO_CODE(name: Text, code: *mut c_int) -> check [length] {
        PAPI_event_name_to_code(name.get(length)?.as_ptr(), code)
    }
    event_code_to_name EVENT_CODE_TO_NAME(code: Int, name: Text) -> check [length] {
        initialized_entry(|| name.set_event(length, event(code.get()?)))
    }
    enum_event ENUM_EVENT(code: *mut c_int, modifier: Int) -> check {
        PAPI_enum_event(code, modifier.get()?)
    }
    get_event_info GET_EVENT_INFO(
        code: Int, name: Text, description: Text, label: Text, count: Int, note: Text, _flags: Int
    ) -> check [name_length, description_length, label_length, note_length] {
        initialized_entry(|| {
            let (mut info, event) = (Box::default(), event(code.get()?));
            event_info::describe(&mut info, &event.info()?)?;
            description.set(description_length, field_text(&info.long_descr));
            label.set(label_length, field_text(&info.short_descr));
            count.set(info.count as c_int);
            note.set(note_length, field_text(&info.note));
            // Programs, and PAPI's `strtest`, ask for the other fields with no room for the name.
            let _ = name.set_event(name_length, event);
            Ok(())
        })
    }
    get_component_index GET_COMPONENT_INDEX(name: Text) -> index [length] {
        PAPI_get_component_index(name.get(length)?.as_ptr())
    }
    num_hwctrs NUM_HWCTRS num_hwctrs() -> count { PAPI_num_hwctrs() }
    num_cmp_hwctrs NUM_CMP_HWCTRS num_cmp_hwctrs(component: Int) -> count {
        PAPI_num_cmp_hwctrs(component.get()?)
    }

    get_real_cyc GET_REAL_CYC(time: Long) { time.set(PAPI_get_real_cyc()) }
    get_real_nsec GET_REAL_NSEC(time: Long) { time.set(PAPI_get_real_nsec()) }
    get_real_usec GET_REAL_USEC(time: Long) { time.set(PAPI_get_real_usec()) }
    get_virt_cyc GET_VIRT_CYC(time: Long) { time.set(PAPI_get_virt_cyc()) }
    get_virt_usec GET_VIRT_USEC(time: Long) { time.set(PAPI_get_virt_usec()) }
    get_clockrate GET_CLOCKRATE() -> mhz { PAPI_get_opt(PAPI_CLOCKRATE, ptr::null_mut()) }

    // It has no argument for an error, and gives zeros and blanks instead.
    get_hardware_info GET_HARDWARE_INFO(
        cpus_per_node: Int, nodes: Int, cpus: Int, vendor: Int, vendor_name: Text,
        model: Int, model_name: Text, revision: Real, mhz: Real
    ) [vendor_length, model_length] {
        let machine = PAPI_get_hardware_info().as_ref().copied().unwrap_or_default();
        cpus_per_node.set(machine.ncpu);
        nodes.set(machine.nnodes);
        cpus.set(machine.totalcpus);
        vendor.set(machine.vendor);
        vendor_name.set(vendor_length, field_text(&machine.vendor_string));
        model.set(machine.model);
        model_name.set(model_length, field_text(&machine.model_string));
        revision.set(machine.revision);
        mhz.set(machine.mhz)
    }
    get_exe_info GET_EXE_INFO(
        path: Text, name: Text, text_start: Long, text_end: Long,
        data_start: Long, data_end: Long, bss_start: Long, bss_end: Long
    ) -> check [path_length, name_length] {
        initialized_entry(|| {
            let PAPI_exe_info_t { fullname, address_info: map } = &*system::executable()?;
            text_start.set(map.text_start as c_longlong);
            text_end.set(map.text_end as c_longlong);
            data_start.set(map.data_start as c_longlong);
            data_end.set(map.data_end as c_longlong);
            bss_start.set(map.bss_start as c_longlong);
            bss_end.set(map.bss_end as c_longlong);
            let has_name = name.set_name(name_length, field_text(&map.name));
            path.set_name(path_length, field_text(fullname)).and(has_name)
        })
    }
    // The array has the layout of the structure.
    get_dmem_info GET_DMEM_INFO(figures: *mut PAPI_dmem_info_t) -> check {
        PAPI_get_dmem_info(figures)
    }
    get_preload GET_PRELOAD(variable: Text) -> check [length] {
        let mut option = PAPI_option_t::default();
        match PAPI_get_opt(PAPI_PRELOAD, &mut option) {
            PAPI_OK => entry(|| variable.set_name(length, field_text(&option.preload.lib_preload_env))),
            failure => failure,
        }
    }

    // Fortran's handle of a type of device is that type's id.
    enum_dev_type ENUM_DEV_TYPE(types: Int, handle: *mut c_int) -> check {
        initialized_entry(|| {
            let Some(id) = devices::next_type(types.get()?)? else { return Ok(PAPI_EINVAL) };
            *place(handle)? = id;
            Ok(PAPI_OK)
        })
    }
    get_dev_type_attr GET_DEV_TYPE_ATTR(
        handle: Int, attribute: Int, number: Int, text: Text
    ) -> check [length] {
        initialized_entry(|| {
            store(devices::type_attribute(handle.get()?, attribute.get()?)?, number, text, length);
            Ok(())
        })
    }
    get_dev_attr GET_DEV_ATTR(
        handle: Int, id: Int, attribute: Int, number: Int, text: Text
    ) -> check [length] {
        initialized_entry(|| {
            let value = devices::device_attribute(handle.get()?, id.get()?, attribute.get()?)?;
            store(value, number, text, length);
            Ok(())
        })
    }
}

/// Stores an attribute in whichever argument has its type.
///
/// # Safety
/// `length` is the one that came with `text`.
unsafe fn store(value: Value, number: Int, text: Text, length: Length) {
    match value {
        Value::Number(value) => number.set(value),
        // The argument is a default integer, so it takes the low half.
        Value::Long(value) => number.set(value as c_int),
        // SAFETY: the caller's promise.
        Value::Text(value) => unsafe { text.set(length, value) },
    }
}
