//! Opens what a program needs of the closed home, and no more.
//!
//! Earlier confined code may have written the project, so nothing in it is believed. A link or a
//! setting there opens a folder only if the folder itself shows that it is what it is said to be.

mod data;
pub mod git;
mod logins;
mod opener;
mod programs;
pub mod r;

use std::path::PathBuf;

use opener::Opener;

use crate::Sandbox;
use crate::layout::Layout;
use crate::paths::Route;

pub struct Needs {
    /// The virtualenvs and conda environments that the program runs in.
    pub environments: Vec<PathBuf>,
    /// Links to make in the temp folder, each with its target.
    pub temp_links: Vec<(PathBuf, PathBuf)>,
}

pub fn open(layout: &mut Layout, sandbox: &Sandbox) -> Needs {
    for path in sandbox.protected.iter().chain([&sandbox.project]) {
        layout.reveal(&Route::to(path));
    }
    let mut opener = Opener::new(layout, sandbox);
    let environments = programs::open(&mut opener);
    git::open(&mut opener);
    r::open(&mut opener);
    let temp_links = data::open(&mut opener);
    Needs {
        environments,
        temp_links,
    }
}
