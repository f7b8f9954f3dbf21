use std::io;

#[cfg(unix)]
use rustix::io::Errno;

/// Whether a program did not start because this process or its machine is out of descriptors, processes or memory.
#[doc(hidden)]
pub fn is_shortage(error: &io::Error) -> bool {
    #[cfg(unix)]
    if let Some(Errno::MFILE | Errno::NFILE) = Errno::from_io_error(error) {
        return true;
    }
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::OutOfMemory)
}
