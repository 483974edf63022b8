//! The dashboard: a front that runs inside the daemon, as a loopback server for one page.
//!
//! The page follows one stream of changes (`feed`), and asks for anything else (`questions`,
//! `files`). Its own files are in `page/`, and those of the frame for sessions' HTML in `frame/`.

mod assets;
mod feed;
mod files;
mod guard;
mod questions;
mod site;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::routing::{get, post};
use guard::Address;
use parking_lot::Mutex;
use repld_engine::Engine;
use repld_engine::api::{Data, Hello, Reply, Verdict};
use serde_json::json;
use site::Site;

/// A page that has stopped reading must not keep the daemon from its exit.
const TIME_TO_TELL: Duration = Duration::from_millis(300);

/// It opens when a person first asks, and lasts as long as the daemon.
#[derive(Default)]
pub struct Dashboard {
    site: Mutex<Option<Arc<Site>>>,
}

impl Dashboard {
    /// Its address lets a person answer gates, so only a person may be given it.
    pub fn open(&self, engine: &Arc<Engine>, opener: &Hello) -> Reply {
        let mut known = self.site.lock();
        match known.take().map_or_else(|| listen(engine, opener), Ok) {
            Ok(site) => {
                let url = known.insert(site).address().url();
                Reply::text(&url).with_data(Data::Json(json!({"url": url})))
            }
            Err(error) => Reply::error(
                Verdict::Failed,
                format!("Cannot open the dashboard: {error}."),
            ),
        }
    }

    /// Tells the open pages why the daemon stops.
    pub async fn close(&self, cause: &'static str) {
        let site = self.site.lock().clone();
        if let Some(site) = site
            && tokio::time::timeout(TIME_TO_TELL, site.close(cause))
                .await
                .is_err()
        {
            tracing::info!("a dashboard page was not told of the stop");
        }
    }
}

fn listen(engine: &Arc<Engine>, opener: &Hello) -> io::Result<Arc<Site>> {
    let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    listener.set_nonblocking(true)?;
    let address = Arc::new(Address::new(listener.local_addr()?)?);
    let site = Arc::new(Site::new(engine.clone(), opener, address.clone()));
    let router = assets::routes()
        .route("/{token}/feed", post(feed::follow))
        .route("/{token}/ask", post(questions::ask))
        .route("/{token}/image/{task}/{name}", get(files::image))
        .route("/{token}/html/{task}/{name}", get(files::html))
        .route("/{token}/output/{task}", get(files::output))
        .layer(axum::middleware::from_fn_with_state(address, guard::check))
        .with_state(site.clone());
    tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener)?, router).into_future());
    Ok(site)
}
