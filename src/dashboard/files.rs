//! Serves what tasks have kept: images, HTML and whole outputs.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use repld_engine::api::{Look, Request, Verdict};
use repld_session::{TaskId, aside};

use super::guard;
use super::site::Site;

const CHUNK_BYTES: u64 = 256 << 10;

pub async fn image(
    State(site): State<Arc<Site>>,
    Path((_token, task, name)): Path<(String, u64, String)>,
) -> Result<Response, StatusCode> {
    let images = site.run(Request::Images(TaskId(task))).await.images;
    let path = images.iter().find(|path| path.ends_with(&name));
    let body = stream(path.ok_or(StatusCode::NOT_FOUND)?)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], body).into_response())
}

pub async fn html(
    State(site): State<Arc<Site>>,
    Path((_token, task, name)): Path<(String, u64, String)>,
) -> Result<Response, StatusCode> {
    let task = TaskId(task);
    let reply = site.run(Request::Html { task, name }).await;
    if reply.verdict != Verdict::Ok {
        return Err(StatusCode::NOT_FOUND);
    }
    let headers = [
        (header::CONTENT_TYPE, "text/html; charset=utf-8"),
        (
            header::CONTENT_SECURITY_POLICY,
            guard::POLICY_FOR_SESSIONS_HTML,
        ),
    ];
    Ok((headers, reply.output).into_response())
}

pub async fn output(
    State(site): State<Arc<Site>>,
    Path((_token, task)): Path<(String, u64)>,
) -> Result<Response, StatusCode> {
    let reply = site
        .run(Request::Look(Look::OutputFile(TaskId(task))))
        .await;
    let path = reply.task.and_then(|task| task.spill_path);
    let body = stream(&path.ok_or(StatusCode::NOT_FOUND)?)?;
    Ok(([(header::CONTENT_TYPE, "text/plain; charset=utf-8")], body).into_response())
}

fn stream(path: &std::path::Path) -> Result<Body, StatusCode> {
    let file = aside(|| File::open(path)).map_err(|_| StatusCode::NOT_FOUND)?;
    let chunks = futures_util::stream::try_unfold(file, async |file| {
        let mut chunk = Vec::new();
        aside(|| (&file).take(CHUNK_BYTES).read_to_end(&mut chunk))?;
        io::Result::Ok((!chunk.is_empty()).then_some((chunk, file)))
    });
    Ok(Body::from_stream(chunks))
}
