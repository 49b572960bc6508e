//! Codex's `apply_patch`, drop-in.
#![cfg_attr(all(target_os = "linux", target_env = "gnu"), no_main, allow(unsafe_code))]

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn main() -> std::process::ExitCode {
    handwright_cli::apply_patch().into()
}

/// Rust's own start reads `/proc/self/maps`, only to name a stack overflow, and that is 5% of a small patch.
/// Its other two duties are done here. With glibc the arguments are found without it.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
// SAFETY: with `no_main`, nothing else has this name.
#[unsafe(no_mangle)]
extern "C" fn main() -> libc::c_int {
    // SAFETY: the calls take only numbers and a constant string, and no other thread exists yet.
    unsafe {
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // Or a file of the patch could get a closed stream's number, and be written to.
        for stream in 0..3 {
            if libc::fcntl(stream, libc::F_GETFD) < 0 && libc::open(c"/dev/null".as_ptr(), libc::O_RDWR) < 0 {
                return 1;
            }
        }
    }
    handwright_cli::apply_patch().into()
}
