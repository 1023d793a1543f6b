//! One file on its way into the store, in bounded memory.

use std::{io, sync::Arc};

use object_store::{ObjectStore, ObjectStoreExt, WriteMultipart, path::Path};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::errors::{described, in_time, kept_nothing};
use crate::metrics::METRICS;

/// S3 takes no smaller part.
const PART: usize = 5 << 20;
/// This many parts are on their way while the next is filled.
const PARTS_AHEAD: usize = 1;
/// All uploads together hold no more than this. The rest wait.
pub const ALL_MIB: usize = 64;

pub struct Upload {
    objects: Arc<dyn ObjectStore>,
    key: Path,
    bytes: u64,
    /// None for a file that fits in one part.
    parts: Option<WriteMultipart>,
    buffer: Vec<u8>,
    _memory: OwnedSemaphorePermit,
}

impl Upload {
    pub async fn begin(
        objects: Arc<dyn ObjectStore>,
        key: Path,
        bytes: u64,
        memory: Arc<Semaphore>,
    ) -> io::Result<Upload> {
        let held = bytes.min((PART * (PARTS_AHEAD + 1)) as u64);
        let _memory = memory.acquire_many_owned(held.div_ceil(1 << 20) as u32).await.map_err(io::Error::other)?;
        let parts = match bytes > PART as u64 {
            true => Some(WriteMultipart::new_with_chunk_size(in_time(objects.put_multipart(&key)).await?, PART)),
            false => None,
        };
        Ok(Upload { objects, key, bytes, parts, buffer: Vec::with_capacity(PART.min(held as usize)), _memory })
    }

    pub async fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        while let Some(parts) = &mut self.parts
            && let Some((filling, rest)) = bytes.split_at_checked(PART - self.buffer.len())
        {
            self.buffer.extend(filling);
            parts.wait_for_capacity(PARTS_AHEAD).await.map_err(described)?;
            parts.put(std::mem::replace(&mut self.buffer, Vec::with_capacity(PART)).into());
            bytes = rest;
        }
        self.buffer.extend(bytes);
        Ok(())
    }

    /// Some stores have been known to answer 200 and keep nothing, so it asks afterwards.
    pub async fn finish(self) -> io::Result<()> {
        let stored = match self.parts {
            Some(mut parts) => {
                parts.put(self.buffer.into());
                parts.finish().await
            }
            None => self.objects.put(&self.key, self.buffer.into()).await,
        };
        stored.map_err(described)?;
        match in_time(self.objects.head(&self.key)).await {
            Ok(object) if object.size == self.bytes => {}
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
            Ok(_) | Err(_) => return Err(kept_nothing()),
        }
        METRICS.files_collected.inc();
        METRICS.file_bytes_collected.inc_by(self.bytes);
        Ok(())
    }

    pub async fn abandon(self) {
        if let Some(parts) = self.parts {
            _ = in_time(parts.abort()).await;
        }
    }
}
