// SPDX-License-Identifier: MIT-0
//! A server with a probe, spans and routes. It listens on a free port of 127.0.0.1.

use hyper::server::conn::AddrStream;
use hyper::service::{make_service_fn, service_fn};
use hyper::{Body, Request, Response, Server};
use probekit::http::Role;
use probekit::tower::{HttpLayer, Route};
use probekit::tracing::SpanLayer;
use std::{convert::Infallible, error::Error, time::Duration};
use tower_layer::Layer;
use tracing::{info_span, Instrument};
use tracing_subscriber::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

async fn load_user(id: u32) -> String {
    tokio::time::sleep(Duration::from_millis(2)).await;
    let name = format!("user{id}");
    probekit::probe!(shop, user__loaded, u64(id), str(name));
    name
}

async fn handle(request: Request<Body>) -> Result<Response<Body>> {
    let response = match request.uri().path().strip_prefix("/users/") {
        Some(id) => {
            let name = load_user(id.parse()?)
                .instrument(info_span!("load_user"))
                .await;
            Response::builder()
                .extension(Route("/users/:id".into()))
                .body(name.into())
        }
        None => Response::builder().status(404).body(Body::empty()),
    };
    Ok(response?)
}

async fn serve() -> Result<()> {
    let server = Server::try_bind(&([127, 0, 0, 1], 0).into())?.serve(make_service_fn(
        |_: &AddrStream| async {
            Ok::<_, Infallible>(HttpLayer::new(Role::Server).layer(service_fn(handle)))
        },
    ));
    println!("ready on http://{}", server.local_addr());
    Ok(server.await?)
}

fn main() -> Result<()> {
    tracing_subscriber::registry().with(SpanLayer::new()).init();
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?
        .block_on(serve())
}
