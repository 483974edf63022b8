//! What was typed for `getpass` is in no description of a value.

use crate::harness::*;
use crate::{assert_has, assert_lacks};

#[test]
fn vars_shows_no_part_of_a_typed_secret() {
    let (_project, mut mcp) = session();
    mcp.exec("import getpass\npw = getpass.getpass()");
    mcp.exec("Zq9\\x'\"é  Wk7Jv");
    mcp.exec("pin = getpass.getpass('PIN: ')");
    mcp.exec("q7");
    mcp.ok("import collections, dataclasses, reprlib\n\
         @dataclasses.dataclass\nclass Login:\n    secret: object\n\
         class Cut:\n    def __repr__(self): return reprlib.repr('-' * 6 + pw + '-' * 50 + pw + \
         '-' * 6)\n\
         nested = {pw: [pw.encode(), bytearray(pin.encode())]}\n\
         at_the_cut = '-' * 74 + pw\nin_bytes = at_the_cut.encode()\npart = pw[:5]\n\
         login = Login('-' * 60 + pw)\nshort = Login(pin)\nraw = Login(pw.encode())\ncut = Cut()\n\
         queue = collections.deque([pw])\nkept = 'seq7'\ndef connect(password=pw): pass");
    let listing = mcp.action("vars", "main").text;
    assert_lacks!(listing, "Zq", "Wk", "Jv", "'q7'");
    assert_has!(listing, "Login(secret=***", "'seq7'");
}

#[test]
fn what_is_named_as_a_secret_is_hidden() {
    let (_project, mut mcp) = session();
    for (prompt, typed) in [("API token? ", "Zq9-one"), ("password> ", "Zq9-two")] {
        mcp.exec(&format!("reply = input('{prompt}')"));
        mcp.exec(typed);
        assert_lacks!(mcp.ok("print(reply)"), "Zq9");
    }
    mcp.ok(
        "api_key = 'Zq9-named'; settings = {'password': 'Zq9-inside', 'user': 'ada'}\n\
         url = 'postgres://ada:Zq9-login@db'; max_tokens = 512",
    );
    mcp.exec_in("r", "api.key <- 'Zq9-named'; key <- 'id'");
    let listing = mcp.action("vars", "main").text + &mcp.action("vars", "r").text;
    assert_lacks!(listing, "Zq9");
    assert_has!(listing, "'ada'", "512", "= id");
}
