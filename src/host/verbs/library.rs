//! libibverbs, loaded on first use, so that rdmatune starts on a node that lacks it.

use std::{
    ffi::{c_char, c_int, c_void},
    sync::LazyLock,
};

use ibverbs_sys::{
    ibv_comp_channel, ibv_context, ibv_cq, ibv_device, ibv_device_attr, ibv_gid_entry, ibv_mr, ibv_pd,
    ibv_port_attr, ibv_qp, ibv_qp_attr, ibv_qp_init_attr,
};
use libloading::os::unix::{self, RTLD_GLOBAL, RTLD_NOW};

use crate::model::reading::{Reading, Reason, ReasonKind};

/// Declares a table of C functions. Those after `optional` are missing from older releases.
macro_rules! functions {
    (
        $table:ident { $($name:ident($($argument:ty),*) -> $result:ty;)* }
        optional { $($newer:ident($($newer_argument:ty),*) -> $newer_result:ty;)* }
    ) => {
        #[allow(non_snake_case, clippy::struct_field_names, reason = "the names are the library's")]
        pub struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($argument),*) -> $result,)*
            $(pub(super) $newer: Option<unsafe extern "C" fn($($newer_argument),*) -> $newer_result>,)*
        }

        impl $table {
            fn bind(symbols: &libloading::os::unix::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each signature is that of the library's header, and the library stays loaded.
                unsafe {
                    Ok(Self {
                        $($name: *symbols.get(stringify!($name))?,)*
                        $($newer: symbols.get(stringify!($newer)).ok().map(|symbol| *symbol),)*
                    })
                }
            }
        }
    };
}
pub(super) use functions;

functions! {
    Library {
        ibv_get_device_list(*mut c_int) -> *mut *mut ibv_device;
        ibv_free_device_list(*mut *mut ibv_device) -> ();
        ibv_get_device_name(*mut ibv_device) -> *const c_char;
        ibv_open_device(*mut ibv_device) -> *mut ibv_context;
        ibv_close_device(*mut ibv_context) -> c_int;
        ibv_query_port(*mut ibv_context, u8, *mut ibv_port_attr) -> c_int;
        ibv_alloc_pd(*mut ibv_context) -> *mut ibv_pd;
        ibv_dealloc_pd(*mut ibv_pd) -> c_int;
        ibv_reg_mr(*mut ibv_pd, *mut c_void, usize, c_int) -> *mut ibv_mr;
        ibv_dereg_mr(*mut ibv_mr) -> c_int;
        ibv_create_cq(*mut ibv_context, c_int, *mut c_void, *mut ibv_comp_channel, c_int) -> *mut ibv_cq;
        ibv_destroy_cq(*mut ibv_cq) -> c_int;
        ibv_create_qp(*mut ibv_pd, *mut ibv_qp_init_attr) -> *mut ibv_qp;
        ibv_modify_qp(*mut ibv_qp, *mut ibv_qp_attr, c_int) -> c_int;
        ibv_destroy_qp(*mut ibv_qp) -> c_int;
        ibv_query_device(*mut ibv_context, *mut ibv_device_attr) -> c_int;
    }
    optional {
        _ibv_query_gid_table(*mut ibv_context, *mut ibv_gid_entry, usize, u32, usize) -> isize;
        ibv_reg_mr_iova2(*mut ibv_pd, *mut c_void, usize, u64, u32) -> *mut ibv_mr;
        ibv_reg_dmabuf_mr(*mut ibv_pd, u64, usize, u64, c_int, c_int) -> *mut ibv_mr;
    }
}

impl Library {
    pub(in crate::host) fn get() -> Reading<&'static Self> {
        static LIBRARY: LazyLock<Reading<Library>> = LazyLock::new(|| {
            Library::load().map_err(|_| {
                let install = "Install libibverbs1 and ibverbs-providers (apt) or libibverbs (dnf).";
                Reason::new(ReasonKind::ToolMissing, format!("libibverbs.so.1 cannot be loaded. {install}"))
            })
        });
        LIBRARY.as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self, libloading::Error> {
        // SAFETY: the library's initialisers only set up its own state.
        std::mem::forget(unsafe { unix::Library::open(Some("libibverbs.so.1"), RTLD_NOW | RTLD_GLOBAL) }?);
        // Looking in the whole process lets a preloaded library take a function's place.
        Self::bind(&unix::Library::this())
    }
}
