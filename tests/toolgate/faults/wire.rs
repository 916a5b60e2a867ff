//! Just enough HTTP/1.1 for a server that has to break it on purpose.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

pub type Socket = BufReader<TcpStream>;

#[derive(Default)]
pub struct Request {
    pub method: String,
    pub path: String,
    pub authorization: String,
    pub session: Option<String>,
    pub body: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Framing {
    Sized,
    Chunked,
    Events,
}

pub struct Response {
    pub status: u16,
    pub session: Option<String>,
    pub framing: Framing,
    /// Each `~` in it stands for `padding` bytes, which are never in memory at once.
    pub body: String,
    pub padding: usize,
}

impl Request {
    pub async fn read(socket: &mut Socket) -> io::Result<Self> {
        let (mut request, mut line, mut length) = (Self::default(), String::new(), 0);
        while line != "\r\n" {
            line.clear();
            if socket.read_line(&mut line).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            match line.trim_end().split_once(' ').unwrap_or_default() {
                (method, rest) if request.method.is_empty() => {
                    request.method = method.into();
                    request.path = rest.trim_end_matches(" HTTP/1.1").into();
                }
                ("authorization:", value) => request.authorization = value.into(),
                ("mcp-session-id:", value) => request.session = Some(value.into()),
                ("content-length:", value) => length = value.parse().unwrap(),
                _ => {}
            }
        }
        request.body.resize(length, 0);
        socket.read_exact(&mut request.body).await?;
        Ok(request)
    }
}

impl Response {
    pub fn new(status: u16, body: impl Into<String>) -> Self {
        Self { status, session: None, framing: Framing::Sized, body: body.into(), padding: 0 }
    }

    /// All of the response but its padding.
    pub fn text(&self) -> String {
        let Self { status, framing, body, .. } = self;
        let session = self.session.as_ref().map(|id| format!("mcp-session-id: {id}\r\n"));
        let (kind, body) = match framing {
            Framing::Events => ("text/event-stream", &format!(": ping\n\ndata: {body}\n\n")),
            _ => ("application/json", body),
        };
        let pads = body.matches('~').count();
        let length = body.len() - pads + pads * self.padding;
        let rest = match framing {
            Framing::Sized => format!("content-length: {length}\r\n\r\n{body}"),
            _ => format!("transfer-encoding: chunked\r\n\r\n{length:x}\r\n{body}\r\n0\r\n\r\n"),
        };
        format!(
            "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\n{}{rest}",
            session.unwrap_or_default()
        )
    }

    pub async fn send(&self, socket: &mut Socket) -> io::Result<()> {
        self.send_part(socket, &self.text()).await
    }

    /// Sends some of its [`text`](Self::text), padded.
    pub async fn send_part(&self, socket: &mut Socket, text: &str) -> io::Result<()> {
        static PADDING: [u8; 1 << 16] = [b'x'; 1 << 16];
        for (index, piece) in text.split('~').enumerate() {
            for sent in (0..if index == 0 { 0 } else { self.padding }).step_by(PADDING.len()) {
                socket.write_all(&PADDING[..PADDING.len().min(self.padding - sent)]).await?;
            }
            socket.write_all(piece.as_bytes()).await?;
        }
        Ok(())
    }
}
