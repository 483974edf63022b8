//! One captured request, and what kind of thing it asked for.

use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use super::headers::{self, Headers};
use super::words::{UPKEEP, is_among, is_prefix};

const FILE_ENDINGS: &str = "avif css eot gif htm html ico jpeg jpg js jsx map md mjs mp3 mp4 otf \
    png svg ts ttf txt wasm webm webmanifest webp woff woff2";
const FILE_TYPES: [&str; 7] = [
    "image/",
    "font/",
    "audio/",
    "video/",
    "javascript",
    "text/css",
    "wasm",
];
const FILE_FOLDERS: &str = "assets dist locale locales node_modules static vendor";

/// A row of the capture's `requests` view.
#[derive(Default, Deserialize)]
pub struct Sample {
    pub method: String,
    pub url: String,
    pub status: u16,
    /// Chrome's type of it, such as `XHR`.
    pub kind: String,
    /// Those that the page gave the request, as JSON.
    pub page_headers: String,
    pub response_headers: String,
    pub post_data: Option<String>,
    pub body: Option<String>,
}

impl Sample {
    /// Whether the tab itself went there, by a link or a form.
    fn is_navigation(&self) -> bool {
        self.kind == "Document"
    }
}

/// A sample, taken apart.
pub struct Exchange<'a> {
    pub sample: &'a Sample,
    pub origin: String,
    /// As they stand in the URL.
    pub segments: Vec<&'a str>,
    pub query: &'a str,
    /// Those that the site's own code set.
    pub headers: Headers,
    pub sent: Option<Value>,
    pub answer: Option<Value>,
    response_headers: Headers,
}

/// A path segment as a person would write it.
pub fn decoded(segment: &str) -> String {
    percent_decode_str(segment).decode_utf8_lossy().into()
}

fn json(text: Option<&str>) -> Option<Value> {
    serde_json::from_str(text?.trim_start_matches('\u{feff}')).ok()
}

impl<'a> Exchange<'a> {
    /// `None` unless it went to a server.
    pub fn of(sample: &'a Sample) -> Option<Self> {
        let (address, query) = sample.url.split_once('?').unwrap_or((&sample.url, ""));
        let [scheme @ ("http:" | "https:"), "", host, path] =
            address.splitn(4, '/').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut headers = headers::parse(&sample.page_headers);
        headers.retain(|name, _| match sample.is_navigation() {
            // Chrome still lists it for the GET that a form is redirected to.
            true => name == "content-type" && sample.method != "GET",
            false => !headers::is_browsers_own(name),
        });
        Some(Self {
            sample,
            origin: format!("{scheme}//{}", host.rsplit('@').next().unwrap_or(host)),
            segments: path.split('/').collect(),
            query,
            headers,
            sent: json(sample.post_data.as_deref()),
            answer: json(sample.body.as_deref()),
            response_headers: headers::parse(&sample.response_headers),
        })
    }

    pub fn sends(&self, media_type: &str) -> bool {
        let sent = self.headers.get("content-type");
        sent.is_some_and(|sent| sent.contains(media_type))
    }

    fn gives(&self, media_type: &str) -> bool {
        let given = self.response_headers.get("content-type");
        given.is_some_and(|given| given.contains(media_type))
    }

    pub fn html(&self) -> Option<&'a str> {
        self.sample.body.as_deref().filter(|_| self.gives("html"))
    }

    pub fn is_page(&self) -> bool {
        self.sample.is_navigation() && self.sample.method == "GET"
    }

    /// Logging in is for the person to do.
    pub fn is_login_page(&self) -> bool {
        let is_login = |segment: &&str| is_among("login signin sign_in sign-in", segment);
        self.sample.is_navigation() && self.segments.iter().any(is_login)
    }

    /// A form other than the login, which shows that the site works by pages.
    pub fn is_form_of_a_page(&self) -> bool {
        let body = self.sample.post_data.as_deref().unwrap_or_default();
        (self.sends("urlencoded") || self.sends("multipart/form-data"))
            && (self.sample.is_navigation() || body.contains("csrf"))
            && !body.contains("password=")
    }

    pub fn is_upkeep(&self) -> bool {
        self.segments
            .iter()
            .any(|segment| is_among(UPKEEP, segment))
    }

    /// Whether it fetched a part of the application itself.
    pub fn is_static_file(&self) -> bool {
        if self.sample.method != "GET" || self.sample.is_navigation() {
            return false;
        }
        let has_segment = |test: fn(&str) -> bool| self.segments.iter().copied().any(test);
        let last = self.segments.last().unwrap_or(&"");
        let ending = last.rsplit_once('.').map(|(_, ending)| ending);
        let is_in_api = has_segment(is_prefix);
        let is_from_disk = ["last-modified", "accept-ranges"]
            .iter()
            .any(|name| self.response_headers.contains_key(*name));
        let is_in_folder = has_segment(|segment| is_among(FILE_FOLDERS, segment));
        let is_of_file_type = FILE_TYPES.iter().any(|kind| self.gives(kind));
        match ending {
            // An API that keeps files names them in its paths, and answers with JSON.
            _ if is_in_api && self.answer.is_some() => false,
            Some(ending) if is_among(FILE_ENDINGS, ending) => true,
            Some(_) => is_from_disk || is_in_folder || is_of_file_type,
            None if self.answer.is_some() => has_segment(|name| is_among("locale locales", name)),
            None => !is_in_api && (is_of_file_type || is_in_folder),
        }
    }
}
