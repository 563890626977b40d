//! The Fortran interface: subroutines that convert their arguments and call the C interface.
//!
//! Fortran passes every argument by reference, and the length of each string by value after the
//! last argument.

/// Defines subroutines under each spelling that compilers give a name: `papif_x`, `papif_x_`,
/// `papif_x__`, and `PAPIF_` before each further name given.
///
/// `-> check` adds a last integer argument, which receives the value of the body or its error's
/// code. The names in brackets receive the lengths of the strings.
macro_rules! subroutines {
    ($(
        $lower:ident $($upper:ident)+ ($($argument:ident: $kind:ty),*)
        $(-> $result:ident)? $([$($length:ident),+])? $body:block
    )+) => {$(
        const _: () = {
            #[inline(never)]
            #[allow(clippy::too_many_arguments)]
            unsafe fn run($($argument: $kind,)* $($result: Int,)? $($($length: Length,)+)?) {
                #[allow(unused_unsafe, unused_variables, clippy::unit_arg)]
                // SAFETY: the subroutine's contract: each argument is what its declaration says.
                let value = $crate::boundary::entry(|| Ok(unsafe { $body }));
                $($result.set(value);)?
            }
            subroutines! {
                @export [
                    concat!("papif_", stringify!($lower)),
                    concat!("papif_", stringify!($lower), "_"),
                    concat!("papif_", stringify!($lower), "__")
                    $(, concat!("PAPIF_", stringify!($upper)))+
                ]
                ($($argument: $kind,)* $($result: Int,)? $($($length: Length,)+)?)
                ($($argument,)* $($result,)? $($($length,)+)?)
            }
        };
    )+};
    (@export [$($symbol:expr),+] $parameters:tt $arguments:tt) => {$(
        const _: () = {
            #[unsafe(export_name = $symbol)]
            unsafe extern "C" fn spelling $parameters {
                // SAFETY: both functions have the same contract.
                unsafe { run $arguments }
            }
        };
    )+};
}

mod arguments;
mod counting;
mod high_level;
mod information;
