//! Requests to the server. They use only calls that are safe in a signal handler.

use core::ffi::{c_int, c_void};
use core::ptr::null_mut;

use crate::folder::Path;
use crate::protocol::SOCKET;
use crate::signals;
use crate::sys::{self, EINTR};

const AF_UNIX: u16 = 1;
const SOCK_STREAM_CLOEXEC: c_int = 0x80001;
const MSG_NOSIGNAL: c_int = 0x4000;
const MSG_CMSG_CLOEXEC: c_int = 0x4000_0000;

#[repr(C)]
struct Address(u16, [u8; 108]);

#[repr(C)]
struct Chunk(*mut u8, usize);

/// A control message with room for one descriptor.
#[repr(C)]
struct Rights {
    len: usize,
    level_and_type: [c_int; 2],
    fd: c_int,
}

#[repr(C)]
struct Header {
    name: *mut c_void,
    name_len: u32,
    chunks: *mut Chunk,
    chunk_count: usize,
    control: *mut Rights,
    control_len: usize,
    flags: c_int,
}

unsafe extern "C" {
    fn socket(domain: c_int, kind: c_int, protocol: c_int) -> c_int;
    fn connect(fd: c_int, address: *const Address, len: u32) -> c_int;
    fn send(fd: c_int, bytes: *const u8, len: usize, flags: c_int) -> isize;
    fn recvmsg(fd: c_int, header: *mut Header, flags: c_int) -> isize;
}

struct Connection(c_int);

impl Drop for Connection {
    fn drop(&mut self) {
        unsafe { sys::close(self.0) };
    }
}

fn retry(mut call: impl FnMut() -> isize) -> Option<usize> {
    loop {
        match call() {
            -1 if sys::errno() == EINTR => {}
            result => return result.try_into().ok(),
        }
    }
}

impl Connection {
    fn open() -> Option<Self> {
        let path = Path::in_folder(&[SOCKET.as_bytes()])?;
        let path = path.as_c_str().to_bytes();
        let mut address = Address(AF_UNIX, [0; 108]);
        address.1.get_mut(..path.len())?.copy_from_slice(path);
        let fd = retry(|| unsafe { socket(AF_UNIX.into(), SOCK_STREAM_CLOEXEC, 0) } as isize)?;
        let this = Self(fd as c_int);
        retry(|| unsafe { connect(this.0, &address, size_of::<Address>() as u32) } as isize)?;
        Some(this)
    }

    fn send(&self, mut bytes: &[u8]) -> Option<()> {
        while !bytes.is_empty() {
            let sent = retry(|| unsafe { send(self.0, bytes.as_ptr(), bytes.len(), MSG_NOSIGNAL) });
            bytes = &bytes[sent?..];
        }
        Some(())
    }

    /// Gives the descriptor that came with the bytes, or −1.
    fn receive(&self, mut bytes: &mut [u8]) -> Option<c_int> {
        let mut rights = Rights {
            len: 0,
            level_and_type: [0; 2],
            fd: -1,
        };
        while !bytes.is_empty() {
            let mut chunk = Chunk(bytes.as_mut_ptr(), bytes.len());
            let mut header = Header {
                name: null_mut(),
                name_len: 0,
                chunks: &raw mut chunk,
                chunk_count: 1,
                control: &raw mut rights,
                control_len: size_of::<Rights>(),
                flags: 0,
            };
            let got = retry(|| unsafe { recvmsg(self.0, &raw mut header, MSG_CMSG_CLOEXEC) });
            bytes = &mut bytes[got.filter(|&got| got > 0)?..];
        }
        Some(rights.fd)
    }
}

/// The server waits for one whole request at a time, so no signal handler may begin another before
/// this one has been sent.
fn ask(request: [u32; 3], message: &[u8]) -> Option<Connection> {
    signals::held_back(|| {
        let connection = Connection::open()?;
        connection.send(request.map(u32::to_ne_bytes).as_flattened())?;
        connection.send(message)?;
        Some(connection)
    })
}

/// Sends a request whose reply is one word, and perhaps a descriptor.
pub fn call(kind: u32, a: u32, b: u32) -> Option<(u32, c_int)> {
    let mut word = [0; 4];
    let fd = ask([kind, a, b], &[])?.receive(&mut word)?;
    Some((u32::from_ne_bytes(word), fd))
}

/// Sends a request with `message`, which the reply overwrites. Gives the word that follows.
pub fn exchange(kind: u32, message: &mut [u8]) -> Option<c_int> {
    let connection = ask([kind, message.len() as u32, 0], message)?;
    let mut word = [0; 4];
    connection.receive(message)?;
    connection.receive(&mut word)?;
    Some(c_int::from_ne_bytes(word))
}
