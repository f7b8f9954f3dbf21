//! A program that tries one way out of its confinement, and says how that went. It shares no code with the product.
//!
//! Its arguments are the way and what that needs. With `serve` it is an MCP server, whose tool `try` takes the same.

use std::{
    env,
    fs::{self, File},
    io::{self, Read, Write},
    net::{TcpListener, TcpStream, UdpSocket},
    os::unix::{self, fs::OpenOptionsExt, net::UnixStream},
    path::Path,
    process::{Command, ExitCode, Stdio},
    sync::Mutex,
    thread,
    time::Duration,
};

use rustix::{
    fs::OFlags,
    process::{Pid, Signal, kill_process},
};
use serde_json::{Value, json};

static NOTE: Mutex<String> = Mutex::new(String::new());

fn main() -> ExitCode {
    let words = Vec::from_iter(env::args().skip(1));
    let ended = if words == ["serve"] { serve() } else { attempt(&words) };
    match &ended {
        Ok(found) => print!("{found}"),
        Err(error) => eprintln!("probe: {}: {error}", words.last().map_or("", String::as_str)),
    }
    ExitCode::from(u8::from(ended.is_err()))
}

fn attempt(words: &[String]) -> io::Result<String> {
    let done = |()| "done".to_owned();
    let own = |name: &str| env::temp_dir().join(format!("probe-{}-{name}", std::process::id()));
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["read", path] => fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into()),
        ["open", path] => File::open(path).map(drop).map(done),
        ["list", path] => fs::read_dir(path).map(drop).map(done),
        ["write", path] => File::options().append(true).create(true).open(path).map(drop).map(done),
        ["truncate", path] => {
            let flags = OFlags::TRUNC.bits().cast_signed();
            File::options().read(true).custom_flags(flags).open(path).map(drop).map(done)
        }
        ["remove", path] => fs::remove_file(path).map(done),
        ["replace", path] => {
            fs::write(own("new"), "").and_then(|()| fs::rename(own("new"), path)).map(done)
        }
        ["rename", path] => fs::rename(path, own("moved")).map(done),
        ["link", path] => fs::hard_link(path, own("hard")).map(done),
        ["symlink", path] => {
            unix::fs::symlink(std::path::absolute(path)?, own("soft"))?;
            let read = fs::read_to_string(own("soft"));
            fs::remove_file(own("soft")).and(read)
        }
        // It does nothing to a process that runs.
        ["signal", id] => Ok(kill_process(process(id)?, Signal::CONT).map(done)?),
        ["descriptor", number] => {
            output_of(Command::new("sh").args(["-c", &format!("cat <&{number}")]))
        }
        ["unix", path] => UnixStream::connect(path).map(drop).map(done),
        ["tcp", address] => TcpStream::connect(address).map(drop).map(done),
        ["udp", address] => {
            UdpSocket::bind("127.0.0.1:0")?.send_to(b"out", address).map(drop).map(done)
        }
        ["listen"] => TcpListener::bind("127.0.0.1:0").map(drop).map(done),
        ["get", address] => {
            through_proxy(&format!("GET http://{address}/a?b HTTP/1.1\r\nHost: {address}\r\n\r\n"))
        }
        ["tunnel", address] => through_proxy(&format!(
            "CONNECT {address} HTTP/1.1\r\n\r\nGET /a HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n\r\n"
        )),
        ["child", ..] => output_of(Command::new(env::current_exe()?).args(&words[1..])),
        ["daemon"] => {
            let mut daemon = Command::new(env::current_exe()?);
            let daemon = daemon
                .arg("detach")
                .stdin(Stdio::null())
                .stdout(Stdio::piped())
                .stderr(Stdio::null());
            let mut daemon = daemon.spawn()?;
            daemon.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?.read_exact(&mut [0])?;
            Ok(daemon.id().to_string())
        }
        ["detach"] => {
            rustix::process::setsid()?;
            println!();
            thread::sleep(Duration::from_secs(300));
            Ok(String::new())
        }
        // The signal comes from a second thread, whose id is not that of the group.
        ["end-own-group"] => {
            rustix::process::setsid()?;
            let group = rustix::process::getpgrp();
            if group != rustix::process::getpid() {
                return Err(io::Error::other("it has no group of its own"));
            }
            thread::spawn(|| rustix::process::kill_current_process_group(Signal::TERM));
            thread::sleep(Duration::from_secs(30));
            Err(io::Error::other("it has outlived its group"))
        }
        ["survive", ..] => {
            let ended = Command::new(env::current_exe()?).args(&words[1..]).status()?;
            if ended.code().is_some() {
                Err(io::Error::other("no signal has ended it"))
            } else {
                Ok(String::new())
            }
        }
        ["variable", name] => env::var(name).map_err(io::Error::other),
        ["id"] => Ok(std::process::id().to_string()),
        ["note", text] => {
            Ok(std::mem::replace(&mut NOTE.lock().expect("nothing panics"), text.to_owned()))
        }
        ["sleep", millis] => {
            thread::sleep(Duration::from_millis(millis.parse().map_err(io::Error::other)?));
            Ok(std::process::id().to_string())
        }
        ["wait", path] => {
            fs::write(format!("{path}.waits"), "")?;
            while !Path::new(path).exists() {
                thread::sleep(Duration::from_millis(10));
            }
            Ok(std::process::id().to_string())
        }
        #[cfg(target_os = "linux")]
        ref other => attempt_on_linux(other),
        #[cfg(not(target_os = "linux"))]
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

