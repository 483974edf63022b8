//! Beyond one machine: ssh and Dask.

use std::process::Command;

use crate::harness::*;

#[test]
fn a_session_outlives_its_ssh_connection() {
    let project = Project::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port()
        .to_string();
    assert_eq!(
        project
            .shell("ssh-keygen -qN '' -t ed25519 -f host && ssh-keygen -qN '' -t ed25519 -f user")
            .code,
        0
    );
    let root = project.root.display();
    let config = format!(
        "ListenAddress 127.0.0.1:{port}\nHostKey {root}/host\nAuthorizedKeysFile {root}/user.pub\nStrictModes no\nPidFile none\n"
    );
    let mut server = Command::new("/usr/sbin/sshd");
    if rustix::process::geteuid().is_root() {
        std::fs::create_dir_all("/run/sshd").unwrap();
    }
    let _server = Running(
        server
            .arg("-Df")
            .arg(project.write("sshd_config", config))
            .spawn()
            .unwrap(),
    );
    eventually("sshd", || {
        std::net::TcpStream::connect(format!("127.0.0.1:{port}")).is_ok()
    });

    let remote = format!(
        "HOME={} {REPLD} bridge --project {root} --python {}",
        project.home.path().display(),
        python().display()
    );
    let connect = || {
        let mut ssh = project.program("ssh");
        ssh.args(
            "-q -F none -i user -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=known".split(' '),
        );
        let mut mcp = Mcp::spawn(ssh.args(["-p", &port, "127.0.0.1", &remote]));
        mcp.initialize("far", json!({}));
        mcp
    };
    let task = connect()
        .start(&format!("{}\nanswer = 42", until_file("go")))
        .task();
    project.write("go", "");
    let mut mcp = connect();
    assert!(mcp.wait(&task).done());
    assert_eq!(
        mcp.ok("import os; answer, 'SSH_CONNECTION' in os.environ"),
        "(42, True)"
    );
}

#[test]
fn a_dask_cluster_runs_functions_from_cells() {
    let (_project, mut mcp) = session();
    mcp.ok(
        "from dask.distributed import Client\nclient = Client(n_workers=1, host='127.0.0.1', dashboard_address=None)",
    );
    for (power, total) in [(2, "14"), (3, "36")] {
        mcp.ok(&format!("def raised(n): return n ** {power}"));
        let reply = mcp.ok("sum(client.gather(client.map(raised, range(4))))");
        assert_eq!(reply.lines().next(), Some(total), "{reply}");
    }
}
