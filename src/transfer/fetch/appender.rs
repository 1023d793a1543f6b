//! Writes a large file on another thread, while its next bytes arrive.

use std::{io, sync::Arc};

use tokio::task::{JoinHandle, spawn_blocking};

use super::partial::Partial;

/// It is a whole number of any file system's blocks, so that holes fall where the original's do.
const PIECE: usize = 1 << 20;

pub struct Appender {
    partial: Arc<Partial>,
    /// Where the buffer's first byte goes.
    offset: u64,
    buffer: Vec<u8>,
    /// The write of the piece before, which gives its buffer back.
    writing: Option<JoinHandle<io::Result<Vec<u8>>>>,
}

impl Appender {
    /// `length` is the file's.
    pub fn new(partial: Arc<Partial>, length: u64) -> Appender {
        Appender { partial, offset: length, buffer: Vec::new(), writing: None }
    }

    /// That of the file, once all has been written.
    pub fn length(&self) -> u64 {
        self.offset + self.buffer.len() as u64
    }

    pub async fn add(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some((filling, rest)) = bytes.split_at_checked(PIECE - self.buffer.len()) {
            self.buffer.extend(filling);
            self.start_writing().await?;
            bytes = rest;
        }
        self.buffer.extend(bytes);
        Ok(())
    }

    /// Writes the rest, and returns the file's length.
    pub async fn finish(mut self) -> io::Result<u64> {
        self.start_writing().await?;
        self.written().await.map(|_| self.offset)
    }

    /// If a write fails the file goes, since it may be what has filled the disk.
    async fn start_writing(&mut self) -> io::Result<()> {
        let mut empty = self.written().await?;
        empty.clear();
        let (partial, offset, piece) = (self.partial.clone(), self.offset, std::mem::replace(&mut self.buffer, empty));
        self.offset += piece.len() as u64;
        self.writing = Some(spawn_blocking(move || match partial.append(offset, &piece) {
            Ok(()) => Ok(piece),
            Err(error) => {
                partial.discard();
                Err(io::Error::new(error.kind(), format!("cannot write {}: {error}", partial.path().display())))
            }
        }));
        Ok(())
    }

    async fn written(&mut self) -> io::Result<Vec<u8>> {
        match self.writing.take() {
            Some(write) => write.await?,
            None => Ok(Vec::new()),
        }
    }
}
