// SPDX-License-Identifier: MIT-0
//! HTTP middleware for hyper and other frameworks that are built on tower's services.

use crate::http::{Exchange, Role};
use http::{Extensions, Request, Response};
use std::borrow::Cow;
use std::future::Future;
use std::pin::Pin;
use std::task::{Context, Poll};
use tower_layer::Layer;
use tower_service::Service;

/// The template that matched, as in `/users/:id`. A router inside the middleware puts it in the
/// response's extensions.
#[derive(Clone, Debug)]
pub struct Route(pub Cow<'static, str>);

/// Reports each request, with the time until the head of its response is ready. One whose service
/// fails, panics or is cancelled is reported as aborted.
#[derive(Clone, Copy)]
pub struct HttpLayer {
    role: Role,
    describe: fn(&Extensions, &mut Exchange),
}

impl HttpLayer {
    /// A layer for a server's or a client's service.
    pub fn new(role: Role) -> Self {
        Self {
            role,
            describe: |_, _| (),
        }
    }

    /// Calls `describe` with the extensions of each traced request, so that it can set the route
    /// and the peer from what an outer framework stored there.
    #[must_use]
    pub fn describe(self, describe: fn(&Extensions, &mut Exchange)) -> Self {
        Self { describe, ..self }
    }
}

impl<S> Layer<S> for HttpLayer {
    type Service = HttpService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        HttpService {
            layer: *self,
            inner,
        }
    }
}

/// The service that [`HttpLayer`] makes.
#[derive(Clone)]
pub struct HttpService<S> {
    layer: HttpLayer,
    inner: S,
}

impl<S, In, Out> Service<Request<In>> for HttpService<S>
where
    S: Service<Request<In>, Response = Response<Out>>,
{
    type Response = S::Response;
    type Error = S::Error;
    type Future = ResponseFuture<S::Future>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let uri = request.uri();
        let url = uri.path_and_query().map_or("", |url| url.as_str());
        let mut exchange = Exchange::begin(self.layer.role, request.method(), url);

        if exchange.is_traced() {
            (self.layer.describe)(request.extensions(), &mut exchange);
        }
        ResponseFuture {
            inner: self.inner.call(request),
            exchange: exchange.is_traced().then_some(exchange),
        }
    }
}

pin_project_lite::pin_project! {
    /// The future of [`HttpService`].
    pub struct ResponseFuture<F> {
        #[pin]
        inner: F,
        exchange: Option<Exchange>,
    }
}

impl<F, Out, E> Future for ResponseFuture<F>
where
    F: Future<Output = Result<Response<Out>, E>>,
{
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        let this = self.project();

        this.inner.poll(context).map(|result| {
            if let (Some(mut exchange), Ok(response)) = (this.exchange.take(), &result) {
                if let Some(Route(route)) = response.extensions().get() {
                    exchange.set_route(route);
                }
                exchange.end(response.status().as_u16());
            }
            result
        })
    }
}
