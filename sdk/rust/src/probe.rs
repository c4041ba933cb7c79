// SPDX-License-Identifier: MIT-0
//! Probes and their arguments.

/// Fires a probe. Its arguments are evaluated only while a tracer is attached.
///
/// ```
/// let (id, item) = (7_u32, String::from("tea"));
/// probekit::probe!(shop, order__placed, u64(id), str(&item));
/// ```
///
/// | Argument | Takes |
/// |---|---|
/// | `i64(x)`, `u64(x)`, `f64(x)` | what converts to that type by `From`, so without loss |
/// | `usize(x)` | a `usize` |
/// | `ptr(x)` | a pointer or a reference |
/// | `str(x)` | a string or bytes; it is two arguments, the address and the length |
///
/// A probe has up to 12 arguments. Tools show a double underscore in a name as a dash.
#[macro_export]
macro_rules! probe {
    ($provider:ident, $name:ident $(, $kind:ident($value:expr))* $(,)?) => {
        if $crate::enabled!($provider, $name) {
            $crate::__fire!($provider $name $name, $($kind($value)),*)
        }
    };
}

/// Whether a tracer is attached to that probe of this executable or library.
///
/// ```
/// assert!(!probekit::enabled!(shop, order__placed));
/// ```
#[macro_export]
macro_rules! enabled {
    ($provider:ident, $name:ident) => {
        $crate::__machine!(if supported {
            // SAFETY: the assembly defines two aligned bytes, which only the kernel writes.
            unsafe { $crate::__semaphore!(address $provider $name).read_volatile() != 0 }
        } else {
            false
        })
    };
}

/// Fires without looking at the semaphore.
#[doc(hidden)]
#[macro_export]
macro_rules! __fire {
    ($provider:ident $name:ident $semaphore:ident, $($kind:ident($value:expr)),* $(,)?) => {
        $crate::__arguments!({$provider $name $semaphore} [] [] $($kind($value))*)
    };
}

/// Moves one argument at a time to the lists of shapes and values. Each is bound by a `match`,
/// which keeps its temporaries alive, and keeps it out of the site's `unsafe` block.
#[doc(hidden)]
#[macro_export]
macro_rules! __arguments {
    ($probe:tt [$a:tt $b:tt $c:tt $d:tt $e:tt $f:tt $g:tt $h:tt $i:tt $j:tt $k:tt $l:tt $($m:tt)+] $($rest:tt)*) => {
        compile_error!("a probe has at most 12 arguments, and a str is two; pass a ptr to the rest")
    };
    ({$($probe:tt)*} [$($first:literal $($shape:literal)*)?] $values:tt) => {
        $crate::__site!($($probe)* [$($first $(" " $shape)*)?] $values)
    };
    ($probe:tt [$($shape:tt)*] [$($value:tt)*] bits($new:literal, $x:expr) $($rest:tt)*) => {
        match $x {
            bits => $crate::__arguments!($probe [$($shape)* $new] [$($value)* bits,] $($rest)*),
        }
    };
    ($probe:tt $shapes:tt $values:tt u64($x:expr) $($rest:tt)*) => {
        $crate::__arguments!($probe $shapes $values bits("8@{}", u64::from($x)) $($rest)*)
    };
    ($probe:tt $shapes:tt $values:tt i64($x:expr) $($rest:tt)*) => {
        $crate::__arguments!($probe $shapes $values bits("-8@{}", i64::from($x)) $($rest)*)
    };
    ($probe:tt $shapes:tt $values:tt f64($x:expr) $($rest:tt)*) => {
        $crate::__arguments!($probe $shapes $values bits("8f@{}", f64::from($x).to_bits()) $($rest)*)
    };
    ($probe:tt $shapes:tt $values:tt usize($x:expr) $($rest:tt)*) => {
        $crate::__arguments!($probe $shapes $values
            bits("8@{}", ::core::convert::identity::<usize>($x)) $($rest)*)
    };
    ($probe:tt $shapes:tt $values:tt ptr($x:expr) $($rest:tt)*) => {
        $crate::__arguments!($probe $shapes $values
            bits("8@{}", ::core::convert::identity::<*const _>($x).cast::<u8>()) $($rest)*)
    };
    ($probe:tt $shapes:tt $values:tt str($x:expr) $($rest:tt)*) => {
        match ::core::convert::AsRef::<[u8]>::as_ref(&$x) {
            text => $crate::__arguments!($probe $shapes $values
                bits("8@{}", text.as_ptr()) bits("8@{}", text.len()) $($rest)*),
        }
    };
    ($probe:tt $shapes:tt $values:tt $kind:ident $($rest:tt)*) => {
        compile_error!(concat!(
            "a probe has no argument of type ", stringify!($kind),
            "; use i64, u64, f64, usize, ptr or str"
        ))
    };
}
