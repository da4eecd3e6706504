//! Nothing in the product panics on request, so the test program runs itself on a pseudo-terminal.

use std::{env, fs::File, io::Read, num::NonZero, process::Command};

use rustix::{
    pty::{self, OpenptFlags},
    termios::{LocalModes, tcgetattr},
};

use super::{Line, Screen};

const AS_CHILD: &str = "RDMATUNE_TEST_PANIC";

#[test]
fn a_workers_panic_gives_the_terminal_back_with_its_message() {
    if env::var_os(AS_CHILD).is_some() {
        let _screen = Screen::enter(Line { mouse: true, ..Line::default() }).unwrap();
        assert!(!tcgetattr(std::io::stdin()).unwrap().local_modes.contains(LocalModes::ECHO));
        std::thread::spawn(|| panic!("a worker fell over")).join().ok();
        return;
    }
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let mut ours = File::from(pty::openpt(flags).unwrap());
    pty::unlockpt(&ours).unwrap();
    let theirs = pty::ioctl_tiocgptpeer(&ours, flags).unwrap();
    let end = || theirs.try_clone().unwrap();
    let status = Command::new(env::current_exe().unwrap())
        .args(["--exact", "--nocapture", std::thread::current().name().unwrap()])
        .envs([(AS_CHILD, "1"), ("RUST_BACKTRACE", "0")])
        .stdin(end())
        .stdout(end())
        .stderr(end())
        .status()
        .unwrap();
    assert_eq!(status.code(), Some(101));
    assert!(tcgetattr(&theirs).unwrap().local_modes.contains(LocalModes::ECHO | LocalModes::ICANON));

    drop(theirs);
    let cells = |count| NonZero::new(count).unwrap();
    let (mut bytes, mut terminal) = (Vec::new(), vt100::Parser::new(cells(24), cells(200), 0));
    // A pseudo-terminal ends in an error, not at an end of file.
    ours.read_to_end(&mut bytes).ok();
    terminal.process(&bytes);
    let screen = terminal.screen();
    assert!(screen.contents().contains("a worker fell over"), "{}", screen.contents());
    assert!(!screen.alternate_screen() && !screen.bracketed_paste() && !screen.hide_cursor());
    assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
}
