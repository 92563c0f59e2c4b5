//! Sends a task to a worker together with its open file descriptor.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use rustix::cmsg_space;
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

use super::{Task, frames};

const ANCILLARY_BYTES: usize = cmsg_space!(ScmRights(1));

pub fn send(mut socket: &UnixStream, task: &Task, content: &File) -> io::Result<()> {
    let (files, mut space) = ([content.as_fd()], [MaybeUninit::uninit(); ANCILLARY_BYTES]);
    let mut ancillary = SendAncillaryBuffer::new(&mut space);
    ancillary.push(SendAncillaryMessage::ScmRights(&files));
    // A file descriptor can only be sent along with some data.
    let carrier = [IoSlice::new(&[0])];
    retry_on_intr(|| sendmsg(socket, &carrier, &mut ancillary, SendFlags::empty()))?;
    frames::write_value(&mut socket, task)
}

pub fn receive(mut socket: &UnixStream) -> io::Result<(Task, File)> {
    let (mut byte, mut space) = ([0], [MaybeUninit::uninit(); ANCILLARY_BYTES]);
    let mut ancillary = RecvAncillaryBuffer::new(&mut space);
    let mut carrier = [IoSliceMut::new(&mut byte)];
    retry_on_intr(|| recvmsg(socket, &mut carrier, &mut ancillary, RecvFlags::empty()))?;
    let content = ancillary.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut files) => files.next(),
        _ => None,
    });
    let content = content.ok_or(io::ErrorKind::UnexpectedEof)?;
    Ok((frames::read_value(&mut socket)?, content.into()))
}
