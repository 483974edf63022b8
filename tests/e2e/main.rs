//! Drives the real binary against real programs. `scripts/test` provides the environments.

mod bgcmd;
mod browser;
mod browser_actions;
mod browser_chrome;
mod browser_popups;
mod browser_trees;
mod cancel;
mod checkpoints;
mod children;
mod cli;
mod console;
mod copies;
mod credentials;
mod daemon;
mod dashboard;
mod dashboard_access;
mod events;
mod examples;
mod export;
mod export_check;
mod export_effects;
mod export_states;
mod faults;
mod forks;
mod gates;
mod gists;
mod harness;
mod hooks;
mod input;
mod lifecycle;
mod limits;
mod mcp_repl;
mod output;
mod processes;
mod programs;
mod protocol;
mod python;
mod python_asyncio;
mod python_fidelity;
mod python_notebook;
mod python_replies;
mod python_secrets;
mod r;
mod r_fidelity;
mod recordings;
mod reload;
mod reload_caches;
mod remote;
mod repld_tool;
mod run;
mod run_effects;
#[cfg(target_os = "linux")]
mod sandbox;
#[cfg(target_os = "linux")]
mod sandbox_copies;
#[cfg(target_os = "linux")]
mod sandbox_home;
#[cfg(target_os = "linux")]
mod sandbox_ways_out;
#[cfg(target_os = "linux")]
mod sandbox_workspace;
mod scratch;
mod servers;
mod sharing;
mod site_clients;
mod terminal;
mod terminal_dialogue;
mod terminal_screens;
mod triggers;
