// SPDX-License-Identifier: MIT-0
//! HTTP requests, for httpsnoop, whatever the framework.
//!
//! ```
//! use probekit::http::{Exchange, Role};
//!
//! let mut exchange = Exchange::begin(Role::Server, "GET", "/users/7");
//! exchange.set_route("/users/:id");
//! exchange.end(200);
//! ```

// Every function that reaches a probe is `#[inline]`, so that a program contains these probes only
// if it reports requests.

use crate::timing::{nanoseconds, next_id};
use std::fmt::Display;
use std::time::Instant;

/// Which side of the exchange this program is.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Role {
    /// It answers the request.
    Server = 0,
    /// It makes the request.
    Client = 1,
}

/// A request that awaits its response. If it is dropped before [`end`](Self::end), as by a panic
/// or a cancelled future, it is reported as aborted.
///
/// Nothing is formatted or allocated unless requests were traced when it began.
#[derive(Debug)]
#[must_use = "an exchange is aborted when it is dropped"]
pub struct Exchange(Option<Box<Traced>>);

impl Exchange {
    /// `url` is the path and the query.
    #[inline]
    pub fn begin(role: Role, method: impl Display, url: impl Display) -> Self {
        let traced = crate::enabled!(probekit, http);

        Self(traced.then(|| Traced::begin(role, method.to_string(), url.to_string())))
    }

    /// Whether it will be reported.
    #[inline]
    pub fn is_traced(&self) -> bool {
        self.0.is_some()
    }

    /// The template that matched, as in `/users/:id`.
    pub fn set_route(&mut self, route: impl Display) {
        if let Some(traced) = &mut self.0 {
            traced.route = route.to_string();
        }
    }

    /// The other side, as in `192.0.2.1:8080`.
    pub fn set_peer(&mut self, peer: impl Display) {
        if let Some(traced) = &mut self.0 {
            traced.peer = peer.to_string();
        }
    }

    /// The sizes of the request and the response; 0 for one that is not known.
    #[inline]
    pub fn set_bytes(&mut self, request: u64, response: u64) {
        if let Some(traced) = &mut self.0 {
            traced.bytes = [request, response];
        }
    }

    /// Reports it, with the response's status.
    #[inline]
    pub fn end(mut self, status: u16) {
        if let Some(traced) = self.0.take() {
            traced.end(status);
        }
    }
}

impl Drop for Exchange {
    #[inline]
    fn drop(&mut self) {
        if let Some(traced) = &self.0 {
            traced.end(ABORTED);
        }
    }
}

const ABORTED: u16 = 0;

#[derive(Debug)]
struct Traced {
    id: u64,
    role: Role,
    method: String,
    url: String,
    route: String,
    peer: String,
    bytes: [u64; 2],
    start: Instant,
}

/// `struct pk_http_details` of `<probekit/http.h>`.
#[repr(C)]
struct Details {
    size: usize,
    route: Text,
    peer: Text,
    bytes: [u64; 2],
}

#[repr(C)]
struct Text(*const u8, usize);

impl Text {
    /// An empty string, which means unknown, becomes NULL.
    fn new(text: &str) -> Self {
        match text.len() {
            0 => Self(std::ptr::null(), 0),
            length => Self(text.as_ptr(), length),
        }
    }
}

impl Traced {
    #[cold]
    #[inline]
    fn begin(role: Role, method: String, url: String) -> Box<Self> {
        let id = next_id();

        crate::__fire!(probekit http__begin http, u64(id), u64(role as u8), str(method), str(url));
        Box::new(Self {
            id,
            role,
            method,
            url,
            route: String::new(),
            peer: String::new(),
            bytes: [0, 0],
            start: Instant::now(),
        })
    }

    #[cold]
    #[inline]
    fn end(&self, status: u16) {
        let duration = nanoseconds(self.start.elapsed());
        let details = Details {
            size: std::mem::size_of::<Details>(),
            route: Text::new(&self.route),
            peer: Text::new(&self.peer),
            bytes: self.bytes,
        };

        crate::__fire!(probekit http__end http,
            u64(self.id), u64(self.role as u8), str(self.method), str(self.url),
            u64(duration), u64(status), ptr(&details));
    }
}
