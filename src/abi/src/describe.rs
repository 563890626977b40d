//! Descriptions of this crate's definitions, for generating headers and checking layouts.

use core::ffi::c_int;

use crate::{constants, devices, machine, options};

/// The constants that both layouts share.
pub const COMMON_GROUPS: [&[Group]; 4] = [
    constants::CONSTANT_GROUPS,
    options::OPTION_GROUPS,
    machine::MACHINE_GROUPS,
    devices::DEVICE_GROUPS,
];

/// The structures that both layouts share, each after those that it holds by value.
pub const COMMON_RECORDS: [&[Record]; 2] = [machine::MACHINE_RECORDS, options::OPTION_RECORDS];

/// Constants that belong together.
#[derive(Debug)]
pub struct Group {
    /// What the constants are for.
    pub doc: &'static str,
    /// How C defines them.
    pub form: Form,
    /// The constants.
    pub constants: &'static [Constant],
}

/// How C defines a group of constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// With `#define`.
    Macros,
    /// As an anonymous `enum`.
    Enum,
    /// As an `enum` with this `typedef` name.
    NamedEnum(&'static str),
}

/// One constant.
#[derive(Debug)]
pub struct Constant {
    /// Its name in Rust, C and Fortran.
    pub name: &'static str,
    /// What it means.
    pub doc: &'static str,
    /// Its value.
    pub value: c_int,
    /// The Rust expression that gives the value.
    pub expression: &'static str,
}

/// A structure or union.
#[derive(Debug)]
pub struct Record {
    /// `struct` or `union`.
    pub keyword: &'static str,
    /// Its `typedef` name.
    pub name: &'static str,
    /// Its C tag, which programs use in forward declarations; empty if it has none.
    pub tag: &'static str,
    /// What it holds.
    pub doc: &'static str,
    /// Its size in bytes.
    pub size: usize,
    /// Its alignment in bytes.
    pub align: usize,
    /// Its fields, in order.
    pub fields: &'static [Field],
}

/// One field of a [`Record`].
#[derive(Debug)]
pub struct Field {
    /// Its name, as Rust source text.
    pub rust_name: &'static str,
    /// What it holds.
    pub doc: &'static str,
    /// Its type, as Rust source text.
    pub rust_type: &'static str,
    /// Its distance in bytes from the start of the record.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

impl Field {
    /// Its name in C.
    pub fn name(&self) -> &'static str {
        self.rust_name.trim_start_matches("r#")
    }

    /// Whether C sees the [component flags](crate::component_flags) here, as bit-fields.
    pub fn is_component_flags(&self) -> bool {
        self.rust_type == "ComponentFlags"
    }
}

/// Defines groups of `c_int` constants, and a table that describes them.
macro_rules! constants {
    (
        $(#[$table_doc:meta])* $visibility:vis const $table:ident;
        $(
            $(#[doc = $group_doc:literal])+
            $form:ident $(($type_name:literal))? {
                $( $(#[doc = $doc:literal])+ $name:ident = $value:expr; )+
            }
        )+
    ) => {
        $($( $(#[doc = $doc])+ pub const $name: core::ffi::c_int = $value; )+)+

        $(#[$table_doc])*
        $visibility const $table: &[$crate::describe::Group] = &[$(
            $crate::describe::Group {
                doc: concat!($($group_doc),+),
                form: $crate::describe::Form::$form $(($type_name))?,
                constants: &[$(
                    $crate::describe::Constant {
                        name: stringify!($name),
                        doc: concat!($($doc),+),
                        value: $name,
                        expression: stringify!($value),
                    },
                )+],
            },
        )+];
    };
}

/// Defines C structures and unions whose `Default` is all zeros, and a table that describes them.
macro_rules! records {
    (
        $(#[$table_doc:meta])* $visibility:vis const $table:ident;
        $(
            $(#[doc = $record_doc:literal])+
            $keyword:ident $name:ident $(as $tag:ident)? {
                $( $(#[doc = $doc:literal])+ $field:ident: $type:ty, )+
            }
        )+
    ) => {
        $(
            $(#[doc = $record_doc])+
            #[repr(C)]
            #[derive(Clone, Copy)]
            pub $keyword $name {
                $( $(#[doc = $doc])+ pub $field: $type, )+
            }

            impl Default for $name {
                fn default() -> Self {
                    // SAFETY: C records hold only numbers and nullable pointers, for which zero is valid.
                    unsafe { core::mem::zeroed() }
                }
            }
        )+

        $(#[$table_doc])*
        $visibility const $table: &[$crate::describe::Record] = &[$(
            $crate::describe::Record {
                keyword: stringify!($keyword),
                name: stringify!($name),
                tag: stringify!($($tag)?),
                doc: concat!($($record_doc),+),
                size: size_of::<$name>(),
                align: align_of::<$name>(),
                fields: &[$(
                    $crate::describe::Field {
                        rust_name: stringify!($field),
                        doc: concat!($($doc),+),
                        rust_type: stringify!($type),
                        offset: core::mem::offset_of!($name, $field),
                        size: size_of::<$type>(),
                    },
                )+],
            },
        )+];
    };
}
