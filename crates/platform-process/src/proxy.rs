//! The one way out for a program whose sandbox lists hosts: an HTTP proxy that knows only those.

use std::{io, net::Ipv4Addr, sync::Arc, time::Duration};

use http::Uri;
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt, copy_bidirectional},
    net::{TcpListener, TcpStream},
    task::JoinSet,
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use crate::Host;

const MAX_CONNECTIONS: usize = 64;
const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;
const OPENING_TIMEOUT: Duration = Duration::from_secs(30);

/// The latest host that a program has asked for in vain.
pub(crate) type RefusedHost = Arc<Mutex<Option<Host>>>;

/// One child's. Dropping it ends its connections.
#[derive(Debug)]
pub(crate) struct Proxy {
    pub(crate) port: u16,
    _task: AbortOnDropHandle<()>,
}

struct Passage {
    hosts: Vec<Host>,
    refused: RefusedHost,
}

/// What a request asks of the proxy.
struct Opening {
    host: Host,
    is_tunnel: bool,
    /// What the host is to be sent first.
    first_bytes: Vec<u8>,
}

impl Proxy {
    pub(crate) fn open(hosts: &[Host], refused: RefusedHost) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let port = listener.local_addr()?.port();
        let passage = Arc::new(Passage { hosts: hosts.to_vec(), refused });
        let task = tokio::spawn(serve(TcpListener::from_std(listener)?, passage));
        Ok(Self { port, _task: AbortOnDropHandle::new(task) })
    }

    /// Those that lead curl, Go, Python, Node and their like to it.
    pub(crate) fn variables(&self) -> Vec<(&'static str, String)> {
        let url = format!("http://127.0.0.1:{}", self.port);
        let names = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];
        let mut variables = Vec::from(names.map(|name| (name, url.clone())));
        variables.push(("NODE_USE_ENV_PROXY", "1".to_owned()));
        variables
    }
}

async fn serve(listener: TcpListener, passage: Arc<Passage>) {
    let mut connections = JoinSet::new();
    loop {
        while connections.try_join_next().is_some() {}
        if connections.len() >= MAX_CONNECTIONS {
            connections.join_next().await;
        }
        match listener.accept().await {
            Ok((program, _)) => drop(connections.spawn(passage.clone().relay(program))),
            // This process is out of descriptors.
            Err(_) => sleep(Duration::from_millis(100)).await,
        }
    }
}

impl Passage {
    async fn relay(self: Arc<Self>, mut program: TcpStream) -> io::Result<()> {
        let Some(opening) = timeout(OPENING_TIMEOUT, read_opening(&mut program)).await?? else {
            return answer(program, "400 Bad Request").await;
        };
        if !self.hosts.contains(&opening.host) {
            *self.refused.lock() = Some(opening.host);
            return answer(program, "403 Not listed in the sandbox").await;
        }
        let connecting = TcpStream::connect(opening.host.to_string());
        let Ok(Ok(mut host)) = timeout(OPENING_TIMEOUT, connecting).await else {
            return answer(program, "502 Bad Gateway").await;
        };
        program.set_nodelay(true)?;
        host.set_nodelay(true)?;
        if opening.is_tunnel {
            program.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        }
        host.write_all(&opening.first_bytes).await?;
        copy_bidirectional(&mut program, &mut host).await.map(drop)
    }
}

async fn answer(mut program: TcpStream, status: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    program.write_all(head.as_bytes()).await
}

/// `None` if it is no request for a proxy.
async fn read_opening(program: &mut TcpStream) -> io::Result<Option<Opening>> {
    let mut bytes = Vec::with_capacity(4096);
    while bytes.len() < MAX_HEAD_BYTES && program.read_buf(&mut bytes).await? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut request = httparse::Request::new(&mut headers);
        match request.parse(&bytes) {
            Ok(httparse::Status::Partial) => {}
            Ok(httparse::Status::Complete(end)) => return Ok(Opening::of(&request, &bytes[end..])),
            Err(_) => break,
        }
    }
    Ok(None)
}

impl Opening {
    /// `rest` came after the request's head.
    fn of(request: &httparse::Request<'_, '_>, rest: &[u8]) -> Option<Self> {
        let (method, target) = (request.method?, request.path?);
        if method == "CONNECT" {
            return Some(Self {
                host: target.parse().ok()?,
                is_tunnel: true,
                first_bytes: rest.into(),
            });
        }
        let url = target.parse::<Uri>().ok().filter(|url| url.scheme_str() == Some("http"))?;
        let host = format!("{}:{}", url.host()?, url.port_u16().unwrap_or(80)).parse().ok()?;
        let query = url.query().map(|query| format!("?{query}")).unwrap_or_default();
        let line = format!("{method} {}{query} HTTP/1.{}\r\n", url.path(), request.version?);
        let mut head = line.into_bytes();
        for header in request.headers.iter() {
            let name = header.name.to_ascii_lowercase();
            if name != "connection" && !name.starts_with("proxy-") {
                head.extend([header.name.as_bytes(), b": ", header.value, b"\r\n"].concat());
            }
        }
        // A further request on this connection could be meant for another host.
        head.extend(b"Connection: close\r\n\r\n");
        head.extend(rest);
        Some(Self { host, is_tunnel: false, first_bytes: head })
    }
}