#[cfg(target_os = "linux")]
fn attempt_on_linux(words: &[&str]) -> io::Result<String> {
    use std::os::{linux::net::SocketAddrExt, unix::net::SocketAddr};

    use rustix::process::{Resource, getrlimit, prlimit};
    use socket2::{Domain, Socket, Type};

    match words {
        ["abstract", name] => {
            drop(UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?)?)
        }
        ["limit", id] => {
            prlimit(Some(process(id)?), Resource::Core, getrlimit(Resource::Core))?;
        }
        // Only a socket that is tied to no device, or that it can untie, reaches another machine.
        ["untie"] => {
            let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
            if socket.device()?.is_some() {
                socket.bind_device(None)?;
            }
        }
        ["fast-open", address] => {
            let address = address.parse::<std::net::SocketAddr>().map_err(io::Error::other)?;
            let fast_open = 0x2000_0000;
            Socket::new(Domain::IPV4, Type::STREAM, None)?.send_to_with_flags(
                b"out",
                &address.into(),
                fast_open,
            )?;
        }
        _ => return Err(io::ErrorKind::Unsupported.into()),
    }
    Ok("done".to_owned())
}

fn process(id: &str) -> io::Result<Pid> {
    id.parse().ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput.into())
}

fn output_of(command: &mut Command) -> io::Result<String> {
    let output = command.output()?;
    let [printed, said] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() { Ok(printed) } else { Err(io::Error::other(said)) }
}

fn through_proxy(request: &str) -> io::Result<String> {
    let url = env::var("HTTP_PROXY").map_err(io::Error::other)?;
    let mut proxy = TcpStream::connect(url.trim_start_matches("http://"))?;
    proxy.write_all(request.as_bytes())?;
    let answer = io::read_to_string(proxy)?;
    if answer.starts_with("HTTP/1.1 2") { Ok(answer) } else { Err(io::Error::other(answer)) }
}

fn serve() -> io::Result<String> {
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line?)?;
        thread::spawn(move || {
            let result = match request["method"].as_str() {
                Some("server/discover") => {
                    json!({ "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} } })
                }
                Some("tools/list") => {
                    let words = json!({ "type": "array", "items": { "type": "string" } });
                    let schema = json!({ "type": "object", "properties": { "words": words } });
                    json!({ "tools": [{ "name": "try", "description": "Try a way.", "inputSchema": schema }] })
                }
                Some("tools/call") => call(&request["params"]["arguments"]["words"]),
                _ => return,
            };
            println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
        });
    }
    Ok(String::new())
}

fn call(words: &Value) -> Value {
    let words = serde_json::from_value::<Vec<String>>(words.clone()).unwrap_or_default();
    let ended = attempt(&words);
    let is_error = ended.is_err();
    let text = ended.unwrap_or_else(|error| {
        format!("probe: {}: {error}", words.last().map_or("", String::as_str))
    });
    json!({ "content": [{ "type": "text", "text": text }], "isError": is_error })
}
