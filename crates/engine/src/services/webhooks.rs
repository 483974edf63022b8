//! The loopback HTTP listener behind `@webhook`. It opens with the first one.
//!
//! Requests wait here, not in the session, so one that was answered with 200 outlasts its handler.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::Request;
use axum::handler::HandlerWithoutStateExt;
use axum::http::StatusCode;
use parking_lot::Mutex;
use repld_session::TaskId;
use tokio::sync::{Semaphore, watch};
use tokio_util::task::AbortOnDropHandle;

/// Of one webhook.
const MAX_WAITING: usize = 1000;
const MAX_WAITING_BYTES: usize = 64 << 20;
/// How many bodies are read at once, and how long a request waits for its turn.
const MAX_READING: usize = 64;
const TIME_TO_BEGIN: Duration = Duration::from_secs(2);
const TIME_TO_SEND: Duration = Duration::from_secs(30);

type Answer = (StatusCode, &'static str);
const ACCEPTED: Answer = (StatusCode::OK, "ok\n");
const UNKNOWN: Answer = (StatusCode::NOT_FOUND, "no such webhook\n");
const BUSY: Answer = (
    StatusCode::SERVICE_UNAVAILABLE,
    "too many requests are waiting; try again\n",
);
const TOO_LARGE: Answer = (
    StatusCode::PAYLOAD_TOO_LARGE,
    "the body is cut off, or past repld's --max-input\n",
);
const TOO_SLOW: Answer = (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n");

/// 128 random bits, as text for a URL.
pub fn random_token() -> io::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes)))
}

#[derive(Default)]
pub struct Webhooks(Mutex<Option<Listener>>);

type RoutesByPath = Arc<Mutex<HashMap<String, Route>>>;

struct Listener {
    address: String,
    /// By session and name. They last as long as the listener, so a webhook keeps its URL when it
    /// is defined again.
    routes: HashMap<(String, String), Route>,
    by_path: RoutesByPath,
    /// The server, and each route's deliverer.
    tasks: Vec<AbortOnDropHandle<()>>,
}

/// One webhook's URL, and the requests that have come to it.
#[derive(Clone)]
pub struct Route {
    url: String,
    backlog: watch::Sender<Backlog>,
}

#[derive(Default)]
struct Backlog {
    /// The task that handles requests now, and the largest body that it takes.
    trigger: Option<(TaskId, usize)>,
    /// The first stays here until it has been dealt with.
    waiting: VecDeque<Arc<Delivery>>,
    bytes: usize,
}

/// One HTTP request.
pub struct Delivery {
    pub method: String,
    pub query: String,
    pub headers: Vec<(String, String)>,
    pub body: Bytes,
}

impl Webhooks {
    /// `deliver` makes the task that empties a new route.
    pub fn route<F: Future<Output = ()> + Send + 'static>(
        &self,
        session: &str,
        name: &str,
        deliver: impl FnOnce(Route) -> F,
    ) -> io::Result<Route> {
        let mut listener = self.0.lock();
        let listener = match &mut *listener {
            Some(open) => open,
            closed => closed.insert(Listener::open()?),
        };
        let key = (session.to_owned(), name.to_owned());
        if let Some(known) = listener.routes.get(&key) {
            return Ok(known.clone());
        }
        let allowed = |c: char| if c.is_ascii_alphanumeric() { c } else { '-' };
        let readable: String = name.chars().take(40).map(allowed).collect();
        let path = format!("/{}/{readable}", random_token()?);
        let route = Route {
            url: format!("{}{path}", listener.address),
            backlog: Default::default(),
        };
        listener
            .tasks
            .push(AbortOnDropHandle::new(tokio::spawn(deliver(route.clone()))));
        listener.by_path.lock().insert(path, route.clone());
        listener.routes.insert(key, route.clone());
        Ok(route)
    }

    /// Waits until every request that was accepted has been dealt with, and stops listening.
    pub async fn close(&self) {
        let Some(listener) = self.0.lock().take() else {
            return;
        };
        for route in listener.routes.values() {
            route.until(|backlog| backlog.waiting.is_empty()).await;
        }
    }
}

