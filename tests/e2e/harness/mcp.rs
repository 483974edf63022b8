//! A bare MCP client.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc;

use base64::Engine;
use serde_json::{Value, json};

use super::{PATIENCE, Running};

pub struct Mcp {
    pub process: Running,
    pub input: Option<ChildStdin>,
    messages: mpsc::Receiver<Value>,
    /// Received, and not yet asked for.
    pub backlog: Vec<Value>,
    last_id: u64,
    pub info: Value,
}

#[derive(Debug)]
pub struct Reply {
    pub text: String,
    pub is_error: bool,
    pub images: Vec<Vec<u8>>,
    pub meta: Value,
}

impl Reply {
    pub fn task(&self) -> String {
        self.meta["task_id"]
            .as_str()
            .unwrap_or_else(|| panic!("no task in {self:?}"))
            .into()
    }

    pub fn done(&self) -> bool {
        self.meta["done"] == true
    }

    pub fn full_output(&self) -> String {
        std::fs::read_to_string(self.meta["spill_path"].as_str().unwrap()).unwrap()
    }
}

impl Mcp {
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            output
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self {
            input: child.stdin.take(),
            process: Running(child),
            messages,
            backlog: Vec::new(),
            last_id: 0,
            info: Value::Null,
        }
    }

    pub fn initialize(&mut self, client: &str, capabilities: Value) {
        let client = json!({"name": client, "version": "1"});
        let params = json!({"protocolVersion": "2025-06-18", "capabilities": capabilities, "clientInfo": client});
        self.info = self.request("initialize", params)["result"].take();
        self.notify("notifications/initialized", json!({}));
    }

    pub fn write_line(&mut self, line: &str) {
        self.input
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.write_line(&json!({"jsonrpc": "2.0", "method": method, "params": params}).to_string());
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write_line(
            &json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params})
                .to_string(),
        );
        self.last_id
    }

    #[track_caller]
    pub fn message(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(place) = self.backlog.iter().position(&is_wanted) {
                return self.backlog.remove(place);
            }
            match self.messages.recv_timeout(PATIENCE) {
                Ok(message) => self.backlog.push(message),
                Err(error) => panic!("{error}; got only {:#?}", self.backlog),
            }
        }
    }

    #[track_caller]
    pub fn response(&mut self, id: u64) -> Value {
        self.message(|message| message["id"] == id && message["method"].is_null())
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Reply {
        let response = self.response(id);
        let result = &response["result"];
        assert!(result.get("structuredContent").is_none());
        let blocks = result["content"]
            .as_array()
            .unwrap_or_else(|| panic!("{response}"));
        let decode = |data| {
            base64::engine::general_purpose::STANDARD
                .decode(data)
                .unwrap()
        };
        Reply {
            text: blocks
                .iter()
                .filter_map(|block| block["text"].as_str())
                .collect(),
            is_error: result["isError"] == true,
            images: blocks
                .iter()
                .filter_map(|block| block["data"].as_str())
                .map(decode)
                .collect(),
            meta: result["_meta"].clone(),
        }
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Reply {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    #[track_caller]
    pub fn exec_in(&mut self, session: &str, code: &str) -> Reply {
        self.call(
            "exec",
            json!({"code": code, "session": session, "timeout": 25}),
        )
    }

    #[track_caller]
    pub fn exec(&mut self, code: &str) -> Reply {
        self.exec_in("main", code)
    }

    /// The text of a cell that must succeed.
    #[track_caller]
    pub fn ok(&mut self, code: &str) -> String {
        let reply = self.exec(code);
        assert!(reply.done() && !reply.is_error, "{reply:?}");
        reply.text
    }

    /// Sends a cell without waiting for it.
    #[track_caller]
    pub fn start(&mut self, code: &str) -> Reply {
        self.call("exec", json!({"code": code, "timeout": 0}))
    }

    #[track_caller]
    pub fn wait(&mut self, task: &str) -> Reply {
        self.call("wait", json!({"task_id": task, "timeout": 25}))
    }

    #[track_caller]
    pub fn cancel(&mut self, task: &str) -> Reply {
        self.call("cancel", json!({"task_id": task}))
    }

    #[track_caller]
    pub fn action(&mut self, action: &str, name: &str) -> Reply {
        self.call("session", json!({"action": action, "name": name}))
    }

    #[track_caller]
    pub fn launch(&mut self, name: &str, command: &str) -> Reply {
        let reply = self.call(
            "session",
            json!({"action": "start", "name": name, "command": command}),
        );
        assert!(reply.done() && !reply.is_error, "{reply:?}");
        reply
    }

    /// The content and meta of the next push of this kind.
    #[track_caller]
    pub fn push(&mut self, kind: &str) -> (String, Value) {
        let is_wanted = |message: &Value| {
            message["method"] == "notifications/claude/channel"
                && message["params"]["meta"]["kind"] == kind
        };
        let params = self.message(is_wanted)["params"].take();
        (
            params["content"].as_str().unwrap().into(),
            params["meta"].clone(),
        )
    }
}
