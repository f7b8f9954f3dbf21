//! What every sandbox has of the system.

use std::{fs, path::PathBuf, sync::LazyLock};

/// Debian keeps the settings of each Java and Python in `/etc`, under its version.
pub(super) static OF_RUNTIMES: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let entries = fs::read_dir("/etc").into_iter().flatten().flatten();
    let is_runtimes =
        |name: &str| ["java", "python"].iter().any(|runtime| name.starts_with(runtime));
    entries
        .filter(|entry| entry.file_name().to_str().is_some_and(is_runtimes))
        .map(|entry| entry.path())
        .collect()
});

/// To read and run. `/etc` and `/proc` as a whole hold secrets, and other programs' arguments.
pub(super) const READ: [&str; 52] = [
    "/bin",
    "/lib",
    "/lib32",
    "/lib64",
    "/nix/store",
    "/sbin",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/libexec",
    "/usr/local/bin",
    "/usr/local/lib",
    "/usr/local/lib64",
    "/usr/local/libexec",
    "/usr/local/sbin",
    "/usr/local/share",
    "/usr/sbin",
    "/usr/share",
    "/etc/ca-certificates",
    "/etc/crypto-policies",
    "/etc/debian_version",
    "/etc/fonts",
    "/etc/gai.conf",
    "/etc/gitconfig",
    "/etc/group",
    "/etc/host.conf",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/locale.alias",
    "/etc/localtime",
    "/etc/mime.types",
    "/etc/nsswitch.conf",
    "/etc/os-release",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/pki/tls/openssl.cnf",
    "/etc/protocols",
    "/etc/resolv.conf",
    "/etc/services",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
    "/etc/timezone",
    "/proc/cpuinfo",
    "/proc/loadavg",
    "/proc/meminfo",
    "/proc/stat",
    "/proc/sys/vm",
    "/proc/uptime",
    "/sys/devices/system/cpu",
    "/sys/kernel/mm",
];

pub(super) const WRITE: [&str; 5] =
    ["/dev/full", "/dev/null", "/dev/random", "/dev/urandom", "/dev/zero"];