impl Listener {
    fn open() -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let address = format!("http://{}", listener.local_addr()?);
        let listener = tokio::net::TcpListener::from_std(listener)?;
        let by_path = RoutesByPath::default();
        let routes = by_path.clone();
        let turns = Arc::new(Semaphore::new(MAX_READING));
        let handler = move |request| receive(routes.clone(), turns.clone(), request);
        let server = tokio::spawn(async move {
            if let Err(error) = axum::serve(listener, handler.into_make_service()).await {
                tracing::error!("the webhook listener has failed: {error}");
            }
        });
        Ok(Self {
            address,
            routes: HashMap::new(),
            by_path,
            tasks: vec![AbortOnDropHandle::new(server)],
        })
    }
}

/// While it lives, its trigger handles the route's requests, unless a later one has taken over.
pub struct Attachment {
    route: Route,
    trigger: TaskId,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        self.route.backlog.send_modify(|backlog| {
            backlog
                .trigger
                .take_if(|(current, _)| *current == self.trigger);
        });
    }
}

impl Route {
    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn attach(&self, trigger: TaskId, max_body: usize) -> Attachment {
        self.backlog
            .send_modify(|backlog| backlog.trigger = Some((trigger, max_body)));
        Attachment {
            route: self.clone(),
            trigger,
        }
    }

    pub fn trigger(&self) -> Option<TaskId> {
        self.backlog.borrow().trigger.map(|(trigger, _)| trigger)
    }

    /// Waits for a request, and returns the oldest. It stays until [`Self::remove_first`].
    pub async fn first(&self) -> Arc<Delivery> {
        self.until(|backlog| !backlog.waiting.is_empty()).await;
        self.backlog.borrow().waiting[0].clone()
    }

    pub fn remove_first(&self) {
        self.backlog.send_modify(|backlog| {
            if let Some(first) = backlog.waiting.pop_front() {
                backlog.bytes -= first.body.len();
            }
        });
    }

    async fn until(&self, holds: impl Fn(&Backlog) -> bool) {
        // This fails only without a sender, and we are one.
        drop(self.backlog.subscribe().wait_for(holds).await);
    }

    fn accept(&self, delivery: Delivery) -> Answer {
        let mut answer = ACCEPTED;
        self.backlog.send_modify(|backlog| {
            if backlog.trigger.is_none() {
                answer = UNKNOWN;
            } else if backlog.waiting.len() >= MAX_WAITING || backlog.bytes > MAX_WAITING_BYTES {
                answer = BUSY;
            } else {
                backlog.bytes += delivery.body.len();
                backlog.waiting.push_back(Arc::new(delivery));
            }
        });
        answer
    }
}

async fn receive(routes: RoutesByPath, turns: Arc<Semaphore>, request: Request) -> Answer {
    let (head, body) = request.into_parts();
    let Some(route) = routes.lock().get(head.uri.path()).cloned() else {
        return UNKNOWN;
    };
    let Some((_, max_body)) = route.backlog.borrow().trigger else {
        return UNKNOWN;
    };
    let Ok(Ok(_turn)) = tokio::time::timeout(TIME_TO_BEGIN, turns.acquire()).await else {
        return BUSY;
    };
    let body = match tokio::time::timeout(TIME_TO_SEND, axum::body::to_bytes(body, max_body)).await
    {
        Ok(Ok(body)) => body,
        Ok(Err(_)) => return TOO_LARGE,
        Err(_) => return TOO_SLOW,
    };
    let headers = head.headers.iter().map(|(name, value)| {
        (
            name.to_string(),
            String::from_utf8_lossy(value.as_bytes()).into_owned(),
        )
    });
    route.accept(Delivery {
        method: head.method.to_string(),
        query: head.uri.query().unwrap_or_default().into(),
        headers: headers.collect(),
        body,
    })
}
